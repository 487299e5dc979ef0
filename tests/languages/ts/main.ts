// The conformance guest of ../README.md. The actions from `entropy` on are extra.

import * as stipend from "stipend";

type ReportedUsage = Omit<stipend.Usage, "cacheWritten"> & { cache_written: number };

const usageOf = ({ cache_written, ...rest }: ReportedUsage): stipend.Usage => ({
  ...rest,
  cacheWritten: cache_written,
});
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

function explode(message: string): never {
  throw new Error(message);
}

const actions = {
  echo: ({ value }: { value: unknown }) => value,
  report: ({ usage }: { usage: ReportedUsage }) => stipend.reportUsage(usageOf(usage)),
  receipts: ({ receipts, usage }: { receipts: string[]; usage: ReportedUsage }) =>
    receipts.map((receipt) => stipend.reportUsageOnce(receipt, usageOf(usage))),
  remaining: ({ dimensions }: { dimensions: string[] }) =>
    dimensions.map((name) => stipend.remaining(name.replace("_", "-") as stipend.Dimension)),
  context: () => ({
    run_id: stipend.runId(),
    task_key: stipend.taskKey(),
    attempt: stipend.attempt(),
    idempotency_key: stipend.idempotencyKey(),
  }),
  output_of: ({ task }: { task: string }) => stipend.outputOf(task),
  feedback: () => stipend.feedback(),
  async progress({ message, times, ms }: { message: string; times: number; ms: number }) {
    for (let time = 0; time < times; time++) {
      stipend.progress(message);
      await sleep(ms);
    }
  },
  fail(input: { message: string; code: string | null; retryable: boolean; retry_after_ms: number | null }) {
    const { message, code, retryable, retry_after_ms } = input;
    throw new stipend.Failure(message, { code, retryable, retryAfterMs: retry_after_ms });
  },
  crash: ({ message }: { message: string }) => explode(message),
  async http({ method, url, headers, body }: { method: string; url: string; headers: HeadersInit; body: string }) {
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
  async sleep({ ms }: { ms: number }) {
    stipend.progress("sleeping");
    await sleep(ms);
  },
  grow: ({ mib }: { mib: number }) => Array.from({ length: mib }, () => new Uint8Array(2 ** 20).fill(1)).length,
  entropy: () => [String(Math.random()), crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(2)).join()],
  environment: () => Reflect.get(globalThis, "process").env,
  overlap: ({ urls }: { urls: string[] }) => Promise.all(urls.map(async (url) => (await fetch(url)).text())),
};

export default function run(input: { action: keyof typeof actions }): unknown {
  return actions[input.action](input as never);
}
