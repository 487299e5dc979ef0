// The list of runs.

import { api } from "./api.js";
import { h, render } from "./dom.js";
import { capital, count } from "./format.js";
import { showSpent } from "./limits.js";
import { nearestLimit } from "./meters.js";
import { poll } from "./poll.js";
import { runLink, runsLink } from "./routes.js";
import {
  empty,
  flags,
  icon,
  loading,
  MANY_RESUMES,
  moment,
  pageHead,
  select,
  slots,
  statusBadge,
  table,
} from "./widgets.js";

/** @import { Account, RunList, RunSummary, UsageReport, Visit } from "./types.js" */

const PAGE = 50;
const LIST_MS = 1500;
const OVERVIEW_MS = 5000;
const MOST_COUNTED = 99;
const DAY_MS = 86_400_000;
const STATUSES = ["queued", "running", "paused", "interrupted", "failed", "cancelled", "done"];
const COUNTED = { running: "Running", paused: "Waiting for a person", interrupted: "Waiting for leave" };

/** @param {RunSummary} run */
function row(run) {
  const waits = run.status === "paused" || run.status === "interrupted";
  const attention = waits ? run.status : run.resumes >= MANY_RESUMES && "resumed";
  const name = h("div", { class: "title" }, h("a", { href: runLink(run), class: "cut" }, run.run), flags(run));
  return h(
    "tr",
    { key: runLink(run), class: attention && `attention ${attention}` },
    h(
      "th",
      { scope: "row" },
      name,
      h("small", { class: "subtitle cut" }, run.workflow, run.account && ` · ${run.account}`),
    ),
    h("td", { class: "state" }, statusBadge(run.status)),
    h("td", { class: "wide" }, nearestLimit(run)),
    h("td", { class: "number wide" }, showSpent(run.usage, "tokens")),
    h("td", { class: "number" }, showSpent(run.usage, "cost")),
    h("td", { class: "number wide" }, showSpent(run.usage, "time")),
    h("td", { class: "number wide faint" }, run.started ? moment(run.started) : "not yet"),
  );
}

/** @param {string} account @param {AbortSignal} signal */
async function overview(account, signal) {
  const counts = Object.entries(COUNTED).map(async ([status, label]) => {
    /** @type {RunList} */
    const { runs, next } = await api("runs", { query: { account, status, limit: MOST_COUNTED }, signal });
    return h(
      "a",
      { class: `meter ${runs.length ? status : ""}`, href: runsLink({ account, status }) },
      h("span", { class: "label name" }, icon(runs.length ? status : "waiting"), label),
      h("p", { class: "figure" }, h("strong", {}, count(runs.length), next && "+")),
    );
  });
  const since = new Date(Date.now() - DAY_MS).toISOString();
  const spent = api("usage", { query: { account, by: "day", since }, signal }).then(
    (/** @type {UsageReport} */ { total }) =>
      h(
        "a",
        { class: "meter", href: "#/accounts" },
        h("span", { class: "label" }, "Spent in 24 hours"),
        h("p", { class: "figure" }, h("strong", {}, showSpent(total, "cost"))),
      ),
  );
  return h("section", { class: "tiles", "aria-label": "Overview" }, await Promise.all([...counts, spent]));
}

/** @param {Visit} visit */
export function runsPage({ main, query, signal }) {
  const [account, status, before] = ["account", "status", "before"].map((name) => query.get(name) ?? "");
  const [head, errors, tiles, list] = slots(main, 4);

  /** @param {string[]} paths */
  function drawHead(paths) {
    /** @type {[string, string][]} */
    const choices = [...new Set(["", ...paths, account])].map((path) => [path, path || "All accounts"]);
    const onchange = (/** @type {any} */ event) => location.assign(runsLink({ status, account: event.target.value }));
    render(
      head,
      pageHead(
        null,
        h("h1", {}, "Runs"),
        "",
        select(choices, account, { id: "account", "aria-label": "Account", onchange }),
      ),
    );
  }

  /** @param {import("./dom.js").Child[]} body */
  function drawList(...body) {
    const tabs = ["", ...STATUSES].map((one) =>
      h(
        "a",
        { id: `status-${one}`, href: runsLink({ account, status: one }), "aria-current": one === status && "true" },
        capital(one || "all"),
      ),
    );
    render(
      list,
      h("section", { class: "card runs" }, h("nav", { class: "tabs", "aria-label": "Status" }, tabs), ...body),
    );
  }

  document.title = "Runs · stipend";
  drawHead([]);
  drawList(loading());
  // The list below reports the same failures.
  poll(signal, h("div"), async () => {
    /** @type {[Account[], Node]} */
    const [accounts, figures] = await Promise.all([api("accounts", { signal }), overview(account, signal)]);
    drawHead(accounts.map((one) => one.account));
    render(tiles, figures);
    return OVERVIEW_MS;
  });
  poll(signal, errors, async () => {
    /** @type {RunList} */
    const { runs, next } = await api("runs", { query: { account, status, before, limit: PAGE }, signal });
    const none =
      status || before
        ? empty("No such runs", "They show here as soon as there are any.")
        : empty("No runs yet", "Start one with ", h("code", {}, `stipend run FILE --server ${location.origin}`));
    const pager = h(
      "nav",
      { class: "card-foot", "aria-label": "Pages" },
      before && h("a", { class: "button", href: runsLink({ account, status }) }, "Newest"),
      next && h("a", { class: "button", href: runsLink({ account, status, before: next }) }, "Older"),
    );
    const rows = table(
      "Runs",
      [
        ["Run"],
        ["Status", "state"],
        ["Nearest limit", "wide limit"],
        ["Tokens", "number wide"],
        ["Cost", "number"],
        ["Time", "number wide"],
        ["Started", "number wide"],
      ],
      runs.map(row),
    );
    drawList(runs.length ? rows : none, (before || next) && pager);
    return LIST_MS;
  });
}
