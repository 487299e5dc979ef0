//! Tasks that are a conversation with a model: agents and decisions.

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use stipend_budget::Budget;

use super::Task;
use crate::Json;

/// The tool through which an interactive agent asks a person.
pub const ASK_TOOL: &str = "ask_person";
const DEFAULT_TURN_REQUESTS: u64 = 100;

/// A model that works on a prompt with tools, until it answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Agent {
    pub(crate) persona: Persona,
    pub(crate) tools: IndexMap<String, Tool>,
}

/// All of an agent but its tools.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Persona {
    /// `provider/model`. With a router, the fallback.
    pub model: String,
    /// The system prompt.
    pub instructions: String,
    /// What it is asked. The task's input follows it.
    pub prompt: String,
    /// The bound on each reply's tokens.
    pub max_output: u64,
    /// The JSON Schema of the final answer. Without one the answer is a string.
    pub schema: Option<Json>,
    /// How often in one turn an answer that misses the schema is sent back.
    pub repairs: u32,
    /// Whether it may ask a person.
    pub interactive: bool,
    /// What picks the model before each request.
    pub router: Option<Router>,
}

/// A small model that picks an agent's model before each request.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Router {
    /// The router's own `provider/model`.
    pub model: String,
    /// Each `provider/model` that it may pick, and when to.
    pub models: Vec<(String, String)>,
}

/// A task that an agent may call, with a component or a subagent behind it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[must_use]
pub struct Tool {
    pub(crate) description: String,
    pub(crate) parameters: Option<Json>,
    pub(crate) task: Task,
}

impl Tool {
    /// The model's arguments are the input of `task`, and its output goes back to the model.
    pub fn new(description: impl Into<String>, task: Task) -> Self {
        Self { description: description.into(), parameters: None, task }
    }

    /// The JSON Schema of its arguments. By default a component takes any object, and a subagent a `prompt`.
    pub fn parameters(self, schema: impl Into<Json>) -> Self {
        Self { parameters: Some(schema.into()), ..self }
    }
}

impl Agent {
    /// An agent on `provider/model`.
    pub fn new(model: impl Into<String>) -> Self {
        Self {
            persona: Persona { model: model.into(), max_output: 4096, repairs: 2, ..Persona::default() },
            tools: IndexMap::new(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Persona)) -> Self {
        change(&mut self.persona);
        self
    }

    /// The system prompt.
    pub fn instructions(self, text: impl Into<String>) -> Self {
        self.with(|persona| persona.instructions = text.into())
    }

    /// What it is asked. The task's input follows it.
    pub fn prompt(self, text: impl Into<String>) -> Self {
        self.with(|persona| persona.prompt = text.into())
    }

    /// The bound on each reply's tokens. The default is 4,096.
    pub fn max_output(self, tokens: u64) -> Self {
        self.with(|persona| persona.max_output = tokens)
    }

    /// The JSON Schema of the final answer, and how often in one turn a wrong one is sent back.
    pub fn schema(self, schema: impl Into<Json>, repairs: u32) -> Self {
        self.with(|persona| (persona.schema, persona.repairs) = (Some(schema.into()), repairs))
    }

    /// Lets it ask a person, which pauses the task.
    pub fn interactive(self) -> Self {
        self.with(|persona| persona.interactive = true)
    }

    /// Has `router` pick the model before each request. The agent's own is the fallback.
    pub fn router(self, router: Router) -> Self {
        self.with(|persona| persona.router = Some(router))
    }

    /// Adds a tool.
    pub fn tool(mut self, name: impl Into<String>, tool: Tool) -> Self {
        self.tools.insert(name.into(), tool);
        self
    }
}

impl Persona {
    /// Every `provider/model` that it may call.
    pub fn models(&self) -> impl Iterator<Item = &str> {
        let routed =
            self.router.iter().flat_map(|router| router.models.iter().map(|(model, _)| model).chain([&router.model]));
        [&self.model].into_iter().chain(routed).map(String::as_str)
    }
}

/// The limits of one turn of an agent, or of one attempt of a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Turn {
    /// The longest that it may take, beside the task's `timeout`.
    pub timeout: Option<Duration>,
    /// The longest that one request may go without a byte of its reply.
    pub idle: Option<Duration>,
    /// Its requests, its subagents' and its router's included. An agent's default is 100.
    pub requests: Option<u64>,
    /// Its tool calls, its subagents' included.
    pub tool_calls: Option<u64>,
    /// Its input and output tokens.
    pub tokens: Option<u64>,
}

impl Turn {
    /// A command has no default: it has its own idea of a turn, and its run has a budget.
    pub(crate) fn budget(&self, is_command: bool) -> Budget {
        let requests = self.requests.or((!is_command).then_some(DEFAULT_TURN_REQUESTS));
        let budget = requests.into_iter().fold(Budget::new(), Budget::requests);
        let budget = self.tool_calls.into_iter().fold(budget, Budget::tool_calls);
        self.tokens.into_iter().fold(budget, Budget::tokens)
    }
}

/// One typed question about a task's input.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct Decider {
    /// `provider/model`.
    pub model: String,
    /// What is asked.
    pub question: String,
    /// What may be answered.
    pub answers: Answers,
    /// The bound on the reply's tokens.
    pub max_output: u64,
    /// Whether the provider is asked to enforce the answer's form. The host checks it either way.
    pub structured: bool,
}

/// What a [`Decider`] may answer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answers {
    /// `true` or `false`.
    YesOrNo,
    /// One of these names, each with what it means, which may be empty.
    OneOf(Vec<(String, String)>),
    /// A whole number from the first to the second.
    Score(i64, i64),
}

impl Decider {
    /// Asks `provider/model`.
    pub fn new(model: impl Into<String>, question: impl Into<String>, answers: Answers) -> Self {
        Self { model: model.into(), question: question.into(), answers, max_output: 1024, structured: true }
    }
}

/// The provider and model of `provider/model`.
pub fn split_model(name: &str) -> Option<(&str, &str)> {
    name.split_once('/').filter(|(provider, model)| !provider.is_empty() && !model.is_empty())
}
