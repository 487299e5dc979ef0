//! The steps, and what each does.

use std::{io, time::Duration};

use serde::Deserialize;
use stipend_guest::{self as guest, Dimension, Failure, Result, Usage, Value, json};

use crate::{machine, request::Request};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Step {
    Report(Usage),
    ReportOnce {
        receipt: String,
        #[serde(default)]
        usage: Usage,
    },
    Remaining(Dimension),
    Context,
    OutputOf(String),
    Progress(String),
    When {
        attempts: Option<Vec<u32>>,
        feedback: Option<bool>,
        steps: Vec<Step>,
    },
    Repeat {
        times: Option<u64>,
        steps: Vec<Step>,
    },
    Sleep(u64),
    Compute(u64),
    Spin,
    Recurse,
    Grow(usize),
    Allocate(usize),
    Stdout(machine::Print),
    Stderr(machine::Print),
    Handles(u64),
    Env,
    ReadFile(String),
    Connect(u16),
    Random(u64),
    Clock,
    Http(Request),
    Trap,
    Panic(String),
    Exit(i32),
    Fail {
        message: Option<String>,
        code: Option<String>,
        retryable: Option<bool>,
        retry_after_ms: Option<u64>,
    },
    Return(Value),
    ReturnRaw(String),
    ReturnMib(usize),
}

#[derive(Default)]
pub(crate) struct Stage {
    pub(crate) seen: Vec<Value>,
}

impl Stage {
    /// Gives the output, if a step returned one.
    pub(crate) fn play(&mut self, steps: &[Step], round: u64) -> Result<Option<String>> {
        steps.iter().find_map(|step| self.step(step, round).transpose()).transpose()
    }

    fn step(&mut self, step: &Step, round: u64) -> Result<Option<String>> {
        match step {
            Step::Report(usage) => guest::report_usage(usage.clone()),
            Step::ReportOnce { receipt, usage } => {
                self.see(guest::report_usage_once(&fill(receipt, round), usage.clone()))
            }
            Step::Remaining(dimension) => self.see(guest::remaining(*dimension)),
            Step::Context => self.see(json!({
                "run_id": guest::run_id(), "task_key": guest::task_key(), "attempt": guest::attempt(),
                "idempotency_key": guest::idempotency_key(), "feedback": guest::feedback(),
            })),
            Step::OutputOf(task) => self.see(guest::output_of::<Value>(task)?),
            Step::Progress(message) => guest::progress(fill(message, round)),
            Step::When { attempts, feedback, steps } => {
                if attempts.as_ref().is_none_or(|attempts| attempts.contains(&guest::attempt()))
                    && feedback.is_none_or(|wanted| wanted == guest::feedback().is_some())
                {
                    return self.play(steps, round);
                }
            }
            Step::Repeat { times, steps } => {
                return (0..times.unwrap_or(u64::MAX))
                    .find_map(|round| self.play(steps, round).transpose())
                    .transpose();
            }
            Step::Sleep(milliseconds) => std::thread::sleep(Duration::from_millis(*milliseconds)),
            Step::Compute(rounds) => machine::compute(*rounds),
            Step::Spin => loop {
                std::hint::spin_loop();
            },
            Step::Recurse => self.see(machine::recurse(std::hint::black_box(1))),
            Step::Grow(mib) => self.see(machine::grow(*mib)),
            Step::Allocate(mib) => machine::allocate(*mib),
            Step::Stdout(print) => print.to(io::stdout())?,
            Step::Stderr(print) => print.to(io::stderr())?,
            Step::Handles(count) => machine::open_handles(*count),
            Step::Env => self.see(machine::environment()),
            Step::ReadFile(path) => self.see(machine::read_file(path)),
            Step::Connect(port) => self.see(machine::connect(*port)),
            Step::Random(bytes) => self.see(machine::random(*bytes)),
            Step::Clock => self.see(machine::clock()),
            Step::Http(request) => self.see(request.perform(round)?),
            Step::Trap => std::arch::wasm32::unreachable(),
            Step::Panic(message) => panic!("{message}"),
            Step::Exit(code) => std::process::exit(*code),
            Step::Fail { message, code, retryable, retry_after_ms } => {
                return Err(Failure {
                    message: message.as_deref().unwrap_or("told to fail").to_owned(),
                    code: code.clone(),
                    retryable: retryable.unwrap_or(true),
                    retry_after: retry_after_ms.map(Duration::from_millis),
                });
            }
            Step::Return(value) => return Ok(Some(value.to_string())),
            Step::ReturnRaw(text) => return Ok(Some(text.clone())),
            Step::ReturnMib(mib) => return Ok(Some(machine::json_string(*mib))),
        }
        Ok(None)
    }

    fn see(&mut self, value: impl Into<Value>) {
        self.seen.push(value.into());
    }
}

pub(crate) fn fill(template: &str, round: u64) -> String {
    template.replace("{i}", &round.to_string()).replace("{attempt}", &guest::attempt().to_string())
}
