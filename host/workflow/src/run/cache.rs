//! Reusing earlier successes, and paying once for simultaneous misses.

use std::time::Duration;

use serde_json::json;

use super::{
    Run,
    node::{self, NodeId, Role},
};
use crate::{Digest, Json, Problem, ProblemKind};

impl Run {
    /// Whether `node` needs no attempt now: it is a hit, or waits for a twin that is running.
    pub(super) fn answer_from_cache<E>(
        &mut self,
        id: NodeId,
        cached: &mut impl FnMut(Digest, Duration) -> Result<Option<Json>, E>,
    ) -> Result<bool, E> {
        let node = &self.nodes[id];
        let (Some(max_age), None) = (self.task_of(id).cache, node.order.candidate) else { return Ok(false) };
        let task = if node.more().redone { node.more() } else { self.task_node(node.order.task).more() };
        let is_leading = node.extra.as_ref().is_some_and(|extra| extra.cache_key.is_some());
        // What is redone must really run. Its output replaces the entry, unless feedback, which is in no key, shaped it.
        let is_redone = task.redone;
        if is_leading || (is_redone && task.feedback.is_some()) {
            return Ok(false);
        }
        let input = node.input.clone().unwrap_or_default();
        let item = node
            .order
            .item
            .filter(|_| node.role == Role::Race)
            .and_then(|item| self.batch(node.parent)?.items.get(item as usize).cloned());
        let seed = self.cache_seed(node.order.task);
        let key =
            Digest::of_parts([&seed.0[..], input.as_str().as_bytes(), item.unwrap_or_default().as_str().as_bytes()]);
        if let Some(followers) = self.followers.get_mut(&key) {
            followers.push(id);
            return Ok(true);
        }
        let hit = match self.journal.changes.cache.get(&key) {
            _ if is_redone => None,
            Some(output) => Some(output.clone()),
            None if self.read_cache => cached(key, max_age)?,
            None => None,
        };
        let Some(output) = hit else {
            self.followers.insert(key, Vec::new());
            self.nodes[id].extra_mut().cache_key = Some(key);
            return Ok(false);
        };
        self.take_hit(id, output);
        Ok(true)
    }

    fn take_hit(&mut self, node: NodeId, output: Json) {
        if let Err(message) = self.count_output(&output) {
            return self.fail(node, Problem::new(ProblemKind::InvalidOutput, message));
        }
        self.nodes[node].state.cached = true;
        self.succeed(node, output);
    }

    /// The hash of the components, reach, control flow and dependencies' outputs of a task.
    fn cache_seed(&mut self, position: u32) -> Digest {
        let id = node::of_task(position);
        if let Some(seed) = self.nodes[id].extra_mut().cache_seed {
            return seed;
        }
        let task = self.plan.task(position).1;
        let step = |id| (self.plan.step(id).identity(), self.reach.get(id));
        let reads_input = task.candidates().iter().any(|(_, candidate)| candidate.input_from.is_some());
        let mut outputs: Vec<_> = self.plan.wiring(position).after.iter().map(|&other| self.task_node(other)).collect();
        outputs.sort_by_key(|node| &node.path);
        let hash = |json: &Json| Digest::of(json.as_str());
        let description = json!([
            self.plan.steps_of(position as usize).map(step).collect::<Vec<_>>(),
            task.race.as_ref().map(|race| race.pick),
            task.candidates()
                .iter()
                .map(|(_, candidate)| (candidate.input.as_ref().map(hash), &candidate.input_from))
                .collect::<Vec<_>>(),
            reads_input.then(|| hash(&self.input)),
            outputs.iter().map(|node| (&node.path, node.output.as_ref().map(hash))).collect::<Vec<_>>(),
        ]);
        *self.nodes[id].extra_mut().cache_seed.insert(Digest::of(description.to_string()))
    }

    /// Stores the output of a node that has just ended, or lets a follower try in its place.
    pub(super) fn pass_on_cache_key(&mut self, id: NodeId) {
        let Some(key) = self.nodes[id].extra.as_mut().and_then(|extra| extra.cache_key.take()) else { return };
        let mut followers = self.followers.remove(&key).unwrap_or_default();
        if let (true, Some(output)) = (self.nodes[id].is_done(), self.nodes[id].output.clone()) {
            self.journal.changes.cache.insert(key, output.clone());
            for follower in followers {
                if !self.nodes[follower].has_ended() {
                    self.take_hit(follower, output.clone());
                }
            }
        } else if let Some(position) = followers.iter().position(|&follower| !self.nodes[follower].halted) {
            let leader = followers.swap_remove(position);
            self.followers.insert(key, followers);
            self.nodes[leader].extra_mut().cache_key = Some(key);
            self.make_ready(leader);
        }
    }
}
