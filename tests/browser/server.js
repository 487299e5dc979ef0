// A real server and a mock provider on loopback, with a ledger of their own.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const target = fileURLToPath(new URL("../../target", import.meta.url));
const binary = process.env.STIPEND ?? join(target, "debug/stipend");
const guests = process.env.STIPEND_GUESTS ?? join(target, "guests/wasm32-wasip2/release");
const puppet = readFileSync(join(guests, "puppet.wasm"));
const digest = `sha256:${createHash("sha256").update(puppet).digest("hex")}`;

/** A task that plays `steps`: see tests/guests/puppet. */
export const plays = (steps, keys = {}) => ({ component: digest, input: steps, ...keys });

/** `prices` has the dollars for a million input and output tokens of each model. */
export async function startServer(script, prices) {
  const folder = mkdtempSync(join(tmpdir(), "stipend-browser-"));
  const env = {
    PATH: process.env.PATH,
    STIPEND_LEDGER: join(folder, "ledger.db"),
    STIPEND_CONFIG: join(folder, "config.toml"),
    STIPEND_CACHE: process.env.STIPEND_CACHE ?? join(target, "test-cache"),
  };
  const children = [];
  process.on("exit", () => {
    for (const child of children) child.kill("SIGKILL");
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  });

  async function listen(...words) {
    const child = spawn(binary, words, { env, stdio: ["ignore", "pipe", "pipe"] });
    children.push(child);
    let said = "";
    child.stderr.on("data", (chunk) => {
      said += chunk;
    });
    const [line] = await Promise.race([once(createInterface(child.stdout), "line"), once(child, "close")]);
    assert.equal(typeof line, "string", `\`stipend ${words[0]}\` ended: ${said}`);
    return line.match(/http:\/\/[\d.:]+/)[0];
  }

  writeFileSync(env.STIPEND_CONFIG, "");
  writeFileSync(join(folder, "script.json"), JSON.stringify(script));
  const mock = await listen("mock", "--port", "0", "--script", join(folder, "script.json"));
  const priced = Object.entries(prices).map(
    ([model, [input, output]]) => `[prices."${model}"]\ninput = ${input}\noutput = ${output}\n`,
  );
  writeFileSync(env.STIPEND_CONFIG, `[providers.mock]\napi = "openai"\nurl = "${mock}"\n${priced.join("")}`);
  const operator = execFileSync(binary, ["token", "create", "--operator"], {
    env,
    encoding: "utf8",
    stdio: "pipe",
  }).trim();
  const url = await listen("serve", "--listen", "127.0.0.1:0");

  /** Calls the API as the operator. */
  async function call(method, path, body) {
    const isFile = body instanceof Buffer;
    const response = await fetch(`${url}/v1/${path}`, {
      method,
      headers: {
        authorization: `Bearer ${operator}`,
        "content-type": isFile ? "application/wasm" : "application/json",
      },
      body: isFile ? body : JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  return {
    url,
    mock,
    operator,
    call,

    /** Makes a tenant that has the puppet and may call the mock. Gives its token. */
    async tenant(account, { tenant, ...settings } = {}) {
      await call("PATCH", `account?account=${account}`, {
        budget: { cost: 100 },
        ...settings,
        tenant: { providers: ["mock"], ...tenant },
      });
      await call("PUT", `components/${digest}?account=${account}`, puppet);
      return (await call("POST", `tokens?account=${account}`, { role: "account" })).secret;
    },

    /** Starts a run, and unless `wait` is 0 waits for it to end or pause. */
    start: (account, id, workflow, wait = 60) =>
      call("POST", `runs?account=${account}&wait=${wait}&brief=true`, { id, workflow: { name: "demo", ...workflow } }),
    resume: (account, id, body = {}, wait = 60) =>
      call("POST", `runs/${id}/resume?account=${account}&wait=${wait}`, body),
    status: (account, id) => call("GET", `runs/${id}?account=${account}`),

    /** Kills the server, and starts another at its address. */
    async crash() {
      const child = children.pop();
      child.kill("SIGKILL");
      await once(child, "exit");
      await listen("serve", "--listen", new URL(url).host);
    },

    stop() {
      for (const child of children) child.kill("SIGKILL");
    },
  };
}
