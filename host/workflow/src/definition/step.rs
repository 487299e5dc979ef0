//! What the driver runs: tasks with their defaults filled in, each kept once.

use std::{sync::Arc, time::Duration};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::json;
use stipend_budget::Budget;

use super::{Component, Decider, NativeCommand, Persona, Task, Turn, split_model, validate::At};
use crate::{Json, Place};

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_mins(10);
pub(crate) const DEFAULT_MEMORY: u64 = 256 << 20;

/// What a step may reach outside its sandbox.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Reach {
    /// Model providers, by name.
    pub providers: Vec<String>,
    /// Services with the host's credentials, by name.
    pub credentials: Vec<String>,
    /// Other origins.
    pub allow: Vec<String>,
}

/// Some code with the limits and reach that it runs under. Tasks that agree on all of it share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// What runs.
    pub code: Code,
    /// The longest that it may take.
    pub timeout: Duration,
    /// The longest silence.
    pub idle: Option<Duration>,
    /// The bytes of all memories and tables together.
    pub memory: u64,
    /// What it may reach.
    pub reach: Reach,
}

/// What a [`Step`] runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Code {
    /// A guest.
    Component(Component),
    /// One turn of an agent.
    Agent(Arc<AgentStep>),
    /// One question to a model.
    Decision(Arc<Decider>),
    /// A program of the host's machine, whose whole attempt is one turn.
    Command(Arc<NativeCommand>, Arc<Turn>),
    /// The requests of clients outside, each of which is refused by itself.
    Gateway,
}

impl Code {
    /// The limits of its turn, if it takes turns.
    pub fn turn(&self) -> Option<&Turn> {
        match self {
            Self::Agent(agent) => Some(&agent.turn),
            Self::Command(_, turn) => Some(turn),
            Self::Component(_) | Self::Decision(_) | Self::Gateway => None,
        }
    }
}

/// An agent whose tools are steps.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct AgentStep {
    /// The agent itself.
    pub persona: Persona,
    /// The limits of one turn.
    pub turn: Turn,
    /// Its tools.
    pub tools: Vec<ToolStep>,
}

/// One tool of an [`AgentStep`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct ToolStep {
    /// What the model calls it.
    pub name: String,
    /// What the model is told of it.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub parameters: Json,
    /// What a call runs.
    pub step: StepId,
    /// What a person is asked before each call, if anyone is.
    pub approval: Option<String>,
    pub(crate) budget: Option<Arc<Budget>>,
    pub(crate) reports_usage: bool,
    pub(crate) idempotent: bool,
}

/// The position of a [`Step`] in its plan.
pub type StepId = usize;

/// What one attempt does: its work, then perhaps a check of that work.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Recipe {
    pub(crate) work: StepId,
    pub(crate) check: Option<StepId>,
    pub(crate) reports_usage: bool,
    pub(crate) idempotent: bool,
}

impl Step {
    /// Its guest, if it is one.
    pub fn component(&self) -> Option<&Component> {
        if let Code::Component(component) = &self.code { Some(component) } else { None }
    }

    /// Its tools, if it is an agent.
    pub fn tools(&self) -> &[ToolStep] {
        if let Code::Agent(agent) = &self.code { &agent.tools } else { &[] }
    }

    pub(crate) fn is_native(&self) -> bool {
        matches!(self.code, Code::Command(..))
    }

    /// Whether it can change anything outside.
    pub(crate) fn has_effects(&self) -> bool {
        self.is_native() || !self.reach.allow.is_empty() || !self.reach.credentials.is_empty()
    }

    /// All that its output can depend on, but for its tools' own steps.
    pub(crate) fn identity(&self) -> serde_json::Value {
        let code = match &self.code {
            Code::Component(component) => json!(component.digest()),
            Code::Agent(agent) => json!([
                &agent.persona,
                agent
                    .tools
                    .iter()
                    .map(|tool| (&tool.name, &tool.description, tool.parameters.as_str()))
                    .collect::<Vec<_>>()
            ]),
            Code::Decision(decider) => json!(decider),
            Code::Gateway => json!(null),
            Code::Command(command, _) => {
                json!([&command.arguments, command.folder.to_string_lossy(), &command.worktree])
            }
        };
        json!([code, &self.reach])
    }
}

/// Every step of a plan, with the place of its first use.
#[derive(Debug, Default)]
pub(super) struct Steps(pub(super) IndexMap<Step, Place>);

impl Steps {
    /// One recipe for a task, or one for each of its candidates.
    pub(super) fn recipes(&mut self, key: &str, task: &Task) -> Vec<Recipe> {
        let at: At<'_> = &|| Place::default().join("tasks").join(key);
        let mut works: Vec<(StepId, &Task)> = self.work(task, task, at).map(|work| (work, task)).into_iter().collect();
        for (position, (_, candidate)) in task.candidates().iter().enumerate() {
            works.extend(
                self.work(candidate, task, &|| at().join("candidates").join(position)).map(|work| (work, candidate)),
            );
        }
        let check = task
            .rounds
            .as_ref()
            .map(|rounds| ("loop", &rounds.check))
            .or_else(|| Some(("race", task.race.as_ref()?.check.as_ref()?)));
        let check = check
            .map(|(key, check)| self.add(Code::Component(check.clone()), task, task, &|| at().join(key).join("check")));
        let recipe = |(work, own): (StepId, &Task)| Recipe {
            work,
            check,
            reports_usage: own.reports_usage || task.reports_usage,
            idempotent: own.idempotent || task.idempotent,
        };
        works.into_iter().map(recipe).collect()
    }

    /// The step of `own`, which takes what it does not set from `above`.
    fn work(&mut self, own: &Task, above: &Task, at: At<'_>) -> Option<StepId> {
        let turn = || own.turn.as_deref().or(above.turn.as_deref()).cloned().unwrap_or_default();
        let (key, code) = match own {
            Task { component: Some(component), .. } => ("component", Code::Component(component.clone())),
            Task { decision: Some(decider), .. } => ("decision", Code::Decision(decider.clone())),
            Task { command: Some(command), .. } => ("command", Code::Command(command.clone(), turn().into())),
            Task { gateway: true, .. } => ("gateway", Code::Gateway),
            Task { agent: Some(agent), .. } => {
                let mut tools = Vec::new();
                for (name, tool) in &agent.tools {
                    let Task { approval, budget, reports_usage, idempotent, .. } = tool.task.clone();
                    tools.push(ToolStep {
                        // A tool has only the reach that it is given itself.
                        step: self.work(&tool.task, &tool.task, &|| at().join("agent").join("tools").join(name))?,
                        parameters: tool.parameters.clone().unwrap_or_else(|| default_parameters(&tool.task)),
                        name: name.clone(),
                        description: tool.description.clone(),
                        idempotent: idempotent || own.idempotent,
                        approval,
                        budget,
                        reports_usage,
                    });
                }
                ("agent", Code::Agent(AgentStep { persona: agent.persona.clone(), turn: turn(), tools }.into()))
            }
            _ => return None,
        };
        Some(self.add(code, own, above, &|| at().join(key)))
    }

    fn add(&mut self, code: Code, own: &Task, above: &Task, at: At<'_>) -> StepId {
        let names = |pick: fn(&Task) -> &Option<Vec<String>>| {
            pick(own).clone().or_else(|| pick(above).clone()).unwrap_or_default()
        };
        let calling = |models: &mut dyn Iterator<Item = &str>| {
            let providers: indexmap::IndexSet<&str> =
                models.filter_map(split_model).map(|(provider, _)| provider).collect();
            Reach { providers: providers.into_iter().map(str::to_owned).collect(), ..Reach::default() }
        };
        let reach = match &code {
            Code::Agent(agent) => calling(&mut agent.persona.models()),
            Code::Decision(decider) => calling(&mut [&*decider.model].into_iter()),
            _ => Reach {
                providers: names(|task| &task.providers),
                credentials: names(|task| &task.credentials),
                allow: names(|task| &task.allow),
            },
        };
        // A turn that was given a timeout is not cut short by a default.
        let usual_timeout = code.turn().and_then(|turn| turn.timeout);
        let entry = self.0.entry(Step {
            timeout: own.timeout.or(above.timeout).or(usual_timeout).unwrap_or(DEFAULT_TIMEOUT),
            idle: own.idle.or(above.idle),
            memory: own.memory.or(above.memory).unwrap_or(DEFAULT_MEMORY),
            code,
            reach,
        });
        let id = entry.index();
        entry.or_insert_with(at);
        id
    }
}

fn default_parameters(tool: &Task) -> Json {
    let prompt =
        json!({ "prompt": { "type": "string", "description": "The whole job. The agent sees nothing else." } });
    match tool.agent {
        Some(_) => json!({ "type": "object", "properties": prompt, "required": ["prompt"] }),
        None => json!({ "type": "object", "properties": {} }),
    }
    .into()
}
