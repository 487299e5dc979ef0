//! What has changed since the last commit, and how soon it must be written.

use std::{collections::BTreeMap, mem, sync::Arc};

use stipend_budget::{Dimension, Usage};

use super::{
    AttemptId, Command, Run,
    node::{NodeId, ROOT, Role},
};
use crate::{Changes, Charge, ChargeSource, Event, LogEntry, Notice, NoticeKind, SavedNode, Stream};

/// What one task, element or candidate may log over all its attempts, and what a whole run may.
const MAX_NODE_LOG_BYTES: u32 = 4 << 20;
const MAX_RUN_LOG_BYTES: u64 = 256 << 20;
/// What an entry counts for beside its bytes, so that a flood of tiny ones is bounded too.
const LOG_ENTRY_BYTES: u32 = 64;
/// Each model is a charge of its own in every commit, and guests choose the names.
const MAX_MODELS: usize = 128;
const OTHER_MODELS: &str = "(other)";

/// How soon a run's changes must be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Nothing has changed.
    #[default]
    None,
    /// Only time has passed.
    Idle,
    /// There are reports or logs: within 100 ms.
    Soon,
    /// Something waits for the commit.
    Now,
}

/// A task (`None` is the run itself), a position in `models`, and a source.
type ChargeKey = (Option<u32>, Option<usize>, ChargeSource);

#[derive(Default)]
pub(super) struct Journal {
    urgency: Urgency,
    /// When a paid reply has waited long enough for a commit to share.
    pub(super) write_by: Option<u64>,
    pub(super) changes: Changes,
    dirty: Vec<NodeId>,
    charges: BTreeMap<ChargeKey, Usage>,
    /// Kept out of `charges`, since the next charge is usually like the last.
    latest_charge: Option<(ChargeKey, Usage)>,
    models: Vec<Arc<str>>,
    /// Bytes to count against the tenant's storage.
    pub(super) stored: u64,
    pub(super) commands: Vec<Command>,
    pub(super) interrupts: Vec<AttemptId>,
    pub(super) events: Vec<Event>,
}

impl Journal {
    pub(super) fn raise(&mut self, urgency: Urgency) {
        self.urgency = self.urgency.max(urgency);
    }

    #[inline]
    pub(super) fn charge(&mut self, task: Option<u32>, model: &str, source: ChargeSource, usage: &Usage) {
        let key = (task, (!model.is_empty()).then(|| self.model(model)), source);
        match &mut self.latest_charge {
            Some((latest, sum)) if *latest == key => *sum += usage,
            _ => {
                if let Some((earlier, sum)) = self.latest_charge.replace((key, *usage)) {
                    *self.charges.entry(earlier).or_default() += &sum;
                }
            }
        }
    }

    fn take_charge(&mut self) -> Option<(ChargeKey, Usage)> {
        let Some((key, mut usage)) = self.latest_charge.take() else { return self.charges.pop_first() };
        self.charges.remove(&key).iter().for_each(|earlier| usage += earlier);
        Some((key, usage))
    }

    fn model(&mut self, name: &str) -> usize {
        if let Some(position) = self.models.iter().position(|known| **known == *name) {
            return position;
        }
        if self.models.len() >= MAX_MODELS && name != OTHER_MODELS {
            return self.model(OTHER_MODELS);
        }
        self.models.push(name.into());
        self.models.len() - 1
    }

    /// The sum of the charges whose source is `wanted`.
    pub(super) fn unwritten(&self, wanted: impl Fn(ChargeSource) -> bool) -> Usage {
        let all = self.charges.iter().chain(self.latest_charge.iter().map(|(key, usage)| (key, usage)));
        all.filter(|((_, _, source), _)| wanted(*source)).map(|(_, usage)| usage).sum()
    }
}

impl Run {
    /// How soon [`Self::take_changes`] must be called.
    pub fn urgency(&self) -> Urgency {
        self.journal.urgency
    }

    /// Everything to write since the last call.
    pub fn take_changes(&mut self) -> Changes {
        if self.journal.urgency == Urgency::None {
            return Changes::default();
        }
        // With no live invocation, nobody would hear the one warning that each limit gets.
        if self.has_begun {
            self.warn_of_limits();
        }
        self.journal.urgency = if self.has_work_to_admit() { Urgency::Now } else { Urgency::None };
        self.journal.write_by = None;
        let mut changes = mem::take(&mut self.journal.changes);
        for id in self.journal.dirty.drain(..) {
            let node = &mut self.nodes[id];
            node.dirty = false;
            if self.tenant.is_some() {
                self.journal.stored += u64::from(node.growth());
            }
            let output = node.output.clone().filter(|_| node.more().items.is_none());
            changes.nodes.push(SavedNode { path: node.path.clone(), state: node.state.clone(), output });
        }
        while let Some(((task, model, source), usage)) = self.journal.take_charge() {
            if let Some(invocation) = self.state.invocations.last_mut() {
                invocation.usage += &usage;
            }
            let nameless = &self.nodes[ROOT].path;
            let task = task.map_or(nameless, |task| &self.task_node(task).path).clone();
            let model = model.map_or(nameless, |model| &self.journal.models[model]).clone();
            changes.charges.push(Charge { task, model, source, usage });
        }
        self.charge_storage(&changes);
        let root = &self.nodes[ROOT];
        (self.state.usage, self.state.warned, self.held_on_disk) = (root.state.usage, root.more().warned, *root.held());
        self.state.problems.clone_from(&root.more().problems);
        changes.state = Some(self.state.clone());
        changes.accounts = self.accounts.clone();
        changes
    }

    /// What to do once the changes just taken are on disk.
    pub fn take_commands(&mut self) -> impl Iterator<Item = Command> {
        self.journal.commands.drain(..)
    }

    /// Adds to `events` what to tell watchers once the changes just taken are on disk.
    pub fn take_events(&mut self, events: &mut Vec<Event>) {
        events.append(&mut self.journal.events);
    }

    /// An attempt to interrupt at once, with no wait for the disk.
    pub fn next_interrupt(&mut self) -> Option<AttemptId> {
        self.journal.interrupts.pop()
    }

    /// Keeps what an attempt printed, as far as there is room.
    pub fn log(&mut self, attempt: AttemptId, stream: Stream, bytes: &[u8]) {
        if let Some(attempt) = self.attempts.get(&attempt) {
            self.log_node(attempt.node, stream, bytes);
        }
    }

    pub(super) fn log_node(&mut self, id: NodeId, stream: Stream, bytes: &[u8]) {
        let (id, attempt) = (self.lasting(id), self.nodes[self.home(id)].state.usage.attempts as u32);
        let node = &mut self.nodes[id];
        let run_room = MAX_RUN_LOG_BYTES.saturating_sub(self.state.logged);
        let room = u64::from(MAX_NODE_LOG_BYTES.saturating_sub(node.state.logged)).min(run_room) as usize;
        if room == 0 || bytes.is_empty() {
            return;
        }
        let logs = &mut self.journal.changes.logs;
        let kept = &bytes[..bytes.len().min(room)];
        let mut counted = kept.len() as u32;
        let entry = |stream, bytes: &[u8]| LogEntry { path: node.path.clone(), attempt, stream, bytes: bytes.to_vec() };
        match logs.last_mut() {
            Some(last) if (&last.path, last.attempt, last.stream) == (&node.path, attempt, stream) => {
                last.bytes.extend(kept)
            }
            _ => {
                logs.push(entry(stream, kept));
                counted += LOG_ENTRY_BYTES;
            }
        }
        if counted as usize >= room {
            logs.push(entry(Stream::Host, b"the log is full: the rest is dropped\n"));
        }
        node.state.logged += counted;
        self.state.logged += u64::from(counted);
        self.touch(id, Urgency::Soon);
    }

    /// Notes that `node` must be written.
    pub(super) fn touch(&mut self, id: NodeId, urgency: Urgency) {
        self.journal.raise(urgency);
        let node = &mut self.nodes[id];
        if !node.dirty && !matches!(node.role, Role::Root | Role::Turn) {
            (node.dirty, node.recorded) = (true, true);
            self.journal.dirty.push(id);
        }
    }

    pub(super) fn notify(&mut self, kind: NoticeKind, message: String) {
        let usage = Box::new(self.nodes[ROOT].state.usage);
        self.journal.events.push(Event::Notice { notice: Notice { kind, message }, usage });
        self.journal.raise(Urgency::Soon);
    }

    /// A notice that also stands in the result, once an invocation.
    pub(super) fn warn(&mut self, kind: NoticeKind, message: impl FnOnce(&Self) -> String) {
        if self.state.warnings.iter().all(|warning| warning.kind != kind) {
            let message = message(self);
            self.state.warnings.push(Notice { kind, message: message.clone() });
            self.notify(kind, message);
        }
    }

    /// Tells of each limit of the run, its accounts and its tasks that has come to 80%, once.
    pub(super) fn warn_of_limits(&mut self) {
        use super::limits::Owner;
        let limited = |&id: &NodeId| self.nodes[id].parent == ROOT && self.nodes[id].budget.is_some();
        let nodes = self.journal.dirty.iter().copied().filter(limited).chain([ROOT]).map(Owner::Node);
        let owners = nodes.chain((0..self.accounts.len()).map(Owner::Account));
        let nearly: Vec<_> =
            owners.flat_map(|owner| self.scope(owner).nearly_spent().map(move |trip| (owner, trip))).collect();
        for (owner, trip) in nearly {
            // A race is meant to use its attempts.
            if self.nodes[owner.node()].role == Role::Race && trip.dimension == Dimension::Attempts {
                continue;
            }
            let warned = match owner {
                Owner::Node(id) => &mut self.nodes[id].more_mut().warned,
                Owner::Account(position) => &mut self.accounts[position].warned,
            };
            if warned.insert(trip.dimension) {
                let [spent, limit] = [trip.observed, trip.limit].map(|amount| trip.dimension.show(amount));
                let message =
                    format!("{} has used {spent} of its `{}` limit of {limit}", self.describe(owner), trip.dimension);
                self.notify(NoticeKind::BudgetWarning, message);
            }
        }
    }
}
