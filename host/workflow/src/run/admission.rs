//! From "its dependencies are done" to "it has an attempt".

use std::{cmp::Reverse, time::Duration};

use stipend_budget::Dimension;

use super::{
    Run, Urgency,
    limits::Owner,
    node::{self, NodeId, Order, ROOT, Role},
};
use crate::{
    Digest, Json, Problem, ProblemKind, RunStatus, Task, TaskStatus,
    expression::{Bindings, Expression},
    shortened,
};

/// Keeps one transaction short, even where a million elements are cache hits.
const MAX_STARTS_PER_COMMIT: usize = 4096;

impl Run {
    /// Admits whatever can start, and grants the holds that fit. Call it inside the transaction that
    /// writes the changes, after [`Self::set_accounts`]. `cached` looks up an entry no older than the
    /// given age.
    pub fn advance<E>(
        &mut self,
        now: u64,
        mut cached: impl FnMut(Digest, Duration) -> Result<Option<Json>, E>,
    ) -> Result<(), E> {
        if self.has_ended() {
            return Ok(());
        }
        self.set_time(now);
        self.count_time(ROOT);
        self.catch_up();
        // Another run may have used up an account. Whatever starts next is checked below, by name.
        if !self.accounts.is_empty() && !self.attempts.is_empty() && self.nodes[ROOT].open > 0 {
            self.enforce(ROOT);
        }
        if self.tenant.is_some() {
            self.enforce_storage();
        }
        self.decide_tool_calls();
        self.decide_requests();
        for _ in 0..MAX_STARTS_PER_COMMIT {
            if self.converted.take_pause() {
                break;
            }
            self.catch_up();
            let Some(Reverse((_, node))) = self.has_work_to_admit().then(|| self.ready.pop()).flatten() else { break };
            let role = self.nodes[node].role;
            match role {
                _ if self.nodes[node].has_ended() || self.nodes[node].halted => {}
                Role::Each => self.open_next_element(node),
                _ if self.answer_from_cache(node, &mut cached)? => {}
                Role::Race => self.open_race(node),
                _ => self.admit(node),
            }
        }
        self.catch_up();
        if self.attempts.is_empty()
            && self.holds.is_empty()
            && (self.nodes[ROOT].open == 0 || self.is_draining() || self.only_others_can_help())
        {
            self.end_run();
        }
        Ok(())
    }

    pub(super) fn has_work_to_admit(&self) -> bool {
        !self.ready.is_empty() && self.attempts.len() - self.parts < self.concurrency
    }

    fn only_others_can_help(&self) -> bool {
        (!self.paused.is_empty() || self.wanted_elsewhere().is_some())
            && self.ready.is_empty()
            && self.backoff.iter().all(|Reverse((_, node))| self.nodes[*node].has_ended())
    }

    fn end_run(&mut self) {
        let failed = |task| self.task_node(task).state.status == TaskStatus::Failed;
        self.state.status = match self.nodes[ROOT].halted {
            _ if self.nodes[ROOT].open > 0 && (self.is_draining() || self.wanted_elsewhere().is_some()) => {
                RunStatus::Queued
            }
            _ if self.nodes[ROOT].open > 0 => RunStatus::Paused,
            true if self.cancelled => RunStatus::Cancelled,
            true => RunStatus::Failed,
            false if (0..self.pending.len() as u32).any(failed) => RunStatus::Failed,
            false => RunStatus::Done,
        };
        if self.state.status == RunStatus::Paused {
            self.announce_pause();
        }
        self.nodes[ROOT].running = 0;
        self.ready.clear();
        self.update_observed();
        self.journal.raise(Urgency::Now);
    }

    /// Judges a task whose dependencies are done.
    pub(super) fn open_task(&mut self, position: u32) {
        let (plan, node) = (self.plan.clone(), node::of_task(position));
        let task = plan.task(position).1;
        if self.nodes[node].has_ended() {
            return;
        }
        let wanted = task.when.as_ref().map(|when| {
            let value = self.evaluate(node, "when", when, None)?;
            let not_boolean = |_| {
                expression_problem(
                    "when",
                    &format!("`{when}` gives {}, not true or false", shortened(value.as_str(), 80)),
                )
            };
            value.read::<bool>().map_err(not_boolean)
        });
        match wanted {
            Some(Err(problem)) => self.fail(node, *problem),
            Some(Ok(false)) => self.end(node, TaskStatus::Skipped),
            _ if task.approval.as_ref().is_some_and(|prompt| !self.is_approved(node, prompt)) => {}
            _ if !self.serves(position as usize) => self.elsewhere.push(position),
            _ => match &task.each {
                Some(each) => self.open_each(node, each),
                None => self.open_unit(node, None),
            },
        }
    }

    /// Readies a task without `each`, or one element.
    pub(super) fn open_unit(&mut self, node: NodeId, item: Option<&Json>) {
        let plan = self.plan.clone();
        match self.own_input(node, plan.task(self.nodes[node].order.task).1, item) {
            Ok(input) => {
                self.nodes[node].input = input.or_else(|| item.cloned());
                self.next_round(node);
            }
            Err(problem) => self.fail(node, *problem),
        }
    }

    /// The input that a task or candidate sets for itself.
    pub(super) fn own_input(
        &mut self,
        node: NodeId,
        task: &Task,
        item: Option<&Json>,
    ) -> Result<Option<Json>, Box<Problem>> {
        match &task.input_from {
            Some(expression) => self.evaluate(node, "input_from", expression, item).map(Some),
            None => Ok(task.input.clone()),
        }
    }

    pub(super) fn evaluate(
        &mut self,
        node: NodeId,
        key: &str,
        expression: &Expression,
        item: Option<&Json>,
    ) -> Result<Json, Box<Problem>> {
        let (plan, nodes) = (&self.plan, &self.nodes);
        let output = |key: &str| nodes[node::of_task(plan.position(key)?)].output.as_ref();
        let bindings =
            Bindings { input: &self.input, item, after: &plan.task(nodes[node].order.task).1.after, output: &output };
        expression.evaluate(&bindings, &mut self.converted).map_err(|cause| expression_problem(key, &cause))
    }

    /// Readies `node`, unless it waits for a person or is a loop that has had all its rounds.
    pub(super) fn next_round(&mut self, node: NodeId) {
        let more = self.nodes[node].more();
        match &self.task_of(node).rounds {
            _ if self.open_question(node).is_some() => self.wait_for_person(node),
            Some(rounds) if more.round >= rounds.rounds => {
                let feedback = more.feedback.as_deref().unwrap_or("none was given");
                let message = format!("the check rejected all {} rounds. Its last feedback: {feedback}", more.round);
                self.fail(node, Problem::new(ProblemKind::RoundsExhausted, message));
            }
            _ => self.make_ready(node),
        }
    }

    pub(super) fn make_ready(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        // A batch opens another element only when none of its open ones wants the slot.
        let order = if node.role == Role::Each { Order { item: Some(u32::MAX), ..node.order } } else { node.order };
        self.ready.push(Reverse((order, id)));
        self.journal.raise(Urgency::Now);
    }

    fn admit(&mut self, node: NodeId) {
        self.count_time(node);
        self.enforce(node);
        if self.nodes[node].has_ended() {
            return;
        }
        let refusal = |owner: Owner| Some((owner, self.scope(owner).refusal(Dimension::Attempts)?));
        let refused: Vec<_> = self.owners(node).filter_map(refusal).collect();
        let Some(&(narrowest, _)) = refused.first() else { return self.start_attempt(node) };
        let asked = format!("task `{}` asked for an attempt", self.nodes[node].path);
        // A task that has no attempts of its own left asks nothing of the run. The run and its accounts are all asked.
        for (owner, trip) in refused.into_iter().filter(|(owner, _)| owner.node() == narrowest.node()) {
            self.refuse(owner, node, trip, &asked);
        }
    }
}

pub(super) fn expression_problem(key: &str, cause: &str) -> Box<Problem> {
    Box::new(Problem::new(ProblemKind::Expression, format!("`{key}` cannot be evaluated: {cause}")))
}
