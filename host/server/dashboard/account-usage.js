// What an account and those under it have spent over a period.

import { api, request } from "./api.js";
import { columnChart, ranked, shareChart } from "./charts.js";
import { download, h, render } from "./dom.js";
import { capital } from "./format.js";
import { amount, firstMeasure, showSpent } from "./limits.js";
import { poll } from "./poll.js";
import { accountLink, runLink } from "./routes.js";
import { measureSwitch } from "./run-spending.js";
import { button, card, messageOf, segments, toast } from "./widgets.js";

/** @import { Dimension, UsageReport } from "./types.js" */

const REFRESH_MS = 15_000;
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });
/** `prefix` is how much of an ISO time names one column. */
const HOUR = {
  by: "hour",
  ms: 3_600_000,
  prefix: 13,
  label: (/** @type {Date} */ at) => at.toISOString().slice(11, 16),
};
const DAY = { by: "day", ms: 86_400_000, prefix: 10, label: (/** @type {Date} */ at) => dayName.format(at) };
/** @type {Record<string, typeof DAY & { columns: number }>} */
const RANGES = {
  "24 hours": { ...HOUR, columns: 24 },
  "7 days": { ...DAY, columns: 7 },
  "30 days": { ...DAY, columns: 30 },
  "90 days": { ...DAY, columns: 90 },
};

/** @param {string} by @param {string} key */
function linkOf(by, key) {
  const slash = key.lastIndexOf("/");
  if (by === "run") return runLink({ run: key.slice(slash + 1), account: key.slice(0, Math.max(0, slash)) });
  return by === "account" && key ? accountLink(key) : undefined;
}

/** @param {Element} slot @param {string} account @param {AbortSignal} signal */
export function accountUsage(slot, account, signal) {
  /** @type {{ range: string, by: string, measure?: Dimension }} */
  const view = { range: "24 hours", by: "model" };
  const [errors, body] = [h("div", { class: "slot" }), h("div", { class: "slot" })];
  slot.append(errors, body);

  /** @param {Partial<typeof view>} change */
  function choose(change) {
    Object.assign(view, change);
    refresh();
  }

  /** @param {string} by @param {string} since */
  function exportButton(by, since) {
    async function save() {
      const response = await request("usage", { query: { account, by, since, format: "csv" } });
      download(`${account.replaceAll("/", "-") || "all"}-by-${by}.csv`, await response.blob());
    }
    return button("Export CSV", () => save().catch((error) => toast(messageOf(error), "failed")), {
      "aria-label": `Export CSV by ${by}`,
    });
  }

  const refresh = poll(signal, errors, async () => {
    const { range, by } = view;
    const { ms, columns, prefix, label, by: unit } = RANGES[range];
    const starts = Array.from(
      { length: columns },
      (_, n) => new Date((Math.floor(Date.now() / ms) - columns + 1 + n) * ms),
    );
    const since = starts[0].toISOString();
    /** @type {UsageReport[]} */
    const [overTime, groups] = await Promise.all(
      [unit, by].map((by) => api("usage", { query: { account, by, since }, signal })),
    );

    const measure = view.measure ?? firstMeasure(overTime.total);
    const spent = new Map(overTime.rows.map(({ key, usage }) => [key.slice(0, prefix), usage]));
    const bars = starts.map((at) => ({
      label: label(at),
      value: amount(spent.get(at.toISOString().slice(0, prefix)), measure),
    }));
    const shares = groups.rows.map(({ key, usage }) => ({
      name: key || `No ${by}`,
      value: amount(usage, measure),
      href: linkOf(by, key),
    }));
    const ranges = segments(
      "Period",
      Object.keys(RANGES).map((name) => [name, name]),
      range,
      (range) => choose({ range }),
    );
    const groupings = segments(
      "Group by",
      ["model", "account", "run", "task"].map((name) => [name, capital(name)]),
      by,
      (by) => choose({ by }),
    );
    const total = h("small", {}, h("b", {}, showSpent(overTime.total, measure)), ` in ${range}, by ${unit} (UTC)`);
    render(
      body,
      h(
        "div",
        { class: "pair" },
        card(
          "Usage",
          [measureSwitch(measure, (measure) => choose({ measure })), ranges],
          columnChart(bars, measure),
          h("div", { class: "card-foot" }, total, exportButton(unit, since)),
        ),
        card(
          "Usage by",
          groupings,
          shareChart(ranked(shares), measure),
          h("div", { class: "card-foot" }, exportButton(by, since)),
        ),
      ),
    );
    return REFRESH_MS;
  });
}
