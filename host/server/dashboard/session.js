// The token of this tab.

const KEY = "stipend-token";

/** Fires `end`, with the reason as its `detail`, when the token is dropped. */
export const session = new EventTarget();

export const token = () => sessionStorage.getItem(KEY);

/** @param {string} secret */
export const keepToken = (secret) => sessionStorage.setItem(KEY, secret);

export function signOut(reason = "") {
  sessionStorage.removeItem(KEY);
  session.dispatchEvent(new CustomEvent("end", { detail: reason }));
}

/** Takes the secret out of `#token=SECRET`, and so out of the address and the tab's history. */
export function takeTokenFromAddress() {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!location.hash.startsWith("#token=")) return null;
  history.replaceState(null, "", "#/runs");
  return secret;
}

/** An account's own limits are set from above it. @param {import("./types.js").Token} me @param {string} account */
export const mayChange = (me, account) => me.role === "operator" || account.startsWith(`${me.account}/`);
