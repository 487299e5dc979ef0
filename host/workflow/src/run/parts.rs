//! The parts of an agent's attempt: its turn, its tools and its subagents.
//!
//! Each is a node, and so a budget scope under its caller's. A part is entered and left like an attempt,
//! and reports, holds and interruption work in it unchanged, but it takes no slot and counts as none.

use std::sync::Arc;

use stipend_budget::{Dimension, Usage};

use super::{
    AttemptId, Command, Decision, Run, Urgency,
    node::{Node, NodeId, Role, first_step},
};
use crate::{ChargeSource, Json, Problem, TaskStatus, Ticket, definition::Recipe};

/// What an agent can enter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Its turn, whose limits start afresh.
    Turn,
    /// From within its turn, the tool at this position.
    Tool(usize),
}

impl Run {
    /// The part of `caller`, made on first use. A turn's path is its agent's and a `/`, and a tool's is
    /// that turn's and its name.
    fn part(&mut self, caller: NodeId, part: Part) -> Option<NodeId> {
        let position = if let Part::Tool(position) = part { position } else { 0 };
        if (self.nodes[caller].role == Role::Turn) == (part == Part::Turn) {
            return None;
        }
        if let Some(&Some(known)) = self.nodes[caller].child_slots().get(position) {
            return Some(known);
        }
        let (above, own) = (&self.nodes[caller], self.recipe_of(caller));
        let step = self.plan.step(own.work);
        let (name, role, budget, recipe) = match part {
            Part::Turn => {
                let budget = step.code.turn()?.budget(step.is_native());
                ("/", Role::Turn, Some(budget.into()), Recipe { check: None, reports_usage: false, ..own })
            }
            Part::Tool(position) => {
                let tool = step.tools().get(position)?;
                let recipe = Recipe {
                    work: tool.step,
                    check: None,
                    reports_usage: tool.reports_usage,
                    idempotent: tool.idempotent || own.idempotent,
                };
                (&*tool.name, Role::Tool, tool.budget.clone(), recipe)
            }
        };
        let mut node = Node::new([&above.path, name].concat().into(), caller, above.order, role, budget);
        (node.state.status, node.extra_mut().recipe) = (TaskStatus::Done, Some(recipe));
        Some(self.adopt(caller, position, node))
    }

    /// The part of `agent` at a path such as `helper/search`, or with the empty path its turn.
    pub(super) fn find_part(&mut self, agent: NodeId, path: &str) -> Option<NodeId> {
        let turn = self.part(agent, Part::Turn)?;
        if path.is_empty() {
            return Some(turn);
        }
        let (name, rest) = first_step(path);
        let position = self.plan.step(self.recipe_of(turn).work).tools().iter().position(|tool| tool.name == name)?;
        let tool = self.part(turn, Part::Tool(position))?;
        rest.map_or(Some(tool), |rest| self.find_part(tool, rest))
    }

    /// The task, element or candidate whose attempt `node` is, or is part of.
    pub(super) fn home(&self, node: NodeId) -> NodeId {
        self.lineage(node).find(|&node| !self.nodes[node].is_part()).unwrap_or(node)
    }

    /// `node`, or for a turn, which is never written, its agent.
    pub(super) fn lasting(&self, node: NodeId) -> NodeId {
        if self.nodes[node].role == Role::Turn { self.nodes[node].parent } else { node }
    }

    /// Enters a part of a live attempt or part. It may be over at once, if its budget is spent.
    pub fn enter(&mut self, caller: AttemptId, part: Part, now: u64) -> Option<AttemptId> {
        let caller = self.attempts.get(&caller).filter(|_| self.is_live(caller))?.node;
        let node = self.part(caller, part).filter(|&node| self.nodes[node].attempt.is_none())?;
        self.set_time(now);
        let entered = &mut self.nodes[node];
        (entered.state.status, entered.halted, entered.stopped, entered.doomed) =
            (TaskStatus::Waiting, false, false, false);
        if part == Part::Turn {
            entered.state.usage = Usage::ZERO;
        }
        self.count_time(node);
        self.nodes[node].more_mut().problems.clear();
        self.parts += 1;
        let attempt = self.occupy(node);
        self.touch(node, Urgency::Soon);
        self.enforce(node);
        self.catch_up();
        Some(attempt)
    }

    /// Leaves a part, and returns the limits of its own that ended it. `finished` is false if it was cut
    /// short, so that a tool may have had effects that nobody recorded.
    pub fn leave(&mut self, part: AttemptId, finished: bool, now: u64) -> Vec<Problem> {
        self.set_time(now);
        let was_live = self.is_live(part);
        self.withdraw_asks(part);
        let Some(record) = self.attempts.remove(&part) else { return Vec::new() };
        let node = record.node;
        self.parts -= 1;
        if was_live {
            self.leave_attempt(node);
            if self.recipe_of(node).reports_usage && !(finished && record.reported) {
                self.mark_incomplete(node);
                self.blinded.push(node);
            }
        }
        let left = &mut self.nodes[node];
        left.state.in_attempt &= !(finished || left.doomed);
        left.state.status = TaskStatus::Done;
        let problems = std::mem::take(&mut left.more_mut().problems);
        self.touch(node, Urgency::Soon);
        self.catch_up();
        problems
    }

    /// Asks to count one tool call against `part` and all above it. A [`Command::Answer`] follows, once
    /// the call and all that came before it are on disk.
    pub fn ask_tool_call(&mut self, part: AttemptId) -> Option<Ticket> {
        self.is_live(part).then(|| {
            self.state.tickets += 1;
            self.tool_asks.push((self.state.tickets, part));
            self.journal.raise(Urgency::Now);
            self.state.tickets
        })
    }

    pub(super) fn decide_tool_calls(&mut self) {
        for (ticket, part) in std::mem::take(&mut self.tool_asks) {
            if let Some(node) = self.attempts.get(&part).filter(|_| self.is_live(part)).map(|record| record.node) {
                let refused =
                    self.owners(node).find_map(|owner| Some((owner, self.scope(owner).refusal(Dimension::ToolCalls)?)));
                match refused {
                    Some((owner, trip)) => {
                        self.refuse(owner, node, trip, &format!("task `{}` asked for a tool call", self.name(node)))
                    }
                    None => {
                        self.charge(node, "", ChargeSource::Host, &Usage { tool_calls: 1, ..Usage::ZERO }, Urgency::Now)
                    }
                }
            }
            let decision = if self.is_live(part) { Decision::Granted(0) } else { Decision::Refused };
            self.journal.commands.push(Command::Answer(ticket, decision));
        }
    }

    /// Adds an entry to a conversation. It is on disk before any later request or tool call starts.
    pub fn transcribe(&mut self, part: AttemptId, conversation: Arc<str>, entry: Json) {
        if let Some(record) = self.attempts.get(&part) {
            // The replies so far have been used, and must not answer a later request that looks the same.
            self.drop_replies(self.home(record.node));
            self.journal.changes.transcript.push((conversation, entry));
            self.journal.raise(Urgency::Soon);
        }
    }

    /// The path of an attempt's node, and what that has spent.
    pub fn standing(&self, attempt: AttemptId) -> Option<(Arc<str>, Usage)> {
        let node = self.attempts.get(&attempt)?.node;
        Some((self.nodes[self.lasting(node)].path.clone(), self.nodes[node].state.usage))
    }

    /// A node's path, as messages give it.
    pub(super) fn name(&self, node: NodeId) -> &str {
        &self.nodes[self.lasting(node)].path
    }
}
