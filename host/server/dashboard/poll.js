// Keeps a page up to date.

import { render } from "./dom.js";
import { failure } from "./widgets.js";

/** A step that is slow, for the server or for the page, is followed by a rest this many times as long. */
const REST_FACTOR = 4;
const RETRY_MS = 3000;

/**
 * Runs `step` now and then again and again, while the tab is visible and until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {Element} errors Shows why the last step failed.
 * @param {() => Promise<number>} step Gives the milliseconds until the next.
 * @returns {() => void} Asks for a step at once.
 */
export function poll(signal, errors, step) {
  let timer = 0;
  let busy = false;
  let wanted = false;

  async function run() {
    clearTimeout(timer);
    wanted = busy;
    if (busy || signal.aborted || document.hidden) return;
    busy = true;
    const began = performance.now();
    let rest = RETRY_MS;
    try {
      rest = await step();
      render(errors);
    } catch (error) {
      if (!signal.aborted) render(errors, failure(error));
    }
    busy = false;
    timer = window.setTimeout(run, wanted ? 0 : Math.max(rest, REST_FACTOR * (performance.now() - began)));
  }

  document.addEventListener("visibilitychange", run, { signal });
  run();
  return run;
}
