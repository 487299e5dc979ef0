//! Passing a run from one process to the next: to another queue, from one that drains, or from one that died.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Run, Urgency,
    node::{self, ROOT},
};
use crate::{NoticeKind, Problem, ProblemKind, ResumeRefusal, RunStatus, TaskStatus};

impl Run {
    /// Runs only the tasks of `queues`. Once only others can go on, the invocation ends as `queued`.
    pub fn serve(&mut self, queues: Arc<[String]>) {
        self.queues = Some(queues);
    }

    /// Whether the task at `position` runs in this process.
    pub fn serves(&self, position: usize) -> bool {
        self.queues.as_ref().is_none_or(|queues| queues.iter().any(|queue| queue == self.plan.queue(position)))
    }

    /// Starts no more attempts, and ends as `queued` once those that are running have ended.
    pub fn drain(&mut self) {
        self.concurrency = 0;
        self.journal.raise(Urgency::Now);
    }

    pub(super) fn is_draining(&self) -> bool {
        self.concurrency == 0
    }

    pub(super) fn wanted_elsewhere(&self) -> Option<u32> {
        self.elsewhere.iter().copied().find(|&task| !self.task_node(task).has_ended())
    }

    /// Leaves a run that has not begun to a worker.
    pub fn enqueue(&mut self) {
        self.state.status = RunStatus::Queued;
        self.journal.raise(Urgency::Now);
    }

    /// The queue whose worker should have it next.
    pub fn next_queue(&self) -> &str {
        let is_ready = |&task: &u32| {
            self.task_node(task).state.status == TaskStatus::Waiting
                && self.plan.wiring(task).after.iter().all(|&other| self.task_node(other).is_done())
        };
        let task = self.wanted_elsewhere().or_else(|| (0..self.pending.len() as u32).find(is_ready));
        self.plan.queue(task.unwrap_or(0) as usize)
    }

    /// Queues an interrupted run again, as a resume that repeats nothing that had ended. Where that is not safe,
    /// or `may_try` is false, the run says why and waits for a person.
    pub fn take_over(&mut self, may_try: bool, now: Timestamp) {
        let has_failed = |task| self.task_node(task).state.status == TaskStatus::Failed;
        let was_ending = !self.nodes[ROOT].more().problems.is_empty()
            || (self.plan.workflow().stop_on_error && (0..self.pending.len() as u32).any(has_failed));
        if was_ending {
            self.state.status = RunStatus::Failed;
            return self.wind_down(ROOT, true);
        }
        let exposed = self.exposed(None, false);
        let cause = match may_try {
            _ if !exposed.is_empty() => format!("its worker died, and {}", ResumeRefusal::NeedsLeave(exposed)),
            false => "its workers keep dying, so it is not taken over again: see their logs, then resume it".to_owned(),
            true => match self.count_resume(now) {
                Ok(()) => return self.enqueue(),
                Err(problem) => return self.hold_up(*problem),
            },
        };
        self.hold_up(Problem::new(ProblemKind::Unavailable, cause));
    }

    /// Fails a queued run that this process cannot run, for a cause that trying again would not change.
    pub fn turn_away(&mut self, cause: &str) {
        self.state.status = RunStatus::Failed;
        self.hold_up(Problem::new(ProblemKind::Unavailable, cause));
        self.wind_down(ROOT, true);
    }

    fn hold_up(&mut self, problem: Problem) {
        self.notify(NoticeKind::Paused, format!("the run waits for a person: {}", problem.message));
        self.nodes[ROOT].more_mut().problems.push(problem);
        self.journal.raise(Urgency::Now);
    }

    /// Notes when a task first ran and when it last ended, for its timeline.
    pub(super) fn mark_span(&mut self, task: u32) {
        let moment = self.offset + self.now;
        let (_, end) = self.nodes[node::of_task(task)].state.span.get_or_insert((moment, moment));
        *end = moment.max(*end);
    }
}
