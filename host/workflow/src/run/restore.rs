//! Making a [`Run`]: a new one, or one from the ledger.

use std::sync::Arc;

use jiff::Timestamp;
use stipend_budget::{Budget, Usage};

use super::{
    Run, Urgency,
    journal::Journal,
    node::{self, Node, Order, ROOT, Role},
    requests::OpenHold,
};
use crate::{Json, Plan, RunState, RunStatus, Saved, SavedInvocation, TaskStatus};

impl Run {
    /// A run that has not begun, under `budget`. `salt` must be random.
    pub fn new(plan: Arc<Plan>, id: &str, budget: Budget, started: Timestamp, salt: u64) -> Self {
        let invocations = vec![SavedInvocation { started, budget: budget.clone(), usage: Usage::ZERO }];
        Self::restore(
            plan,
            id,
            Saved { state: RunState { budget, invocations, salt, ..RunState::default() }, ..Saved::default() },
        )
    }

    /// A run as it was saved. Nodes that `plan` has no place for are left alone: their usage stays in
    /// the totals, and they come back if a later plan has them.
    pub fn restore(plan: Arc<Plan>, id: &str, saved: Saved) -> Self {
        let Saved { state, nodes: mut saved_nodes, receipts, holds } = saved;
        let mut root = Node::new("".into(), ROOT, Order::default(), Role::Root, Some(state.budget.clone().into()));
        root.state.usage = state.usage;
        (root.more_mut().problems, root.more_mut().warned) = (state.problems.clone(), state.warned);
        let unrecorded = if matches!(state.status, RunStatus::Failed | RunStatus::Cancelled) {
            TaskStatus::Cancelled
        } else {
            TaskStatus::Waiting
        };
        let tasks = plan.workflow().tasks.iter().zip(0..).map(|((key, task), position)| {
            let order = Order { task: position, ..Order::default() };
            let mut node = Node::new(key.as_str().into(), ROOT, order, node::role_of(task, true), task.budget.clone());
            node.state.status = unrecorded;
            node
        });
        let mut run = Self {
            id: id.into(),
            input: Json::null(),
            nodes: [root].into_iter().chain(tasks).collect(),
            pending: vec![0; plan.workflow().tasks.len()],
            random: fastrand::Rng::with_seed(state.salt ^ state.invocations.len() as u64),
            concurrency: plan.workflow().concurrency as usize,
            plan,
            state,
            tenant: None,
            queues: None,
            elsewhere: Vec::new(),
            offset: 0,
            accounts: Vec::new(),
            held_on_disk: Usage::ZERO,
            unblocked: Default::default(),
            ready: Default::default(),
            backoff: Default::default(),
            attempts: Default::default(),
            next_attempt: 0,
            parts: 0,
            tool_asks: Vec::new(),
            paused: Default::default(),
            began: Timestamp::UNIX_EPOCH,
            asks: Default::default(),
            holds: Default::default(),
            last_refusal: None,
            followers: Default::default(),
            blinded: Vec::new(),
            now: 0,
            time_runs_out: None,
            cpu_carry: 0,
            output_bytes: 0,
            has_begun: false,
            cancelled: false,
            read_cache: true,
            reach: Vec::new(),
            converted: Default::default(),
            journal: Journal::default(),
        };
        // A task that was done as an `each` keeps its elements' outputs, whatever the plan now says.
        for saved in saved_nodes.iter().filter(|saved| {
            saved.state.status == TaskStatus::Done && saved.state.more.as_ref().is_some_and(|more| more.items.is_some())
        }) {
            run.find(&saved.path, false).into_iter().for_each(|id| run.nodes[id].role = Role::Each);
        }
        for saved in saved_nodes.drain(..) {
            if let Some(id) = run.find(&saved.path, true) {
                run.output_bytes += saved.output.as_ref().map_or(0, |output| output.as_str().len());
                let node = &mut run.nodes[id];
                (node.state, node.output, node.recorded) = (saved.state, saved.output, true);
                node.stored = node.row_bytes();
            }
        }
        for id in 0..run.nodes.len() {
            if run.nodes[id].is_done() && run.nodes[id].more().items.is_some() {
                run.nodes[id].output = Some(run.outputs_of_elements(id));
            }
        }
        for (path, hash) in receipts {
            if let Some(id) = run.find(&path, true) {
                run.nodes[id].extra_mut().receipts.insert(hash);
            }
        }
        for (ticket, saved) in holds {
            let node = run.find(&saved.path, true).unwrap_or(ROOT);
            run.open_hold(ticket, OpenHold { attempt: None, node, saved, clamp: None });
        }
        run.held_on_disk = *run.nodes[ROOT].held();
        run
    }

    /// Accounts for the death of the run's process: its holds are charged, and the attempts that it
    /// was in count as interrupted. Does nothing to a run that ended in order.
    pub fn recover(&mut self) {
        if self.state.status != RunStatus::Running {
            return;
        }
        self.state.status = RunStatus::Interrupted;
        self.journal.raise(Urgency::Now);
        self.charge_open_holds();
        for id in 1..self.nodes.len() {
            let node = &mut self.nodes[id];
            if node.state.status == TaskStatus::Running {
                node.state.status = if node.is_part() { TaskStatus::Done } else { TaskStatus::Waiting };
                node.state.more.iter_mut().for_each(|more| more.progress = None);
                if matches!(node.role, Role::Leaf | Role::Tool)
                    && (self.recipe_of(id).reports_usage || self.is_unmetered(id))
                {
                    self.mark_incomplete(id);
                }
                self.touch(id, Urgency::Now);
            }
        }
    }

    /// Ends a run that no process has as `cancelled`.
    pub fn abandon(&mut self) {
        if matches!(self.state.status, RunStatus::Interrupted | RunStatus::Paused | RunStatus::Queued) {
            self.state.status = RunStatus::Cancelled;
            self.wind_down(ROOT, true);
        }
    }
}
