//! The table of cases.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde_json::{Map, Value, json};
use stipend::{RunOptions, Task};
use stipend_tests::guest;

use super::{
    Case,
    stage::{ACCOUNT, Act, Stage, Step},
};
use crate::{
    report::Target,
    rig::{done, fresh, puppet, workflow},
};

const ATTEMPTS: &str = "/usage/attempts";

/// Each case, with the name of its group.
pub(crate) fn all() -> [(&'static str, Case); 16] {
    let stored = || "stored".to_owned();
    [
        (
            "each",
            Case::new("A batch of {}", 1_000, |stage, size| {
                vec![stage.run_on(batch(json!({})), numbers(size)).gives("/tasks/all/output", numbers(size))]
            }),
        ),
        (
            "retries",
            Case::new("A task of {} attempts", 100, |stage, size| {
                let steps = json!([on_attempt(size, json!(7)), { "fail": {} }]);
                let retry = json!({ "attempts": size, "delay": "0s" });
                vec![
                    stage
                        .run(one(json!({ "component": "puppet.wasm", "input": steps, "retry": retry })))
                        .gives(ATTEMPTS, size),
                ]
            }),
        ),
        (
            "receipts",
            Case::new("{} receipts", 5_000, |stage, size| {
                let report =
                    json!({ "report_once": { "receipt": "receipt-{i}", "usage": { "output": 1, "cost": 1000 } } });
                let steps = json!([{ "repeat": { "times": size, "steps": [report] } }, { "return": 7 }]);
                vec![
                    stage
                        .run(one(json!({ "component": "puppet.wasm", "input": steps })))
                        .gives("/usage/tokens/output", size),
                ]
            }),
        ),
        (
            "cache",
            Case::new("{} cache hits", 1_000, |stage, size| {
                let (workflow, input) = (batch(json!({ "cache": true })), numbers(size));
                let miss = Act::Run { id: stage.id() + "-miss", workflow: workflow.clone(), input: input.clone() };
                vec![Step::new(miss).untimed(), stage.run_on(workflow, input).gives(ATTEMPTS, 0)]
            }),
        ),
        (
            "loops",
            Case::new("A loop of {} rounds", 100, |stage, size| {
                let refuse = json!({ "return": verdict(json!({ "accept": false, "feedback": "Again." })) });
                let steps = json!([on_attempt(size, verdict(json!({ "accept": true }))), refuse]);
                let rounds = json!({ "check": "puppet.wasm", "rounds": size });
                vec![
                    stage
                        .run(one(json!({ "component": "puppet.wasm", "input": steps, "loop": rounds })))
                        .gives(ATTEMPTS, size),
                ]
            }),
        ),
        (
            "races",
            Case::new("A race of {} candidates", 25, |stage, size| {
                let candidate = |at| {
                    let input = verdict(json!({ "accept": true, "score": at }));
                    json!({ "key": key(at), "component": "noop.wasm", "input": input })
                };
                let task = json!({
                    "budget": { "attempts": size },
                    "race": { "check": "puppet.wasm", "pick": "best", "concurrency": 8 },
                    "candidates": (0..size).map(candidate).collect::<Value>(),
                });
                vec![stage.run(one(task)).gives(&format!("/tasks/all/candidates/{}/status", key(size - 1)), "winner")]
            }),
        ),
        (
            "agents",
            Case::new("{} agents with one tool call each", 50, |stage, size| {
                let workflow =
                    json!({ "concurrency": 64, "tasks": { "all": { "agent": agent(), "each": vec!["(1)"; size] } } });
                vec![stage.run(workflow).gives("/usage/tool_calls", size)]
            }),
        ),
        (
            "exec",
            Case::new("{} requests under `exec`", 100, |_, size| vec![Step::new(Act::Exec(size)).gives("", size)]),
        ),
        (
            "resume",
            Case::new("Resuming a batch of {} halfway", 1_000, |stage, size| {
                let mut workflow = batch(json!({}));
                workflow["budget"] = json!({ "attempts": size / 2 });
                let half =
                    Step::new(Act::Run { id: stage.id(), workflow, input: numbers(size) }).gives(ATTEMPTS, size / 2);
                vec![half.untimed(), Step::new(Act::Resume(stage.id())).gives("/status", "done").gives(ATTEMPTS, size)]
            }),
        ),
        (
            "status",
            Case::new("A stored batch of {}", 10_000, move |_, size| {
                vec![
                    Step::new(Act::Status(stored()))
                        .gives(&format!("/tasks/all/items/{}/status", size - 1), "done")
                        .label(", `status`"),
                    Step::new(Act::Output(stored())).gives("", numbers(size)).label(", `output`"),
                ]
            })
            .after(store_batch),
        ),
        (
            "input",
            Case::new("An input of {} kB, in and out", 1_000, |stage, size| {
                let (task, text) =
                    (json!({ "component": "noop.wasm", "input_from": "input" }), json!("x".repeat(1_000 * size)));
                vec![stage.run_on(one(task), text.clone()).gives("/tasks/all/output", text)]
            })
            .with_memory(),
        ),
        (
            "deep",
            Case::new("A graph of {} tasks in one chain", 1_000, |stage, size| {
                graph(stage, size, |at| at.saturating_sub(1)..at)
            })
            .with_memory(),
        ),
        (
            "wide",
            Case::new("A graph of {} tasks, the last after all the others", 1_000, |stage, size| {
                graph(stage, size, |at| 0..if at == size - 1 { at } else { 0 })
            })
            .with_memory(),
        ),
        (
            "transcript",
            Case::new("A transcript of {} steps", 10, |stage, size| {
                let task = json!({ "agent": agent(), "input": format!("({size})"), "turn": { "requests": 10 * size } });
                vec![stage.run(one(task)).gives("/usage/tool_calls", size)]
            }),
        ),
        (
            "components",
            Case::new("{} different components, not yet compiled", 100, components).cache("cache").with_memory(),
        ),
        (
            "charges",
            Case::new("A ledger of {} runs of 1,000 charges", 100, |_, size| {
                let (quick, tokens) = (Target::AtMost(50e-3), 1_000 * size);
                vec![
                    Step::new(Act::List).gives("", size.min(20)).label(", `list`").target(quick),
                    Step::new(Act::Account)
                        .gives("/usage/tokens/output", tokens)
                        .label(", `account show`")
                        .target(quick),
                    Step::new(Act::Usage).gives("", tokens).label(", `account usage`"),
                ]
            })
            .after(store_charges),
        ),
    ]
}

fn key(at: usize) -> String {
    format!("t{at}")
}

fn numbers(count: usize) -> Value {
    (0..count).collect()
}

/// A workflow of one task, called `all`.
fn one(task: Value) -> Value {
    json!({ "concurrency": 256, "tasks": { "all": task } })
}

/// A workflow that returns each element of its input, by a task that also has the keys in `task`.
fn batch(mut task: Value) -> Value {
    (task["component"], task["each"]) = (json!("noop.wasm"), json!("input"));
    one(task)
}

/// The puppet's step that returns `output` on that attempt.
fn on_attempt(attempt: usize, output: Value) -> Value {
    json!({ "when": { "attempts": [attempt], "steps": [{ "return": output }] } })
}

/// An output of which the puppet, as a check, says `verdict`.
fn verdict(verdict: Value) -> Value {
    json!([{ "return": verdict }])
}

fn agent() -> Value {
    json!({ "model": "mock/m", "tools": { "echo": { "component": "noop.wasm", "description": "Returns its input." } } })
}

fn graph(stage: &Stage<'_>, size: usize, after: impl Fn(usize) -> std::ops::Range<usize>) -> Vec<Step> {
    let task = |at| json!({ "component": "noop.wasm", "input": at, "after": after(at).map(key).collect::<Value>() });
    let tasks: Map<_, _> = (0..size).map(|at| (key(at), task(at))).collect();
    vec![stage.run(json!({ "tasks": tasks })).gives(ATTEMPTS, size)]
}

/// They are tiny, so that what grows with their number is not hidden by the compiler's work on each.
fn components(stage: &Stage<'_>, size: usize) -> Vec<Step> {
    let task = |at| {
        let (name, number) = (format!("{}-{at}.wasm", stage.id()), format!("1{:03}{at:06}", stage.round));
        let text = include_str!("constant.wat").replace("0000000000", &number);
        stage.project.write(&name, wat::parse_str(text).expect("the text is a component"));
        (key(at), json!({ "component": name }))
    };
    let last = 1_000_000_000 + 1_000_000 * stage.round + size - 1;
    let run = stage.run(json!({ "tasks": (0..size).map(task).collect::<Map<_, _>>() }));
    vec![run.gives(&format!("/tasks/{}/output", key(size - 1)), last)]
}

fn store_batch(stage: &Stage<'_>, size: usize) -> Result<()> {
    let all = workflow().concurrency(256).task("all", Task::new(&guest("noop")).each((0..size).map(|at| json!(at))));
    let options = RunOptions { id: Some("stored".into()), account: ACCOUNT.into(), ..RunOptions::default() };
    done(stage.rig.runtime.block_on(stage.host()?.run(all, options))?).map(drop)
}

fn store_charges(stage: &Stage<'_>, runs: usize) -> Result<()> {
    // What one task reports for one model is a charge of its own.
    let report = |model| json!({ "report": { "output": 1, "cost": 1000, "model": format!("m{model}") } });
    let (task, host) = (puppet((0..100).map(report).collect()), stage.host()?);
    let spender = (0..10).fold(workflow(), |workflow, at| workflow.task(key(at), task.clone()));
    for _ in 0..runs {
        done(
            stage.rig.runtime.block_on(host.run(spender.clone(), RunOptions { account: ACCOUNT.into(), ..fresh() }))?,
        )?;
    }
    let ledger = Connection::open(stage.project.path("ledger.db"))?;
    let charges: u32 = ledger.query_one("SELECT count(*) FROM charges", [], |row| row.get(0))?;
    ensure!(charges as usize >= 1_000 * runs, "the ledger has only {charges} charges");
    Ok(())
}
