//! The workflow file, as people write it.

use std::{fmt, sync::Arc, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, de};
use stipend_budget::{Budget, Dimension, parse_duration};

use super::{
    Attachments, Backoff, Component, Each, NativeCommand, Pick, Race, Retry, Task, Workflow, Worktree,
    file_agent::{AgentFile, DecisionFile, TurnFile},
    resources::Resources,
    task::Loop,
};
use crate::{DefinitionError, Json, Place, Source};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WorkflowFile {
    name: Option<String>,
    concurrency: Option<Count>,
    stop_on_error: Option<bool>,
    budget: Option<WrittenBudget>,
    #[serde(default)]
    tasks: IndexMap<String, TaskFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table of a task's settings")]
pub(super) struct TaskFile {
    key: Option<String>,
    pub(super) description: Option<String>,
    pub(super) parameters: Option<WrittenJson>,
    component: Option<String>,
    input: Option<WrittenJson>,
    input_from: Option<String>,
    after: Vec<String>,
    when: Option<String>,
    timeout: Option<WrittenDuration>,
    idle: Option<WrittenDuration>,
    memory: Option<WrittenSize>,
    retry: RetryFile,
    budget: Option<WrittenBudget>,
    reports_usage: bool,
    providers: Option<Vec<String>>,
    credentials: Option<Vec<String>>,
    allow: Option<Vec<String>>,
    idempotent: bool,
    cache: Option<Switch<CacheFile>>,
    each: Option<toml::Value>,
    each_file: Option<String>,
    max_failures: Option<Count>,
    item_budget: Option<WrittenBudget>,
    r#loop: Option<LoopFile>,
    race: Option<RaceFile>,
    candidates: Vec<TaskFile>,
    agent: Option<Box<AgentFile>>,
    turn: Option<Box<TurnFile>>,
    decision: Option<Box<DecisionFile>>,
    command: Option<Vec<String>>,
    worktree: Option<Switch<Worktree>>,
    approval: Option<Switch<String>>,
    answer_within: Option<WrittenDuration>,
    queue: Option<String>,
}

/// `true` for the default of `T`, `false` for none, or a `T`.
struct Switch<T>(Option<T>);

impl<'de, T: de::DeserializeOwned + Default> Deserialize<'de> for Switch<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::Boolean(is_on) => Ok(Self(is_on.then(T::default))),
            other => {
                other.try_into().map(|value| Self(Some(value))).map_err(|error| de::Error::custom(error.message()))
            }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { attempts = 3 }")]
struct RetryFile {
    attempts: Option<Count>,
    delay: Option<WrittenDuration>,
    backoff: Option<Backoff>,
    max_delay: Option<WrittenDuration>,
    jitter: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "true, false or a table such as { max_age = \"7d\" }")]
struct CacheFile {
    max_age: Option<WrittenDuration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { check = \"review.wasm\", rounds = 5 }")]
struct LoopFile {
    check: String,
    rounds: Option<Count>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { check = \"review.wasm\", pick = \"best\" }")]
struct RaceFile {
    check: Option<String>,
    pick: Option<Pick>,
    concurrency: Option<Count>,
}

/// Defines a value that is read from a TOML scalar's text, so that its error points at the value.
macro_rules! written {
    ($(#[$doc:meta])* $visibility:vis $name:ident($inner:ty) = $parse:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name($visibility $inner);

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                de::DeserializeSeed::deserialize(Scalar($parse), deserializer).map(Self)
            }
        }
    };
}

written!(Count(u32) = |text: &str| text.parse().map_err(|_| format!("`{text}` is not a whole number of 0 or more")));
written!(
    /// A duration in a TOML file, such as `"30s"`.
    pub WrittenDuration(Duration) = |text: &str| parse_duration(text).map_err(|error| error.to_string())
);
written!(WrittenSize(u64) = parse_size);

/// Reads a number of bytes, such as `256MiB`.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.parse::<bytesize::ByteSize>();
    size.map(|size| size.0).map_err(|_| format!("`{text}` is not a size: write it like \"256MiB\""))
}

struct Scalar<F>(F);

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> de::DeserializeSeed<'de> for Scalar<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        let text = match toml::Value::deserialize(deserializer)? {
            toml::Value::String(text) => text,
            toml::Value::Float(number) => number.to_string(),
            other => other.to_string(),
        };
        self.0(&text).map_err(de::Error::custom)
    }
}

/// A table of limits in a TOML file.
#[derive(Clone, Debug, Default)]
pub struct WrittenBudget(pub Budget);

impl<'de> Deserialize<'de> for WrittenBudget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Limits;
        impl<'de> de::Visitor<'de> for Limits {
            type Value = Budget;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table of limits such as { attempts = 5, cost = 2.50 }")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Budget, A::Error> {
                let mut budget = Budget::new();
                while let Some(dimension) = map.next_key::<Dimension>()? {
                    let set = |text: &str| budget.with_text(dimension, text).map_err(|error| error.to_string());
                    budget = map.next_value_seed(Scalar(set))?;
                }
                Ok(budget)
            }
        }
        deserializer.deserialize_map(Limits).map(Self)
    }
}

/// Any TOML value, as JSON. Dates and times become strings.
#[derive(Clone, Debug)]
pub struct WrittenJson(pub Json);

impl<'de> Deserialize<'de> for WrittenJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        to_json(toml::Value::deserialize(deserializer)?).map(|value| Self(value.into())).map_err(de::Error::custom)
    }
}

fn to_json(value: toml::Value) -> Result<serde_json::Value, String> {
    use toml::Value::*;
    Ok(match value {
        String(text) => text.into(),
        Integer(number) => number.into(),
        Float(number) if number.is_finite() => number.into(),
        Float(number) => return Err(format!("JSON has no {number}: write it as a string")),
        Boolean(truth) => truth.into(),
        Datetime(moment) => moment.to_string().into(),
        Array(items) => items.into_iter().map(to_json).collect::<Result<_, _>>()?,
        Table(table) => {
            let entries = table.into_iter().map(|(key, value)| to_json(value).map(|value| (key, value)));
            serde_json::Value::Object(entries.collect::<Result<_, _>>()?)
        }
    })
}

impl Workflow {
    pub(super) fn load(
        source: Source,
        default_name: impl FnOnce() -> String,
        resources: &mut dyn Resources,
    ) -> Result<Self, DefinitionError> {
        let file: WorkflowFile = source.parse()?;
        let mut loader = Loader { resources, found: Attachments::default() };
        let mut workflow = Self::new(file.name.unwrap_or_else(default_name));
        workflow.concurrency = file.concurrency.map_or(workflow.concurrency, |count| count.0);
        workflow.stop_on_error = file.stop_on_error.unwrap_or(workflow.stop_on_error);
        workflow.budget = file.budget.unwrap_or_default().0;
        for (key, task) in file.tasks {
            let task = loader.task(task, &Place::default().join("tasks").join(&key));
            workflow.tasks.insert(key, task.map_err(|error| source.locate(error))?);
        }
        (workflow.source, workflow.attachments) = (Some(source), loader.found);
        Ok(workflow)
    }
}

pub(super) struct Loader<'a> {
    resources: &'a mut dyn Resources,
    found: Attachments,
}

impl Loader<'_> {
    fn component(&mut self, name: String, place: impl FnOnce() -> Place) -> Result<Component, DefinitionError> {
        if let Some(component) = self.found.components.get(&name) {
            return Ok(component.clone());
        }
        let component = self.resources.component(&name).map_err(|cause| place().fault(cause))?;
        Ok(self.found.components.entry(name).or_insert(component).clone())
    }

    pub(super) fn task(&mut self, file: TaskFile, place: &Place) -> Result<Task, DefinitionError> {
        if file.key.is_some() {
            return Err(place.join("key").fault("only a race's candidate has a `key`: a task's is in its header"));
        }
        if file.description.is_some() || file.parameters.is_some() {
            let key = if file.description.is_some() { "description" } else { "parameters" };
            return Err(place.join(key).fault(format_args!("only an agent's tool has `{key}`: remove it")));
        }
        let budget = |written: Option<WrittenBudget>| written.map(|budget| Arc::new(budget.0));
        let rounds = file.r#loop.map(|written| {
            let check = self.component(written.check, || place.join("loop").join("check"))?;
            Ok(Box::new(Loop { check, rounds: written.rounds.map_or(5, |count| count.0) }))
        });
        Ok(Task {
            rounds: rounds.transpose()?,
            component: file.component.map(|name| self.component(name, || place.join("component"))).transpose()?,
            input: file.input.map(|input| input.0),
            input_from: file.input_from.as_deref().map(Into::into),
            after: file.after,
            when: file.when.as_deref().map(Into::into),
            timeout: file.timeout.map(|duration| duration.0),
            idle: file.idle.map(|duration| duration.0),
            memory: file.memory.map(|size| size.0),
            retry: file.retry.into(),
            budget: budget(file.budget),
            reports_usage: file.reports_usage,
            providers: file.providers,
            credentials: file.credentials,
            allow: file.allow,
            idempotent: file.idempotent,
            cache: file.cache.and_then(|cache| cache.0).map(|cache| cache.max_age.map_or(Duration::MAX, |age| age.0)),
            each: self.each(file.each, file.each_file, place)?,
            max_failures: file.max_failures.map_or(0, |count| count.0),
            item_budget: budget(file.item_budget),
            race: self.race(file.race, file.candidates, place)?,
            agent: file.agent.map(|agent| self.agent(*agent, &place.join("agent")).map(Box::new)).transpose()?,
            turn: file.turn.map(|turn| Box::new((*turn).into())),
            decision: file.decision.map(|decision| decision.read(&place.join("decision")).map(Arc::new)).transpose()?,
            command: self.command(file.command, file.worktree.and_then(|worktree| worktree.0), place)?,
            approval: file.approval.and_then(|approval| approval.0),
            answer_within: file.answer_within.map(|duration| duration.0),
            queue: file.queue,
            gateway: false,
        })
    }

    fn command(
        &self,
        arguments: Option<Vec<String>>,
        worktree: Option<Worktree>,
        place: &Place,
    ) -> Result<Option<Arc<NativeCommand>>, DefinitionError> {
        let Some(arguments) = arguments else {
            return worktree
                .map_or(Ok(None), |_| Err(place.join("worktree").fault("only a `command` runs in a worktree")));
        };
        let folder = self.resources.folder().map_err(|error| place.join("command").fault(error))?;
        Ok(Some(NativeCommand { worktree, ..NativeCommand::new(arguments, folder) }.into()))
    }

    fn each(
        &mut self,
        each: Option<toml::Value>,
        files: Option<String>,
        place: &Place,
    ) -> Result<Option<Each>, DefinitionError> {
        let (key, items) = match (each, files) {
            (None, None) => return Ok(None),
            (Some(toml::Value::String(expression)), None) => return Ok(Some(Each::From(expression.as_str().into()))),
            (Some(toml::Value::Array(items)), None) => {
                ("each", items.into_iter().map(|item| to_json(item).map(Json::from)).collect())
            }
            (None, Some(pattern)) => {
                let files = self.resources.files(&pattern);
                self.found.files.extend(files.iter().map(|files| (pattern.clone(), files.clone())));
                ("each_file", files)
            }
            (Some(_), None) => ("each", Err("expected a list, or an expression in quotes".to_owned())),
            (Some(_), Some(_)) => ("each_file", Err("a task has `each` or `each_file`: remove one".to_owned())),
        };
        Ok(Some(Each::List(items.map_err(|cause| place.join(key).fault(cause))?)))
    }

    fn race(
        &mut self,
        file: Option<RaceFile>,
        candidates: Vec<TaskFile>,
        place: &Place,
    ) -> Result<Option<Box<Race>>, DefinitionError> {
        if file.is_none() && candidates.is_empty() {
            return Ok(None);
        }
        let file = file.unwrap_or_default();
        let mut race = Race::new(file.pick.unwrap_or_default());
        race.concurrency = file.concurrency.map_or(race.concurrency, |count| count.0);
        race.check = file.check.map(|name| self.component(name, || place.join("race").join("check"))).transpose()?;
        for (position, mut candidate) in candidates.into_iter().enumerate() {
            let place = place.join("candidates").join(position);
            let key = candidate.key.take().ok_or_else(|| place.fault("a candidate needs a `key`"))?;
            race = race.candidate(key, self.task(candidate, &place)?);
        }
        Ok(Some(Box::new(race)))
    }
}

impl From<RetryFile> for Retry {
    fn from(file: RetryFile) -> Self {
        let usual = Self::default();
        let delay = file.delay.map_or(usual.delay, |duration| duration.0);
        Self {
            attempts: file.attempts.map_or(usual.attempts, |count| count.0),
            delay,
            backoff: file.backoff.unwrap_or(usual.backoff),
            // A delay that was asked for is not cut short by a ceiling that was not.
            max_delay: file.max_delay.map_or(usual.max_delay.max(delay), |duration| duration.0),
            jitter: file.jitter.unwrap_or(usual.jitter),
        }
    }
}
