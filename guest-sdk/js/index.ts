/// <reference path="../bindings/guest.d.ts" />

/**
 * Write a stipend task in JavaScript or TypeScript.
 *
 * The default export of `main.js` or `main.ts` is the task. It takes the task's input and
 * returns its output, or a promise of it. For HTTP, use `fetch`.
 *
 * @module
 */

export { Dimension, remaining, reportUsage, reportUsageOnce, type Usage } from "./budget";
export { attempt, feedback, idempotencyKey, outputOf, progress, runId, taskKey } from "./context";
export { Failure, type FailureOptions } from "./failure";
