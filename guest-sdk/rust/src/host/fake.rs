//! The host of a native build: state in the current thread, which `testing::FakeHost` sets and reads.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet, VecDeque},
};

use crate::{
    Dimension, Usage,
    http::{Error, Request, Response, Target},
};

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($task:ident) => {
        const _: fn(&str) -> $crate::Result<String> = $task;
    };
}

pub(crate) type Responder = Box<dyn FnOnce(&Request) -> Result<Response, Error>>;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) run_id: Option<String>,
    pub(crate) task_key: Option<String>,
    pub(crate) attempt: Option<u32>,
    pub(crate) feedback: Option<String>,
    pub(crate) outputs: HashMap<String, String>,
    pub(crate) remaining: HashMap<Dimension, u64>,
    pub(crate) responders: VecDeque<Responder>,
    pub(crate) receipts: HashSet<String>,
    pub(crate) reports: Vec<Usage>,
    pub(crate) progress: Vec<String>,
    pub(crate) requests: Vec<Request>,
}

thread_local! {
    pub(crate) static STATE: RefCell<State> = RefCell::default();
}

pub(crate) fn report_usage(usage: Usage) {
    STATE.with_borrow_mut(|state| {
        for (dimension, left) in &mut state.remaining {
            *left = left.saturating_sub(match dimension {
                Dimension::Input => usage.input,
                Dimension::Cached => usage.cached,
                Dimension::CacheWritten => usage.cache_written,
                Dimension::Output => usage.output,
                Dimension::Tokens => usage.input.saturating_add(usage.output),
                Dimension::Cost => usage.cost.unwrap_or(0),
                _ => 0,
            });
        }
        state.reports.push(usage);
    });
}

pub(crate) fn report_usage_once(receipt: &str, usage: Usage) -> bool {
    let is_new = STATE.with_borrow_mut(|state| state.receipts.insert(receipt.to_owned()));
    if is_new {
        report_usage(usage);
    }
    is_new
}

pub(crate) fn remaining(dimension: Dimension) -> Option<u64> {
    STATE.with_borrow(|state| state.remaining.get(&dimension).copied())
}

pub(crate) fn run_id() -> String {
    STATE.with_borrow(|state| state.run_id.as_deref().unwrap_or("run").to_owned())
}

pub(crate) fn task_key() -> String {
    STATE.with_borrow(|state| state.task_key.as_deref().unwrap_or("task").to_owned())
}

pub(crate) fn attempt() -> u32 {
    STATE.with_borrow(|state| state.attempt.unwrap_or(1))
}

pub(crate) fn idempotency_key() -> String {
    format!("{}/{}", run_id(), task_key())
}

pub(crate) fn output_of(task: &str) -> Option<String> {
    STATE.with_borrow(|state| state.outputs.get(task).cloned())
}

pub(crate) fn feedback() -> Option<String> {
    STATE.with_borrow(|state| state.feedback.clone())
}

pub(crate) fn progress(message: &str) {
    STATE.with_borrow_mut(|state| state.progress.push(message.to_owned()));
}

#[derive(Debug)]
pub(crate) struct Exchange(Result<Response, Error>);

impl Exchange {
    pub(crate) fn start(request: Request, target: Target) -> Result<Self, Error> {
        let response = match STATE.with_borrow_mut(|state| state.responders.pop_front()) {
            Some(respond) => respond(&request),
            None => Err(Error::Invalid(format!(
                "the fake host has no reply left for {}{}: add one with `with_http_reply` or `with_model_reply`",
                target.origin(),
                target.path
            ))),
        };
        STATE.with_borrow_mut(|state| state.requests.push(request));
        Ok(Self(response))
    }

    pub(crate) fn wait(self) -> Result<Response, Error> {
        self.0
    }
}
