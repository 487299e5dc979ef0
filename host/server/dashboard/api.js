// Requests to the server that served this page.

import { parse, stringify } from "./json.js";
import { withQuery } from "./routes.js";
import { signOut, token } from "./session.js";

/**
 * @typedef {{ query?: import("./routes.js").Query, method?: string, body?: unknown, signal?: AbortSignal,
 *   headers?: Record<string, string>, secret?: string }} Options `secret` is a token to try in place of the tab's.
 */

export class ApiError extends Error {
  /** @param {string} kind @param {string} message */
  constructor(kind, message) {
    super(message);
    this.kind = kind;
  }
}

/** @param {string} path @param {Options} options */
export async function request(path, { query, method, body, signal, headers, secret }) {
  const bearer = secret ?? token();
  const response = await fetch(withQuery(`/v1/${path}`, query), {
    method,
    signal,
    cache: "no-store",
    body: body === undefined ? undefined : stringify(body),
    headers: {
      authorization: `Bearer ${bearer}`,
      ...(body === undefined ? {} : { "content-type": "application/json" }),
      ...headers,
    },
  }).catch((cause) => {
    throw signal?.aborted ? cause : new ApiError("unavailable", "The server cannot be reached.");
  });
  if (response.ok) return response;

  // A proxy's error page is not JSON.
  const { error } = await response.json().catch(() => ({}));
  if (response.status === 401 && bearer === token()) signOut("The server no longer accepts your token.");
  throw new ApiError(error?.kind ?? "unavailable", error?.message ?? `The server gave status ${response.status}.`);
}

/** @param {string} path @param {Options} [options] */
export async function api(path, options = {}) {
  return parse(await (await request(path, options)).text());
}

/** Calls the routes under one run. */
export class RunApi {
  /** @param {string} id @param {string} account */
  constructor(id, account) {
    this.path = `runs/${encodeURIComponent(id)}`;
    this.account = account;
  }

  /** @param {string} route @param {Options} [options] */
  get(route, options = {}) {
    return api(this.path + route, { ...options, query: { account: this.account, ...options.query } });
  }

  /** @param {string} route @param {object} [body] */
  post(route, body) {
    return this.get(route, { method: "POST", body, query: { brief: body && "true" } });
  }

  /**
   * The run's server-sent events. `EventSource` cannot send a token.
   * @param {number} after The last log entry that is known. @param {AbortSignal} signal
   * @returns {AsyncGenerator<{ name: string, data: any }>}
   */
  async *events(after, signal) {
    const query = { account: this.account, brief: "true" };
    const response = await request(`${this.path}/events`, { query, signal, headers: { "last-event-id": `${after}` } });
    const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let chunk = await reader?.read(); chunk?.value !== undefined; chunk = await reader?.read()) {
      const blocks = (rest + chunk.value).split("\n\n");
      rest = blocks.pop() ?? "";
      for (const lines of blocks.map((block) => block.split("\n"))) {
        /** @param {string} name */
        const field = (name) => lines.flatMap((line) => (line.startsWith(name) ? [line.slice(name.length)] : []));
        const data = field("data:").join("\n");
        if (data) yield { name: field("event:").join("").trim(), data: parse(data) };
      }
    }
  }
}
