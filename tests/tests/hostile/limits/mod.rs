//! The limits of `docs/limits.md`, each at its edge and one past it.

mod definitions;
mod guests;
mod heavy;
mod requests;
mod server;

use serde_json::{Value, json};
use stipend_tests::{Outcome, Reply};

use crate::{forge, stage::Stage};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

/// An error is what was said of a size that did not pass.
type Verdict = Result<(), String>;

/// What is limited, the most that passes, part of what is said of one more, and a trial of any size.
type Edge<'a> = (&'a str, usize, &'a str, &'a dyn Fn(usize) -> Verdict);

#[track_caller]
fn check(edges: &[Edge<'_>]) {
    let fault = |&(what, most, words, trial): &Edge<'_>| match (trial(most), trial(most + 1)) {
        (Ok(()), Err(said)) if said.contains(words) => None,
        (at, past) => {
            Some(format!("{what}: at {most} {:.600}, and past it {:.600}", format!("{at:?}"), format!("{past:?}")))
        }
    };
    let faults: Vec<String> = edges.iter().filter_map(fault).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn letters(count: usize) -> String {
    "a".repeat(count)
}

fn names(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("n{number}"))
}

/// For a limit past which text is cut.
fn whole(text: &str, bytes: usize) -> Verdict {
    if text.contains(&letters(bytes)) { Ok(()) } else { Err(format!("cut to {} bytes", text.len())) }
}

fn succeeded(outcome: Outcome) -> Verdict {
    match outcome.code {
        Some(0) => Ok(()),
        Some(2) => Err(format!("refused: {}", outcome.stderr)),
        _ => {
            let result: Value = serde_json::from_str(&outcome.stdout).unwrap_or_else(|_| panic!("{outcome:?}"));
            let [kind, code, message] =
                ["kind", "code", "message"].map(|key| result["errors"][0][key].as_str().unwrap_or("-"));
            Err(format!("{kind}: {code}: {message}"))
        }
    }
}

fn accepted(reply: Reply) -> Verdict {
    if reply.status < 300 { Ok(()) } else { Err(format!("{}: {}", reply.status, reply.text)) }
}

impl Stage {
    /// One with `echo.wasm`, which returns its input.
    fn with_echo(self) -> Self {
        self.write("echo.wasm", forge::doing(""));
        self
    }

    /// Runs a workflow whose only task is `t`, and gives the run's ID too.
    fn attempt(&self, task: Value) -> (String, Outcome) {
        let id = format!("r{}", fastrand::u64(..));
        (id.clone(), self.run(&id, &json!({ "budget": { "cost": "none" }, "tasks": { "t": task } }), &[]))
    }

    fn runs(&self, task: Value) -> Verdict {
        succeeded(self.attempt(task).1)
    }

    fn runs_forged(&self, bytes: Vec<u8>) -> Verdict {
        self.write("forged.wasm", bytes);
        self.runs(json!({ "component": "forged.wasm" }))
    }

    fn checks(&self, workflow: Value) -> Verdict {
        self.write_toml("w.toml", &workflow);
        succeeded(self.stipend(&["check", "w.toml", "--budget", "cost=1"]))
    }
}

fn puppet(steps: Value) -> Value {
    json!({ "component": "puppet.wasm", "input": steps })
}

fn echo(keys: Value) -> Value {
    stipend_tests::with(json!({ "component": "echo.wasm" }), keys)
}
