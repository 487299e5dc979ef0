//! Entering and leaving the parts of an attempt: a turn, and an agent's tools.

use std::{sync::Arc, time::Duration};

use stipend_workflow::{Decision, Outcome, Part, Run, StepId, Urgency};

use super::attempt::Attempt;

/// How often a part that has finished looks whether its last reply has come.
const SETTLEMENT_POLL: Duration = Duration::from_millis(10);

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
            span: self.span,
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
            outcome = async { self.confirmed(work.await).await } => outcome,
        }
    }

    /// An output stands only once no reply is out that the budget may have cut short.
    async fn confirmed(&self, outcome: Outcome) -> Outcome {
        let Attempt { session, id, interrupt, .. } = &*self.0;
        while matches!(outcome, Outcome::Output(_)) && session.peek(|run| run.has_clamped_hold(*id)) {
            tokio::time::sleep(SETTLEMENT_POLL).await;
            if interrupt.has_fired() {
                return Outcome::Interrupted;
            }
        }
        outcome
    }

    /// Leaves the part. A limit of its own that ended it becomes its outcome.
    pub(super) fn leave(self, outcome: Outcome) -> Outcome {
        self.leave_with(outcome, |_, outcome| outcome)
    }

    /// [`Self::leave`], and `then` before anything is committed.
    pub(super) fn leave_with<T>(&self, outcome: Outcome, then: impl FnOnce(&mut Run, Outcome) -> T) -> T {
        let (session, mut live) = (&self.0.session, self.0.session.live.lock());
        live.interrupts.remove(&self.0.id);
        let problems = live.run.leave(self.0.id, !matches!(outcome, Outcome::Interrupted), session.now());
        let ended = |problem| Outcome::Failed { problem: Box::new(problem), retryable: false, retry_after: 0 };
        let answer = then(&mut live.run, problems.into_iter().next().map_or(outcome, ended));
        session.react(live, Urgency::Now);
        answer
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.leave_with(Outcome::Interrupted, |_, _| ());
    }
}
