//! Ask a model.
//!
//! List the provider in the task's `providers`. The host sends the request there, adds the key and
//! counts the usage, so the task holds no key and reports nothing.
//!
//! ```
//! use stipend_guest::model::Model;
//! # stipend_guest::testing::FakeHost::new().with_model_reply("Paris.").with_model_reply("Rome.");
//!
//! let model = Model::openai("gpt-5-mini").system("Answer in one word.").max_tokens(200);
//! let reply = model.ask("What is the capital of France?")?;
//! assert_eq!(reply.text, "Paris.");
//!
//! model.stream("And of Italy?", |piece| print!("{piece}"))?;
//! # Ok::<(), stipend_guest::http::Error>(())
//! ```

mod prompt;
mod reply;
mod request;

pub use prompt::{Message, Prompt};
pub use reply::Reply;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::http::Error;

/// The API that a provider speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// OpenAI Chat Completions, which most other servers speak too.
    #[default]
    Openai,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini.
    Gemini,
}

/// A model, with the settings to ask it under.
#[derive(Clone, Debug)]
#[must_use]
pub struct Model {
    dialect: Dialect,
    name: String,
    base_url: Option<String>,
    system: Option<String>,
    max_tokens: Option<u64>,
    extra: Vec<Value>,
}

impl Model {
    /// The model `name` in `dialect`, at that dialect's public address.
    pub fn new(dialect: Dialect, name: impl Into<String>) -> Self {
        Self { dialect, name: name.into(), base_url: None, system: None, max_tokens: None, extra: Vec::new() }
    }

    /// A model behind [`Dialect::Openai`].
    pub fn openai(name: impl Into<String>) -> Self {
        Self::new(Dialect::Openai, name)
    }

    /// A model behind [`Dialect::Responses`].
    pub fn responses(name: impl Into<String>) -> Self {
        Self::new(Dialect::Responses, name)
    }

    /// A model behind [`Dialect::Anthropic`].
    pub fn anthropic(name: impl Into<String>) -> Self {
        Self::new(Dialect::Anthropic, name)
    }

    /// A model behind [`Dialect::Gemini`].
    pub fn gemini(name: impl Into<String>) -> Self {
        Self::new(Dialect::Gemini, name)
    }

    /// Another address, written as for the official SDKs: with `/v1` for OpenAI, without a version for the others.
    /// Only a task with several providers of one dialect needs it.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// The system prompt.
    pub fn system(self, text: impl Into<String>) -> Self {
        Self { system: Some(text.into()), ..self }
    }

    /// The most tokens to generate, reasoning included. The host holds this much of the budget, so a tight bound
    /// lets more requests run at once. Anthropic requires one, and gets 4,096 by default.
    pub fn max_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// Merges the object `fields`, in the dialect's own spelling, into the body of each request.
    ///
    /// ```
    /// # use stipend_guest::{json, model::Model};
    /// let model = Model::gemini("gemini-2.5-flash").extra(json!({"generationConfig": {"temperature": 0}}));
    /// ```
    pub fn extra(mut self, fields: Value) -> Self {
        self.extra.push(fields);
        self
    }

    /// Sends a text or a conversation, and waits for the whole reply.
    pub fn ask(&self, prompt: impl Into<Prompt>) -> Result<Reply, Error> {
        let response = request::build(self, prompt.into(), false)?.send()?.error_for_status()?;
        reply::read_whole(self.dialect, response.json()?)
    }

    /// Like [`Self::ask`], and calls `on_text` with each piece of text as it arrives.
    pub fn stream(&self, prompt: impl Into<Prompt>, on_text: impl FnMut(&str)) -> Result<Reply, Error> {
        let response = request::build(self, prompt.into(), true)?.send()?.error_for_status()?;
        reply::read_stream(self.dialect, response.events(), on_text)
    }
}
