//! A run as people and programs see it.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_budget::{Budget, Usage};

use crate::{Json, Notice, Problem, Question, RunStatus, TaskStatus};

/// Where a run stands, or how it ended. It serializes as what `--json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunResult {
    /// Its ID.
    pub run: String,
    /// Its account, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// Its workflow's name.
    pub workflow: String,
    /// Where it stands.
    pub status: RunStatus,
    /// How often it was resumed.
    pub resumes: u64,
    /// Its limits now.
    pub budget: Budget,
    /// What is settled, over all invocations.
    pub usage: Usage,
    /// Its tasks, in order.
    pub tasks: IndexMap<String, TaskResult>,
    /// The first start and each resume.
    pub invocations: Vec<Invocation>,
    /// What ended the latest invocation.
    pub errors: Vec<Problem>,
    /// What a person should know of it.
    pub warnings: Vec<Notice>,
    /// What waits for a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    /// Only its totals are left, and it cannot be resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub purged: bool,
    /// A resume needs leave to repeat work that may have had effects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_replay: bool,
}

impl RunResult {
    /// The output of `task`, once it is done.
    pub fn output(&self, task: &str) -> Option<&Json> {
        self.tasks.get(task)?.output.as_ref()
    }

    /// Leaves out what can be large: outputs, and the elements of batches.
    pub fn abridge(&mut self) {
        self.tasks.values_mut().for_each(|task| (task.output, task.items) = (None, None));
    }

    /// Whether it failed, and a budget is among the causes.
    pub fn hit_budget(&self) -> bool {
        self.status == RunStatus::Failed && self.errors.iter().any(Problem::is_budget)
    }
}

/// The first start of a run, or one resume.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    /// When it began, which is also when its limits took hold.
    pub started: Timestamp,
    /// The limits that it ran under.
    pub budget: Budget,
    /// What it alone spent.
    pub usage: Usage,
}

/// One task, or one element of an `each`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskResult {
    /// Where it stands.
    pub status: TaskStatus,
    /// Its output, once it is done.
    pub output: Option<Json>,
    /// Whether the output came from the cache.
    pub cached: bool,
    /// What it has spent.
    pub usage: Usage,
    /// Why it failed.
    pub error: Option<Box<Problem>>,
    /// Its last progress message, while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<String>,
    /// Its elements, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<TaskResult>>,
    /// Its candidates, in order.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub candidates: Option<Box<IndexMap<String, CandidateResult>>>,
    /// The tools that its agent has called.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolResult>,
}

/// One tool or subagent, over all its calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolResult {
    /// Its name.
    pub name: String,
    /// What it has spent, which its agent's usage includes.
    pub usage: Usage,
    /// A subagent's own tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<ToolResult>,
}

/// One candidate of a race.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CandidateResult {
    /// How it did.
    pub status: Standing,
    /// What it and its check have spent.
    pub usage: Usage,
    /// The check's score.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The check's feedback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
    /// Why it failed.
    pub error: Option<Box<Problem>>,
}

named_enum! {
    /// How a candidate did.
    Standing {
        /// It has not started yet.
        Waiting = "waiting",
        /// It or its check is running.
        Running = "running",
        /// It was accepted, in a race that is not decided.
        Accepted = "accepted",
        /// Its output is the task's.
        Winner = "winner",
        /// It was not accepted, or was outscored.
        Rejected = "rejected",
        /// It or its check failed.
        Failed = "failed",
        /// It was interrupted.
        Cancelled = "cancelled",
        /// It never started.
        Skipped = "skipped",
    }
}

/// One task's place in a run's graph and timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TaskOutline {
    /// Its key.
    pub key: String,
    /// The tasks that it waits for.
    pub after: Vec<String>,
    /// Its control flow, in a few words each.
    pub traits: Vec<String>,
    /// Where it stands.
    pub status: TaskStatus,
    /// What it has spent.
    pub usage: Usage,
    /// When it first ran.
    pub started: Option<Timestamp>,
    /// When it ended, if it ran and has.
    pub ended: Option<Timestamp>,
    /// For an `each`, how far it has come.
    pub items: Option<ItemCounts>,
}

/// The elements of an `each`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct ItemCounts {
    pub total: u32,
    pub done: u32,
    pub failed: u32,
}

/// A quick look at a live run, whatever its size.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// Its limits.
    pub budget: Budget,
    /// What is settled.
    pub usage: Usage,
    /// The worst case of the requests that are out.
    pub held: Usage,
    /// How many tasks it has.
    pub tasks: usize,
    /// How many of them have ended.
    pub ended: usize,
    /// The tasks that are in an attempt.
    pub active: Vec<Activity>,
}

/// A task that is in an attempt.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Activity {
    /// Its key.
    pub task: String,
    /// What it has spent.
    pub usage: Usage,
    /// Its last progress message.
    pub progress: Option<String>,
    /// For an `each`: how many elements have ended, and how many there are.
    pub items: Option<(u32, u32)>,
}

/// Something that happened in a run. It is on disk by the time it is seen.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Event {
    /// An attempt was admitted. `task` is a path, such as `rows[3]` for an element.
    Started { task: std::sync::Arc<str>, attempt: u32 },
    /// A guest called `progress`.
    Progress { task: std::sync::Arc<str>, message: String },
    /// An attempt failed, and another follows.
    Retrying { task: std::sync::Arc<str>, error: Box<Problem>, wait_ms: u64 },
    /// A task, element or candidate ended.
    Ended { task: std::sync::Arc<str>, status: TaskStatus, cached: bool, error: Option<Box<Problem>> },
    /// A task has come to wait for a person.
    Asked { question: Box<Question> },
    /// A warning, or a limit that tripped, with the totals of the run.
    Notice { notice: Notice, usage: Box<Usage> },
    /// The watcher fell behind, and this many events were dropped.
    Missed { count: u64 },
}
