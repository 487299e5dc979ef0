// The arithmetic of budgets. Every amount is a `bigint`: a count, milliseconds, or billionths of a dollar.

import { compact, count, decimal, duration, exactDuration, money, nanos } from "./format.js";

/** @import { Budget, Dimension, Totals, Usage } from "./types.js" */
/** @typedef {{ dimension: Dimension, spent: bigint, held: bigint, limit?: bigint, left?: bigint }} Standing */

/** @type {Record<Dimension, string>} */
export const LABELS = {
  cost: "Cost",
  tokens: "Tokens",
  input: "Input tokens",
  cached: "Cached tokens",
  cache_written: "Cache-write tokens",
  output: "Output tokens",
  requests: "Requests",
  tool_calls: "Tool calls",
  attempts: "Attempts",
  resumes: "Resumes",
  time: "Time",
  cpu: "CPU",
};

export const DIMENSIONS = /** @type {Dimension[]} */ (Object.keys(LABELS));

/** @param {Dimension} dimension */
export const isTime = (dimension) => dimension === "time" || dimension === "cpu";

/** @param {Usage | undefined} usage @param {Dimension} dimension @returns {bigint} */
export function amount(usage, dimension) {
  if (!usage || dimension === "resumes") return 0n;
  if (dimension === "cost") return nanos(usage.cost.usd);
  if (dimension === "tokens") return amount(usage, "input") + amount(usage, "output");
  return BigInt({ ...usage, ...usage.tokens }[dimension]);
}

/** @param {Budget} budget @param {Dimension} dimension */
export function limitOf(budget, dimension) {
  const limit = budget[dimension];
  if (limit === undefined || limit === "none") return undefined;
  return dimension === "cost" ? nanos(String(limit)) : BigInt(limit);
}

/** @param {Totals} totals @param {Dimension} dimension @returns {Standing} */
export function standing(totals, dimension) {
  const spent = dimension === "resumes" ? BigInt(totals.resumes) : amount(totals.usage, dimension);
  const held = amount(totals.held, dimension);
  const limit = limitOf(totals.budget, dimension);
  if (limit === undefined) return { dimension, spent, held };
  return { dimension, spent, held, limit, left: spent + held < limit ? limit - spent - held : 0n };
}

/** @param {Totals} totals */
export function limited(totals) {
  return DIMENSIONS.map((dimension) => standing(totals, dimension)).filter(({ limit }) => limit !== undefined);
}

/** How much of its limit is spent: 1 is all. @param {Standing} standing */
export const share = ({ spent, limit }) => (limit ? Number((spent * 10_000n) / limit) / 10_000 : Number(limit === 0n));

/** @param {Totals} totals @returns {Standing | undefined} */
export const tightest = (totals) => limited(totals).sort((a, b) => share(b) - share(a))[0];

/** @param {bigint} value @param {Dimension} dimension */
export function show(value, dimension) {
  return dimension === "cost" ? money(value) : isTime(dimension) ? duration(value) : count(value);
}

/** For an axis. @param {bigint} value @param {Dimension} dimension */
export function showBriefly(value, dimension) {
  return dimension === "cost" || isTime(dimension) ? show(value, dimension) : compact(value);
}

/** As it is typed into a form. @param {bigint} value @param {Dimension} dimension */
export function showExactly(value, dimension) {
  return dimension === "cost" ? decimal(value) : isTime(dimension) ? exactDuration(value) : String(value);
}

/** A total, marked if it is only a lower bound. @param {Usage} usage @param {Dimension} dimension */
export function showSpent(usage, dimension) {
  const isComplete =
    dimension === "cost" ? usage.cost.complete : usage.tokens.complete || !/tokens/i.test(LABELS[dimension]);
  return (isComplete ? "" : "≥ ") + show(amount(usage, dimension), dimension);
}

/** @param {Budget} budget */
export function describe(budget) {
  const limits = DIMENSIONS.flatMap((dimension) => {
    const limit = limitOf(budget, dimension);
    return limit === undefined ? [] : [`${LABELS[dimension]} ${show(limit, dimension)}`];
  });
  return limits.join(" · ") || "No limits";
}

/** What charts can measure. @type {Dimension[]} */
export const MEASURES = ["cost", "tokens", "attempts", "cpu"];

/** The most telling measure of which anything is spent. @param {Usage} usage */
export const firstMeasure = (usage) => MEASURES.find((dimension) => amount(usage, dimension) > 0n) ?? "cost";

/** @param {bigint[]} values */
export const largest = (values) => values.toSorted((a, b) => Number(b - a))[0] ?? 0n;
