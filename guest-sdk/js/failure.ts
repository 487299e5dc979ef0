import { count, text } from "./host";

/** Whether and when to try again after a {@link Failure}. */
export interface FailureOptions {
  /** Your name for this kind of failure, passed on to the result. */
  code?: string | null;
  /** False when trying again cannot help. Defaults to true. */
  retryable?: boolean;
  /** The least time to wait before trying again. */
  retryAfterMs?: number | null;
}

/** Throw this to fail the attempt and say whether and when to try again. */
export class Failure extends Error {
  override readonly name = "Failure";
  readonly code: string | undefined;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;

  constructor(message: string, { code, retryable = true, retryAfterMs }: FailureOptions = {}) {
    super(message);
    this.code = code == null ? undefined : text("code", code);
    this.retryable = retryable;
    this.retryAfterMs = retryAfterMs == null ? undefined : Number(count("retryAfterMs", Math.ceil(retryAfterMs)));
  }
}
