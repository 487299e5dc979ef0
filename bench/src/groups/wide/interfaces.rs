//! The three ways in. Each reads its workflow and input as a user's would, and that is timed too.

use std::{collections::HashMap, env, fs, process::Command};

use anyhow::{Result, ensure};
use hyper::Method;
use serde_json::{Value, json, to_value};
use stipend::{
    Exec, Host, NativeCommand, ResumeOptions, RunId, RunOptions, UsageQuery, Workflow, files::read_input_file,
};

use super::stage::{ACCOUNT, Act, Stage};
use crate::{
    load, process,
    rig::{done, fresh, timed},
    server::{Server, Tenant},
};

const LISTED: usize = 20;
const PLENTY: u64 = 1 << 40;

pub(super) enum Interface<'a> {
    Library(Host),
    Cli,
    Server { tenant: Tenant<'a>, digests: HashMap<String, String>, _server: Box<Server<'a>> },
}

pub(super) struct Taken {
    pub(super) seconds: f64,
    pub(super) peak_bytes: Option<f64>,
    pub(super) value: Value,
}

type Open = for<'a> fn(&Stage<'a>) -> Result<Interface<'a>>;

impl Interface<'_> {
    /// The server is last, since it makes the account a tenant.
    pub(super) const ALL: [(&'static str, Open); 3] = [
        ("library", |stage| Ok(Interface::Library(stage.host()?))),
        ("CLI", |_| Ok(Interface::Cli)),
        ("server", |stage| {
            let server = Server::start(stage.rig, &stage.project, stage.command(&["serve"])).granting_mock();
            let tenant = server.tenant(ACCOUNT, 256, "none")?;
            Ok(Interface::Server { tenant, digests: HashMap::new(), _server: server.into() })
        }),
    ];

    pub(super) fn take(&mut self, stage: &Stage<'_>, act: &Act) -> Result<Taken> {
        if let Act::Run { workflow, input, .. } = act {
            stage.project.write_toml("workflow.toml", workflow);
            stage.project.write("input.json", input.to_string());
        }
        let requests = stage.mock.bill().requests;
        let mut taken = match self {
            Self::Library(host) => library(stage, host, act)?,
            Self::Cli => cli(stage, act)?,
            Self::Server { tenant, digests, .. } => server(stage, tenant, digests, act)?,
        };
        if let Act::Exec(_) = act {
            taken.value = json!(stage.mock.bill().requests - requests);
        }
        Ok(taken)
    }
}

/// The arguments of a program that sends `count` requests.
fn asker(count: usize) -> Result<[String; 3]> {
    Ok([env::current_exe()?.display().to_string(), load::ASK.to_owned(), count.to_string()])
}

fn library(stage: &Stage<'_>, host: &Host, act: &Act) -> Result<Taken> {
    /// Times `work` alone: the library's caller needs no JSON.
    fn take<T>(
        stage: &Stage<'_>,
        work: impl Future<Output = Result<T>>,
        json: impl FnOnce(T) -> serde_json::Result<Value>,
    ) -> Result<Taken> {
        let (seconds, given) = timed(|| stage.rig.runtime.block_on(work));
        Ok(Taken { seconds, peak_bytes: None, value: json(given?)? })
    }
    let (run, options) = (|id: &str| RunId::new(ACCOUNT, id), RunOptions { account: ACCOUNT.into(), ..fresh() });
    match act {
        Act::Run { id, .. } => {
            let work = async {
                let workflow = Workflow::from_file(stage.project.path("workflow.toml"))?;
                let input = read_input_file(&stage.project.path("input.json"), None)?;
                Ok(host.run(workflow, RunOptions { id: Some(id.clone()), new: false, input, ..options }).await?)
            };
            take(stage, work, to_value)
        }
        Act::Resume(id) => {
            let options = ResumeOptions { budget: stipend::Budget::new().attempts(PLENTY), ..ResumeOptions::default() };
            take(stage, async { Ok(host.resume(run(id), options).await?.finish().await?) }, to_value)
        }
        Act::Status(id) => take(stage, async { Ok(host.status(run(id)).await?) }, to_value),
        Act::Output(id) => take(stage, async { Ok(host.output(run(id), "all").await?.1) }, to_value),
        Act::Exec(count) => {
            let command = NativeCommand::new(asker(*count)?, stage.project.path(""));
            let exec = Exec { command, providers: vec!["mock".into()], timeout: None };
            take(stage, async { done(host.exec(exec, options).await?.finish().await?) }, to_value)
        }
        Act::List => take(stage, async { Ok(host.list(ACCOUNT, LISTED).await?.len()) }, to_value),
        Act::Account => take(stage, async { Ok(host.account(ACCOUNT).await?) }, to_value),
        Act::Usage => take(stage, async { Ok(host.account_usage(ACCOUNT, UsageQuery::default()).await?) }, |rows| {
            to_value(rows.iter().map(|row| row.usage.output).sum::<u128>())
        }),
    }
}

fn cli(stage: &Stage<'_>, act: &Act) -> Result<Taken> {
    let (asker, limit);
    let arguments = match act {
        Act::Run { id, .. } => vec!["run", ".", "--id", id, "--input", "input.json", "--json", "--quiet"],
        Act::Resume(id) => {
            limit = format!("attempts={PLENTY}");
            vec!["resume", id, "--budget", &limit, "--json", "--quiet"]
        }
        Act::Status(id) => vec!["status", id, "--json"],
        Act::Output(id) => vec!["output", id, "all"],
        Act::Exec(count) => {
            asker = self::asker(*count)?;
            vec!["exec", "--new", "--provider", "mock", "--", &asker[0], &asker[1], &asker[2]]
        }
        Act::List => vec!["list", "--json"],
        Act::Account => vec!["account", "show", ACCOUNT, "--json"],
        Act::Usage => vec!["account", "usage", ACCOUNT, "--json"],
    };
    let account: &[&str] = if arguments[0] == "account" { &[] } else { &["--account", ACCOUNT] };
    let command = stage.command(&[&arguments[..1], account, &arguments[1..]].concat());
    // Only a run with a budget of its own is meant to be stopped.
    let is_stopped = matches!(act, Act::Run { workflow, .. } if workflow.get("budget").is_some());
    let measured = process::measure(&command, if is_stopped { 3 } else { 0 })?;
    let value = match act {
        Act::Exec(_) => Value::Null,
        Act::List => json!(measured.json()?.as_array().map(Vec::len)),
        Act::Usage => measured.json()?["total"]["tokens"]["output"].take(),
        _ => measured.json()?,
    };
    Ok(Taken { seconds: measured.seconds, peak_bytes: Some(measured.peak_bytes), value })
}

fn server(stage: &Stage<'_>, tenant: &Tenant<'_>, digests: &mut HashMap<String, String>, act: &Act) -> Result<Taken> {
    let mut uploading = 0.0;
    let call = match act {
        Act::Run { id, workflow, input } => {
            let mut components = HashMap::new();
            for name in component_names(workflow) {
                if !digests.contains_key(name) {
                    let (seconds, digest) = timed(|| tenant.upload(fs::read(stage.project.path(name))?));
                    digests.insert(name.to_owned(), digest?);
                    // A guest that every round uses is uploaded off the clock, as the others have it compiled.
                    uploading += if name.starts_with(id) { seconds } else { 0.0 };
                }
                components.insert(name, digests[name].clone());
            }
            let start = json!({ "id": id, "workflow": workflow, "components": components, "input": input });
            tenant.call(Method::POST, "/v1/runs?wait=300")?.json(&start)
        }
        Act::Resume(id) => {
            let resume = json!({ "budget": { "attempts": PLENTY } });
            tenant.call(Method::POST, &format!("/v1/runs/{id}/resume?wait=300"))?.json(&resume)
        }
        Act::Status(id) => tenant.call(Method::GET, &format!("/v1/runs/{id}"))?,
        Act::Output(id) => tenant.call(Method::GET, &format!("/v1/runs/{id}/output?task=all"))?,
        // A server runs no program, so the program runs here, with the server's gateway as its provider.
        Act::Exec(count) => {
            let [program, arguments @ ..] = asker(*count)?;
            let mut asker = Command::new(program);
            asker.args(arguments).env("OPENAI_BASE_URL", tenant.gateway()).env("OPENAI_API_KEY", &tenant.token);
            let (seconds, status) = timed(|| asker.status());
            ensure!(status?.success(), "the program failed");
            return Ok(Taken { seconds, peak_bytes: None, value: Value::Null });
        }
        Act::List => tenant.call(Method::GET, &format!("/v1/runs?limit={LISTED}"))?,
        Act::Account => tenant.call(Method::GET, "/v1/account")?,
        Act::Usage => tenant.call(Method::GET, "/v1/usage")?,
    };
    let answer = tenant.send(&call)?;
    let mut value = answer.json()?;
    let value = match act {
        Act::Output(_) => value["output"].take(),
        Act::List => json!(value["runs"].as_array().map(Vec::len)),
        Act::Usage => value["total"]["tokens"]["output"].take(),
        _ => value,
    };
    Ok(Taken { seconds: uploading + answer.seconds, peak_bytes: None, value })
}

fn component_names(workflow: &Value) -> Vec<&str> {
    match workflow {
        Value::String(name) if name.ends_with(".wasm") => vec![name],
        Value::Array(values) => values.iter().flat_map(component_names).collect(),
        Value::Object(values) => values.values().flat_map(component_names).collect(),
        _ => Vec::new(),
    }
}
