//! The scheduler: one run as a state machine, with no I/O.
//!
//! The run, its tasks, their elements and their candidates are nodes of one tree. Every node is a
//! budget scope under its parent's, and every leaf asks for attempts in the same way, so admission,
//! cancellation, receipts and resume are each written once.

mod admission;
mod attempt;
mod cache;
mod context;
mod each;
mod ending;
mod handover;
mod journal;
mod limits;
mod node;
mod parts;
mod people;
mod race;
mod requests;
mod restore;
mod resume;
mod spending;
mod tenancy;
mod view;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, VecDeque},
    sync::Arc,
};

use jiff::Timestamp;
use stipend_budget::Usage;

use self::{
    attempt::Attempt,
    journal::Journal,
    node::{Node, NodeId, Order, ROOT},
    requests::{Ask, OpenHold},
};
pub use self::{
    attempt::{AttemptId, Launch, MAX_OUTPUT_BYTES, Outcome},
    journal::Urgency,
    parts::Part,
    people::ReplyRefusal,
    requests::{Billed, Decision},
    resume::{Resume, ResumeRefusal},
    spending::Reported,
};
use crate::{Account, Digest, Json, Plan, RunState, RunStatus, Ticket, expression::Converted};

/// What the driver must do once the [`crate::Changes`] that came with it are on disk.
#[derive(Debug)]
pub enum Command {
    /// Run a guest, and tell [`Run::finish`] how it ended.
    Launch(Launch),
    /// Answer a request that asked for a hold.
    Answer(Ticket, Decision),
}

/// One run. Its times are milliseconds since the present invocation began.
pub struct Run {
    plan: Arc<Plan>,
    id: Arc<str>,
    input: Json,
    /// Its `usage` is only brought up to date from the root's when it is written.
    state: RunState,
    /// The root, then the tasks in order, then whatever has been opened under them.
    nodes: Vec<Node>,
    /// For each task, how many of its dependencies are not done.
    pending: Vec<u32>,
    /// Nearest first.
    accounts: Vec<Account>,
    /// The position of the tenant among them.
    tenant: Option<usize>,
    /// What the accounts' `held` includes of this run's, as the ledger has them.
    held_on_disk: Usage,

    /// Tasks whose dependencies are done, to be judged.
    unblocked: VecDeque<u32>,
    ready: BinaryHeap<Reverse<(Order, NodeId)>>,
    backoff: BinaryHeap<Reverse<(u64, NodeId)>>,
    attempts: BTreeMap<AttemptId, Attempt>,
    /// How many of those are parts of another, and so take no slot.
    parts: usize,
    next_attempt: u64,
    tool_asks: Vec<(Ticket, AttemptId)>,
    paused: BTreeSet<NodeId>,
    asks: BTreeMap<Ticket, Ask>,
    holds: BTreeMap<Ticket, OpenHold>,
    last_refusal: Option<String>,
    /// For each cache key that some node is working on, the nodes that wait for its result.
    followers: HashMap<Digest, Vec<NodeId>>,
    /// Nodes whose usage turned incomplete while they were being interrupted.
    blinded: Vec<NodeId>,

    /// How many attempts may run at once. 0 once it drains.
    concurrency: usize,
    /// Whose tasks run in this process. `None` is every queue's.
    queues: Option<Arc<[String]>>,
    /// The tasks that could start on another queue.
    elsewhere: Vec<u32>,

    began: Timestamp,
    /// The milliseconds from the run's start to `began`.
    offset: u64,
    now: u64,
    /// When the earliest `time` limit is reached, if nothing ends first.
    time_runs_out: Option<u64>,
    /// Processor time short of a whole millisecond, in nanoseconds.
    cpu_carry: u64,
    output_bytes: usize,
    has_begun: bool,
    cancelled: bool,
    read_cache: bool,
    /// By step, what its reach comes to under the host's settings.
    reach: Vec<String>,
    converted: Converted,
    random: fastrand::Rng,
    journal: Journal,
}

impl Run {
    /// Begins an invocation. `reach` describes what each step's reach comes to on this host, which
    /// is part of a cache key.
    pub fn begin(&mut self, input: Json, read_cache: bool, reach: Vec<String>) {
        (self.input, self.read_cache, self.reach) = (input, read_cache, reach);
        (self.has_begun, self.nodes[ROOT].running) = (true, 1);
        for task in 0..self.pending.len() as u32 {
            let pending =
                self.plan.wiring(task).after.iter().filter(|&&other| !self.task_node(other).is_done()).count();
            self.pending[task as usize] = pending as u32;
            if !self.task_node(task).has_ended() {
                self.count_as_open(node::of_task(task));
                self.unblocked.extend((self.pending[task as usize] == 0).then_some(task));
            }
        }
        self.journal.raise(Urgency::Now);
    }

    /// Says what the time of day was at 0 on its clock, by which questions expire.
    pub fn set_origin(&mut self, began: Timestamp) {
        let start = self.state.invocations.first().map_or(began, |first| first.started);
        (self.began, self.offset) = (began, began.duration_since(start).as_millis().try_into().unwrap_or(0));
    }

    /// Ends the run as `cancelled`, unless a limit or a failure has stopped it already.
    pub fn cancel(&mut self, now: u64) {
        self.set_time(now);
        if !self.nodes[ROOT].stopped && !self.has_ended() {
            self.cancelled = true;
            self.wind_down(ROOT, true);
            self.catch_up();
        }
    }

    /// Whether it is ending because someone cancelled it.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled
    }

    /// Whether the invocation is over.
    pub fn has_ended(&self) -> bool {
        self.state.status != RunStatus::Running
    }

    /// Its plan.
    pub fn plan(&self) -> &Arc<Plan> {
        &self.plan
    }

    /// When [`Self::tick`] next has something to do.
    pub fn next_deadline(&self) -> Option<u64> {
        let retry = self.backoff.peek().map(|Reverse((due, _))| *due);
        [retry, self.time_runs_out, self.journal.write_by].into_iter().flatten().min()
    }

    /// Counts the time that has passed, and wakes the tasks whose backoff is over.
    pub fn tick(&mut self, now: u64) {
        self.set_time(now);
        while let Some(&Reverse((due, node))) = self.backoff.peek()
            && due <= self.now
        {
            self.backoff.pop();
            self.make_ready(node);
        }
        if self.journal.write_by.take_if(|due| *due <= self.now).is_some() {
            self.journal.raise(Urgency::Now);
        }
        self.expire_questions();
        self.time_runs_out = None;
        let running: Vec<NodeId> = self.attempts.values().map(|attempt| attempt.node).collect();
        for node in [ROOT].into_iter().chain(running) {
            self.count_time(node);
            if self.nodes[ROOT].open > 0 {
                self.enforce(node);
                self.watch_time(node);
            }
        }
        self.catch_up();
    }

    fn set_time(&mut self, now: u64) {
        self.now = self.now.max(now);
    }

    /// Does what an event left over, from a queue, so that a deep graph needs no deep stack.
    fn catch_up(&mut self) {
        loop {
            if let Some(node) = self.blinded.pop() {
                self.enforce(node);
            } else if let Some(task) = self.unblocked.pop_front() {
                self.open_task(task);
            } else {
                return;
            }
        }
    }

    fn task_node(&self, task: u32) -> &Node {
        &self.nodes[node::of_task(task)]
    }
}
