//! Agents and decisions in a workflow file.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    Agent, Answers, Decider, Router, Tool, Turn,
    file::{Loader, TaskFile, WrittenDuration, WrittenJson},
};
use crate::{DefinitionError, Place};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `model`")]
pub(super) struct AgentFile {
    model: String,
    #[serde(default)]
    instructions: String,
    #[serde(default)]
    prompt: String,
    max_output: Option<u64>,
    schema: Option<WrittenJson>,
    repairs: Option<u32>,
    #[serde(default)]
    interactive: bool,
    router: Option<RouterFile>,
    #[serde(default)]
    tools: IndexMap<String, TaskFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `model` and `models`")]
struct RouterFile {
    model: String,
    models: IndexMap<String, String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { timeout = \"20m\", requests = 50 }")]
pub(super) struct TurnFile {
    timeout: Option<WrittenDuration>,
    idle: Option<WrittenDuration>,
    requests: Option<u64>,
    tool_calls: Option<u64>,
    tokens: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `model` and a `question`")]
pub(super) struct DecisionFile {
    model: String,
    question: String,
    choices: Option<Choices>,
    score: Option<Score>,
    max_output: Option<u64>,
    structured: Option<bool>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of names, or a table of names and what each means")]
enum Choices {
    Named(Vec<String>),
    Described(IndexMap<String, String>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { min = 1, max = 5 }")]
struct Score {
    min: i64,
    max: i64,
}

impl Loader<'_> {
    pub(super) fn agent(&mut self, file: AgentFile, place: &Place) -> Result<Agent, DefinitionError> {
        let mut agent = Agent::new(file.model).instructions(file.instructions).prompt(file.prompt);
        let persona = &mut agent.persona;
        persona.max_output = file.max_output.unwrap_or(persona.max_output);
        persona.repairs = file.repairs.unwrap_or(persona.repairs);
        (persona.schema, persona.interactive) = (file.schema.map(|schema| schema.0), file.interactive);
        persona.router =
            file.router.map(|router| Router { model: router.model, models: router.models.into_iter().collect() });
        for (name, mut tool) in file.tools {
            let place = place.join("tools").join(&name);
            let description = tool
                .description
                .take()
                .ok_or_else(|| place.fault("missing key `description`: tell the model what the tool does"))?;
            let parameters = tool.parameters.take().map(|schema| schema.0);
            agent.tools.insert(name, Tool { description, parameters, task: self.task(tool, &place)? });
        }
        Ok(agent)
    }
}

impl From<TurnFile> for Turn {
    fn from(TurnFile { timeout, idle, requests, tool_calls, tokens }: TurnFile) -> Self {
        Self {
            timeout: timeout.map(|duration| duration.0),
            idle: idle.map(|duration| duration.0),
            requests,
            tool_calls,
            tokens,
        }
    }
}

impl DecisionFile {
    pub(super) fn read(self, place: &Place) -> Result<Decider, DefinitionError> {
        let answers = match (self.choices, self.score) {
            (None, None) => Answers::YesOrNo,
            (None, Some(Score { min, max })) => Answers::Score(min, max),
            (Some(Choices::Named(names)), None) => {
                Answers::OneOf(names.into_iter().map(|name| (name, String::new())).collect())
            }
            (Some(Choices::Described(choices)), None) => Answers::OneOf(choices.into_iter().collect()),
            (Some(_), Some(_)) => {
                return Err(place.join("score").fault("a decision has `choices` or a `score`: remove one"));
            }
        };
        let usual = Decider::new(self.model, self.question, answers);
        Ok(Decider {
            max_output: self.max_output.unwrap_or(usual.max_output),
            structured: self.structured.unwrap_or(usual.structured),
            ..usual
        })
    }
}
