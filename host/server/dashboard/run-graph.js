// A run's tasks and what each waits for.

import { h, svg } from "./dom.js";
import { count, percent, plural } from "./format.js";
import { BOX_HEIGHT, layOut } from "./graph-layout.js";
import { amount, showSpent } from "./limits.js";
import { card, icon, spoken } from "./widgets.js";

/** @import { Box } from "./graph-layout.js" */
/** @import { OutlineTask, Run } from "./types.js" */

/** The share of a column that its boxes take. The rest is for edges. */
const BOX_WIDTH = 0.8;
const COLUMN_PX = { least: 190, most: 270 };

/** Like "3 done, 1 failed". @param {OutlineTask[]} tasks */
function tally(tasks) {
  const counts = new Map();
  for (const { status } of tasks) counts.set(status, (counts.get(status) ?? 0) + 1);
  return [...counts].map(([status, number]) => `${count(number)} ${status}`).join(", ");
}

/** The most useful thing to say of a task in one line. @param {OutlineTask} task @param {Run} run */
export function gist({ key, items, traits, status, usage }, run) {
  const { progress, cached, error } = run.tasks[key] ?? {};
  if (items)
    return `${count(items.done)} of ${count(items.total)}${items.failed ? `, ${count(items.failed)} failed` : ""}`;
  if (cached) return "from the cache";
  return progress ?? error?.kind ?? (status === "done" ? `done in ${showSpent(usage, "time")}` : (traits[0] ?? status));
}

/** @param {OutlineTask[]} tasks @param {Run} run @param {(key: string) => void} open @param {Record<string, string>} style */
function node(tasks, run, open, style) {
  const [task] = tasks;
  if (tasks.length > 1) {
    const lines = [h("b", {}, `${count(tasks.length)} more tasks`), h("small", { class: "cut" }, tally(tasks))];
    return h("div", { class: "node several", key: `/${style.left}`, title: tally(tasks), style }, lines);
  }
  const { key, status, usage, items, after } = task;
  return h(
    "button",
    { type: "button", class: `node ${status}`, key, title: key, style, onclick: () => open(key) },
    h("span", { class: "name" }, icon(status), h("b", { class: "cut" }, key), spoken(`, ${status}, `)),
    h(
      "small",
      { class: "ends" },
      h("span", { class: "cut" }, gist(task, run)),
      amount(usage, "cost") > 0 && h("span", {}, showSpent(usage, "cost")),
    ),
    after.length > 0 && spoken(`, after ${after.length > 3 ? plural(after.length, "task") : after.join(", ")}`),
    items && status !== "done" && h("i", { style: { width: percent(items.done, items.total) } }),
  );
}

/** @param {Box} box */
function edgesTo({ column, y, from, tasks }) {
  const isActive = tasks.some(({ status }) => status === "running");
  return [...from].map((source) => {
    const [left, bend] = [source.column + BOX_WIDTH, column - (1 - BOX_WIDTH) / 2];
    const d = `M${left} ${source.y}C${bend} ${source.y} ${bend} ${y} ${column} ${y}${tasks.length ? "" : `h${BOX_WIDTH}`}`;
    return svg("path", { d, class: isActive && "active" });
  });
}

/** @param {OutlineTask[]} outline @param {Run} run @param {(key: string) => void} open */
export function graphCard(outline, run, open) {
  const { columns, height, first, stages } = layOut(outline);
  const width = columns.length - (1 - BOX_WIDTH);
  const boxes = columns.flat();
  const viewBox = `0 ${-height / 2} ${width} ${height}`;
  const edges = svg("svg", { viewBox, preserveAspectRatio: "none", "aria-hidden": "true" }, boxes.flatMap(edgesTo));
  const nodes = boxes
    .filter(({ tasks }) => tasks.length)
    .map(({ tasks, column, y }) =>
      node(tasks, run, open, {
        left: percent(column, width),
        width: percent(BOX_WIDTH, width),
        top: `${y + (height - BOX_HEIGHT) / 2}px`,
        height: `${BOX_HEIGHT}px`,
      }),
    );
  const style = {
    height: `${height}px`,
    minWidth: `${width * COLUMN_PX.least}px`,
    maxWidth: `${width * COLUMN_PX.most}px`,
  };
  const part =
    stages > columns.length && ` · stages ${count(first + 1)} to ${count(first + columns.length)} of ${count(stages)}`;
  return card(
    "Graph",
    h("small", {}, tally(outline), part),
    h("div", { class: "graph" }, h("div", { style }, edges, nodes)),
  );
}
