//! One attempt, or one part of an agent's, from its launch to its outcome.

use std::{
    fmt::Display,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use futures_util::FutureExt;
use stipend_budget::Dimension;
use stipend_ledger::random;
use stipend_meter::{ReplyBody, SendError};
use stipend_sandbox::Interrupt;
use stipend_workflow::{
    AttemptId, Code, Json, Launch, MAX_OUTPUT_BYTES, Outcome, ProblemKind, Step, StepId, Stream, Urgency,
};

use super::{Session, purse::Replays};
use crate::{Work, prepare::Prepared};

pub(super) struct Attempt {
    pub(super) session: Arc<Session>,
    pub(super) id: AttemptId,
    pub(super) step: StepId,
    pub(super) interrupt: Interrupt,
    pub(super) replays: Option<Arc<Replays>>,
    /// The tool call that it serves, if it serves one.
    pub(super) call: Option<String>,
    /// Names the whole attempt in a trace.
    pub(super) span: u64,
}

/// An attempt whose admission is on disk.
pub(super) type Admitted = (Launch, Interrupt);

impl Session {
    /// Runs what the scheduler has launched, and tells it the outcome. Where that admits the next
    /// attempt at once, it runs here too: handing it to another thread would cost as much as it does.
    pub(super) async fn run_attempts(self: Arc<Self>, first: Admitted) {
        let mut next = Some(first);
        while let Some((Launch { attempt: id, step, input, timeout, replay }, interrupt)) = next {
            let replays = replay.map(|path| Replays::of(path).into());
            let observed = self.host.0.observer.as_ref().map(|_| (random(), Instant::now()));
            let span = observed.map_or(0, |(span, _)| span);
            let attempt = Arc::new(Attempt { session: self.clone(), id, step, interrupt, replays, call: None, span });
            let timeout = self.ceiling.as_ref().map_or(timeout, |ceiling| timeout.min(ceiling.timeout));
            // A fault in the host's own code must not leave the run waiting for this attempt.
            let crashed = |_| Outcome::failed(ProblemKind::Trap, "the host failed while it ran this task");
            let outcome =
                AssertUnwindSafe(attempt.perform(&input, timeout)).catch_unwind().await.unwrap_or_else(crashed);
            observed.into_iter().for_each(|(_, began)| attempt.observe(began, &outcome));
            next = self.finish(id, outcome);
            tokio::task::coop::consume_budget().await;
        }
    }

    fn finish(self: &Arc<Self>, id: AttemptId, outcome: Outcome) -> Option<Admitted> {
        let mut live = self.live.lock();
        live.interrupts.remove(&id);
        live.run.finish(id, outcome, self.now());
        // A check may be waiting for its commit, and must be interruptible by then.
        if live.run.is_live(id) {
            live.interrupts.insert(id, self.sandbox.interrupt());
        }
        // A server has requests to answer, and a runtime of one thread its other tasks.
        let may_block = live.interrupts.is_empty() && self.duty.is_none() && self.runtime.metrics().num_workers() > 1;
        let ledger = self.needs_commit(live, Urgency::Now).then_some(&self.host.0.ledger)?;
        ledger.commit_at_once(&**self, may_block, |result| self.act(result)).unwrap_or_else(|| {
            ledger.submit(self.clone());
            None
        })
    }
}

impl Attempt {
    pub(super) fn step(&self) -> &Step {
        self.session.plan.step(self.step)
    }

    pub(super) fn prepared(&self) -> &Prepared {
        self.session.prepared[self.step].as_deref().expect("the steps of every unfinished task are prepared")
    }

    /// The rarer kinds are boxed, so that a guest's attempt stays small.
    pub(super) async fn perform(self: &Arc<Self>, input: &Json, timeout: Duration) -> Outcome {
        match &self.step().code {
            Code::Component(_) => self.run_guest(input, timeout).await,
            Code::Agent(agent) => self.take_turn(agent, input, timeout).await,
            Code::Decision(decider) => Box::pin(self.decide(decider, input, timeout)).await,
            Code::Command(command, _) => Box::pin(self.run_command(command, input, timeout)).await,
            Code::Gateway => self.keep_door().await,
        }
    }

    fn observe(&self, began: Instant, outcome: &Outcome) {
        let task = &self.session.peek(|run| run.task_key(self.id).to_owned());
        let failure = if let Outcome::Failed { problem, .. } = outcome { Some(problem.kind) } else { None };
        let work = Work::Attempt { task, failure, was_interrupted: matches!(outcome, Outcome::Interrupted) };
        self.session.observe(self.span, Some(self.session.span()), began, work);
    }

    /// Sends a request through the meter, as far as this step is granted.
    pub(super) async fn forward(
        self: &Arc<Self>,
        request: http::Request<Bytes>,
    ) -> Result<http::Response<ReplyBody>, SendError> {
        self.session.host.0.gateway.send(&self.prepared().grant, self.clone(), request).await
    }

    /// Adds a line of the host's to the log.
    pub(super) fn explain(&self, text: impl Display) {
        self.session.update(|run| run.log(self.id, Stream::Host, format!("{text}\n").as_bytes()));
    }

    /// How long a turn may take when its attempt has `left`, and the outcome if it takes longer.
    pub(super) fn turn_timeout(&self, left: Duration) -> (Duration, Outcome) {
        match self.step().code.turn().and_then(|turn| turn.timeout).filter(|&own| own < left) {
            Some(own) => {
                let message = format!("the turn passed its `timeout` of {}", Dimension::Time.show(own.as_millis()));
                (own, Outcome::failed(ProblemKind::Timeout, message))
            }
            None => (left, self.timed_out()),
        }
    }

    /// The longest silence, by the task and by its turn.
    pub(super) fn idle(&self) -> Option<Duration> {
        self.step().code.turn().and_then(|turn| turn.idle).into_iter().chain(self.step().idle).min()
    }

    pub(super) fn timed_out(&self) -> Outcome {
        let ceiling = self.session.ceiling.as_ref().map_or(Duration::MAX, |ceiling| ceiling.timeout);
        let timeout = Dimension::Time.show(self.step().timeout.min(ceiling).as_millis());
        Outcome::failed(ProblemKind::Timeout, format!("the attempt passed its `timeout` of {timeout}"))
    }
}

pub(super) fn fell_silent(idle: Option<Duration>) -> Outcome {
    let idle = Dimension::Time.show(idle.unwrap_or_default().as_millis());
    Outcome::failed(ProblemKind::Idle, format!("the attempt was silent for its `idle` limit of {idle}"))
}

/// The outcome of a program that has printed `bytes`. It need not know JSON: what is not JSON is a string.
pub(super) fn printed(bytes: &[u8]) -> Outcome {
    match std::str::from_utf8(bytes) {
        _ if bytes.len() > MAX_OUTPUT_BYTES => Outcome::too_large(),
        Ok(text) if text.trim().is_empty() => Outcome::Output(Json::null()),
        Ok(text) => {
            Outcome::Output(Json::parse(text).unwrap_or_else(|_| text.strip_suffix('\n').unwrap_or(text).into()))
        }
        Err(error) => Outcome::failed(ProblemKind::InvalidOutput, format!("the output is not text: {error}")),
    }
}
