//! One attempt: its work, perhaps a check of that work, and what its outcome leads to.

use std::{cmp::Reverse, sync::Arc, time::Duration};

use stipend_budget::Usage;

use super::{
    Command, Run, Urgency,
    context::MAX_PROGRESS_BYTES,
    limits::Breach,
    node::{NodeId, ROOT},
};
use crate::{
    Asking, ChargeSource, Event, Json, Problem, ProblemKind, StepId, Stream, TaskStatus, record::Verdict, shortened,
};

/// The largest output of one attempt.
pub const MAX_OUTPUT_BYTES: usize = 64 << 20;
/// The most that all outputs of one invocation may come to, since they are kept in memory.
const MAX_RUN_OUTPUT_BYTES: usize = 2 << 30;
pub(super) const MAX_FEEDBACK_BYTES: usize = 64 << 10;

const UNMETERED: &str = "no request of the command was metered, so its usage is unknown. One that calls no model \
                         can write {\"input\": 0, \"output\": 0} to $STIPEND_USAGE_FILE\n";

/// Names one attempt within one invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId(u64);

/// A guest to run.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The attempt that it is, or is the check of.
    pub attempt: AttemptId,
    /// Its component, limits and reach.
    pub step: StepId,
    /// Its input.
    pub input: Json,
    /// What is left of the attempt's timeout.
    pub timeout: Duration,
    /// Its node's path, if the ledger has replies for it to replay.
    pub replay: Option<Arc<str>>,
}

/// How a guest ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It returned this.
    Output(Json),
    /// It failed. The kind of problem decides whether it may be retried.
    Failed {
        /// Why.
        problem: Box<Problem>,
        /// False if the guest says that trying again cannot help.
        retryable: bool,
        /// The least time to wait before trying again, in milliseconds.
        retry_after: u64,
    },
    /// Its agent needs a person before it can go on.
    Paused(Box<Asking>),
    /// It was interrupted, as the run had asked.
    Interrupted,
}

impl Outcome {
    /// A failure that the host found.
    pub fn failed(kind: ProblemKind, message: impl AsRef<str>) -> Self {
        Self::Failed { problem: Box::new(Problem::new(kind, message)), retryable: true, retry_after: 0 }
    }

    /// The outcome of returning `text`, which must be JSON.
    pub fn returned(text: &str) -> Self {
        if text.len() > MAX_OUTPUT_BYTES {
            return Self::too_large();
        }
        Json::parse(text).map_or_else(
            |error| {
                Self::failed(
                    ProblemKind::InvalidOutput,
                    format!("the output is not JSON ({error}): `{}`", shortened(text, 80)),
                )
            },
            Self::Output,
        )
    }

    /// The outcome of handing the host more than [`MAX_OUTPUT_BYTES`] at once.
    pub fn too_large() -> Self {
        let most = MAX_OUTPUT_BYTES >> 20;
        Self::failed(
            ProblemKind::InvalidOutput,
            format!("the guest handed over more than {most} MiB at once: return less, or split the task with `each`"),
        )
    }

    fn is_cut_short(&self) -> bool {
        matches!(self, Self::Failed { problem, .. } if matches!(problem.kind, ProblemKind::Timeout | ProblemKind::Idle))
    }
}

/// An attempt takes its slot until its guest is gone, though its node may have let go of it.
pub(super) struct Attempt {
    pub(super) node: NodeId,
    pub(super) reported: bool,
    began: u64,
    /// It was ended for asking for more than a budget had.
    pub(super) refused: bool,
    /// Its guest has ended, but a reply with a lowered bound is still out, and may yet void this.
    pub(super) parked: Option<Outcome>,
}

impl Run {
    pub(super) fn start_attempt(&mut self, node: NodeId) {
        let attempt = self.occupy(node);
        self.charge(node, "", ChargeSource::Host, &Usage { attempts: 1, ..Usage::ZERO }, Urgency::Now);
        self.mark_span(self.nodes[node].order.task);
        let leaf = &mut self.nodes[node];
        leaf.state.more.iter_mut().for_each(|more| more.routed = false);
        self.journal.events.push(Event::Started { task: leaf.path.clone(), attempt: leaf.state.usage.attempts as u32 });
        self.launch(attempt, node, 0);
    }

    /// Sets a leaf or a part running.
    pub(super) fn occupy(&mut self, node: NodeId) -> AttemptId {
        let (attempt, reported) = (AttemptId(self.next_attempt), self.nodes[node].more().drafted);
        self.next_attempt += 1;
        self.attempts.insert(attempt, Attempt { node, reported, began: self.now, refused: false, parked: None });
        self.up(node, |run, node| {
            run.nodes[node].running += 1;
            run.nodes[node].state.status = TaskStatus::Running;
        });
        self.watch_time(node);
        (self.nodes[node].attempt, self.nodes[node].state.in_attempt) = (Some(attempt), true);
        attempt
    }

    /// Whether an attempt was ended by a refusal of its own request, as opposed to a stop or a cancel.
    pub fn was_refused(&self, attempt: AttemptId) -> bool {
        self.attempts.get(&attempt).is_some_and(|record| record.refused && !self.nodes[ROOT].stopped)
    }

    /// Notes that the meter has taken a request, which matters if it is a native command's.
    pub fn note_routed(&mut self, attempt: AttemptId) {
        let node = self.home(self.node_of(attempt));
        if self.is_unmetered(node) {
            self.nodes[node].more_mut().routed = true;
            self.touch(node, Urgency::Soon);
        }
    }

    /// Whether `node` is in a native command that may be spending where the host cannot see.
    pub(super) fn is_unmetered(&self, node: NodeId) -> bool {
        let more = self.nodes[node].more();
        node != ROOT && self.plan.step(self.recipe_of(node).work).is_native() && !more.routed && !more.drafted
    }

    fn launch(&mut self, attempt: AttemptId, id: NodeId, elapsed: u64) {
        let (node, recipe) = (&self.nodes[id], self.recipe_of(id));
        let (step, input) = match recipe.check {
            Some(check) if node.more().drafted => (check, &node.output),
            _ => (recipe.work, &node.input),
        };
        self.journal.commands.push(Command::Launch(Launch {
            attempt,
            step,
            input: input.clone().unwrap_or_default(),
            timeout: self.plan.step(recipe.work).timeout.saturating_sub(Duration::from_millis(elapsed)),
            replay: node.more().has_replies.then(|| node.path.clone()),
        }));
    }

    /// Whether an attempt's node still wants its outcome.
    pub fn is_live(&self, attempt: AttemptId) -> bool {
        self.attempts.get(&attempt).is_some_and(|live| self.nodes[live.node].attempt == Some(attempt))
    }

    /// Takes in how a launched guest ended.
    pub fn finish(&mut self, attempt: AttemptId, outcome: Outcome, now: u64) {
        self.set_time(now);
        self.journal.raise(Urgency::Now);
        self.withdraw_asks(attempt);
        let (is_live, must_wait) = (self.is_live(attempt), self.has_clamped_hold(attempt) && !outcome.is_cut_short());
        let Some(record) = self.attempts.get_mut(&attempt) else { return };
        let (node, reported, began) = (record.node, record.reported, record.began);
        if is_live && must_wait {
            record.parked = Some(outcome);
            return;
        }
        if !reported && self.is_unmetered(node) {
            self.log_node(node, Stream::Host, UNMETERED.as_bytes());
            self.mark_incomplete(node);
            self.blinded.push(node);
        }
        match self.within_quota(outcome) {
            Outcome::Output(draft)
                if is_live && self.recipe_of(node).check.is_some() && !self.nodes[node].more().drafted =>
            {
                self.drop_replies(node);
                (self.nodes[node].output, self.nodes[node].more_mut().drafted) = (Some(draft), true);
                self.touch(node, Urgency::Now);
                return self.launch(attempt, node, self.now - began);
            }
            outcome if is_live => self.conclude_attempt(node, outcome, reported),
            _ => {}
        }
        self.attempts.remove(&attempt);
        self.catch_up();
    }

    fn within_quota(&mut self, outcome: Outcome) -> Outcome {
        let Outcome::Output(output) = &outcome else { return outcome };
        self.count_output(output)
            .map_or_else(|message| Outcome::failed(ProblemKind::InvalidOutput, message), |()| outcome)
    }

    pub(super) fn count_output(&mut self, output: &Json) -> Result<(), String> {
        if self.output_bytes + output.as_str().len() > MAX_RUN_OUTPUT_BYTES {
            return Err(format!(
                "the run's outputs pass {} GiB together: return less, or split the run",
                MAX_RUN_OUTPUT_BYTES >> 30
            ));
        }
        self.output_bytes += output.as_str().len();
        Ok(())
    }

    /// Ends a live attempt from the host's side, and fails its node with `problem`.
    pub fn abort(&mut self, attempt: AttemptId, problem: Problem) {
        self.abort_attempt(attempt, problem);
        self.catch_up();
    }

    pub(super) fn abort_attempt(&mut self, attempt: AttemptId, problem: Problem) {
        if let (true, Some(record)) = (self.is_live(attempt), self.attempts.get(&attempt)) {
            let node = record.node;
            if self.nodes[node].is_part() {
                self.blame(node, problem);
                self.nodes[node].doomed = true;
                return self.wind_down(node, true);
            }
            self.dismiss(attempt);
            self.conclude_attempt(
                node,
                Outcome::Failed { problem: Box::new(problem), retryable: false, retry_after: 0 },
                true,
            );
        }
    }

    /// Ends a live attempt for a cause outside it. It is no failure, and its replies stay for a resume.
    pub(super) fn interrupt(&mut self, node: NodeId, attempt: AttemptId) {
        self.dismiss(attempt);
        self.leave_attempt(node);
        if self.recipe_of(node).reports_usage {
            self.mark_incomplete(node);
            self.blinded.push(node);
        }
    }

    fn dismiss(&mut self, attempt: AttemptId) {
        self.withdraw_asks(attempt);
        match self.attempts.get(&attempt) {
            Some(Attempt { parked: Some(_), .. }) => drop(self.attempts.remove(&attempt)),
            _ => self.journal.interrupts.push(attempt),
        }
    }

    pub(super) fn mark_incomplete(&mut self, node: NodeId) {
        self.charge(node, "", ChargeSource::Reported, &Usage::UNKNOWN, Urgency::Now);
    }

    pub(super) fn leave_attempt(&mut self, node: NodeId) {
        self.count_time(node);
        self.nodes[node].attempt = None;
        self.up(node, |run, id| {
            let node = &mut run.nodes[id];
            node.running -= 1;
            if node.running == 0 && !node.has_ended() {
                node.state.status = TaskStatus::Waiting;
                node.state.more.iter_mut().for_each(|more| more.progress = None);
                run.touch(id, Urgency::Now);
            }
        });
    }

    /// The attempt has ended by itself.
    fn conclude_attempt(&mut self, node: NodeId, outcome: Outcome, reported: bool) {
        self.leave_attempt(node);
        // A turn's limit is a budget like any other, so what it stopped is replayed.
        if !matches!(&outcome, Outcome::Failed { problem, .. } if problem.is_budget()) {
            self.drop_replies(node);
        }
        self.nodes[node].state.in_attempt = false;
        let unreported = outcome.is_cut_short() || (!reported && matches!(outcome, Outcome::Output(_)));
        let mut breaches = Vec::new();
        if unreported && self.recipe_of(node).reports_usage {
            self.mark_incomplete(node);
            breaches = self.breaches(node);
        }
        match outcome {
            // Its own budget ends it as failed. The run's leaves it what it has finished.
            Outcome::Output(_) if breaches.iter().any(Breach::is_a_tasks) => {}
            Outcome::Output(verdict) if self.recipe_of(node).check.is_some() => self.take_verdict(node, &verdict),
            Outcome::Output(output) => self.succeed(node, output),
            Outcome::Failed { problem, retryable, retry_after } => {
                self.take_failure(node, *problem, retryable, retry_after)
            }
            Outcome::Paused(asking) => self.pause(node, *asking),
            Outcome::Interrupted => self.cancel(self.now),
        }
        self.stop_for(breaches);
        self.conclude_if_halted(node);
    }

    fn take_verdict(&mut self, node: NodeId, verdict: &Json) {
        self.nodes[node].more_mut().drafted = false;
        let draft = self.nodes[node].output.take().unwrap_or_default();
        let mut verdict = match verdict.read::<Verdict>() {
            Ok(read) if verdict.as_str().starts_with('{') => read,
            _ => {
                let shown = shortened(verdict.as_str(), 80);
                let message = format!(
                    r#"a check must return {{"accept": true}} or {{"accept": false, "feedback": "…"}}, not {shown}"#
                );
                // The draft was paid for, so a corrected check gets it on resume.
                (self.nodes[node].output, self.nodes[node].more_mut().drafted) = (Some(draft), true);
                return self.take_failure(node, Problem::new(ProblemKind::InvalidOutput, message), false, 0);
            }
        };
        verdict.feedback = verdict.feedback.map(|feedback| shortened(&feedback, MAX_FEEDBACK_BYTES));
        let (word, feedback) =
            (if verdict.accept { "accepted" } else { "rejected" }, verdict.feedback.as_deref().unwrap_or_default());
        let score = verdict.score.map(|score| format!(", with score {score}")).unwrap_or_default();
        self.log_node(
            node,
            Stream::Host,
            format!("the check {word} it{score}. {}\n", shortened(feedback, MAX_PROGRESS_BYTES)).as_bytes(),
        );
        if self.nodes[node].order.candidate.is_some() {
            self.nodes[node].more_mut().verdict = Some(verdict);
            self.succeed(node, draft);
        } else if verdict.accept {
            self.succeed(node, draft);
        } else {
            let more = self.nodes[node].more_mut();
            (more.round, more.feedback) = (more.round + 1, verdict.feedback.map(Into::into));
            self.next_round(node);
        }
    }

    fn take_failure(&mut self, node: NodeId, problem: Problem, retryable: bool, retry_after: u64) {
        use ProblemKind::{Idle, TaskFailed, Timeout, Trap};
        self.log_node(node, Stream::Host, format!("{problem}\n").as_bytes());
        let (retry, failures) = (self.task_of(node).retry, self.nodes[node].state.failures.saturating_add(1));
        self.nodes[node].state.failures = failures;
        if !retryable || !matches!(problem.kind, TaskFailed | Trap | Timeout | Idle) || failures >= retry.attempts {
            return self.fail(node, problem);
        }
        let wait_ms = retry.wait_ms(failures, &mut self.random).max(retry_after);
        match wait_ms {
            _ if self.nodes[node].halted => return,
            0 => self.make_ready(node),
            // `now` is rounded down, and a floor must hold.
            _ => self.backoff.push(Reverse((self.now.saturating_add(wait_ms).saturating_add(1), node))),
        }
        let error = Box::new(self.placed(node, problem));
        self.journal.events.push(Event::Retrying { task: self.nodes[node].path.clone(), error, wait_ms });
    }
}
