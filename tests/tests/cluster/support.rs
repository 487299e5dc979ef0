//! A server with no workers yet, on its own PostgreSQL and NATS.

use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{
    Project, Running, Served,
    services::{Nats, Postgres},
    until, with,
};

pub(crate) struct Cluster {
    pub(crate) server: Served,
    pub(crate) project: Project,
    pub(crate) postgres: Postgres,
    pub(crate) nats: Nats,
    pub(crate) mock: Mock,
    /// The token of the tenant `acme`.
    pub(crate) token: String,
    components: Value,
}

pub(crate) fn task(steps: Value, keys: Value) -> Value {
    with(json!({ "component": "puppet.wasm", "input": steps }), keys)
}

/// Steps that spend 3 tokens, say "stalled" and never end, in the given attempts.
pub(crate) fn stall_in(attempts: &[u32]) -> Value {
    let steps = json!([{ "progress": "stalled" }, { "sleep": 86_400_000 }]);
    json!([{ "report": { "output": 3, "cost": 0 } }, { "when": { "attempts": attempts, "steps": steps } }])
}

impl Cluster {
    pub(crate) fn new(script: Value, more: &[&str]) -> Self {
        let (postgres, nats) = (Postgres::start(false), Nats::start());
        let mock = Mock::start_blocking(serde_json::from_value(script).unwrap());
        let project = Project::on(format!("{}&lease=3s", postgres.url("stipend")));
        project.use_mock(&mock, "openai");
        let terms =
            ["--provider", "mock", "--worker-queue", "gpu", "--origin", "https://example.com", "--concurrency", "12"];
        let token = project.tenant("acme", &terms);
        project.stipend(&["account", "set", "acme", "cost=100"]).exits(0);
        let server = project.serve(&[&["--nats", &nats.url()], more].concat());
        Self { components: server.upload(&token, "puppet"), server, project, postgres, nats, mock, token }
    }

    pub(crate) fn worker(&self, more: &[&str]) -> Running {
        let worker = self.project.start(&[&["worker", "--nats", &self.nats.url()], more].concat());
        until(|| worker.printed()[1].contains("started"));
        worker
    }

    pub(crate) fn body(&self, id: &str, workflow: Value) -> Value {
        json!({ "id": id, "workflow": workflow, "components": self.components })
    }

    pub(crate) fn start(&self, id: &str, workflow: Value) -> Value {
        self.server.call(&self.token, "POST /v1/runs", self.body(id, workflow)).json(201)
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        self.server.get(&self.token, path)
    }

    /// Waits for a run to end, pause, or need a person.
    pub(crate) fn ended(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}?wait=120"))
    }

    pub(crate) fn until_stalled(&self, id: &str, times: usize) {
        until(|| self.get(&format!("/v1/runs/{id}/logs")).to_string().matches("stalled").count() >= times);
    }

    /// A step that asks the mock for up to `bound` tokens.
    pub(crate) fn ask(&self, prompt: &str, bound: u64) -> Value {
        let body = json!({ "model": "m", "messages": [{ "role": "user", "content": prompt }], "max_tokens": bound });
        json!({ "http": { "url": format!("{}/v1/chat/completions", self.mock.url()), "body": body, "read": "count" } })
    }

    /// A hash of every row of the ledger.
    pub(crate) fn fingerprint(&self) -> String {
        let tables = self.postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'stipend' ORDER BY 1");
        let hash =
            |table| format!("SELECT md5(string_agg(row::text, '' ORDER BY row::text)) FROM stipend.{table} row;");
        self.postgres.sql(&tables.lines().map(hash).collect::<String>())
    }
}

/// The runs that a process has logged as leaving it, like `r queued`.
pub(crate) fn runs_of(process: &Running) -> Vec<String> {
    let [_, log] = process.printed();
    let lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let runs = lines.filter(|line| line["message"] == "run");
    runs.map(|line| format!("{} {}", line["run"].as_str().unwrap(), line["status"].as_str().unwrap())).collect()
}
