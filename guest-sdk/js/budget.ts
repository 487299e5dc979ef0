import * as budget from "stipend:task/budget@0.1.0";
import { count, requireRunning, text } from "./host";

/** What one piece of work spent. Counts default to 0. */
export interface Usage {
  /** All prompt tokens, `cached` and `cacheWritten` included. */
  input?: number | bigint | null;
  /** The part of `input` read from the provider's cache. */
  cached?: number | bigint | null;
  /** The part of `input` written to the provider's cache. */
  cacheWritten?: number | bigint | null;
  /** All generated tokens, reasoning included. */
  output?: number | bigint | null;
  /** Who served `model`, where its price depends on that. */
  provider?: string | null;
  /** The model that spent the tokens. Without it or `cost` they have no price. */
  model?: string | null;
  /** In billionths of a US dollar. Stands in place of the price of the tokens. */
  cost?: number | bigint | null;
  /** False when the counts are only a lower bound. Defaults to true. */
  complete?: boolean;
}

/** Something that a budget can limit. */
export const Dimension = {
  Attempts: "attempts",
  Requests: "requests",
  ToolCalls: "tool-calls",
  Resumes: "resumes",
  Input: "input",
  Cached: "cached",
  CacheWritten: "cache-written",
  Output: "output",
  /** `input` plus `output`. */
  Tokens: "tokens",
  /** In billionths of a US dollar. */
  Cost: "cost",
  /** In milliseconds. */
  Time: "time",
  /** In milliseconds. */
  Cpu: "cpu",
} as const;
export type Dimension = (typeof Dimension)[keyof typeof Dimension];

/**
 * Adds `usage` to the totals. Does not return if that stops the task.
 * The host counts requests to a configured provider itself: do not report them.
 */
export function reportUsage(usage: Usage): void {
  requireRunning();
  budget.reportUsage(checked(usage));
}

/** Adds `usage` unless any attempt of this task has reported `receipt`. Returns whether it did. */
export function reportUsageOnce(receipt: string, usage: Usage): boolean {
  requireRunning();
  return budget.reportUsageOnce(text("receipt", receipt), checked(usage));
}

/** What is left under the tightest limit that covers this task, if one does. */
export function remaining(dimension: Dimension): number | undefined {
  requireRunning();
  if (!Object.values(Dimension).includes(dimension)) {
    throw new TypeError(`no dimension \`${dimension}\`: use one of ${Object.values(Dimension).join(", ")}`);
  }
  const left = budget.remaining(dimension);
  return left === undefined ? undefined : Number(left);
}

function checked(usage: Usage): budget.Usage {
  const { input, cached, cacheWritten, output, provider, model, cost, complete, ...rest } = usage;
  // A misspelled count would otherwise be spent and never charged.
  const [unknown] = Object.keys(rest);
  if (unknown !== undefined) {
    throw new TypeError(
      `usage has no \`${unknown}\`: use input, cached, cacheWritten, output, provider, model, cost or complete`,
    );
  }
  return {
    input: count("input", input ?? 0),
    cached: count("cached", cached ?? 0),
    cacheWritten: count("cacheWritten", cacheWritten ?? 0),
    output: count("output", output ?? 0),
    provider: provider == null ? undefined : text("provider", provider),
    model: model == null ? undefined : text("model", model),
    cost: cost == null ? undefined : count("cost", cost),
    complete: complete ?? true,
  };
}
