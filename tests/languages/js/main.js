// The conformance guest of ../README.md. The actions from `entropy` on are extra.

import * as stipend from "stipend";

const usageOf = ({ cache_written, ...rest }) => ({ ...rest, cacheWritten: cache_written });
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function explode(message) {
  throw new Error(message);
}

const actions = {
  echo: ({ value }) => value,
  report: ({ usage }) => stipend.reportUsage(usageOf(usage)),
  receipts: ({ receipts, usage }) => receipts.map((receipt) => stipend.reportUsageOnce(receipt, usageOf(usage))),
  remaining: ({ dimensions }) => dimensions.map((name) => stipend.remaining(name.replace("_", "-"))),
  context: () => ({
    run_id: stipend.runId(),
    task_key: stipend.taskKey(),
    attempt: stipend.attempt(),
    idempotency_key: stipend.idempotencyKey(),
  }),
  output_of: ({ task }) => stipend.outputOf(task),
  feedback: () => stipend.feedback(),
  async progress({ message, times, ms }) {
    for (let time = 0; time < times; time++) {
      stipend.progress(message);
      await sleep(ms);
    }
  },
  fail(input) {
    const { message, code, retryable, retry_after_ms } = input;
    throw new stipend.Failure(message, { code, retryable, retryAfterMs: retry_after_ms });
  },
  crash: ({ message }) => explode(message),
  async http({ method, url, headers, body }) {
    try {
      const reply = await fetch(url, { method, headers, body: body || undefined });
      return { status: reply.status, content_type: reply.headers.get("content-type"), body: await reply.text() };
    } catch (error) {
      return { error: String(error) };
    }
  },
  random: () => String(Math.random()),
  spin() {
    stipend.progress("spinning");
    for (;;) {}
  },
  async sleep({ ms }) {
    stipend.progress("sleeping");
    await sleep(ms);
  },
  grow: ({ mib }) => Array.from({ length: mib }, () => new Uint8Array(2 ** 20).fill(1)).length,
  entropy: () => [String(Math.random()), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(2)).join()],
  environment: () => process.env,
  overlap: ({ urls }) => Promise.all(urls.map(async (url) => (await fetch(url)).text())),
};

export default function run(input) {
  return actions[input.action](input);
}
