// A server with a believable few minutes behind it. Every figure comes from real runs against the mock.

import { plays, startServer } from "./server.js";

const PRICES = { small: [0.8, 4], medium: [3, 15], large: [5, 25] };
const script = {
  replies: [
    { model: "small", input: 9000, output: 900, delay: "220ms" },
    { model: "medium", input: 14_000, output: 2200, delay: "450ms" },
    {
      contains: "Draft",
      input: 21_000,
      output: 3800,
      delay: "900ms",
      text: "Refund requests fell by a fifth this week.",
    },
    { contains: "Check", input: 24_000, output: 4000, hold_after: 0 },
  ],
};

/** The run `weekly-report` ends up live, resumed once, and with a request out. */
export async function stageScene() {
  const server = await startServer(script, PRICES);
  const ask = (model, words, bytes) => ({
    http: {
      url: `${server.mock}/v1/chat/completions`,
      pad: bytes,
      check: true,
      read: "count",
      body: { model, max_tokens: 4000, messages: [{ role: "user", content: `${words} {i} {pad}` }] },
    },
  });
  const asks = (steps, keys) => plays(steps, { providers: ["mock"], ...keys });
  const batch = (size, steps, keys) => asks(undefined, { each: Array(size).fill(steps), ...keys });
  const sum = (times, model) => asks([{ repeat: { times, steps: [ask(model, "Sum up", 56_000)] } }]);

  await server.tenant("acme", { budget: { cost: 250, tokens: 80_000_000 }, period: "month" });
  await server.tenant("globex", { budget: { cost: 1 }, period: "day" });
  await server.call("PATCH", "account?account=acme/support", { budget: { cost: 40 }, period: "month" });
  await server.call("PATCH", "account?account=acme/search", { budget: { cost: 5 }, period: "week" });
  await Promise.all([
    server.start("acme/search", "reindex-docs", {
      name: "reindex",
      budget: { cost: 2 },
      tasks: { embed: sum(6, "small") },
    }),
    server.start("globex", "contract-4471", {
      name: "contract-review",
      budget: { cost: 0.3 },
      tasks: { read: sum(9, "medium") },
    }),
    server.start("acme", "release-notes", {
      name: "announce",
      budget: { cost: 1 },
      tasks: {
        draft: sum(2, "medium"),
        publish: plays("Version 4 is out.", { after: ["draft"], approval: "Publish this post?", answer_within: "24h" }),
      },
    }),
  ]);
  for (const cost of [0.45, 0.6]) await server.resume("globex", "contract-4471", { budget: { cost } });

  const tasks = {
    "fetch-tickets": plays([
      { progress: "reading the queue" },
      { sleep: 700 },
      { stdout: "36 tickets since Monday\n" },
    ]),
    classify: batch(36, [ask("small", "Classify", 36_000)], { after: ["fetch-tickets"] }),
    "find-themes": batch(9, [ask("medium", "Group", 56_000)], { after: ["fetch-tickets"] }),
    draft: { after: ["classify", "find-themes"], agent: { model: "mock/large", prompt: "Draft the report." } },
    "chart-trends": plays([{ sleep: 600 }, { stdout: "4 charts drawn\n" }], { after: ["classify"] }),
    "fact-check": asks(
      [
        { repeat: { times: 3, steps: [ask("medium", "Quote", 56_000)] } },
        { progress: "claim 4 of 5" },
        ask("large", "Check", 30_000),
      ],
      { after: ["draft"] },
    ),
    publish: plays([], { after: ["fact-check", "chart-trends"], approval: true }),
  };
  const budget = { cost: 0.8, tokens: 1_000_000, attempts: 80, time: "5m" };
  await server.start("acme/support", "weekly-report", { name: "support-digest", concurrency: 4, budget, tasks });
  await server.resume("acme/support", "weekly-report", { budget: { cost: 2 } }, 0);
  return server;
}
