//! What the ledger keeps of a run. Changing these types changes the ledger's format.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_budget::{Budget, DimensionSet, Report, Usage, compact};

use crate::{Account, Digest, Json, Notice, Problem, Question, Reply, definition::is_default};

named_enum! {
    /// Where a run stands.
    #[derive(Default)]
    RunStatus {
        /// A live process owns it.
        #[default]
        Running = "running",
        /// It waits for a worker.
        Queued = "queued",
        /// Its process died.
        Interrupted = "interrupted",
        /// It waits for a person, with no process.
        Paused = "paused",
        /// Every task is done or skipped.
        Done = "done",
        /// A task failed, or a limit tripped.
        Failed = "failed",
        /// Someone cancelled it.
        Cancelled = "cancelled",
    }
}

impl RunStatus {
    /// Whether it goes on by itself.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Queued)
    }
}

named_enum! {
    /// Where a task or element stands.
    #[derive(Default)]
    TaskStatus {
        /// Not started, or between attempts.
        #[default]
        Waiting = "waiting",
        /// In an attempt.
        Running = "running",
        /// It waits for a person.
        Paused = "paused",
        /// It has its output.
        Done = "done",
        /// It failed for good.
        Failed = "failed",
        /// Its `when` was false, or a dependency has no output.
        Skipped = "skipped",
        /// Something else ended it.
        Cancelled = "cancelled",
    }
}

impl TaskStatus {
    /// Whether nothing more will happen to it before a resume.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed | Self::Skipped | Self::Cancelled)
    }
}

/// The state of a run as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunState {
    /// Where it stands.
    pub status: RunStatus,
    /// Its limits now.
    pub budget: Budget,
    /// Its totals.
    #[serde(with = "compact")]
    pub usage: Usage,
    /// Its first start and each resume.
    pub invocations: Vec<SavedInvocation>,
    /// The limits of the run and its accounts that ended the latest invocation.
    pub problems: Vec<Problem>,
    /// The warnings of the latest invocation.
    pub warnings: Vec<Notice>,
    pub(crate) warned: DimensionSet,
    /// Makes its idempotency keys differ from those of a run with the same ID in another ledger.
    pub(crate) salt: u64,
    /// The number of its last request or tool call.
    pub(crate) tickets: u64,
    /// The bytes of logs that it has kept.
    pub(crate) logged: u64,
    /// The number of its last question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) questions: u64,
    /// The bytes that it counts against its tenant's storage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stored: u64,
    /// When it was last saved at rest. Its invocations do not say, since it may have waited within one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rested: Option<Timestamp>,
}

/// The first start of a run, or one resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedInvocation {
    /// When it began, which is also when its limits took hold.
    pub started: Timestamp,
    /// The limits that it ran under.
    pub budget: Budget,
    /// What it alone spent.
    #[serde(with = "compact")]
    pub usage: Usage,
}

/// The state of a task, an element or a candidate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NodeState {
    pub(crate) status: TaskStatus,
    #[serde(with = "compact")]
    pub(crate) usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) failures: u32,
    /// It was in an attempt when something else ended it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) in_attempt: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cached: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) logged: u32,
    /// Of an element's value or a candidate's code, so that a corrected workflow inherits no result
    /// that belongs to another.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) fingerprint: u64,
    /// Of a task: when it first ran and last ended, in milliseconds from the run's start.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) span: Option<(u64, u64)>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) more: Option<Box<MoreState>>,
}

/// The state that most nodes never have, boxed because a run may have a million.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct MoreState {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) problems: Vec<Problem>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) progress: Option<String>,
    /// How often it was sent back with `--redo`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) generation: u32,
    /// It was named in `--redo`, so no cache entry answers it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) redone: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) feedback: Option<Arc<str>>,
    /// The rounds that were rejected.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) round: u32,
    /// The node's output is a draft that waits for its check.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) drafted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) winner: Option<String>,
    /// How many elements it has. Its output is then their outputs, and is not stored again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) items: Option<u32>,
    /// The ledger has replies for it to replay.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_replies: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) warned: DimensionSet,
    /// Every question that it has asked, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) questions: Vec<SavedQuestion>,
    /// Its native command has come to the gateway in this attempt, so the meter sees what it spends.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) routed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedQuestion {
    pub(crate) question: Question,
    /// The tool call that it decides. Empty for the task's own approval.
    pub(crate) about: String,
    pub(crate) reply: Option<Reply>,
    /// False once it has expired, or the work that it was about has started over.
    pub(crate) is_current: bool,
}

/// What a check says of an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(expecting = "an object")]
pub(crate) struct Verdict {
    pub(crate) accept: bool,
    pub(crate) feedback: Option<String>,
    pub(crate) score: Option<f64>,
}

/// One task, element or candidate, by its path: `task`, `task[3]` or `task[3]/candidate`.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct SavedNode {
    pub path: Arc<str>,
    pub state: NodeState,
    pub output: Option<Json>,
}

named_enum! {
    /// Who counted a charge.
    #[derive(PartialOrd, Ord)]
    ChargeSource {
        /// The host: attempts, resumes and time.
        Host = "host",
        /// The task.
        Reported = "reported",
        /// A tenant's task. No account above the tenant is charged.
        Tenant = "tenant",
        /// The provider.
        Metered = "metered",
        /// Nobody: it is a request's worst case.
        Estimated = "estimated",
    }
}

/// What one task spent on one model between two commits. Every total is a sum of charges.
#[derive(Clone, Debug, PartialEq)]
pub struct Charge {
    /// Empty for the run's own time and resumes.
    pub task: Arc<str>,
    /// `provider/model`, or empty.
    pub model: Arc<str>,
    /// Who counted it.
    pub source: ChargeSource,
    /// The amounts.
    pub usage: Usage,
}

/// The number of a request within its run.
pub type Ticket = u64;

/// A request that is out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedHold {
    /// The node that asked.
    pub path: Arc<str>,
    /// `provider/model`.
    pub model: Arc<str>,
    /// Its worst case.
    #[serde(with = "compact")]
    pub worst: Usage,
}

/// A reply that was paid for, kept until its attempt ends by itself.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct SavedReply {
    /// The hash of the request that it answers.
    pub key: Digest,
    pub status: u16,
    pub content_type: String,
    pub body: Vec<u8>,
}

/// A reply to keep, or with `None` all of a node's to drop.
pub type ReplyChange = Option<(Ticket, SavedReply)>;

named_enum! {
    /// Where a log entry came from.
    Stream {
        /// The guest's standard output.
        Stdout = "stdout",
        /// The guest's standard error.
        Stderr = "stderr",
        /// The guest's `progress`.
        Progress = "progress",
        /// An agent's conversation.
        Transcript = "transcript",
        /// The host: why an attempt failed, or that a log was cut.
        Host = "host",
    }
}

/// Some of what an attempt printed.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct LogEntry {
    pub path: Arc<str>,
    pub attempt: u32,
    pub stream: Stream,
    pub bytes: Vec<u8>,
}

/// What another process asks of a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mail {
    /// End it.
    Cancel,
    /// Take a person's reply to a question.
    #[allow(missing_docs)]
    Reply { number: u64, reply: Reply, at: Timestamp },
    /// Count usage that became known late.
    #[allow(missing_docs)]
    Report { path: String, receipt: String, report: Report },
}

/// A run as the ledger has it.
#[derive(Debug, Default)]
#[allow(missing_docs)]
pub struct Saved {
    pub state: RunState,
    pub nodes: Vec<SavedNode>,
    pub receipts: Vec<(Arc<str>, u128)>,
    pub holds: Vec<(Ticket, SavedHold)>,
}

/// What must be written, all or nothing, before a run's commands are carried out.
#[derive(Debug, Default)]
pub struct Changes {
    /// The run's state, if anything changed.
    pub state: Option<RunState>,
    /// Its accounts, with the charges and holds below added in.
    pub accounts: Vec<Account>,
    /// Nodes to write.
    pub nodes: Vec<SavedNode>,
    /// Charges to add.
    pub charges: Vec<Charge>,
    /// The hashes of new receipts, with their nodes.
    pub receipts: Vec<(Arc<str>, u128)>,
    /// Holds to add, or with `None` to remove, in order.
    pub holds: Vec<(Ticket, Option<SavedHold>)>,
    /// Changes to nodes' replies, in order.
    pub replies: Vec<(Arc<str>, ReplyChange)>,
    /// Log entries to add.
    pub logs: Vec<LogEntry>,
    /// Entries to add to conversations, each with its conversation's name.
    pub transcript: Vec<(Arc<str>, Json)>,
    /// Outputs for the cache.
    pub cache: std::collections::BTreeMap<Digest, Json>,
}
