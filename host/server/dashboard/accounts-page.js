// The tree of accounts.

import { accountUsage } from "./account-usage.js";
import { api } from "./api.js";
import { field, openForm, typed } from "./dialog.js";
import { h, render } from "./dom.js";
import { bytes, count } from "./format.js";
import { amount, show, showSpent } from "./limits.js";
import { nearestLimit } from "./meters.js";
import { poll } from "./poll.js";
import { accountLink } from "./routes.js";
import { button, card, empty, pageHead, slots, table } from "./widgets.js";

/** @import { Account, Token, Visit } from "./types.js" */

const REFRESH_MS = 4000;
const MOST_ROWS = 200;

/** @param {Account} one @param {Set<string>} listed */
function row(one, listed) {
  const { account, tenant, usage, held, period } = one;
  const parts = account.split("/");
  const depth = parts.filter((_, n) => listed.has(parts.slice(0, n).join("/"))).length;
  const link = h(
    "a",
    { href: accountLink(account), class: "cut", "aria-label": account },
    depth ? parts.at(-1) : account,
  );
  const name = h(
    "div",
    { class: depth ? "title branch" : "title", style: { marginLeft: `${Math.max(0, depth - 1) * 20}px` } },
    link,
    tenant && h("span", { class: "flag" }, "Tenant"),
  );
  return h(
    "tr",
    { key: account },
    h("th", { scope: "row" }, name),
    h("td", { class: "limit" }, nearestLimit(one)),
    h("td", { class: "number wide faint" }, period ? `this ${period}` : "all time"),
    h("td", { class: "number wide" }, showSpent(usage, "tokens")),
    h("td", { class: "number" }, showSpent(usage, "cost")),
    h("td", { class: "number wide" }, show(amount(held, "cost"), "cost")),
    h("td", { class: "number wide" }, tenant && bytes(tenant.stored)),
  );
}

/** @param {Token} me */
function askForAccount(me) {
  /** @param {FormData} values */
  async function submit(values) {
    const account = typed(values, "path");
    await api("account", { method: "PATCH", query: { account }, body: {} });
    location.assign(accountLink(account));
  }
  const input = h("input", {
    name: "path",
    required: true,
    autocomplete: "off",
    value: me.account && `${me.account}/`,
  });
  openForm(
    { title: "New account", action: "Create", submit },
    field("Path", "Like acme/search. It starts with no limits of its own.", input),
  );
}

/** Sorts `a/b` right after `a`, where the order of bytes would put `a-b` between them. @param {Account} one */
const treeKey = ({ account }) => account.replaceAll("/", " ");

/** @param {Visit} visit */
export function accountsPage({ main, me, signal }) {
  const [head, errors, usage, tree] = slots(main, 4);
  /** @type {Account[]} */
  let accounts = [];
  let search = "";

  function draw() {
    const found = accounts.filter(({ account }) => account.toLowerCase().includes(search));
    const shown = found.slice(0, MOST_ROWS);
    const listed = new Set(search ? [] : shown.map(({ account }) => account));
    const finder = h("input", {
      type: "search",
      placeholder: "Find",
      "aria-label": "Find accounts",
      oninput: (event) => {
        search = event.target.value.trim().toLowerCase();
        draw();
      },
    });
    const rows = table(
      "Accounts",
      [
        ["Account"],
        ["Nearest limit", "limit"],
        ["Period", "number wide"],
        ["Tokens", "number wide"],
        ["Cost", "number"],
        ["Held", "number wide"],
        ["Stored", "number wide"],
      ],
      shown.map((one) => row(one, listed)),
    );
    const none = empty(search ? "No account matches" : "No accounts yet", "An account is a budget over many runs.");
    const rest =
      found.length > MOST_ROWS &&
      h("div", { class: "card-foot" }, h("small", {}, `Search to see the other ${count(found.length - MOST_ROWS)}.`));
    render(tree, card("All accounts", finder, shown.length ? rows : none, rest));
  }

  document.title = "Accounts · stipend";
  render(
    head,
    pageHead(
      null,
      h("h1", {}, "Accounts"),
      "",
      button("New account", () => askForAccount(me)),
    ),
  );
  accountUsage(usage, me.account, signal);
  poll(signal, errors, async () => {
    accounts = await api("accounts", { signal });
    accounts.sort((a, b) => (treeKey(a) < treeKey(b) ? -1 : 1));
    draw();
    return REFRESH_MS;
  });
}
