// One run. Its totals and log come from its event stream, and the rest is polled.

import { RunApi } from "./api.js";
import { h, render } from "./dom.js";
import { plural } from "./format.js";
import { stringify } from "./json.js";
import { meters } from "./meters.js";
import { poll } from "./poll.js";
import { accountLink, runsLink } from "./routes.js";
import { runActions } from "./run-actions.js";
import { graphCard } from "./run-graph.js";
import { RunLog } from "./run-log.js";
import { notices } from "./run-notices.js";
import { spendingCards } from "./run-spending.js";
import { timeline } from "./run-timeline.js";
import { openTask } from "./task-dialog.js";
import { flags, loading, moment, pageHead, slots, statusBadge } from "./widgets.js";

/** @import { Progress, Run, Visit } from "./types.js" */

const LIVE_MS = 1000;
/** A run that has ended can still be resumed or charged from elsewhere. */
const ENDED_MS = 4000;

/** @param {Run} run */
function summary({ workflow, account, invocations, usage }) {
  const estimated = usage.estimated_requests;
  return [
    h("span", {}, workflow),
    account && h("a", { href: accountLink(account) }, account),
    invocations.length > 0 && h("span", {}, "started ", moment(invocations[0].started)),
    estimated > 0 && h("span", {}, `${plural(estimated, "request")} charged at the worst case`),
  ];
}

/** @param {Visit} visit */
export function runPage({ main, me, query, signal }) {
  const id = query.get("id") ?? "";
  const api = new RunApi(id, query.get("account") ?? "");
  const [head, errors, noticeSlot, limitSlot, graphSlot, spendingSlot, timelineSlot, logSlot] = slots(main, 8);
  const trail = () => h("a", { href: runsLink() }, "Runs");
  const log = new RunLog(logSlot);
  const drawSpending = spendingCards(spendingSlot);
  const drawTimeline = timeline(timelineSlot, open);
  /** @type {import("./run-spending.js").Details | undefined} */
  let details;
  /** @type {AbortController | undefined} */
  let stream;
  /** The run as it was when its stream was last read to the end. */
  let followed = "";

  /** @param {string} key */
  function open(key) {
    const task = details?.outline.find((one) => one.key === key);
    if (details && task) openTask(api, details.run, task, () => log.showTask(key));
  }

  /** @param {string} state */
  async function follow(state) {
    stream = new AbortController();
    try {
      for await (const { name, data } of api.events(log.last, AbortSignal.any([signal, stream.signal]))) {
        if (name === "log") log.add(data);
        if (name === "progress") showProgress(data);
        if (name === "result") followed = state;
      }
    } catch {
      // The next poll connects again, and reports a server that is away.
    }
    stream = undefined;
  }

  /** @param {Progress} progress */
  function showProgress(progress) {
    render(limitSlot, meters(progress));
    if (progress.status !== details?.run.status) refresh();
  }

  /** @param {Run} run */
  function drawHead(run) {
    const title = [h("h1", {}, id), statusBadge(run.status), ...flags(run)];
    render(head, pageHead(trail(), title, summary(run), runActions(run, api, me, refresh)));
    render(noticeSlot, notices(run, api, refresh));
  }

  document.title = `${id} · stipend`;
  render(head, pageHead(trail(), h("h1", {}, id), ""));
  render(limitSlot, loading());
  // A browser has only six connections to a server, which streams in hidden tabs would use up.
  document.addEventListener("visibilitychange", () => document.hidden && stream?.abort(), { signal });

  const refresh = poll(signal, errors, async () => {
    /** @type {Run} */
    const run = await api.get("", { query: { brief: "true" }, signal });
    const isLive = run.status === "running" || run.status === "queued";
    const state = stringify([run.status, run.resumes, run.usage, run.purged, run.questions]);
    drawHead(run);
    if (!isLive && state === followed) return ENDED_MS;

    const [outline, spending] = await Promise.all([
      run.purged ? [] : api.get("/outline", { signal }),
      api.get("/spending", { signal }),
    ]);
    details = { run, outline, spending };
    if (!stream) render(limitSlot, meters(run));
    drawSpending(details);
    if (run.purged) {
      for (const slot of [graphSlot, timelineSlot, logSlot]) render(slot);
      followed = state;
    } else {
      render(graphSlot, outline.length > 0 && graphCard(outline, run, open));
      drawTimeline(outline, run);
      if (!logSlot.firstChild) log.draw();
      if (!stream) follow(state);
    }
    return isLive ? LIVE_MS : ENDED_MS;
  });
}
