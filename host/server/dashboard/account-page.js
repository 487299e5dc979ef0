// One account.

import { accountUsage } from "./account-usage.js";
import { api } from "./api.js";
import { field, openForm, typed } from "./dialog.js";
import { h, render } from "./dom.js";
import { bytes, count, date, duration } from "./format.js";
import { limitFields } from "./limit-fields.js";
import { describe } from "./limits.js";
import { bar, meters } from "./meters.js";
import { poll } from "./poll.js";
import { accountLink, runsLink } from "./routes.js";
import { mayChange } from "./session.js";
import { button, card, empty, facts, pageHead, select, slots, toast } from "./widgets.js";

/** @import { Account, Tenant, Visit } from "./types.js" */

const REFRESH_MS = 3000;
const SHOWN_CHANGES = 8;
/** @type {[string, string][]} */
const PERIODS = [
  ["none", "Never"],
  ["day", "Each day"],
  ["week", "Each week"],
  ["month", "Each month"],
];

/** @param {Account} one @param {() => void} refresh */
function editLimits(one, refresh) {
  const { element, changes } = limitFields("Limits", one);
  const before = one.period ?? "none";
  /** @param {FormData} values */
  async function submit(values) {
    const period = typed(values, "period");
    const body = { budget: changes(values), period: period === before ? undefined : period };
    await api("account", { method: "PATCH", query: { account: one.account }, body });
    refresh();
    toast("Limits saved");
  }
  openForm(
    { title: `Edit ${one.account}`, action: "Save", submit },
    element,
    field("Usage starts again", "By the UTC calendar", select(PERIODS, before, { name: "period" })),
  );
}

/** @param {Tenant} tenant */
function tenantCard(tenant) {
  /** @param {string[]} names */
  const granted = (names) =>
    names.length ? names.map((name) => h("code", {}, name)) : h("span", { class: "faint" }, "None");
  return card(
    "Grants and ceilings",
    null,
    facts([
      ["Providers", granted(tenant.providers)],
      ["Credentials", granted(tenant.credentials)],
      ["Origins", granted(tenant.origins)],
      ["Worker queues", granted(tenant.worker_queues)],
      ["Memory of an attempt", bytes(tenant.memory)],
      ["Time of an attempt", duration(tenant.time)],
      ["Runs at once", count(tenant.concurrency)],
      ["Runs in the queue", count(tenant.queue)],
      ["Storage", [`${bytes(tenant.stored)} of ${bytes(tenant.storage)}`, bar(tenant.stored, 0n, tenant.storage)]],
    ]),
  );
}

/** @param {Account} one */
function changesCard({ changes }) {
  const items = changes
    .slice(-SHOWN_CHANGES)
    .reverse()
    .map(({ at, budget, period }) =>
      h(
        "li",
        { class: "ends" },
        h("span", {}, describe(budget), period && `, each ${period}`),
        h("small", {}, date(at)),
      ),
    );
  const part =
    changes.length > SHOWN_CHANGES && h("small", {}, `The last ${SHOWN_CHANGES} of ${count(changes.length)}`);
  return card(
    "Changes of limits",
    part,
    items.length ? h("ol", { class: "shares" }, items) : empty("No changes", "Its limits have never been set."),
  );
}

/** @param {Visit} visit */
export function accountPage({ main, me, query, signal }) {
  const account = query.get("path") ?? "";
  const [head, errors, limits, usage, settings] = slots(main, 5);
  const above = account
    .split("/")
    .map((name, n, parts) => ({ name, path: parts.slice(0, n + 1).join("/") }))
    .slice(0, -1);
  const trail = () => [
    h("a", { href: "#/accounts" }, "Accounts"),
    ...above
      .filter(({ path }) => path === me.account || mayChange(me, path))
      .map(({ name, path }) => h("a", { href: accountLink(path) }, name)),
  ];

  document.title = `${account} · stipend`;
  render(head, pageHead(trail(), h("h1", {}, account), ""));
  const refresh = poll(signal, errors, async () => {
    /** @type {Account} */
    const one = await api("account", { query: { account }, signal });
    const title = [h("h1", {}, account), one.tenant && h("span", { class: "flag" }, "Tenant")];
    const detail = [
      h("span", {}, one.since ? `This ${one.period}, since ${one.since.slice(0, 10)} (UTC)` : "All time"),
      !mayChange(me, account) && h("span", {}, "your token cannot change its own limits"),
    ];
    const actions = [
      h("a", { class: "button", href: runsLink({ account }) }, "Show runs"),
      mayChange(me, account) && button("Edit limits", () => editLimits(one, refresh), { class: "primary" }),
    ];
    render(head, pageHead(trail(), title, detail, actions));
    render(limits, meters(one));
    render(settings, h("div", { class: one.tenant && "pair" }, one.tenant && tenantCard(one.tenant), changesCard(one)));
    if (!usage.firstChild) accountUsage(usage, account, signal);
    return REFRESH_MS;
  });
}
