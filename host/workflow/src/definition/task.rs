use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use stipend_budget::Budget;

use super::{Agent, Component, Decider, NativeCommand, Retry, Turn, is_default};
use crate::{Json, expression::Expression};

/// The queue of a task that names none.
pub const DEFAULT_QUEUE: &str = "default";

/// One piece of work in a workflow, or one candidate in a [`Race`].
///
/// Each method sets the key of the same name in a workflow file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Task {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) component: Option<Component>,
    #[serde(skip_serializing_if = "is_default", deserialize_with = "present")]
    pub(crate) input: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) input_from: Option<Expression>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) after: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) when: Option<Expression>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) timeout: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) idle: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) memory: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) retry: Retry,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) budget: Option<Arc<Budget>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) reports_usage: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) providers: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) credentials: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) allow: Option<Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) idempotent: bool,
    /// The oldest entry that may be reused.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) cache: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) each: Option<Each>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) max_failures: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) item_budget: Option<Arc<Budget>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) rounds: Option<Box<Loop>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) race: Option<Box<Race>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) agent: Option<Box<Agent>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) turn: Option<Box<Turn>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) decision: Option<Arc<Decider>>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) command: Option<Arc<NativeCommand>>,
    /// What a person is asked first. Empty for the usual words.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) approval: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) answer_within: Option<Duration>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) queue: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) gateway: bool,
}

/// Keeps an input of `null` apart from no input.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Each {
    From(Expression),
    List(Arc<[Json]>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Loop {
    pub(crate) check: Component,
    pub(crate) rounds: u32,
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Task {
    /// A task that runs `component`.
    pub fn new(component: &Component) -> Self {
        Self { component: Some(component.clone()), ..Self::default() }
    }

    /// A task whose output is that of the winner of `race`. The candidates and checks share `budget`.
    pub fn race(race: Race, budget: Budget) -> Self {
        Self { race: Some(Box::new(race)), ..Self::default() }.budget(budget)
    }

    /// A task whose attempts are the turns of `agent`.
    pub fn agent(agent: Agent) -> Self {
        Self { agent: Some(agent.into()), ..Self::default() }
    }

    /// A task that asks a model one question about its input. Its output is `{"answer": …}`.
    pub fn decision(decider: Decider) -> Self {
        Self { decision: Some(decider.into()), ..Self::default() }
    }

    /// A task that runs a program outside the sandbox, if the host's settings allow that.
    pub fn command(command: NativeCommand) -> Self {
        Self { command: Some(command.into()), ..Self::default() }
    }

    /// A task that runs no code, and is charged the requests that a server's gateway takes.
    #[doc(hidden)]
    pub fn gateway() -> Self {
        Self { gateway: true, ..Self::default() }
    }

    /// Runs it on a worker of this queue, where there are workers.
    pub fn queue(self, name: impl Into<String>) -> Self {
        Self { queue: Some(name.into()), ..self }
    }

    /// The limits of each turn of an agent.
    pub fn turn(self, turn: Turn) -> Self {
        Self { turn: Some(turn.into()), ..self }
    }

    /// Has a person approve the task, or each call of the tool, by answering `question`. If that is
    /// empty, the host words it.
    pub fn approval(self, question: impl Into<String>) -> Self {
        Self { approval: Some(question.into()), ..self }
    }

    /// Fails the task if one of its questions or approvals waits longer than this.
    pub fn answer_within(self, time: Duration) -> Self {
        Self { answer_within: Some(time), ..self }
    }

    /// What the guest is given. The default is `null`.
    pub fn input(self, input: impl Into<Json>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// A CEL expression in place of `input`.
    pub fn input_from(self, expression: &str) -> Self {
        Self { input_from: Some(expression.into()), ..self }
    }

    /// The tasks that must be done first, and whose outputs it may read.
    pub fn after(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { after: strings(keys), ..self }
    }

    /// A CEL expression that skips the task if it is false.
    pub fn when(self, expression: &str) -> Self {
        Self { when: Some(expression.into()), ..self }
    }

    /// The longest that one attempt may take. The default is 10 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// The longest silence: no progress, report, output or reply bytes.
    pub fn idle(self, idle: Duration) -> Self {
        Self { idle: Some(idle), ..self }
    }

    /// The bytes that all its memories and tables may take. The default is 256 MiB.
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: Some(bytes), ..self }
    }

    /// How often it may fail.
    pub fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Limits on this task alone, all its elements together, inside the run's budget.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget: Some(budget.into()), ..self }
    }

    /// It promises to report usage, so an attempt that could not leaves the totals incomplete.
    pub fn reports_usage(self) -> Self {
        Self { reports_usage: true, ..self }
    }

    /// The model providers that it may call.
    pub fn providers(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { providers: Some(strings(names)), ..self }
    }

    /// The services that it may call with the host's credentials.
    pub fn credentials(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { credentials: Some(strings(names)), ..self }
    }

    /// The other origins that it may reach.
    pub fn allow(self, origins: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { allow: Some(strings(origins)), ..self }
    }

    /// Running it again is harmless, so a resume needs no leave.
    pub fn idempotent(self) -> Self {
        Self { idempotent: true, ..self }
    }

    /// Reuses an earlier success of the same work, if it is no older than `max_age`.
    pub fn cache(self, max_age: Option<Duration>) -> Self {
        Self { cache: Some(max_age.unwrap_or(Duration::MAX)), ..self }
    }

    /// Runs one instance for each of `items`.
    pub fn each(self, items: impl IntoIterator<Item = impl Into<Json>>) -> Self {
        Self { each: Some(Each::List(items.into_iter().map(Into::into).collect())), ..self }
    }

    /// Runs one instance for each element of the list that a CEL expression gives.
    pub fn each_from(self, expression: &str) -> Self {
        Self { each: Some(Each::From(expression.into())), ..self }
    }

    /// How many elements may fail without failing the task. The default is 0.
    pub fn max_failures(self, max_failures: u32) -> Self {
        Self { max_failures, ..self }
    }

    /// Limits on each element alone.
    pub fn item_budget(self, budget: Budget) -> Self {
        Self { item_budget: Some(budget.into()), ..self }
    }

    /// Runs again with feedback until `check` accepts the output, for at most `rounds` rounds. This
    /// is `loop` in a workflow file.
    pub fn until(self, check: &Component, rounds: u32) -> Self {
        Self { rounds: Some(Box::new(Loop { check: check.clone(), rounds })), ..self }
    }

    pub(crate) fn detached(self, input: Option<Json>) -> Self {
        let alone = Self { after: Vec::new(), when: None, cache: None, approval: None, answer_within: None, ..self };
        if input.is_none() {
            return alone;
        }
        // It is its own one element, so both budgets hold.
        let budget = match (&alone.budget, &alone.item_budget) {
            (Some(whole), Some(item)) => {
                let tighter =
                    item.limits().filter(|&(dimension, limit)| whole.limit(dimension).is_none_or(|own| limit < own));
                Some(
                    tighter
                        .fold((**whole).clone(), |budget, (dimension, limit)| budget.with(dimension, Some(limit)))
                        .into(),
                )
            }
            (whole, item) => whole.clone().or(item.clone()),
        };
        Self { input, input_from: None, each: None, max_failures: 0, budget, item_budget: None, ..alone }
    }

    pub(crate) fn candidates(&self) -> &[(String, Task)] {
        self.race.as_ref().map_or(&[], |race| &race.candidates)
    }
}

/// Several ways to do one task, of which one wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Race {
    pub(crate) check: Option<Component>,
    pub(crate) pick: Pick,
    pub(crate) concurrency: u32,
    pub(crate) candidates: Vec<(String, Task)>,
}

/// Which candidate wins a race.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    /// The first to be accepted. The rest are interrupted.
    #[default]
    First,
    /// The accepted one with the highest score, once all have run.
    Best,
}

impl Race {
    /// A race with no candidates and no check.
    pub fn new(pick: Pick) -> Self {
        Self { check: None, pick, concurrency: 2, candidates: Vec::new() }
    }

    /// Judges each candidate's output. Without one, every success is accepted.
    pub fn check(self, check: &Component) -> Self {
        Self { check: Some(check.clone()), ..self }
    }

    /// How many candidates run at once. The default is 2.
    pub fn concurrency(self, concurrency: u32) -> Self {
        Self { concurrency, ..self }
    }

    /// Adds a candidate. What it does not set, it takes from the race's task.
    pub fn candidate(mut self, key: impl Into<String>, task: Task) -> Self {
        self.candidates.push((key.into(), task));
        self
    }
}
