//! How nodes end, and what that means for their parents and dependents.

use super::{
    Run, Urgency,
    node::{self, NodeId, ROOT, Role},
};
use crate::{Event, Json, Problem, TaskStatus};

impl Run {
    pub(super) fn succeed(&mut self, node: NodeId, output: Json) {
        self.nodes[node].output = Some(output);
        // A limit that tripped on the way did not decide how it ended.
        self.nodes[node].state.more.iter_mut().for_each(|more| more.problems.clear());
        self.end(node, TaskStatus::Done);
    }

    pub(super) fn fail(&mut self, node: NodeId, problem: Problem) {
        self.blame(node, problem);
        self.end(node, TaskStatus::Failed);
    }

    pub(super) fn blame(&mut self, node: NodeId, problem: Problem) {
        let problem = if problem.task.is_some() { problem } else { self.placed(node, problem) };
        self.nodes[node].more_mut().problems.push(problem);
    }

    /// Lets nothing new start at or under `node`, and ends whatever is not running there. With
    /// `interrupt`, what is running ends too.
    pub(super) fn wind_down(&mut self, id: NodeId, interrupt: bool) {
        if self.nodes[id].has_ended() {
            return;
        }
        // First the flags everywhere, so that no child's end lets a sibling start.
        self.halt(id, interrupt);
        self.end_halted(id, interrupt);
        if id == ROOT {
            self.ready.clear();
            self.backoff.clear();
        }
        self.journal.raise(Urgency::Now);
    }

    fn unended_children(&self, id: NodeId) -> Vec<NodeId> {
        let tasks = if id == ROOT { 0..self.pending.len() as u32 } else { 0..0 };
        tasks
            .map(node::of_task)
            .chain(self.nodes[id].children())
            .filter(|&child| !self.nodes[child].has_ended())
            .collect()
    }

    fn halt(&mut self, id: NodeId, interrupt: bool) {
        self.nodes[id].halted = true;
        self.nodes[id].stopped |= interrupt;
        self.unended_children(id).into_iter().for_each(|child| self.halt(child, interrupt));
    }

    fn end_halted(&mut self, id: NodeId, interrupt: bool) {
        self.unended_children(id).into_iter().for_each(|child| self.end_halted(child, interrupt));
        if let (true, Some(attempt)) = (interrupt, self.nodes[id].attempt) {
            self.interrupt(id, attempt);
        }
        self.conclude_if_halted(id);
    }

    /// Ends a halted node once nothing at or under it is running.
    pub(super) fn conclude_if_halted(&mut self, id: NodeId) {
        let node = &self.nodes[id];
        if id == ROOT || !node.halted || node.has_ended() || node.attempt.is_some() || node.open > 0 {
            return;
        }
        let fails = node.doomed && !self.nodes[node.parent].stopped;
        match node.role {
            Role::Race if fails => self.decide_race(id),
            _ if fails => self.end(id, TaskStatus::Failed),
            _ if node.order.candidate.is_some() && node.state.usage.attempts == 0 => self.end(id, TaskStatus::Skipped),
            _ => self.end(id, TaskStatus::Cancelled),
        }
    }

    pub(super) fn end(&mut self, id: NodeId, status: TaskStatus) {
        self.set_ended(id, status);
        self.pass_on_cache_key(id);
        let parent = self.nodes[id].parent;
        match self.nodes[parent].role {
            _ if self.nodes[parent].has_ended() => {}
            Role::Root => self.task_ended(id),
            Role::Each => self.element_ended(parent, id),
            Role::Race => self.candidate_ended(parent, id),
            Role::Leaf | Role::Turn | Role::Tool => {}
        }
    }

    pub(super) fn set_ended(&mut self, id: NodeId, status: TaskStatus) {
        // Those that a resume sent back to waiting, under a node that has ended without opening them.
        self.unended_children(id).into_iter().for_each(|child| self.set_ended(child, TaskStatus::Cancelled));
        let node = &mut self.nodes[id];
        (node.state.status, node.input) = (status, None);
        node.extra.iter_mut().for_each(|extra| extra.batch = None);
        let (parent, was_open) = (node.parent, std::mem::take(&mut node.opened));
        // In a run that has ended, no row means cancelled, which spares a write for each task.
        if !node.is_part() && (status != TaskStatus::Cancelled || node.recorded || node.children().next().is_some()) {
            let error = node.more().problems.first().cloned().map(Box::new);
            self.journal.events.push(Event::Ended {
                task: node.path.clone(),
                status,
                cached: node.state.cached,
                error,
            });
            self.touch(id, Urgency::Now);
        }
        if parent == ROOT && self.nodes[id].state.span.is_some() {
            self.mark_span(self.nodes[id].order.task);
        }
        self.paused.remove(&id);
        self.nodes[parent].open -= u32::from(was_open);
    }

    fn task_ended(&mut self, id: NodeId) {
        let (plan, status, position) = (self.plan.clone(), self.nodes[id].state.status, self.nodes[id].order.task);
        match status {
            TaskStatus::Done => {
                for &dependent in &plan.wiring(position).dependents {
                    self.pending[dependent as usize] -= 1;
                    self.unblocked.extend((self.pending[dependent as usize] == 0).then_some(dependent));
                }
            }
            TaskStatus::Failed | TaskStatus::Skipped => {
                let mut doomed = plan.wiring(position).dependents.clone();
                while let Some(dependent) = doomed.pop() {
                    if !self.task_node(dependent).has_ended() {
                        self.set_ended(node::of_task(dependent), TaskStatus::Skipped);
                        doomed.extend(&plan.wiring(dependent).dependents);
                    }
                }
            }
            _ => {}
        }
        if status == TaskStatus::Failed && plan.workflow().stop_on_error && !self.nodes[ROOT].stopped {
            self.wind_down(ROOT, true);
        }
    }
}
