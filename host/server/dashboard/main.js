// Signs in, and shows the page that the address names.

import { accountPage } from "./account-page.js";
import { accountsPage } from "./accounts-page.js";
import { closeDialogs } from "./dialog.js";
import { h, render } from "./dom.js";
import { currentRoute } from "./routes.js";
import { runPage } from "./run-page.js";
import { runsPage } from "./runs-page.js";
import { keepToken, session, signOut, takeTokenFromAddress, token } from "./session.js";
import { identify, signInPage } from "./sign-in.js";
import { button, empty } from "./widgets.js";

/** @import { Token, Visit } from "./types.js" */

const PAGES = new Map(Object.entries({ runs: runsPage, run: runPage, accounts: accountsPage, account: accountPage }));
const [header] = document.getElementsByTagName("header");
const [main] = document.getElementsByTagName("main");

/** @type {Token | undefined} */
let me;
let visit = new AbortController();

function leavePage() {
  visit.abort();
  visit = new AbortController();
  closeDialogs();
}

/** @param {Token} me @param {string} page */
function topBar({ role, account, name }, page) {
  /** @param {string} label @param {string} target */
  const link = (label, target) =>
    h("a", { href: `#/${target}`, "aria-current": target.startsWith(page) && "page" }, label);
  return [
    h(
      "a",
      { class: "brand", href: "#/runs", "aria-label": "stipend" },
      h("img", { src: "/assets/icon.svg", alt: "", width: 22, height: 22 }),
      h("span", {}, "stipend"),
    ),
    h("nav", { class: "tabs", "aria-label": "Main" }, link("Runs", "runs"), link("Accounts", "accounts")),
    h("span", { class: "flag cut", title: name }, role === "operator" ? "Operator" : account),
    button("Sign out", () => signOut(), { class: "plain" }),
  ];
}

/** @param {Visit} visit */
function missingPage({ main }) {
  main.replaceChildren(empty("There is no such page", h("a", { href: "#/runs" }, "Go to the runs")));
}

/** @param {Token} me */
function showPage(me) {
  leavePage();
  const { page, query } = currentRoute();
  const focused = document.activeElement?.id ?? "";
  render(header, topBar(me, page));
  (PAGES.get(page) ?? missingPage)({ main, me, query, signal: visit.signal });
  // A filter that led here keeps the focus.
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

/** @param {unknown} error */
function showSignIn(error) {
  leavePage();
  me = undefined;
  render(header);
  signInPage(main, error, signIn);
}

/** @param {string} secret */
async function signIn(secret) {
  try {
    me = await identify(secret);
  } catch (error) {
    return showSignIn(error);
  }
  keepToken(secret);
  showPage(me);
}

function navigate() {
  const secret = takeTokenFromAddress() ?? (me ? null : token());
  if (secret) signIn(secret);
  else if (me) showPage(me);
  else showSignIn("");
}

session.addEventListener("end", (event) => showSignIn(/** @type {CustomEvent} */ (event).detail));
addEventListener("hashchange", navigate);
navigate();
