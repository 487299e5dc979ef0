// The component's export.

import type * as handler from "stipend:task/handler@0.1.0";
import { Failure } from "../failure";
import { beginAttempt } from "../host";
import { loadEnvironment } from "./environment";
import { describe } from "./errors";
import { timerError } from "./timers";

type Task = (input: unknown) => unknown;

export function handlerOf(task: Task): { run(input: string): Promise<string> } {
  if (typeof task !== "function") {
    throw new TypeError("the default export of the main module must be the task function");
  }
  return {
    async run(input) {
      beginAttempt();
      loadEnvironment();
      try {
        return encode(await Promise.race([task(JSON.parse(input)), timerError]));
      } catch (error) {
        // The bindings take a thrown record as the failure, and trap on an `Error`.
        throw record(error instanceof Failure ? error : new Failure(describe(error)));
      }
    },
  };
}

function encode(output: unknown): string {
  try {
    return JSON.stringify(output) ?? "null";
  } catch (error) {
    throw new Failure(`the task's output is not JSON: ${error}`, { retryable: false });
  }
}

function record({ message, code, retryable, retryAfterMs }: Failure): handler.Failure {
  return { message, code, retryable, retryAfterMs: retryAfterMs === undefined ? undefined : BigInt(retryAfterMs) };
}
