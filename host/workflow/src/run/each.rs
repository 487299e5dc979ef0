//! `each`: one element for each item of a list, opened only as slots and budget allow.

use std::{collections::HashSet, sync::Arc};

use stipend_budget::{Dimension, Usage};

use super::{
    Run, Urgency,
    admission::expression_problem,
    node::{NodeId, Role},
};
use crate::{Digest, Json, MAX_ELEMENTS, Problem, ProblemKind, TaskStatus, definition::Each, shortened};

/// Until some element has ended, each is taken to need this many requests like its first.
const GUESSED_REQUESTS: u128 = 4;

/// An `each` that is under way.
pub(super) struct Batch {
    pub(super) items: Arc<[Json]>,
    /// The first element that has not been opened.
    next: usize,
    pub(super) ended: u32,
    failed: u32,
    /// It waits for an element to end before it opens another.
    parked: bool,
    /// How many elements ran to their end, and what they spent.
    measured: (u32, Usage),
    /// The open elements that have been let send requests.
    spending: HashSet<NodeId>,
}

pub(super) fn fingerprint(digest: Digest) -> u64 {
    digest.short() as u64
}

impl Run {
    pub(super) fn open_each(&mut self, node: NodeId, each: &Each) {
        let items = match self.list_of(node, each) {
            Ok(items) => items,
            Err(problem) => return self.fail(node, *problem),
        };
        self.nodes[node].more_mut().items = Some(items.len() as u32);
        self.nodes[node].extra_mut().children.truncate(items.len());
        let mut batch = Batch {
            items,
            next: 0,
            ended: 0,
            failed: 0,
            parked: false,
            measured: (0, Usage::ZERO),
            spending: HashSet::new(),
        };
        for element in self.nodes[node].children().collect::<Vec<_>>() {
            let item = &batch.items[self.nodes[element].order.item.unwrap_or(0) as usize];
            if self.nodes[element].state.fingerprint != fingerprint(Digest::of(item.as_str())) {
                self.start_over(element);
            }
            // Going on after a pause, those that failed stay failed.
            if self.nodes[element].has_ended() {
                batch.ended += 1;
                batch.failed += u32::from(!self.nodes[element].is_done());
                batch.measure(&self.nodes[element].state.usage);
            }
        }
        self.nodes[node].extra_mut().batch = Some(batch);
        self.touch(node, Urgency::Now);
        self.continue_each(node);
    }

    fn list_of(&mut self, node: NodeId, each: &Each) -> Result<Arc<[Json]>, Box<Problem>> {
        let expression = match each {
            Each::List(items) => return Ok(items.clone()),
            Each::From(expression) => expression,
        };
        let value = self.evaluate(node, "each", expression, None)?;
        let cause = match serde_json::from_str::<Vec<&serde_json::value::RawValue>>(value.as_str()) {
            Ok(items) if items.len() <= MAX_ELEMENTS => return Ok(items.into_iter().map(Json::from_raw).collect()),
            Ok(items) => format!(
                "`{expression}` gives {} elements, and the limit is {MAX_ELEMENTS}: split the batch",
                items.len()
            ),
            Err(_) if self.input == Json::null() && expression.to_string().trim() == "input" => {
                "the run has no input: start one with --input FILE".to_owned()
            }
            Err(_) => format!("`{expression}` gives {}, not a list", shortened(value.as_str(), 80)),
        };
        Err(expression_problem("each", &cause))
    }

    pub(super) fn batch(&self, node: NodeId) -> Option<&Batch> {
        self.nodes[node].extra.as_ref()?.batch.as_ref()
    }

    fn batch_mut(&mut self, node: NodeId) -> Option<&mut Batch> {
        self.nodes[node].extra.as_mut()?.batch.as_mut()
    }

    /// Ends the task if every element has ended, and otherwise asks to open the next.
    fn continue_each(&mut self, node: NodeId) {
        match self.batch(node) {
            Some(batch) if batch.ended as usize == batch.items.len() => {
                self.succeed(node, self.outputs_of_elements(node))
            }
            Some(batch) if batch.next < batch.items.len() => self.make_ready(node),
            _ => {}
        }
    }

    /// The elements' outputs in order, with `null` for those that have none.
    pub(super) fn outputs_of_elements(&self, node: NodeId) -> Json {
        let (slots, count) = (self.nodes[node].child_slots(), self.nodes[node].more().items.unwrap_or(0) as usize);
        let element = |position: usize| Some(&self.nodes[(*slots.get(position)?)?]).filter(|element| element.is_done());
        Json::list((0..count).map(|position| element(position)?.output.as_ref()))
    }

    pub(super) fn open_next_element(&mut self, node: NodeId) {
        let Some(batch) = self.batch(node) else { return };
        let slots = self.nodes[node].child_slots();
        let has_ended = |position: usize| {
            slots.get(position).copied().flatten().is_some_and(|element| self.nodes[element].has_ended())
        };
        let Some(position) = (batch.next..batch.items.len()).find(|&position| !has_ended(position)) else { return };
        let (item, parked) = (batch.items[position].clone(), !self.can_finish_another(node, batch));
        let Some(batch) = self.batch_mut(node) else { return };
        (batch.parked, batch.next) = (parked, position + usize::from(!parked));
        if parked {
            return;
        }
        self.continue_each(node);
        let element = self.child(node, position);
        self.nodes[element].state.fingerprint = fingerprint(Digest::of(item.as_str()));
        self.count_as_open(element);
        self.open_unit(element, Some(&item));
    }

    /// Whether the budgets look able to see the open elements and one more to their ends. Near a cap
    /// this trades parallelism for whole elements; with none open, the next one always gets to ask.
    fn can_finish_another(&self, node: NodeId, batch: &Batch) -> bool {
        let (open, task) = (u128::from(self.nodes[node].open), self.task_of(node));
        let rounds = task.rounds.as_ref().map_or(1, |rounds| rounds.rounds);
        let most_attempts =
            (u128::from(task.retry.attempts) + u128::from(rounds) - 1).max(task.candidates().len() as u128);
        // Before any element has ended, what the open ones have spent so far is the best guess.
        let (count, spent) = match &batch.measured {
            (0, _) => (open, &self.nodes[node].state.usage),
            (count, spent) => (u128::from(*count), spent),
        };
        let has_room = |dimension: Dimension, left: u128| match dimension {
            Dimension::Attempts => most_attempts == 1 || left > open * most_attempts,
            Dimension::Time | Dimension::Resumes => true,
            _ => left > spent.get(dimension).saturating_mul(open + 1) / count || spent.get(dimension) == 0,
        };
        open == 0
            || self.scopes(node).all(|scope| {
                scope
                    .budget
                    .limits()
                    .all(|(dimension, limit)| has_room(dimension, limit.saturating_sub(scope.spent.get(dimension))))
            })
    }

    /// Whether `leaf` may ask for a hold of `worst`. Elements open together before anything is known of
    /// their cost, so an element's first request waits until the budgets look able to see it and those
    /// that are already spending to their ends. With none of those running, it always may.
    pub(super) fn may_begin_spending(&mut self, leaf: NodeId, worst: &Usage) -> bool {
        let element = self.lineage(leaf).find(|&node| self.nodes[self.nodes[node].parent].role == Role::Each);
        let Some((element, node)) = element.map(|element| (element, self.nodes[element].parent)) else { return true };
        let Some(batch) = self.batch(node).filter(|batch| !batch.spending.contains(&element)) else { return true };
        let need = |dimension: Dimension| match (worst.get(dimension), &batch.measured) {
            (0, _) => 0,
            (worst, (0, _)) => worst.saturating_mul(GUESSED_REQUESTS),
            (_, (count, spent)) => spent.get(dimension).div_ceil(u128::from(*count)),
        };
        let room = self.scopes(node).flat_map(|scope| {
            let left = move |dimension, limit: u128| limit.saturating_sub(scope.spent.get(dimension));
            scope
                .budget
                .limits()
                .filter_map(move |(dimension, limit)| left(dimension, limit).checked_div(need(dimension)))
        });
        let room = room.min().map_or(usize::MAX, |elements| elements.try_into().unwrap_or(usize::MAX)).max(1);
        // One in a backoff needs a slot to go on, and those that wait here may have them all.
        let mut running = batch.spending.iter().filter(|&&other| self.nodes[other].running > 0);
        let may = batch.spending.len() < room || running.nth(room - 1).is_none();
        if let (true, Some(batch)) = (may, self.batch_mut(node)) {
            batch.spending.insert(element);
        }
        may
    }

    pub(super) fn element_ended(&mut self, node: NodeId, element: NodeId) {
        let (state, allowed) = (&self.nodes[element].state, self.task_of(node).max_failures);
        let (status, usage, halted) = (state.status, state.usage, self.nodes[node].halted);
        if let Some(batch) = self.batch_mut(node) {
            batch.spending.remove(&element);
        }
        let Some(batch) = self.batch_mut(node).filter(|_| status != TaskStatus::Cancelled) else {
            return self.conclude_if_halted(node);
        };
        batch.ended += 1;
        batch.failed += u32::from(status == TaskStatus::Failed);
        batch.measure(&usage);
        let (failed, all_ended, was_parked) =
            (batch.failed, batch.ended as usize == batch.items.len(), std::mem::take(&mut batch.parked));
        if status == TaskStatus::Failed && failed == allowed.saturating_add(1) {
            let cause = self.nodes[element].more().problems.first().cloned();
            let cause = cause.unwrap_or_else(|| Problem::new(ProblemKind::TaskFailed, "it failed"));
            let tally = if allowed > 0 {
                format!(", which makes {failed} where `max_failures` is {allowed}")
            } else {
                String::new()
            };
            self.blame(
                node,
                Problem {
                    message: format!("element {} failed{tally}: {}", cause.item.unwrap_or(0), cause.message),
                    ..cause
                },
            );
            self.nodes[node].doomed = true;
            self.wind_down(node, true);
        } else if failed <= allowed && (all_ended || (was_parked && !halted)) {
            self.continue_each(node);
        } else {
            self.conclude_if_halted(node);
        }
    }
}

impl Batch {
    /// A cache hit says nothing of what an element costs.
    fn measure(&mut self, usage: &Usage) {
        self.measured.0 += u32::from(usage.attempts > 0);
        self.measured.1 += usage;
    }
}
