// The page for a tab that has no token.

import { api } from "./api.js";
import { h } from "./dom.js";
import { failure } from "./widgets.js";

/** Asks the server whose token this is. @param {string} secret @returns {Promise<import("./types.js").Token>} */
export async function identify(secret) {
  if (!/^[!-~]{1,512}$/.test(secret)) throw new Error("That is not a token. Paste it whole, with no spaces.");
  const me = await api("me", { secret });
  if (me.role === "gateway") throw new Error("A gateway token only reaches models. Use an account's or an operator's.");
  return me;
}

/** @param {Element} main @param {unknown} error Why the last token is gone. @param {(secret: string) => void} submit */
export function signInPage(main, error, submit) {
  const input = h("input", { type: "password", required: true, autocomplete: "off" });
  /** @param {SubmitEvent} event */
  function onsubmit(event) {
    event.preventDefault();
    submit(input.value.trim());
  }
  document.title = "Sign in · stipend";
  main.replaceChildren(
    h(
      "form",
      { class: "card sign-in", onsubmit },
      h("img", { src: "/assets/icon.svg", alt: "", width: 40, height: 40 }),
      h("h1", {}, "Sign in to stipend"),
      h("label", {}, "Token", input),
      Boolean(error) && failure(error),
      h("button", { class: "primary" }, "Sign in"),
      h(
        "small",
        {},
        "This tab keeps the token until you close it. An operator makes one with ",
        h("code", {}, "stipend token create"),
        ".",
      ),
    ),
  );
  input.focus();
}
