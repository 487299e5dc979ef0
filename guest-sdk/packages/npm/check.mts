// Type-checked and run against the installed package, beside the task of a new project.

import { Dimension, Failure, remaining, reportUsage } from "stipend";

export function hasTypes(): number | undefined {
  // @ts-expect-error: a count is a number.
  reportUsage({ input: "ten" });
  return remaining(Dimension.Tokens);
}

function refusal(): string {
  try {
    return `${hasTypes()}`;
  } catch (error) {
    return `${error}`;
  }
}

if (new Failure("no", { code: "empty" }).code !== "empty" || !refusal().includes("needs a running task")) {
  throw new Error(`the package does not work outside a task: ${refusal()}`);
}
