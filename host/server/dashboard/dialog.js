// Modal dialogs.

import { h, render } from "./dom.js";
import { button, failure } from "./widgets.js";

/** @import { Child } from "./dom.js" */

/** @param {string} title @param {Child[]} body */
export function openDialog(title, ...body) {
  const heading = h("h2", { id: "dialog-title" }, title);
  const dialog = h(
    "dialog",
    { "aria-labelledby": heading.id, onclose: (event) => event.target.remove() },
    heading,
    ...body,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

/**
 * A form that stays open, and says why, until `submit` succeeds.
 * @param {{ title: string, action: string, danger?: boolean, submit: (values: FormData) => Promise<unknown> }} form
 * @param {Child[]} fields
 */
export function openForm({ title, action, danger, submit }, ...fields) {
  const errors = h("div", { class: "slot" });
  const send = h("button", { class: danger ? "danger" : "primary" }, action);
  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    send.disabled = true;
    render(errors);
    try {
      await submit(new FormData(form));
      dialog.close();
    } catch (error) {
      render(errors, failure(error));
      send.disabled = false;
      send.focus();
    }
  }
  const form = h(
    "form",
    { onsubmit },
    ...fields,
    errors,
    h("div", { class: "buttons" }, button("Close", closeDialogs), send),
  );
  const dialog = openDialog(title, form);
}

/** @param {string} label @param {Child} hint @param {Node} control */
export function field(label, hint, control) {
  return h("label", { class: "field" }, h("span", {}, label, h("small", {}, hint)), control);
}

/** @param {FormData} values @param {string} name */
export const typed = (values, name) => String(values.get(name) ?? "").trim();
