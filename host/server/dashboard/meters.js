// What is spent, held and left of each limit.

import { h } from "./dom.js";
import { percent } from "./format.js";
import { DIMENSIONS, LABELS, limited, share, show, showExactly, showSpent, standing, tightest } from "./limits.js";

/** @import { Standing } from "./limits.js" */
/** @import { Dimension, Totals } from "./types.js" */

/** Where the host sends its `budget-warning`. */
const NEAR = 0.8;
const ROW = 4;
const NEVER_HELD = ["attempts", "tool_calls", "resumes", "time", "cpu"];
/** These fill the row where there are few limits. @type {Dimension[]} */
const FILLERS = ["cost", "tokens", "attempts", "time"];

/** @param {import("./types.js").Count} spent @param {bigint} held @param {import("./types.js").Count} whole */
export function bar(spent, held, whole, level = "") {
  return h(
    "div",
    { class: `bar ${level}`, "aria-hidden": "true" },
    spent > 0 && h("i", { class: "spent", style: { width: percent(spent, whole) } }),
    held > 0 && h("i", { class: "held", style: { width: percent(held, whole) } }),
  );
}

/** @param {Standing} one */
function limitBar(one) {
  return bar(one.spent, one.held, one.limit ?? 0, share(one) >= 1 ? "full" : share(one) >= NEAR ? "near" : "");
}

/** @param {Standing} one */
const used = (one) => `${Math.min(999, Math.floor(share(one) * 100 + 1e-9))}%`;

/** @param {Totals} totals @param {Standing} one */
function meter(totals, one) {
  const { dimension, spent, held, limit, left } = one;
  const total = dimension === "resumes" ? show(spent, dimension) : showSpent(totals.usage, dimension);
  /** @param {string} name @param {bigint} value */
  const part = (name, value) =>
    h("span", { title: showExactly(value, dimension) }, h("b", {}, show(value, dimension)), ` ${name}`);
  return h(
    "div",
    { class: "meter", key: dimension, role: "group", "aria-label": LABELS[dimension] },
    h("p", { class: "ends" }, h("span", { class: "label" }, LABELS[dimension]), limit !== undefined && used(one)),
    h(
      "p",
      { class: "figure" },
      h("strong", { title: showExactly(spent, dimension) }, total),
      " ",
      h("span", {}, limit === undefined ? "spent" : `of ${show(limit, dimension)}`),
    ),
    limit === undefined ? h("div", { class: "bar open" }) : limitBar(one),
    h(
      "p",
      { class: "ends" },
      h("span", {}, (held > 0 || (left !== undefined && !NEVER_HELD.includes(dimension))) && part("held", held)),
      left === undefined ? h("span", {}, "No limit") : part("left", left),
    ),
  );
}

/** @param {Totals} totals */
export function meters(totals) {
  const shown = new Set(limited(totals).map(({ dimension }) => dimension)).add("cost");
  for (const dimension of FILLERS) if (shown.size % ROW) shown.add(dimension);
  const all = DIMENSIONS.filter((dimension) => shown.has(dimension)).map((dimension) =>
    meter(totals, standing(totals, dimension)),
  );
  return h("section", { class: "tiles", key: "limits", "aria-label": "Limits" }, all);
}

/** The limit that is nearest to its end, for a table's row. @param {Totals} totals */
export function nearestLimit(totals) {
  const one = tightest(totals);
  if (one?.limit === undefined) return h("span", { class: "faint" }, "No limits");
  const name = `${LABELS[one.dimension]} ${show(one.limit, one.dimension)}`;
  return h(
    "div",
    { class: "nearest" },
    h("p", { class: "ends" }, h("span", {}, name), h("b", {}, used(one))),
    limitBar(one),
  );
}
