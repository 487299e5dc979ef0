import * as context from "stipend:task/context@0.1.0";
import { requireRunning, text } from "./host";

/** The ID of the run. */
export function runId(): string {
  requireRunning();
  return context.runId();
}

/** This task's key in the workflow. */
export function taskKey(): string {
  requireRunning();
  return context.taskKey();
}

/** Counts from 1, and keeps rising over retries, rounds and resumes. */
export function attempt(): number {
  requireRunning();
  return context.attempt();
}

/** The same on every retry and replay of this piece of work, and on no other. */
export function idempotencyKey(): string {
  requireRunning();
  return context.idempotencyKey();
}

/** The output of a task named in this task's `after`. Nothing checks that it is a `T`. */
export function outputOf<T = unknown>(task: string): T | undefined {
  requireRunning();
  const output = context.outputOf(text("task", task));
  return output === undefined ? undefined : JSON.parse(output);
}

/** Why the previous round of a loop was rejected, or why the task is being redone. */
export function feedback(): string | undefined {
  requireRunning();
  return context.feedback();
}

/** Shows `message` to whoever watches the run, and resets the idle timer. */
export function progress(message: string): void {
  requireRunning();
  context.progress(text("message", message));
}
