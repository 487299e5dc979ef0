// The shapes of ../openapi.json. Only the type checker reads this file.

/**
 * @typedef {number | bigint} Count A `bigint` from 2^53 up.
 * @typedef {"cost" | "tokens" | "input" | "cached" | "cache_written" | "output" | "attempts" | "requests"
 *   | "tool_calls" | "resumes" | "time" | "cpu"} Dimension
 * @typedef {Partial<Record<Dimension, Count | string>>} Budget
 * @typedef {"queued" | "running" | "interrupted" | "paused" | "done" | "failed" | "cancelled"} RunStatus
 * @typedef {"waiting" | "running" | "paused" | "done" | "failed" | "skipped" | "cancelled"} TaskStatus
 *
 * @typedef {{ attempts: Count, requests: Count, estimated_requests: Count, tool_calls: Count, time: Count, cpu: Count,
 *   tokens: { input: Count, cached: Count, cache_written: Count, output: Count, complete: boolean },
 *   cost: { usd: string, complete: boolean } }} Usage
 * @typedef {{ budget: Budget, usage: Usage, held?: Usage, resumes: number }} Totals
 *
 * @typedef {{ kind: string, message: string, task: string | null, scope?: string, account?: string, item?: number,
 *   dimension?: Dimension, code?: string }} Problem
 * @typedef {{ number: number, task: string, kind: "question" | "approval", text: string,
 *   expires: string | null }} Question
 * @typedef {{ status: TaskStatus, cached: boolean, usage: Usage, error: Problem | null, progress?: string,
 *   candidates?: Record<string, { status: string, usage: Usage }>, tools?: { name: string, usage: Usage }[] }} Task
 * @typedef {{ started: string, budget: Budget, usage: Usage }} Invocation
 * @typedef {Totals & { run: string, account?: string | null, workflow: string, status: RunStatus,
 *   purged?: boolean }} RunHead
 * @typedef {RunHead & { started: string | null }} RunSummary
 * @typedef {RunHead & { tasks: Record<string, Task>, invocations: Invocation[], errors: Problem[],
 *   warnings: { kind: string, message: string }[], questions?: Question[], needs_replay?: boolean }} Run
 * @typedef {{ runs: RunSummary[], next: string | null }} RunList
 * @typedef {Totals & { status: RunStatus }} Progress
 * @typedef {{ key: string, after: string[], traits: string[], status: TaskStatus, usage: Usage,
 *   started: string | null, ended: string | null,
 *   items: { total: number, done: number, failed: number } | null }} OutlineTask
 * @typedef {{ rows: { task: string, model: string, spent: Usage, estimated: Usage, held: Usage }[],
 *   series: { at: string, usage: Usage }[] }} Spending
 * @typedef {{ number: number, at: string, task: string, attempt: number, stream: string, text: string }} LogEntry
 *
 * @typedef {{ providers: string[], credentials: string[], origins: string[], worker_queues: string[], memory: Count,
 *   time: Count, concurrency: Count, queue: Count, storage: Count, stored: Count }} Tenant
 * @typedef {Totals & { account: string, period: string | null, since: string | null, tenant?: Tenant,
 *   changes: { at: string, budget: Budget, period: string | null }[] }} Account
 * @typedef {{ rows: { key: string, usage: Usage }[], total: Usage }} UsageReport
 * @typedef {{ account: string, role: "operator" | "account" | "gateway", name: string }} Token
 *
 * @typedef {{ main: HTMLElement, me: Token, query: URLSearchParams, signal: AbortSignal }} Visit
 *   One stay on a page. `signal` aborts when the user leaves.
 */

export {};
