//! Test a task natively, with `cargo test`.
//!
//! Off wasm, every call to the host goes to a fake one that belongs to the current thread. It
//! enforces no limit: `stipend test` runs a task in the real sandbox.
//!
//! ```
//! use stipend_guest::{Dimension, Result, model::Model, progress, remaining, task, testing::FakeHost};
//!
//! #[task]
//! fn title(text: String) -> Result<String> {
//!     let bound = remaining(Dimension::Output).unwrap_or(50).min(50);
//!     progress(format!("asking for {bound} tokens"));
//!     Ok(Model::anthropic("claude-haiku-4-5").max_tokens(bound).ask(format!("Give this a title: {text}"))?.text)
//! }
//!
//! let host = FakeHost::new().with_remaining(Dimension::Output, 20).with_model_reply("On Budgets");
//! assert_eq!(title("…".into()).unwrap(), "On Budgets");
//! assert_eq!(host.progress(), ["asking for 20 tokens"]);
//! ```

mod model_reply;

use std::{io::Cursor, marker::PhantomData};

use serde::Serialize;

use crate::{
    Dimension, Usage,
    host::{STATE, State},
    http::{Error, Request, Response},
    json,
};

/// Scripts the current thread's fake host, and shows what a task did to it.
#[derive(Debug)]
pub struct FakeHost(PhantomData<*const ()>);

impl FakeHost {
    /// Starts afresh: attempt 1 of the task `task` in the run `run`, with no limits.
    #[expect(clippy::new_without_default, reason = "it resets the thread's host, which `default` would hide")]
    pub fn new() -> Self {
        STATE.take();
        Self(PhantomData)
    }

    /// Sets what [`run_id`](crate::run_id) returns.
    pub fn with_run_id(self, id: impl Into<String>) -> Self {
        self.change(|state| state.run_id = Some(id.into()))
    }

    /// Sets what [`task_key`](crate::task_key) returns.
    pub fn with_task_key(self, key: impl Into<String>) -> Self {
        self.change(|state| state.task_key = Some(key.into()))
    }

    /// Sets what [`attempt`](crate::attempt) returns.
    pub fn with_attempt(self, attempt: u32) -> Self {
        self.change(|state| state.attempt = Some(attempt))
    }

    /// Sets what [`feedback`](crate::feedback) returns.
    pub fn with_feedback(self, feedback: impl Into<String>) -> Self {
        self.change(|state| state.feedback = Some(feedback.into()))
    }

    /// Sets what [`output_of`](crate::output_of) returns for `task`.
    ///
    /// # Panics
    /// If `output` cannot be written as JSON.
    pub fn with_output_of(self, task: impl Into<String>, output: impl Serialize) -> Self {
        self.change(|state| state.outputs.insert(task.into(), json!(output).to_string()))
    }

    /// Sets what [`remaining`](crate::remaining) returns. Reports lower it, down to 0.
    pub fn with_remaining(self, dimension: Dimension, left: u64) -> Self {
        self.change(|state| state.remaining.insert(dimension, left))
    }

    /// Queues the answer to one request: a status and a body.
    pub fn with_http_reply(self, status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = Cursor::new(body.into());
        self.with_http(move |_| Ok(Response::new(status, Vec::new(), body)))
    }

    /// Queues the answer to one request: a model says `text`, in the request's dialect, plain or streamed.
    pub fn with_model_reply(self, text: impl Into<String>) -> Self {
        let text = text.into();
        self.with_http(move |request| model_reply::to(request, &text))
    }

    /// Queues the answer to one request: whatever `respond` makes of it.
    pub fn with_http(self, respond: impl FnOnce(&Request) -> Result<Response, Error> + 'static) -> Self {
        self.change(|state| state.responders.push_back(Box::new(respond)))
    }

    /// The usage that was reported, without repeated receipts.
    pub fn reports(&self) -> Vec<Usage> {
        STATE.with_borrow(|state| state.reports.clone())
    }

    /// The progress messages.
    pub fn progress(&self) -> Vec<String> {
        STATE.with_borrow(|state| state.progress.clone())
    }

    /// The requests that were sent.
    pub fn requests(&self) -> Vec<Request> {
        STATE.with_borrow(|state| state.requests.clone())
    }

    fn change<T>(self, change: impl FnOnce(&mut State) -> T) -> Self {
        STATE.with_borrow_mut(change);
        self
    }
}
