import { reportUsage } from "stipend";

export default function greet(input: { name: string }): { greeting: string } {
  // Report what you spend yourself. The host counts calls to a configured provider.
  reportUsage({ input: 10, output: 5 });
  return { greeting: `Hello, ${input.name}!` };
}
