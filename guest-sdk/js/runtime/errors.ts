// Turns a thrown value into the text that its author reads.

import { toSource } from "./origins.mjs";

/** The `Origins` of the bundle, as JSON, which the build appends to it. */
declare const STIPEND_ORIGINS: string;

const MAX_CAUSES = 5;
const MAX_FRAMES = 40;

/** The error on the first line, then its stack and its causes. */
export function describe(error: unknown, depth = 0): string {
  if (!(error instanceof Error)) {
    return show(error);
  }
  const frames = toSource(String(error.stack ?? ""), JSON.parse(STIPEND_ORIGINS))
    .split("\n")
    .filter((frame) => frame !== "" && !/\.stipend\/|initializer\.js/.test(frame))
    .slice(0, MAX_FRAMES)
    .map((frame) =>
      frame.replace(/^(?:async\*)?(.*?)@(.*)$/, (_, name, at) => `    at ${name || "<anonymous>"} (${at})`),
    );
  const hasCause = error.cause !== undefined && depth < MAX_CAUSES;
  return [String(error), ...frames, ...(hasCause ? [`Caused by ${describe(error.cause, depth + 1)}`] : [])].join("\n");
}

function show(value: unknown): string {
  try {
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}
