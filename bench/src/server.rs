//! A running `stipend serve`, and its tenants as a client sees them.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use hyper::Method;
use serde_json::json;
use stipend_tests::{Project, Running, Served, digest_of, guest_file};

use crate::{
    load::{Answer, Call},
    rig::Rig,
};

/// Only in the result of a one-task run whose task has returned its input.
pub(crate) const DONE: &str = r#""status":"done","output":7"#;

pub(crate) struct Server<'a> {
    operator: Tenant<'a>,
    process: Running,
    providers: Vec<&'static str>,
}

impl<'a> Server<'a> {
    /// Starts `command`, which is a `serve` of `project`, on a free port.
    pub(crate) fn start(rig: &'a Rig, project: &Project, mut command: Command) -> Self {
        command.args(["--listen", "127.0.0.1:0"]);
        let Served { url, operator, process } = Served::start(project, command);
        Self { operator: Tenant { rig, url, token: operator }, process, providers: Vec::new() }
    }

    /// Lets the tenants that it makes call the provider `mock`.
    pub(crate) fn granting_mock(self) -> Self {
        Self { providers: vec!["mock"], ..self }
    }

    pub(crate) fn memory_bytes(&self) -> Result<f64> {
        memory_bytes(self.process.id())
    }

    /// Makes `name` a tenant, with so many runs and guests at once, and a cap in dollars.
    pub(crate) fn tenant(&self, name: &str, concurrency: usize, cap: &str) -> Result<Tenant<'a>> {
        let operator = &self.operator;
        let grants = json!({
            "providers": self.providers,
            "concurrency": concurrency,
            "queue": 10_000,
            "time": 600_000,
            "memory": 256 << 20,
            "storage": 1u64 << 36,
        });
        let account = json!({ "budget": { "cost": cap }, "tenant": grants });
        operator.send(&operator.call(Method::PATCH, &format!("/v1/account?account={name}"))?.json(&account))?;
        let token =
            operator.call(Method::POST, &format!("/v1/tokens?account={name}"))?.json(&json!({ "role": "account" }));
        let token = operator.send(&token)?.json()?["secret"].as_str().context("the token has no secret")?.to_owned();
        Ok(Tenant { token, ..operator.clone() })
    }
}

/// The resident memory of a process, with its page tables. A page that is mapped many times counts once.
pub(crate) fn memory_bytes(process: u32) -> Result<f64> {
    let kib = |file: &str, name: &str| -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{process}/{file}"))?;
        let line =
            text.lines().find_map(|line| line.strip_prefix(name)).with_context(|| format!("no {name} in {file}"))?;
        Ok(line.trim_end_matches("kB").trim().parse()?)
    };
    Ok(1024.0 * (kib("smaps_rollup", "Pss:")? + kib("status", "VmPTE:")?))
}

#[derive(Clone)]
pub(crate) struct Tenant<'a> {
    rig: &'a Rig,
    url: String,
    pub(crate) token: String,
}

impl Tenant<'_> {
    /// The base URL of the mock behind the gateway.
    pub(crate) fn gateway(&self) -> String {
        format!("{}/gateway/mock/v1", self.url)
    }

    pub(crate) fn call(&self, method: Method, path: &str) -> Result<Call> {
        Call::new(method, &format!("{}{path}", self.url), &self.token)
    }

    pub(crate) fn send(&self, call: &Call) -> Result<Answer> {
        self.rig.clients.block_on(call.once())
    }

    pub(crate) fn get(&self, path: &str) -> Result<Answer> {
        self.send(&self.call(Method::GET, path)?)
    }

    /// Returns the component's digest.
    pub(crate) fn upload(&self, bytes: Vec<u8>) -> Result<String> {
        let digest = digest_of(&bytes);
        self.send(&self.call(Method::PUT, &format!("/v1/components/{digest}"))?.wasm(bytes))?;
        Ok(digest)
    }

    pub(crate) fn upload_guest(&self, name: &str) -> Result<String> {
        self.upload(fs::read(guest_file(name))?)
    }

    /// A request that starts a run of one task and waits for its result, which has [`DONE`]. It has been sent once.
    pub(crate) fn one_task_run(&self) -> Result<Call> {
        let task = json!({ "component": self.upload_guest("noop")?, "input": 7 });
        let start = json!({ "workflow": { "name": "one", "tasks": { "only": task } }, "new": true });
        let call = self.call(Method::POST, "/v1/runs?wait=60")?.json(&start);
        self.send(&call)?.seconds_to(DONE).map(|_| call)
    }
}
