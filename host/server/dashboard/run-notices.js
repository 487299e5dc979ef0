// What a run has to tell or ask a person.

import { openForm, typed } from "./dialog.js";
import { h } from "./dom.js";
import { clipped, plural } from "./format.js";
import { button, icon, messageOf, moment, toast } from "./widgets.js";

/** @import { RunApi } from "./api.js" */
/** @import { Problem, Question, Run } from "./types.js" */

const SHOWN_ERRORS = 3;
const FOLDED_ERRORS = 100;
const SHOWN_QUESTIONS = 10;
const MESSAGE_CHARACTERS = 4000;

/** @param {string} status @param {string} title @param {string} source @param {string} message */
function notice(status, title, source, message) {
  const heading = h("p", {}, h("strong", {}, title), source && h("small", {}, ` ${source}`));
  return h(
    "div",
    { class: `notice ${status}` },
    icon(status),
    h("div", {}, heading, h("p", { class: "quoted" }, clipped(message, MESSAGE_CHARACTERS))),
  );
}

/** @param {Problem} problem */
export function problemNotice({ kind, message, task, item, code, account }) {
  const source = [task && (item === undefined ? task : `${task}[${item}]`), code, account && `account ${account}`];
  return notice("failed", kind, source.filter(Boolean).join(" · "), message);
}

/** @param {Question} question @param {RunApi} api @param {() => void} refresh */
function questionForm({ number, task, kind, text, expires }, api, refresh) {
  /** @param {object} reply @param {string} outcome */
  async function send(reply, outcome) {
    await api.post(`/questions/${number}`, reply).finally(refresh);
    toast(outcome);
  }
  /** @param {SubmitEvent & { target: HTMLFormElement }} event */
  function onsubmit(event) {
    event.preventDefault();
    const answer = typed(new FormData(event.target), "answer");
    const sent = kind === "approval" ? send({ approve: true }, "Approved") : send({ answer }, "Answer sent");
    sent.catch((error) => toast(messageOf(error), "failed"));
  }
  function reject() {
    /** @param {FormData} values */
    const submit = (values) => send({ approve: false, reason: typed(values, "reason") || undefined }, "Rejected");
    openForm(
      { title: `Reject ${task}?`, action: "Reject", danger: true, submit },
      h("label", {}, "Reason, if any", h("textarea", { name: "reason", rows: 3 })),
    );
  }
  const title = kind === "approval" ? "Approval needed" : "Answer needed";
  return h(
    "form",
    { class: "notice paused", key: number, "aria-label": `${title}: ${task}`, onsubmit },
    icon("paused"),
    h(
      "div",
      {},
      h("p", {}, h("strong", {}, title), h("small", {}, ` ${task}`, expires && [" · expires ", moment(expires)])),
      h("p", { class: "quoted" }, text),
      kind === "question" && h("textarea", { name: "answer", rows: 2, required: true, "aria-label": "Your answer" }),
    ),
    h(
      "div",
      { class: "tools" },
      button("Reject", reject),
      h("button", { class: "primary" }, kind === "approval" ? "Approve" : "Answer"),
    ),
  );
}

/** @param {Run} run @param {RunApi} api @param {() => void} refresh */
export function notices({ questions = [], errors, warnings, needs_replay, purged }, api, refresh) {
  const folded = errors.slice(SHOWN_ERRORS);
  const unasked = questions.length - SHOWN_QUESTIONS;
  return [
    ...questions.slice(0, SHOWN_QUESTIONS).map((question) => questionForm(question, api, refresh)),
    unasked > 0 && h("p", { class: "faint" }, `${plural(unasked, "more question")} will show as these are answered.`),
    needs_replay &&
      notice(
        "interrupted",
        "A resume needs your leave",
        "",
        "It would repeat tasks that may already have had effects outside.",
      ),
    ...errors.slice(0, SHOWN_ERRORS).map(problemNotice),
    folded.length > 0 &&
      h(
        "details",
        { key: "errors" },
        h(
          "summary",
          {},
          plural(folded.length, "more error"),
          folded.length > FOLDED_ERRORS && `, the first ${FOLDED_ERRORS} here`,
        ),
        h("div", { class: "slot" }, folded.slice(0, FOLDED_ERRORS).map(problemNotice)),
      ),
    ...warnings.slice(0, SHOWN_ERRORS).map(({ kind, message }) => notice("resumed", kind, "", message)),
    purged && notice("skipped", "Purged", "", "Its input, outputs and log are deleted. Its charges stay."),
  ];
}
