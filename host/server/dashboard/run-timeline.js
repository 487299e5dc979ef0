// When each task ran, and what it spent. It pages, so every task of a large run can be reached.

import { h, render } from "./dom.js";
import { clock, count, duration } from "./format.js";
import { showSpent } from "./limits.js";
import { timeScale } from "./scales.js";
import { button, card, empty, icon, spoken, table } from "./widgets.js";

/** @import { OutlineTask, Run } from "./types.js" */

const PAGE = 25;
const MOST_MARKS = 20;

/** @param {Element} slot @param {(key: string) => void} open @returns {(outline: OutlineTask[], run: Run) => void} */
export function timeline(slot, open) {
  let search = "";
  let page = 0;

  return function draw(outline, run) {
    const now = Date.now();
    /** @param {OutlineTask} task */
    function interval({ started, ended, status, usage }) {
      if (!started) return undefined;
      const from = Date.parse(started);
      const isRunning = status === "running" && run.status === "running";
      return { from, to: Math.max(from, isRunning ? now : ended ? Date.parse(ended) : from + Number(usage.time)) };
    }
    const intervals = outline.flatMap((task) => interval(task) ?? []);
    const starts = run.invocations.map(({ started }) => Date.parse(started));
    const moments = [...starts, ...intervals.flatMap(({ from, to }) => [from, to])];
    const scale = timeScale(moments.length ? moments : [now], run.usage.time);
    const resumes = starts.slice(1).slice(-MOST_MARKS);

    /** @param {OutlineTask} task */
    function row(task) {
      const { key, status, usage } = task;
      const ran = interval(task);
      const text = ran && `From ${clock(ran.from)}, for ${duration(ran.to - ran.from)}`;
      const style = ran && { left: scale.x(ran.from), width: scale.width(ran.from, ran.to) };
      const track = h(
        "div",
        { class: "track" },
        scale.breaks
          .slice(-MOST_MARKS)
          .map(({ x, width, text }) => h("span", { class: "break", title: text, style: { left: x, width } })),
        resumes.map((at) => h("span", { class: "resume", title: "Resumed", style: { left: scale.x(at) } })),
        text && h("i", { class: status, title: text, style }, spoken(text)),
      );
      const name = h(
        "button",
        { type: "button", class: "plain name", title: key, onclick: () => open(key) },
        icon(status),
        h("span", { class: "cut" }, key),
        spoken(`, ${status}`),
      );
      return h(
        "tr",
        { key },
        h("th", { scope: "row" }, name),
        h("td", {}, track),
        h("td", { class: "number wide" }, showSpent(usage, "time")),
        h("td", { class: "number wide" }, showSpent(usage, "attempts")),
        h("td", { class: "number wide" }, showSpent(usage, "tokens")),
        h("td", { class: "number" }, showSpent(usage, "cost")),
      );
    }

    const found = outline.filter(({ key, status }) => status === search || key.toLowerCase().includes(search));
    page = Math.min(page, Math.max(0, Math.ceil(found.length / PAGE) - 1));
    const shown = found.slice(page * PAGE, (page + 1) * PAGE);
    /** @param {number} to */
    function turn(to) {
      page = to;
      draw(outline, run);
    }
    const finder = h("input", {
      type: "search",
      placeholder: "Key or status",
      "aria-label": "Find tasks by key or status",
      oninput: (event) => {
        search = event.target.value.trim().toLowerCase();
        turn(0);
      },
    });
    const pager = h(
      "div",
      { class: "card-foot" },
      h("small", {}, `${count(page * PAGE + 1)} to ${count(page * PAGE + shown.length)} of ${count(found.length)}`),
      button("Previous", () => turn(page - 1), { disabled: page === 0 }),
      button("Next", () => turn(page + 1), { disabled: (page + 1) * PAGE >= found.length }),
    );
    const ticks = intervals.length ? scale.ticks.map(({ x, text }) => h("span", { style: { left: x } }, text)) : [];
    const axis = [spoken("When"), h("div", { class: "axis", "aria-hidden": "true" }, ticks)];
    const rows = table(
      "Tasks",
      [
        ["Task", "task"],
        [axis],
        ["Time", "number wide"],
        ["Attempts", "number wide"],
        ["Tokens", "number wide"],
        ["Cost", "number"],
      ],
      shown.map(row),
    );
    const body = shown.length
      ? h("div", { class: "timeline" }, rows)
      : empty("No task matches", "Try a part of a key, or a status such as failed.");
    const legend = [
      resumes.length > 0 && h("small", { class: "key resume" }, "Resume"),
      scale.breaks.length > 0 &&
        h("small", { class: "key break" }, scale.breaks.length > 1 ? "Waits, shortened" : scale.breaks[0].text),
    ];
    render(slot, card("Timeline", [...legend, outline.length > PAGE && finder], body, found.length > PAGE && pager));
  };
}
