// Where a run's money went: over time, and by task, model and invocation.

import { growthChart, ranked, shareChart } from "./charts.js";
import { h, render } from "./dom.js";
import { amount, describe, firstMeasure, LABELS, limitOf, MEASURES, show } from "./limits.js";
import { card, segments } from "./widgets.js";

/** @import { Share } from "./charts.js" */
/** @import { Dimension, OutlineTask, Run, Spending } from "./types.js" */
/** @typedef {{ run: Run, outline: OutlineTask[], spending: Spending }} Details */

/** @param {Dimension} chosen @param {(measure: Dimension) => void} choose */
export function measureSwitch(chosen, choose) {
  return segments(
    "Measure",
    MEASURES.map((one) => [one, LABELS[one]]),
    chosen,
    choose,
  );
}

/** @param {Details} details @param {string} by @param {Dimension} measure @returns {Share[]} */
function sharesOf({ run, outline, spending }, by, measure) {
  if (by === "invocation") {
    const shares = run.invocations.map(({ usage, budget }, n) => ({
      name: n ? `Resume ${n}` : "Start",
      value: amount(usage, measure),
      note: describe(budget),
    }));
    return shares.reverse();
  }
  /** @type {Map<string, { value: bigint, held: bigint, estimated: bigint }>} */
  const sums = new Map();
  for (const row of spending.rows) {
    const name = by === "task" ? row.task : row.model;
    const sum = sums.get(name) ?? { value: 0n, held: 0n, estimated: 0n };
    sum.value += amount(row.spent, measure);
    sum.held += amount(row.held, measure);
    sum.estimated += amount(row.estimated, measure);
    sums.set(name, sum);
  }
  // Attempts and processor time are charged to no model, so only the outline has them.
  for (const { key, usage } of by === "task" ? outline : []) {
    sums.set(key, { held: 0n, estimated: 0n, ...sums.get(key), value: amount(usage, measure) });
  }
  const shares = [...sums].map(([name, { value, held, estimated }]) => ({
    name: name || `No ${by}`,
    value,
    held,
    note: estimated ? `${show(estimated, measure)} estimated` : "",
  }));
  return ranked(shares);
}

/** @param {Element} slot @returns {(details: Details) => void} */
export function spendingCards(slot) {
  /** @type {Dimension | undefined} */
  let chosen;
  let by = "task";

  return function draw(details) {
    const { run, spending } = details;
    const measure = chosen ?? firstMeasure(run.usage);
    const steps = spending.series.map(({ at, usage }) => ({ at: Date.parse(at), value: amount(usage, measure) }));
    const invocations = run.invocations.map(({ started, budget }) => ({
      at: Date.parse(started),
      limit: limitOf(budget, measure),
    }));
    const end = Math.max(steps.at(-1)?.at ?? 0, invocations.at(-1)?.at ?? 0, run.status === "running" ? Date.now() : 0);
    const measures = measureSwitch(measure, (choice) => {
      chosen = choice;
      draw(details);
    });
    const groups = segments(
      "Group by",
      [
        ["task", "Task"],
        ["model", "Model"],
        ["invocation", "Invocation"],
      ],
      by,
      (choice) => {
        by = choice;
        draw(details);
      },
    );
    render(
      slot,
      h(
        "div",
        { class: "pair" },
        card("Spend over time", measures, growthChart(steps, invocations, end, run.usage.time, measure)),
        card("Spend by", groups, shareChart(sharesOf(details, by, measure), measure)),
      ),
    );
  };
}
