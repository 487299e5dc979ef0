//! What a running attempt may ask about itself, and show of its progress.

use std::sync::Arc;

use super::{
    AttemptId, Run, Urgency,
    node::{self, NodeId, ROOT},
};
use crate::{Digest, Event, Json, Stream, shortened};

pub(super) const MAX_PROGRESS_BYTES: usize = 1 << 10;
/// Past this many events in one commit, progress is only kept as the task's latest.
const MAX_PENDING_PROGRESS: usize = 256;

impl Run {
    /// Says what an agent is doing, for as long as it is. It is no event, and is not logged.
    pub fn show(&mut self, attempt: AttemptId, doing: String) {
        if self.is_live(attempt) {
            let home = self.home(self.node_of(attempt));
            self.nodes[home].more_mut().progress = Some(doing);
        }
    }

    /// Shows a guest's `progress` message to whoever watches.
    pub fn progress(&mut self, attempt: AttemptId, message: &str) {
        let Some(id) = self.attempts.get(&attempt).map(|attempt| attempt.node).filter(|_| self.is_live(attempt)) else {
            return;
        };
        let message = shortened(message, MAX_PROGRESS_BYTES);
        self.log_node(id, Stream::Progress, format!("{message}\n").as_bytes());
        if self.journal.events.len() < MAX_PENDING_PROGRESS {
            self.journal
                .events
                .push(Event::Progress { task: self.nodes[self.lasting(id)].path.clone(), message: message.clone() });
        }
        let id = self.home(id);
        self.nodes[id].more_mut().progress = Some(message);
        self.touch(id, Urgency::Soon);
    }

    pub(super) fn node_of(&self, attempt: AttemptId) -> NodeId {
        self.attempts.get(&attempt).map_or(ROOT, |attempt| attempt.node)
    }

    /// The key of an attempt's task.
    pub fn task_key(&self, attempt: AttemptId) -> &str {
        self.plan.task(self.nodes[self.node_of(attempt)].order.task).0
    }

    /// An attempt's number among its node's, from 1.
    pub fn attempt_number(&self, attempt: AttemptId) -> u32 {
        self.nodes[self.home(self.node_of(attempt))].state.usage.attempts.try_into().unwrap_or(u32::MAX)
    }

    /// The same on every retry and replay of one piece of work. A new round, a redo and a check are
    /// each other work.
    pub fn idempotency_key(&self, attempt: AttemptId) -> String {
        let node = &self.nodes[self.home(self.node_of(attempt))];
        let more = node.more();
        let work = format!("{} {} {} {}", self.state.salt, more.generation, more.round, more.drafted);
        format!("{:.32}", Digest::of_parts([&*self.id, &node.path, &work]))
    }

    /// The output of `task`, if the attempt's task names it in `after`.
    pub fn output_of(&self, attempt: AttemptId, task: &str) -> Option<Json> {
        let after = &self.plan.wiring(self.nodes[self.node_of(attempt)].order.task).after;
        let position = self.plan.position(task).filter(|position| after.binary_search(position).is_ok())?;
        self.nodes[node::of_task(position)].output.clone()
    }

    /// Why the last round was rejected, or why the task is being redone.
    pub fn feedback(&self, attempt: AttemptId) -> Option<Arc<str>> {
        self.lineage(self.node_of(attempt)).find_map(|node| self.nodes[node].more().feedback.clone())
    }
}
