// A run's log and transcripts. Guests choose how much there is, so what is kept and what is drawn are both bounded.

import { h, render } from "./dom.js";
import { capital, clock, count } from "./format.js";
import { button, card, empty, select } from "./widgets.js";

/** @import { LogEntry } from "./types.js" */

const KEPT_ENTRIES = 50_000;
const KEPT_CHARACTERS = 16_000_000;
const DRAWN_ENTRIES = 200;
const DRAWN_CHARACTERS = 200_000;
/** One entry can hold megabytes, so it is kept in pieces, cut at the end of a line where there is one. */
const PIECE = /.{1,8000}$|.{0,7999}\n|.{1,8000}/gsu;
const SUGGESTED_TASKS = 100;
const REDRAW_MS = 250;
const STREAMS = ["stdout", "stderr", "progress", "transcript", "host"];

/** The task of an element or a candidate, like `rows[3]`. @param {string} path */
const keyOf = (path) => path.split(/[[/]/, 1)[0];

/** @param {LogEntry} entry */
function line({ number, at, task, attempt, stream, text }) {
  return h(
    "li",
    { key: number, class: stream },
    h("time", { datetime: at }, clock(at)),
    h(
      "span",
      { class: "cut", title: `${task}, attempt ${attempt}` },
      task,
      attempt > 1 && h("small", {}, ` #${attempt}`),
    ),
    h("span", { class: "stream" }, stream),
    h("pre", {}, text.replace(/\n$/, "")),
  );
}

export class RunLog {
  /** The number of the newest entry. */
  last = 0;
  /** The pieces, numbered afresh. @type {LogEntry[]} */
  #entries = [];
  /** @type {Set<string>} */
  #suggestions = new Set();
  #characters = 0;
  #dropped = 0;
  #task = "";
  #stream = "";
  /** Where each page that the reader went back to ends. With none, the log follows its end. @type {number[]} */
  #pages = [];
  #timer = 0;
  #slot;

  /** @param {Element} slot */
  constructor(slot) {
    this.#slot = slot;
  }

  /** @param {LogEntry} entry */
  add(entry) {
    this.last = entry.number;
    if (this.#suggestions.size < SUGGESTED_TASKS) this.#suggestions.add(keyOf(entry.task));
    for (const text of entry.text.match(PIECE) ?? []) {
      this.#entries.push({ ...entry, text, number: this.#dropped + this.#entries.length });
    }
    this.#characters += entry.text.length;
    while (this.#entries.length > KEPT_ENTRIES || this.#characters > KEPT_CHARACTERS) {
      this.#characters -= this.#entries.shift()?.text.length ?? 0;
      this.#dropped += 1;
    }
    this.#timer ||= window.setTimeout(() => this.draw(), REDRAW_MS);
  }

  /** @param {string} task */
  showTask(task) {
    this.#filter(task, "");
    for (const control of this.#slot.querySelectorAll("select")) control.value = "";
    const input = this.#slot.querySelector("input");
    if (input) input.value = task;
    input?.focus();
    this.#slot.scrollIntoView();
  }

  /** @param {string} task @param {string} stream */
  #filter(task, stream) {
    this.#task = task;
    this.#stream = stream;
    this.#turn([]);
  }

  /** @param {number[]} pages */
  #turn(pages) {
    this.#pages = pages;
    this.draw(true);
  }

  #page() {
    const end = this.#pages.at(-1) ?? Number.POSITIVE_INFINITY;
    const found = this.#entries.filter(
      ({ number, task, stream }) =>
        number < end &&
        (!this.#task || [task, keyOf(task)].includes(this.#task)) &&
        (!this.#stream || stream === this.#stream),
    );
    let room = DRAWN_CHARACTERS;
    const recent = found.slice(-DRAWN_ENTRIES);
    const tooMuch = recent.findLastIndex(({ text }) => {
      room -= text.length;
      return room < 0;
    });
    const shown = recent.slice(tooMuch + 1);
    return { shown, earlier: found.length - shown.length };
  }

  draw(toEnd = false) {
    this.#timer = 0;
    const { shown, earlier } = this.#page();
    const tools = [
      h("input", {
        type: "search",
        placeholder: "All tasks",
        list: "logged-tasks",
        "aria-label": "Task",
        oninput: (event) => this.#filter(event.target.value, this.#stream),
      }),
      h(
        "datalist",
        { id: "logged-tasks" },
        [...this.#suggestions].map((value) => h("option", { value })),
      ),
      select(
        [["", "All streams"], ...STREAMS.map((name) => /** @type {[string, string]} */ ([name, capital(name)]))],
        "",
        {
          "aria-label": "Stream",
          onchange: (event) => this.#filter(this.#task, event.target.value),
        },
      ),
    ];
    const body = shown.length
      ? h("ol", { class: "log", tabindex: 0, "aria-label": "Entries" }, shown.map(line))
      : empty(
          this.last ? "No entry matches" : "Nothing logged",
          "What tasks print, their progress and agents' transcripts show here.",
        );
    const pager = h(
      "div",
      { class: "card-foot" },
      h(
        "small",
        {},
        `${count(earlier)} earlier`,
        this.#dropped > 0 && `, and ${count(this.#dropped)} more that only stipend logs shows`,
      ),
      button("Earlier", () => this.#turn([...this.#pages, shown[0].number]), { disabled: !earlier }),
      button("Later", () => this.#turn(this.#pages.slice(0, -1)), { disabled: !this.#pages.length }),
    );

    const before = this.#slot.querySelector("ol");
    const follows = toEnd || !before || before.scrollHeight - before.scrollTop - before.clientHeight < 24;
    render(this.#slot, card("Log", tools, body, earlier + this.#pages.length + this.#dropped > 0 && pager));
    const list = this.#slot.querySelector("ol");
    if (list && follows) list.scrollTop = list.scrollHeight;
  }
}
