// Makes the pictures in docs/images.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { launch, openTab } from "./browser.js";
import { stageScene } from "./scene.js";

const MOST_BYTES = 300_000;

const browser = await launch();
const server = await stageScene();
const { page, faults } = await openTab(browser, server.url, { deviceScaleFactor: 1.5, reducedMotion: "reduce" });
await page.goto(`${server.url}/#token=${server.operator}`);
await page.getByRole("link", { name: "weekly-report" }).click();
await page.getByRole("region", { name: "Graph" }).getByText("claim 4 of 5").waitFor();
await page.getByRole("region", { name: "Spend by" }).getByText("held").waitFor();
await page.mouse.move(0, 0);

const timeline = await page.getByRole("region", { name: "Timeline" }).boundingBox();
const clip = { x: 0, y: 0, width: page.viewportSize().width, height: Math.floor(timeline.y + timeline.height + 15) };
for (const colorScheme of ["light", "dark"]) {
  const path = fileURLToPath(new URL(`../../docs/images/dashboard-${colorScheme}.png`, import.meta.url));
  await page.emulateMedia({ colorScheme });
  await page.screenshot({ path, clip, fullPage: true });
  assert.ok(statSync(path).size < MOST_BYTES, `${path} is too large`);
}
assert.deepEqual(faults, []);
await browser.close();
server.stop();
