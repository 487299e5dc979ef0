// The axes of charts.

import { duration, percent } from "./format.js";

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400];
const DAY_MS = 86_400_000;
/** A live run's stored `time` lags by up to 5 s. */
const SLACK_MS = 10_000;

/**
 * The least round step of which `steps` reach `most`.
 * @param {number} most @param {number} steps @param {boolean} ofTime @returns {number}
 */
export function roundStep(most, steps, ofTime) {
  const least = Math.max(1, most / steps);
  if (ofTime && least > 500) {
    const seconds = TIME_STEPS.find((step) => step * 1000 >= least);
    return seconds ? seconds * 1000 : DAY_MS * roundStep(most / DAY_MS, steps, false);
  }
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Lays a run's moments along an axis. A run that waits a day for a person would be two slivers, so waits are drawn
 * as narrow breaks. A gap is a wait if it is much longer than all the time that the run has been running.
 * @param {number[]} moments At least one. @param {import("./types.js").Count} runningMs
 */
export function timeScale(moments, runningMs) {
  const sorted = moments.toSorted((a, b) => a - b);
  const waits = sorted
    .slice(1)
    .map((to, n) => ({ from: sorted[n], to }))
    .filter(({ from, to }) => to - from > 2 * Number(runningMs) + SLACK_MS);
  const before = (/** @type {number} */ at) => waits.filter(({ to }) => to <= at);
  const elapsed = (/** @type {number} */ at) =>
    before(at).reduce((sum, { from, to }) => sum - (to - from), at - sorted[0]);

  const span = Math.max(1, elapsed(sorted[sorted.length - 1]));
  const breakWidth = span / Math.max(10, 2 * waits.length);
  const whole = span + waits.length * breakWidth;
  const place = (/** @type {number} */ at) => elapsed(at) + before(at).length * breakWidth;
  const step = roundStep(span, 8, true);
  const ticks = Array.from({ length: Math.floor(span / step) + 1 }, (_, n) => {
    const passed = waits.filter(({ from }) => elapsed(from) < n * step).length;
    return { x: percent(n * step + passed * breakWidth, whole), text: duration(n * step) };
  });
  const x = (/** @type {number} */ at) => percent(place(at), whole);
  return {
    x,
    /** @param {number} from @param {number} to */
    width: (from, to) => percent(place(to) - place(from), whole),
    ticks,
    breaks: waits.map(({ from, to }) => ({
      x: x(from),
      width: percent(breakWidth, whole),
      text: `Waited ${duration(to - from)}`,
    })),
  };
}
