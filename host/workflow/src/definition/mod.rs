//! What a workflow is, whether it was read from a file or built in code.

mod agent;
mod component;
mod each_file;
mod file;
mod file_agent;
mod native;
mod plan;
mod resources;
mod retry;
mod step;
mod task;
mod validate;
mod validate_agent;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use stipend_budget::Budget;

pub use self::{
    agent::{ASK_TOOL, Agent, Answers, Decider, Persona, Router, Tool, Turn, split_model},
    component::{Component, MAX_COMPONENT_BYTES},
    file::{WrittenBudget, WrittenDuration, WrittenJson, parse_size},
    native::{NativeCommand, Worktree},
    plan::Plan,
    resources::Attachments,
    retry::{Backoff, Retry},
    step::{AgentStep, Code, Reach, Step, StepId, ToolStep},
    task::{DEFAULT_QUEUE, Pick, Race, Task},
    validate::{MAX_ELEMENTS, check_queue_name},
};
pub(crate) use self::{
    step::{DEFAULT_MEMORY, DEFAULT_TIMEOUT, Recipe},
    task::Each,
};
use crate::Source;

/// Tasks, their dependencies and the budget over them all.
///
/// Nothing is checked until it is run or made into a [`Plan`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workflow {
    pub(crate) name: String,
    pub(crate) concurrency: u32,
    pub(crate) stop_on_error: bool,
    pub(crate) budget: Budget,
    pub(crate) tasks: IndexMap<String, Task>,
    /// A key that was given to two tasks.
    #[serde(skip)]
    repeated: Option<String>,
    /// The file that it came from, for errors to point into.
    #[serde(skip)]
    source: Option<Source>,
    #[serde(skip)]
    files: BTreeSet<PathBuf>,
    #[serde(skip)]
    attachments: Attachments,
}

impl Workflow {
    /// A workflow with no tasks and no limits.
    pub fn new(name: impl Into<String>) -> Self {
        let (name, budget, tasks) = (name.into(), Budget::new(), IndexMap::new());
        Self {
            name,
            concurrency: 8,
            stop_on_error: true,
            budget,
            tasks,
            repeated: None,
            source: None,
            files: BTreeSet::new(),
            attachments: Attachments::default(),
        }
    }

    /// Sets the limits over the whole run and all its resumes.
    #[must_use]
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Sets how many attempts run at once. The default is 8.
    #[must_use]
    pub fn concurrency(self, concurrency: u32) -> Self {
        Self { concurrency, ..self }
    }

    /// Sets whether the first task to fail for good cancels the others. The default is true.
    #[must_use]
    pub fn stop_on_error(self, stop_on_error: bool) -> Self {
        Self { stop_on_error, ..self }
    }

    /// Adds a task. Ready tasks start in the order they were added.
    #[must_use]
    pub fn task(mut self, key: impl Into<String>, task: Task) -> Self {
        if let (position, Some(_)) = self.tasks.insert_full(key.into(), task) {
            self.repeated = self.tasks.get_index(position).map(|(key, _)| key.clone());
        }
        self
    }

    /// Keeps only the task `key`, with `input` in place of its own and nothing to wait for.
    pub fn only(mut self, key: &str, input: Option<crate::Json>) -> Option<Self> {
        let task = self.tasks.swap_remove(key)?.detached(input);
        self.tasks.clear();
        Some(self.task(key, task))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its own limits.
    pub fn limits(&self) -> &Budget {
        &self.budget
    }

    /// The files that its components were read from.
    pub fn component_files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(PathBuf::as_path)
    }

    /// Its tasks' keys, in order.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tasks.keys().map(String::as_str)
    }
}

/// Two workflows are the same if they do the same, wherever their files are.
impl PartialEq for Workflow {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.concurrency, self.stop_on_error, &self.budget)
            == (&other.name, other.concurrency, other.stop_on_error, &other.budget)
            && self.tasks.iter().eq(&other.tasks)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
