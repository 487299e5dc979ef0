// Small parts that several pages use.

import { h, render, svg } from "./dom.js";
import { capital, count, date, relative } from "./format.js";

/** @import { Child } from "./dom.js" */

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";

/** Each status has a shape, so that none depends on its colour. @type {Record<string, string>} */
const ICONS = {
  queued: `${RING}M8 5v3l2 1.5`,
  waiting: RING,
  running: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  interrupted: `${RING}M8 5v3.4M8 10.9v.1`,
  done: `${RING}M5.5 8.2l1.8 1.8 3.2-3.7`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  cancelled: `${RING}M3.6 12.4l8.8-8.8`,
  skipped: `${RING}M5.5 8h5`,
  resumed: "M13.5 8A5.5 5.5 0 1 1 11.8 4L13.5 5.7M13.5 2.2v3.5H10",
};

/** @param {string} name */
export function icon(name) {
  return svg(
    "svg",
    { class: `icon ${name}`, viewBox: "0 0 16 16", "aria-hidden": "true" },
    svg("path", { d: ICONS[name] }),
  );
}

/** @param {string} status */
export const statusBadge = (status) => h("span", { class: `status ${status}` }, icon(status), capital(status));

/** From this many resumes on, the host warns too. */
export const MANY_RESUMES = 2;

/** Why a run deserves a look. @param {{ status: string, resumes: number, purged?: boolean }} run */
export function flags({ status, resumes, purged }) {
  const resumed = `Resumed ${resumes === 1 ? "once" : `${count(resumes)} times`}`;
  return [
    status === "paused" && h("span", { class: "flag paused" }, "Waits for a person"),
    status === "interrupted" && h("span", { class: "flag interrupted" }, "Waits for leave"),
    resumes > 0 && h("span", { class: resumes >= MANY_RESUMES ? "flag resumed" : "flag" }, icon("resumed"), resumed),
    purged && h("span", { class: "flag" }, "Purged"),
  ];
}

/** @param {string} at */
export const moment = (at) => h("time", { datetime: at, title: date(at) }, relative(at));

/** Text for screen readers alone. @param {string} text */
export const spoken = (text) => h("span", { class: "spoken" }, text);

/** @param {string} label @param {(event: Event) => unknown} onclick @param {import("./dom.js").Props} [props] */
export const button = (label, onclick, props) => h("button", { type: "button", key: label, onclick, ...props }, label);

/** @param {string} title @param {Child} tools @param {Child[]} body */
export function card(title, tools, ...body) {
  const head = h("div", { class: "card-head" }, h("h2", {}, title), h("div", { class: "tools" }, tools));
  return h("section", { class: "card", key: title, "aria-label": title }, head, ...body);
}

/** @param {string} title @param {Child[]} hint */
export const empty = (title, ...hint) => h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, ...hint));

export const loading = () => h("p", { class: "empty loading" }, "Loading…");

/** @param {unknown} error */
export const messageOf = (error) => capital(error instanceof Error ? error.message : String(error));

/** @param {unknown} error */
export function failure(error) {
  return h("div", { class: "notice failed", role: "alert" }, icon("failed"), h("p", {}, messageOf(error)));
}

/** @param {string} message @param {string} [status] */
export function toast(message, status = "done") {
  const element = h("div", { class: "toast" }, icon(status), message);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), status === "done" ? 4000 : 12_000);
}

/**
 * A few choices, side by side.
 * @template {string} T
 * @param {string} label @param {[T, string][]} choices @param {T} chosen @param {(choice: T) => void} choose
 */
export function segments(label, choices, chosen, choose) {
  const buttons = choices.map(([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": `${value === chosen}` }),
  );
  return h("div", { class: "segments", role: "group", "aria-label": label }, buttons);
}

/** @param {[string, string][]} choices @param {string} chosen @param {import("./dom.js").Props} props */
export function select(choices, chosen, props) {
  return h(
    "select",
    props,
    choices.map(([value, text]) => h("option", { key: value, value, selected: value === chosen }, text)),
  );
}

/** @param {string} label @param {[Child, string?][]} columns Headings, each with its class. @param {Node[]} rows */
export function table(label, columns, rows) {
  const head = h(
    "tr",
    {},
    columns.map(([text, kind]) => h("th", { scope: "col", class: kind }, text)),
  );
  return h("table", { "aria-label": label }, h("thead", {}, head), h("tbody", {}, rows));
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))),
  );
}

/** @param {Child} trail @param {Child} title @param {Child} detail @param {Child} [actions] */
export function pageHead(trail, title, detail, actions) {
  return h(
    "div",
    { class: "page-head" },
    h(
      "div",
      {},
      trail && h("nav", { class: "trail", "aria-label": "Breadcrumb" }, trail),
      h("div", { class: "title" }, title),
      h("p", { class: "detail" }, detail),
    ),
    h("div", { class: "tools" }, actions),
  );
}

/** Fills `main` with empty parts that are drawn one by one. @param {Element} main @param {number} parts */
export function slots(main, parts) {
  const made = Array.from({ length: parts }, () => h("div", { class: "slot" }));
  render(main);
  main.append(...made);
  return made;
}
