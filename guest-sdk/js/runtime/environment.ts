// Gives libraries `process.env`. Evaluated before any of the project's modules.

import { getEnvironment } from "wasi:cli/environment@0.2.12";

// For clients made at the top of a module, at build time. The host puts in the real key.
const env: Record<string, string> = { OPENAI_API_KEY: "placeholder", ANTHROPIC_API_KEY: "placeholder" };

Object.assign(globalThis, { process: { env } });

export function loadEnvironment(): void {
  for (const [name, value] of getEnvironment()) {
    env[name] = value;
  }
}
