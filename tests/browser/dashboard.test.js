// The dashboard that the binary embeds, driven as a person would.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { markup, scenario, server } from "./scenario.js";
import { plays } from "./server.js";
import "./properties.js";

const asker = {
  budget: { cost: 1 },
  tasks: { plan: { agent: { model: "mock/mock-1", prompt: "Ask me", interactive: true } } },
};
const sleeper = { tasks: { nap: plays([{ progress: "dozing" }, { sleep: 500_000 }]) } };
const spends = (dollars) => ({ report: { input: 100, output: 10, model: "mock-1", cost: dollars * 1e9 } });

scenario(
  "a pasted token signs in until it is revoked",
  { account: "door", refusals: [401, 401] },
  async ({ page, go, see, press, token }) => {
    await go("/accounts");
    await page.getByLabel("Token").fill("wrong");
    await press("Sign in");
    await page.getByRole("alert").waitFor();
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "door" }).waitFor();
    await page.reload();
    await see("door", page.getByRole("banner"));

    await press("Sign out");
    assert.equal(await page.evaluate(() => sessionStorage.length + localStorage.length + document.cookie.length), 0);

    // A page that asks for nothing, so that exactly one request meets the revoked token.
    await go("/nowhere");
    await page.getByLabel("Token").fill(token);
    await press("Sign in");
    await see("There is no such page");
    const [{ id }] = await server.call("GET", "tokens?account=door");
    await server.call("DELETE", `tokens/${id}`);
    while ((await fetch(`${server.url}/v1/me`, { headers: { authorization: `Bearer ${token}` } })).ok);
    await go("/account?path=door");
    await see("no longer accepts your token");
  },
);

scenario("a token in the address leaves no trace there", { account: "link" }, async ({ page, see, signIn, token }) => {
  await signIn();
  await see("No runs yet");
  const { entries } = await (await page.context().newCDPSession(page)).send("Page.getNavigationHistory");
  assert.deepEqual(
    entries.map(({ url }) => url),
    ["about:blank", `${server.url}/#/runs`],
  );
  assert.ok(!(await page.content()).includes(token));
});

scenario(
  "the list is live, flags runs, filters and pages",
  { account: "list" },
  async ({ page, see, signIn, start }) => {
    const rows = page.locator("tbody tr");
    await signIn();
    await see("No runs yet");
    await start("stubborn", { tasks: { a: plays([{ fail: {} }]) } });
    await server.resume("list", "stubborn");
    await server.resume("list", "stubborn");
    await start("asks", { tasks: { a: plays([], { approval: true }) } });
    await see("Resumed 2 times", page.locator("tr.attention", { hasText: "stubborn" }));
    await see("Waits for a person", page.locator("tr.attention", { hasText: "asks" }));

    await page.getByRole("link", { name: "stubborn" }).focus();
    await server.call("PATCH", "account?account=list/team", {});
    for (let n = 0; n < 50; n++) {
      await server.start("list/team", `bulk-${n}`, { tasks: { a: plays([]) } });
      if (n > 0) continue;
      await see("bulk-0");
      assert.equal(await page.evaluate(() => document.activeElement.textContent), "stubborn");
    }
    await see("bulk-49");
    assert.equal(await rows.count(), 50);
    await page.getByRole("link", { name: "Older" }).click();
    await see("stubborn");
    assert.equal(await rows.count(), 2);
    await page.getByRole("link", { name: "Failed" }).click();
    await page.getByText("asks").waitFor({ state: "detached" });
    await see("stubborn");
    assert.equal(await rows.count(), 1);
    await page.getByLabel("Account", { exact: true }).selectOption("list/team");
    await see("No such runs");
  },
);

scenario(
  "a live run shows its progress and its hold, and is cancelled",
  { account: "stop" },
  async ({ page, see, card, press, dialog, signIn, start, status, seeStatus }) => {
    const request = {
      url: `${server.mock}/v1/chat/completions`,
      body: { model: "mock-1", max_tokens: 700, messages: [{ role: "user", content: "Hold on" }] },
    };
    await start(
      "nap",
      {
        budget: { output: 1000 },
        tasks: { ...sleeper.tasks, ask: plays([{ http: request }], { providers: ["mock"] }) },
      },
      0,
    );
    await signIn();
    await page.getByRole("link", { name: "nap" }).click();
    await see("dozing", card("Log"));
    await see("dozing", card("Graph"));
    const output = page.getByRole("group", { name: "Output tokens" });
    await see("700 held", output);
    await see("300 left", output);
    await fetch(`${server.mock}/release`, { method: "POST" });
    await see("960 left", output);

    await press("Cancel run");
    await press("Cancel run", dialog);
    await seeStatus("Cancelled");
    assert.equal((await status("nap")).status, "cancelled");
  },
);

scenario(
  "a person approves, rejects and answers",
  { account: "people" },
  async ({ page, see, card, press, dialog, signIn, start, status, openRun, seeStatus }) => {
    const gated = { tasks: { publish: plays([{ return: "out" }], { approval: "Publish it?" }) } };
    await Promise.all([start("yes", gated), start("no", gated), start("ask", asker)]);
    await signIn();

    await openRun("yes");
    await see("Publish it?");
    await press("Approve");
    await seeStatus("Done");

    await openRun("no");
    await press("Reject");
    await dialog.getByLabel("Reason").fill("Not before Monday");
    await press("Reject", dialog);
    await seeStatus("Failed");
    assert.match((await status("no")).errors[0].message, /Not before Monday/);

    await openRun("ask");
    await see(markup("question"), page.getByRole("form"));
    await page.getByLabel("Your answer").fill("Lisbon");
    // What is typed must outlast a refresh.
    await server.call("POST", "runs/ask/reports?account=people", { task: "plan", receipt: "late", cost: "0.5" });
    await see("$0.50", card("Limits"));
    await press("Answer");
    await seeStatus("Done");
    await see(markup("transcript"), card("Log"));
    assert.equal(await page.locator(".planted").count(), 0);
  },
);

scenario(
  "a run's limit is raised, with leave to repeat effects",
  { account: "raise", settings: { tenant: { origins: ["https://effects.invalid"] } } },
  async ({ page, see, card, press, dialog, signIn, start, status, openRun, seeStatus }) => {
    await start("capped", {
      budget: { cost: 1, attempts: 9 },
      tasks: { post: plays([spends(1.25)], { allow: ["https://effects.invalid"] }) },
    });
    await signIn();
    await openRun("capped");
    await see("$1.25 of $1.00");
    await press("Raise limit and resume");
    await dialog.getByLabel("Cost").fill("4.50");
    await press("Resume", dialog);
    assert.equal(await dialog.locator("[name=replay]:invalid").count(), 1);
    await dialog.getByRole("checkbox").check();
    await dialog.getByLabel("Attempts").fill("many");
    await press("Resume", dialog);
    await see("write a whole number", dialog);
    await dialog.getByLabel("Attempts").fill("9007199254740993");
    await press("Resume", dialog);

    await seeStatus("Done");
    await see("$2.00 left", page.getByRole("group", { name: "Cost" }));
    await see("2 of 9,007,199,254,740,993");
    await press("Invocation");
    await see("Resume 1", card("Spend by"));
    const { budget, resumes } = await status("capped");
    assert.deepEqual([Number(budget.cost), resumes], [4.5, 1]);
  },
);

scenario(
  "a run that a crash cut short waits for leave",
  { account: "crash", settings: { tenant: { origins: ["https://effects.invalid"] } } },
  async ({ page, see, press, dialog, signIn, start, status, seeStatus }) => {
    const steps = [{ when: { attempts: [1], steps: [{ sleep: 500_000 }] } }];
    await start("cut", { tasks: { post: plays(steps, { allow: ["https://effects.invalid"] }) } }, 0);
    while ((await status("cut")).tasks.post.status !== "running");
    await server.crash();
    await signIn();
    await see("Waits for leave", page.locator("tr.attention"));
    await page.getByRole("link", { name: "cut" }).click();
    await press("Resume");
    await dialog.getByRole("checkbox").check();
    await press("Resume", dialog);
    await seeStatus("Done");
  },
);

scenario(
  "only an operator can raise a tenant's own limit",
  { account: "capped", settings: { budget: { cost: 1 } } },
  async ({ see, press, dialog, signIn, start, openRun, seeStatus }) => {
    await start("over", { tasks: { a: plays([spends(1)]) } });
    await signIn();
    await openRun("over");
    await press("Raise limit and resume");
    await see("your token cannot raise it", dialog);
    const limits = dialog.getByRole("group", { name: "Limits of the account capped" });
    assert.equal(await limits.count(), 0);

    await signIn(server.operator);
    await openRun("over");
    await press("Raise limit and resume");
    await limits.getByLabel("Cost").fill("3");
    await press("Resume", dialog);
    await seeStatus("Done");
    assert.equal(Number((await server.call("GET", "account?account=capped")).budget.cost), 3);
  },
);

scenario(
  "accounts show their tree, usage and grants",
  { account: "books", settings: { budget: { cost: 10 } }, refusals: [400] },
  async ({ page, go, see, card, press, dialog, signIn }) => {
    await signIn();
    await go("/accounts");
    await press("New account");
    await dialog.getByLabel("Path").fill("books/search");
    await press("Create");
    await press("Edit limits");
    await dialog.getByLabel("Cost").fill("plenty");
    await press("Save");
    await dialog.getByRole("alert").waitFor();
    await dialog.getByLabel("Cost").fill("5");
    await dialog.getByLabel("Usage starts again").selectOption("month");
    await press("Save");
    await see("This month");
    await server.start("books/search", "one", { tasks: { a: plays([spends(2)]) } });

    await go("/accounts");
    await see("40%", page.getByRole("row", { name: "books/search" }));
    await page.getByRole("link", { name: "books", exact: true }).click();
    await see("$8.00 left");
    await see("mock", card("Grants and ceilings"));
    await see("mock-1", card("Usage by"));
    await card("Usage")
      .getByRole("img", { name: /:00 · \$2\.00/ })
      .waitFor();
    assert.equal(await page.getByRole("button", { name: "Edit limits" }).count(), 0);
    const [file] = await Promise.all([page.waitForEvent("download"), press("Export CSV by model")]);
    assert.match(readFileSync(await file.path(), "utf8"), /mock-1,/);
  },
);

scenario(
  "markup from a guest or a tenant stays text",
  { account: "hostile" },
  async ({ page, go, see, card, press, dialog, signIn, start, openRun }) => {
    const key = markup("key");
    const steps = [
      { stdout: `${markup("stdout")}\n` },
      { stderr: `${markup("stderr")}\u001b[2J\u202e\n` },
      { report: { input: 1, model: markup("model"), cost: 1e9 } },
      { return: markup("output") },
    ];
    const tasks = {
      [key]: plays(steps),
      broken: plays([{ fail: { message: markup("error"), code: markup("code") } }]),
      gated: plays([], { approval: markup("approval"), after: [key] }),
      busy: plays([{ progress: markup("progress") }, { sleep: 500_000 }]),
    };
    await start("markup", { name: markup("workflow"), stop_on_error: false, tasks }, 0);
    async function seeAsText(place, within) {
      await see(markup(place), within);
      assert.equal(await page.locator(".planted").count(), 0, place);
    }

    await signIn(server.operator);
    await seeAsText("workflow");
    await openRun("markup");
    for (const place of ["workflow", "error", "code", "approval"]) await seeAsText(place);
    for (const place of ["key", "progress"]) await seeAsText(place, card("Graph"));
    for (const place of ["key", "stdout", "stderr", "progress"]) await seeAsText(place, card("Log"));
    await see("\\u{1b}[2J\\u{202e}", card("Log"));
    await press("Model");
    await seeAsText("model", card("Spend by"));
    await card("Timeline").getByRole("button", { name: key }).click();
    await seeAsText("output", dialog);
    await go("/account?path=hostile");
    await seeAsText("model", card("Usage by"));
    await server.call("POST", "runs/markup/cancel?account=hostile");

    // Behind the page's own care, the server's policy forbids turning any string into markup.
    const policy = (await fetch(server.url)).headers.get("content-security-policy");
    assert.match(policy, /default-src 'self'.*require-trusted-types-for 'script'/);
  },
);

scenario(
  "a run of 10,000 tasks with a long log fits a phone",
  { account: "large", tab: { viewport: { width: 375, height: 700 } } },
  async ({ page, see, card, press, signIn, start, openRun }) => {
    const tasks = {
      talk: plays([{ repeat: { times: 40, steps: [{ stdout: "chatter ".repeat(2000) }] } }, { stderr: "the end" }]),
      never: plays([], { when: "false" }),
    };
    for (let n = 2; n < 10_000; n++) tasks[`task-${n}`] = plays([], { after: [n > 5000 ? `task-${n - 1}` : "never"] });
    await start("large", { tasks });
    await signIn();
    await openRun("large");
    await see("4,994 more tasks");
    await see("the end", card("Log"));
    assert.ok((await page.locator("*").count()) < 3000);
    assert.ok((await card("Log").textContent()).length < 250_000);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);

    await press("Earlier");
    await page.getByText("the end").waitFor({ state: "detached" });
    await card("Log").getByLabel("Stream").selectOption("stderr");
    await see("the end", card("Log"));
    assert.equal(await card("Log").getByRole("listitem").count(), 1);
    await card("Log").getByLabel("Task").fill("never");
    await see("No entry matches");
    await card("Log").getByLabel("Task").fill("talk");
    await see("the end", card("Log"));
    await card("Timeline").getByRole("searchbox").fill("task-9999");
    await see("task-9999", card("Timeline"));
  },
);
