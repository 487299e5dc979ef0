// Cancelling and resuming a run.

import { api } from "./api.js";
import { openForm } from "./dialog.js";
import { h } from "./dom.js";
import { limitFields } from "./limit-fields.js";
import { mayChange } from "./session.js";
import { button, messageOf, toast } from "./widgets.js";

/** @import { RunApi } from "./api.js" */
/** @import { Account, Run, Token } from "./types.js" */

/** @param {Run} run @param {RunApi} runApi @param {() => void} refresh */
function confirmCancel(run, runApi, refresh) {
  async function submit() {
    const { was } = await runApi.post("/cancel").finally(refresh);
    toast(["done", "failed", "cancelled"].includes(was) ? `The run had already ended as ${was}` : "Cancelling the run");
  }
  openForm(
    { title: `Cancel ${run.run}?`, action: "Cancel run", danger: true, submit },
    h("p", {}, "Running tasks are interrupted. What is spent stays charged, and the run can be resumed."),
  );
}

/** @param {Run} run @param {RunApi} runApi @param {Token} me @param {() => void} refresh */
async function askToResume(run, runApi, me, refresh) {
  /** @param {string} scope @param {string} [path] */
  const reached = (scope, path) =>
    run.errors
      .filter((error) => error.scope === scope && (!path || error.account === path))
      .map(({ dimension }) => dimension);
  const paths = [...new Set(run.errors.filter(({ scope }) => scope === "account").map(({ account }) => account ?? ""))];
  const own = limitFields("Limits of the run", run, reached("run"));
  const accounts = await Promise.all(
    paths
      .filter((path) => mayChange(me, path))
      .map(async (account) => {
        /** @type {Account} */
        const totals = await api("account", { query: { account } });
        return { account, ...limitFields(`Limits of the account ${account}`, totals, reached("account", account)) };
      }),
  );

  /** @param {FormData} values */
  async function submit(values) {
    const budget = own.changes(values);
    const edits = accounts.map(({ account, changes }) => ({ account, budget: changes(values) }));
    for (const { account, budget } of edits.filter((edit) => Object.keys(edit.budget).length)) {
      await api("account", { method: "PATCH", query: { account }, body: { budget } });
    }
    /** @type {Run} */
    const result = await runApi.post("/resume", { budget, replay: values.has("replay") }).finally(refresh);
    // One resume too many is a result and not a refusal, though nothing starts and nothing is stored.
    const refusal = result.errors.find(({ dimension }) => dimension === "resumes");
    if (refusal) throw new Error(refusal.message);
    toast("Resumed");
  }

  openForm(
    { title: `Resume ${run.run}`, action: "Resume", submit },
    h("p", {}, "Finished tasks stay done, and what is spent still counts against each limit."),
    paths
      .filter((path) => !mayChange(me, path))
      .map((path) =>
        h(
          "p",
          { class: "notice paused" },
          `A limit of ${path ? `the account ${path}` : "an account"} stopped this run, and your token cannot raise it. Ask the operator.`,
        ),
      ),
    reached("task").length > 0 &&
      h(
        "p",
        { class: "notice paused" },
        "A task reached its own limit. To raise that, resume with a corrected workflow: stipend resume --workflow.",
      ),
    accounts.map(({ element }) => element),
    own.element,
    run.needs_replay &&
      h(
        "label",
        { class: "notice interrupted" },
        h("input", { type: "checkbox", name: "replay", required: true }),
        "Repeat the tasks that may already have had effects outside. I have checked that this is safe.",
      ),
  );
}

/** The buttons that the run's status allows. @param {Run} run @param {RunApi} runApi @param {Token} me @param {() => void} refresh */
export function runActions(run, runApi, me, refresh) {
  const isCapped = run.errors.some(({ scope }) => scope === "run" || scope === "account");
  const resume = () => askToResume(run, runApi, me, refresh).catch((error) => toast(messageOf(error), "failed"));
  if (run.purged) return [];
  return [
    ["queued", "running", "paused", "interrupted"].includes(run.status) &&
      button("Cancel run", () => confirmCancel(run, runApi, refresh)),
    ["failed", "cancelled", "interrupted"].includes(run.status) &&
      button(isCapped ? "Raise limit and resume" : "Resume", resume, { class: "primary" }),
  ];
}
