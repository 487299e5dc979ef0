//! Short ways to write workflows for the puppet and to read their results.

use std::process::Command;

use serde_json::{Value, json};
pub(crate) use stipend_tests::with;
use stipend_tests::{Outcome, Project, Running, until};

/// A task that does `steps`.
pub(crate) fn task(steps: Value) -> Value {
    json!({ "component": "puppet.wasm", "input": steps })
}

/// A task that does `steps`, with more keys.
pub(crate) fn task_with(steps: Value, keys: Value) -> Value {
    with(task(steps), keys)
}

pub(crate) fn flow(budget: Value, tasks: Value) -> Value {
    json!({ "name": "test", "budget": budget, "tasks": tasks })
}

/// A workflow whose tasks run one at a time, and whose failures end nothing else.
pub(crate) fn in_turn(budget: Value, tasks: Value) -> Value {
    with(flow(budget, tasks), json!({ "concurrency": 1, "stop_on_error": false }))
}

/// A step that outlasts any test.
pub(crate) fn hang() -> Value {
    json!({ "sleep": 86_400_000 })
}

pub(crate) fn on_first_attempt(step: Value) -> Value {
    json!({ "when": { "attempts": [1], "steps": [step] } })
}

pub(crate) fn spend(output: u64) -> Value {
    json!({ "report": { "output": output } })
}

pub(crate) fn spend_once(receipt: &str, output: u64) -> Value {
    json!({ "report_once": { "receipt": receipt, "usage": { "output": output } } })
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// The tasks' statuses in order, like `done failed`.
pub(crate) fn statuses(result: &Value) -> String {
    let tasks = result["tasks"].as_object().into_iter().flat_map(|tasks| tasks.values());
    tasks.filter_map(|task| task["status"].as_str()).collect::<Vec<_>>().join(" ")
}

/// Each error as the words that it has of kind, scope, dimension and task.
pub(crate) fn errors(result: &Value) -> Vec<String> {
    let words = |error: &Value| {
        ["kind", "scope", "dimension", "task"]
            .iter()
            .filter_map(|key| error[key].as_str())
            .collect::<Vec<_>>()
            .join(" ")
    };
    list(&result["errors"]).iter().map(words).collect()
}

pub(crate) fn kinds(entries: &Value) -> Vec<&str> {
    list(entries).iter().map(|entry| entry["kind"].as_str().unwrap()).collect()
}

pub(crate) fn attempts(holder: &Value) -> u64 {
    holder["usage"]["attempts"].as_u64().unwrap()
}

pub(crate) fn output_tokens(holder: &Value) -> u64 {
    holder["usage"]["tokens"]["output"].as_u64().unwrap_or(0)
}

/// The sum of each count of the `usage` of `holders`, with money in billionths.
pub(crate) fn sum<'a>(holders: impl IntoIterator<Item = &'a Value>) -> [u128; 7] {
    let counts = ["/attempts", "/time", "/cpu", "/tokens/input", "/tokens/cached", "/tokens/output", "/cost/usd"];
    holders.into_iter().fold([0; 7], |total, holder| {
        std::array::from_fn(|at| match holder["usage"].pointer(counts[at]).unwrap() {
            Value::String(dollars) => total[at] + dollars.parse::<stipend::Money>().unwrap().nanos(),
            count => total[at] + u128::from(count.as_u64().unwrap()),
        })
    })
}

pub(crate) trait Drive {
    /// Runs the binary with the words of `line`.
    fn sh(&self, line: &str) -> Outcome;
    /// The same, after a shell has run `limit`.
    fn limited(&self, limit: &str, line: &str) -> Outcome;
    /// Starts a run, and returns once its guests have spent `output` tokens.
    fn launch_until_spent(&self, id: &str, workflow: &Value, output: u64) -> Running;
}

impl Drive for Project {
    fn sh(&self, line: &str) -> Outcome {
        self.stipend(&line.split(' ').collect::<Vec<_>>())
    }

    fn limited(&self, limit: &str, line: &str) -> Outcome {
        let (inner, mut shell) = (self.command(&[]), Command::new("sh"));
        shell.args(["-c", &format!("{limit} && exec \"$0\" {line}")]).arg(inner.get_program());
        shell.current_dir(self.path("")).envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Running::spawn(shell).wait()
    }

    fn launch_until_spent(&self, id: &str, workflow: &Value, output: u64) -> Running {
        let running = self.launch(id, workflow, &[]);
        until(|| output_tokens(&self.status(id)) == output);
        running
    }
}

/// Runs a workflow in a folder of its own, and asserts the exit code.
#[track_caller]
pub(crate) fn run(workflow: &Value, code: i32) -> Value {
    Project::new().run("r", workflow, &[]).json(code)
}
