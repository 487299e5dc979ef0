import { reportUsage } from "stipend";

/** @param {{ name: string }} input */
export default function greet(input) {
  // Report what you spend yourself. The host counts calls to a configured provider.
  reportUsage({ input: 10, output: 5 });
  return { greeting: `Hello, ${input.name}!` };
}
