// One task of a run, with its output.

import { closeDialogs, openDialog } from "./dialog.js";
import { download, h, render } from "./dom.js";
import { clipped, count } from "./format.js";
import { stringify } from "./json.js";
import { LABELS, showSpent } from "./limits.js";
import { gist } from "./run-graph.js";
import { problemNotice } from "./run-notices.js";
import { button, facts, failure, loading, statusBadge, table } from "./widgets.js";

/** @import { RunApi } from "./api.js" */
/** @import { Dimension, OutlineTask, Run, Usage } from "./types.js" */

const OUTPUT_CHARACTERS = 100_000;
const NAMED_DEPENDENCIES = 20;
/** @type {Dimension[]} */
const FIGURES = ["cost", "input", "output", "requests", "attempts", "time"];

/** @param {string} heading @param {{ name: string, usage: Usage, status?: string }[]} parts */
function partsTable(heading, parts) {
  const rows = parts.map(({ name, status, usage }) =>
    h(
      "tr",
      {},
      h("td", {}, name, status && h("small", {}, ` ${status}`)),
      h("td", { class: "number" }, showSpent(usage, "tokens")),
      h("td", { class: "number" }, showSpent(usage, "cost")),
    ),
  );
  return rows.length > 0 && table(heading, [[heading], ["Tokens", "number"], ["Cost", "number"]], rows);
}

/** @param {Element} slot @param {RunApi} api @param {string} task */
async function showOutput(slot, api, task) {
  render(slot, loading());
  try {
    const { status, output } = await api.get("/output", { query: { task } });
    if (output === undefined || (output === null && status !== "done")) {
      return render(slot, h("p", { class: "faint" }, `No output: ${task} is ${status}.`));
    }
    const text = typeof output === "string" ? output : stringify(output, 2);
    const save = () => download(`${task}.json`, new Blob([stringify(output)], { type: "application/json" }));
    render(
      slot,
      h("div", { class: "ends" }, h("h3", {}, "Output"), button("Download", save, { class: "plain link" })),
      h("pre", { class: "output", tabindex: 0 }, clipped(text, OUTPUT_CHARACTERS)),
    );
  } catch (error) {
    render(slot, failure(error));
  }
}

/** @param {RunApi} api @param {Run} run @param {OutlineTask} task @param {() => void} showLog */
export function openTask(api, run, task, showLog) {
  const { key, status, usage, traits, after, items } = task;
  const { error, candidates = {}, tools = [] } = run.tasks[key] ?? {};
  const output = h("div", { class: "slot", "aria-live": "polite" });
  const element = h("input", {
    type: "number",
    min: 0,
    max: (items?.total ?? 0) - 1,
    placeholder: "All elements",
    "aria-label": "Element, from 0",
  });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    showOutput(output, api, element.value ? `${key}[${element.valueAsNumber}]` : key);
  }
  function toLog() {
    closeDialogs();
    showLog();
  }
  const others = after.length - NAMED_DEPENDENCIES;
  const waits = after.length
    ? [`after ${after.slice(0, NAMED_DEPENDENCIES).join(", ")}${others > 0 ? ` and ${count(others)} more` : ""}`]
    : [];
  const notes = new Set([gist(task, run), ...traits, ...waits].filter((note) => !note.startsWith(status)));
  openDialog(
    key,
    h(
      "p",
      { class: "title" },
      statusBadge(status),
      [...notes].map((note) => h("span", { class: "flag" }, clipped(note, 500))),
    ),
    error && problemNotice(error),
    facts(FIGURES.map((dimension) => [LABELS[dimension], showSpent(usage, dimension)])),
    partsTable(
      "Candidate",
      Object.entries(candidates).map(([name, candidate]) => ({ name, ...candidate })),
    ),
    partsTable("Tool", tools),
    items && h("form", { class: "tools", onsubmit }, element, h("button", {}, "Show output")),
    output,
    h("div", { class: "buttons" }, button("Show its log", toLog), button("Close", closeDialogs, { autofocus: true })),
  );
  // A batch's whole output can be very large, so it waits to be asked for.
  if (!items) showOutput(output, api, key);
}
