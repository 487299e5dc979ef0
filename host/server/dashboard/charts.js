// Charts. Positions are percentages, so they fit any width with their text unscaled.

import { h, svg } from "./dom.js";
import { clock, count, date, duration, percent } from "./format.js";
import { isTime, LABELS, largest, show, showBriefly } from "./limits.js";
import { bar } from "./meters.js";
import { roundStep, timeScale } from "./scales.js";
import { empty } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Dimension } from "./types.js" */

const RANKED_ROWS = 6;
/** How much of the width a limit must span to have room for its label. */
const LABEL_PERCENT = 12;

/** @param {bigint} most @param {Dimension} dimension */
function valueAxis(most, dimension) {
  const step = roundStep(Number(most), 5, isTime(dimension));
  const steps = Math.max(1, Math.ceil(Number(most) / step));
  const lines = Array.from({ length: steps + 1 }, (_, n) => {
    const y = percent(steps - n, steps);
    return [
      svg("line", { class: n ? "grid" : "base", x2: "100%", y1: y, y2: y }),
      svg("text", { class: "value", x: -8, y }, showBriefly(BigInt(n * step), dimension)),
    ];
  });
  return { top: step * steps, lines };
}

/** @param {string} label @param {{ x: string, text: string }[]} ticks @param {Child[]} parts */
function frame(label, ticks, ...parts) {
  const marks = ticks.map(({ x, text }) => svg("text", { class: "tick", x, y: "100%", dy: 18 }, text));
  return h("div", { class: "chart" }, svg("svg", { role: "img", "aria-label": label }, svg("g", {}, marks), ...parts));
}

/** A strip that shows `text` while the pointer is on it. @param {string} x @param {string} width @param {string} text @param {Child} mark */
function probe(x, width, text, mark) {
  return svg(
    "g",
    { class: "probe" },
    svg("rect", { class: "strip", x, width, height: "100%" }),
    mark,
    svg("text", { x: "100%", y: -12 }, text),
  );
}

/**
 * A total that grows, under the limit that held at each time.
 * @param {{ at: number, value: bigint }[]} steps What was added, in order.
 * @param {{ at: number, limit?: bigint }[]} invocations
 * @param {number} end @param {import("./types.js").Count} runningMs @param {Dimension} dimension
 */
export function growthChart(steps, invocations, end, runningMs, dimension) {
  let total = 0n;
  const points = steps
    .filter(({ value }) => value > 0)
    .map(({ at, value }) => {
      total += value;
      return { at, total };
    });
  if (!points.length) return empty("Nothing spent", "Charges show here as they settle.");

  const { x, width, ticks, breaks } = timeScale([...steps, ...invocations].map(({ at }) => at).concat(end), runningMs);
  const span = end - steps[0].at;
  // A limit far above the total would press the curve flat.
  const inSight = invocations.map(({ limit }) => (limit !== undefined && limit <= total * 4n ? limit : undefined));
  const { top, lines } = valueAxis(largest([total, ...inSight.map((limit) => limit ?? 0n)]), dimension);
  const y = (/** @type {bigint} */ value) => percent(top - Number(value), top);
  const line = `M0 100${points.map((point) => `H${x(point.at)}V${y(point.total)}`).join("")}H100`.replaceAll("%", "");

  const limits = invocations.map(({ at }, n) => {
    const [limit, x2] = [inSight[n], x(invocations[n + 1]?.at ?? end)];
    const isNew =
      limit !== undefined &&
      limit !== inSight[n - 1] &&
      Number.parseFloat(x2) - Number.parseFloat(x(at)) >= LABEL_PERCENT;
    return [
      n > 0 && svg("line", { class: "resume", x1: x(at), x2: x(at), y2: "100%" }),
      limit !== undefined && svg("line", { class: "limit", x1: x(at), x2, y1: y(limit), y2: y(limit) }),
      isNew &&
        svg("text", { class: "limit", x: x(at), y: y(limit), dx: 4, dy: -5 }, `limit ${showBriefly(limit, dimension)}`),
    ];
  });
  const probes = points.map(({ at, total }, n) => {
    const text = `${span > 86_400_000 ? date(new Date(at).toISOString()) : clock(at)} · ${show(total, dimension)}`;
    return probe(x(at), width(at, points[n + 1]?.at ?? end), text, svg("circle", { cx: x(at), cy: y(total), r: 4 }));
  });
  return frame(
    `${LABELS[dimension]} rose to ${show(total, dimension)} in ${duration(runningMs)}`,
    ticks,
    breaks.map(({ x, width }) => svg("rect", { class: "break", x, width, height: "100%" })),
    svg("g", {}, lines),
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("path", { class: "area", d: `${line}V100Z` }),
      svg("path", { class: "line", d: line }),
    ),
    svg("g", {}, limits),
    svg(
      "g",
      {},
      probes,
      breaks.map(({ x, width, text }) => probe(x, width, text, null)),
    ),
  );
}

/** @param {{ label: string, value: bigint }[]} columns @param {Dimension} dimension */
export function columnChart(columns, dimension) {
  const most = largest(columns.map(({ value }) => value));
  if (!most) return empty("Nothing spent", "There are no such charges in this period.");
  const { top, lines } = valueAxis(most, dimension);
  const x = (/** @type {number} */ n) => percent(n, columns.length);
  const every = Math.ceil(columns.length / 5);
  const ticks = columns.flatMap(({ label }, n) =>
    (columns.length - 1 - n) % every ? [] : [{ x: x(n + 0.5), text: label }],
  );
  const texts = columns.map(({ label, value }) => `${label} · ${show(value, dimension)}`);
  const bars = columns.map(({ value }, n) => {
    const box = { x: x(n + 0.15), width: x(0.7), y: percent(top - Number(value), top), height: percent(value, top) };
    return probe(x(n), x(1), texts[n], svg("rect", { class: "column", rx: 2, ...box }));
  });
  const label = `${LABELS[dimension]}: ${texts.filter((_, n) => columns[n].value > 0).join(", ")}`;
  return frame(label, ticks, svg("g", {}, lines), svg("g", {}, bars));
}

/** @typedef {{ name: string, value: bigint, held?: bigint, note?: string, href?: string }} Share */

/** The largest first. @param {Share[]} shares */
export function ranked(shares) {
  return shares.filter(({ value, held }) => value || held).sort((a, b) => Number(b.value - a.value));
}

/** The first few shares as bars, and the rest as one. @param {Share[]} shares @param {Dimension} dimension */
export function shareChart(shares, dimension) {
  if (!shares.length) return empty("Nothing spent", "Charges show here as they settle.");
  const rows = shares.slice(0, shares.length > RANKED_ROWS ? RANKED_ROWS - 1 : RANKED_ROWS);
  const rest = shares.slice(rows.length);
  if (rest.length) {
    const value = rest.reduce((sum, one) => sum + one.value, 0n);
    rows.push({
      name: `${count(rest.length)} others`,
      value,
      held: rest.reduce((sum, one) => sum + (one.held ?? 0n), 0n),
    });
  }
  const most = largest(rows.map(({ value, held = 0n }) => value + held));
  const items = rows.map(({ name, value, held = 0n, note, href }) => {
    const label = h(
      "span",
      { class: "cut", title: name },
      href ? h("a", { href }, name) : name,
      note && h("small", {}, ` ${note}`),
    );
    const figure = h(
      "span",
      {},
      held > 0 && h("small", {}, `${show(held, dimension)} held `),
      h("b", {}, show(value, dimension)),
    );
    return h("li", {}, h("p", { class: "ends" }, label, figure), bar(value, held, most));
  });
  return h("ol", { class: "shares" }, items);
}
