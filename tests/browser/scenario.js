// What the tests share: one server, one browser, and a tab and a tenant each.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { launch, openTab } from "./browser.js";
import { startServer } from "./server.js";

/** Hostile text that names its place. It has no `/`, `[` or `]`, so it can be a task's key. */
export const markup = (place) => `"'><img src=x onerror=alert(1) class=planted><b class=planted>${place}`;

const script = {
  replies: [
    { contains: "Ask me", tool_calls: [{ name: "ask_person", arguments: { question: markup("question") } }] },
    { contains: "Hold on", output: 40, hold_after: 0 },
    { contains: "Lisbon", text: markup("transcript") },
  ],
};

export let server;
let browser;
before(async () => {
  [server, browser] = await Promise.all([startServer(script, { "mock-1": [3, 15] }), launch()]);
});
after(async () => {
  await browser?.close();
  server?.stop();
});

/**
 * A test with a tab and a tenant of its own. Chromium logs each refused request as an error, so `refusals` lists the
 * statuses that the test provokes. Any other error, violation or outside request fails it.
 */
export function scenario(name, { account, settings, refusals = [], tab }, body) {
  test(name, async () => {
    const token = account && (await server.tenant(account, settings));
    const { page, faults } = await openTab(browser, server.url, tab);
    const go = (route) => page.goto(`${server.url}/#${route}`);
    const see = (text, within = page) => within.getByText(text).first().waitFor();
    await body({
      page,
      token,
      go,
      see,
      dialog: page.getByRole("dialog"),
      card: (name) => page.getByRole("region", { name, exact: true }),
      press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
      seeStatus: (status) => see(status, page.locator(".page-head .status")),
      start: (id, workflow, wait) => server.start(account, id, workflow, wait),
      status: (id) => server.status(account, id),
      openRun: (id) => go(`/run?id=${id}&account=${account}`),
      async signIn(secret = token) {
        await go(`token=${secret}`);
        await page.getByRole("heading", { name: "Runs" }).waitFor();
      },
    }).finally(() => page.context().close());
    assert.deepEqual(
      faults.map((fault) => Number(fault.match(/status of (\d+)/)?.[1]) || fault),
      refusals,
    );
  });
}
