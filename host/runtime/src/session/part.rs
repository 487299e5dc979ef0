//! Entering and leaving the parts of an agent's attempt.

use std::sync::Arc;

use stipend_workflow::{Decision, Outcome, Part, Problem, StepId, Urgency};

use super::attempt::Attempt;

/// A part that is running. If this is dropped, the part was cut short.
pub(super) struct Entered(pub(super) Arc<Attempt>);

impl Attempt {
    /// `call` names the tool call that the part serves, if it serves one. `None` if this attempt is over.
    pub(super) fn enter(&self, part: Part, step: StepId, call: Option<String>) -> Option<Entered> {
        let (session, mut live) = (&self.session, self.session.live.lock());
        let (id, interrupt) = (live.run.enter(self.id, part, session.now())?, session.sandbox.interrupt());
        live.interrupts.insert(id, interrupt.clone());
        session.react(live, Urgency::Now);
        Some(Entered(Arc::new(Self {
            session: session.clone(),
            id,
            step,
            interrupt,
            replays: self.replays.clone(),
            call,
        })))
    }

    /// Counts a tool call here and above. When this returns true, that and all before it are on disk.
    pub(super) async fn admit_tool_call(&self) -> bool {
        let Some((_, decision)) = self.session.ask(|run| run.ask_tool_call(self.id)) else { return false };
        matches!(decision.await, Ok(Decision::Granted(_)))
    }
}

impl Entered {
    /// Does `work` until it ends or the part is interrupted.
    pub(super) async fn watch(&self, work: impl Future<Output = Outcome>) -> Outcome {
        tokio::select! {
            biased;
            () = self.0.interrupt.fired() => Outcome::Interrupted,
            outcome = work => outcome,
        }
    }

    /// Leaves the part. A limit of its own that ended it becomes its outcome.
    pub(super) fn leave(self, outcome: Outcome) -> Outcome {
        match self.leave_now(!matches!(outcome, Outcome::Interrupted)).into_iter().next() {
            Some(problem) => Outcome::Failed { problem: problem.into(), retryable: false, retry_after: 0 },
            None => outcome,
        }
    }

    fn leave_now(&self, finished: bool) -> Vec<Problem> {
        let (session, mut live) = (&self.0.session, self.0.session.live.lock());
        live.interrupts.remove(&self.0.id);
        let problems = live.run.leave(self.0.id, finished, session.now());
        session.react(live, Urgency::Now);
        problems
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.leave_now(false);
    }
}
