//! Reads a reply in each dialect.

use serde_json::{Map, Value};

use super::Dialect;
use crate::{
    Usage,
    entry::from_json,
    http::{Error, Events},
};

/// What a model said.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The text of the first choice, without reasoning.
    pub text: String,
    /// The reply reached its bound of tokens before the model had finished.
    pub cut: bool,
    /// What the provider says that it spent. The host has counted this already.
    pub usage: Option<Usage>,
    /// The provider's own JSON, for tool calls and the like, or `null` for a stream.
    pub raw: Value,
}

pub(super) fn read_whole(dialect: Dialect, body: Value) -> Result<Reply, Error> {
    let mut reader = Reader::new(dialect);
    reader.take(&body)?;
    reader
        .finish(body)
        .ok_or_else(|| Error::Body(format!("the response is not a finished reply in the {dialect:?} dialect")))
}

pub(super) fn read_stream(dialect: Dialect, events: Events, mut on_text: impl FnMut(&str)) -> Result<Reply, Error> {
    let mut reader = Reader::new(dialect);
    for event in events {
        let data = event?.data;
        if data != "[DONE]" {
            let object = from_json(data.as_bytes()).map_err(|problem| Error::Body(format!("an event {problem}")))?;
            let piece = reader.take(&object)?;
            if !piece.is_empty() {
                on_text(piece);
            }
        }
    }
    reader.finish(Value::Null).ok_or_else(|| Error::Connection("the stream ended before the reply did".into()))
}

struct Reader {
    dialect: Dialect,
    text: String,
    /// Why the model stopped, in the dialect's words.
    ending: Option<String>,
    usage: Map<String, Value>,
}

impl Reader {
    fn new(dialect: Dialect) -> Self {
        Self { dialect, text: String::new(), ending: None, usage: Map::new() }
    }

    /// Takes a whole body or one event, and returns the text that it added.
    fn take(&mut self, object: &Value) -> Result<&str, Error> {
        let error = either(&object["error"], &object["response"]["error"]);
        if !error.is_null() || object["type"] == "error" {
            let message = either(&error["message"], either(&object["message"], error));
            return Err(Error::Body(format!("the provider failed in its reply: {message}")));
        }

        let (texts, ending, usage) = parts(self.dialect, object);
        let start = self.text.len();
        self.text.extend(texts.into_iter().filter_map(Value::as_str));
        if let Some(ending) = ending.as_str().filter(|ending| !matches!(*ending, "queued" | "in_progress")) {
            self.ending = Some(ending.to_owned());
        }
        // Counts in a stream are cumulative, and an event may give only some of them.
        let counts = usage.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null());
        self.usage.extend(counts.map(|(name, count)| (name.clone(), count.clone())));
        Ok(&self.text[start..])
    }

    fn finish(self, raw: Value) -> Option<Reply> {
        let cut = matches!(self.ending?.as_str(), "length" | "max_output_tokens" | "max_tokens" | "MAX_TOKENS");
        let usage = (!self.usage.is_empty()).then(|| usage(self.dialect, &self.usage.into()));
        Some(Reply { text: self.text, cut, usage, raw })
    }
}

/// The new text, the reason for stopping and the usage in a body or an event.
fn parts(dialect: Dialect, object: &Value) -> (Vec<&Value>, &Value, &Value) {
    match dialect {
        Dialect::Openai => {
            let choice = first(&object["choices"]);
            (vec![&either(&choice["message"], &choice["delta"])["content"]], &choice["finish_reason"], &object["usage"])
        }
        Dialect::Responses => {
            let texts = if object["type"] == "response.output_text.delta" {
                vec![&object["delta"]]
            } else {
                let content = list(&object["output"]).flat_map(|item| list(&item["content"]));
                content.filter(|part| part["type"] == "output_text").map(|part| &part["text"]).collect()
            };
            let response = either(&object["response"], object);
            (texts, either(&response["incomplete_details"]["reason"], &response["status"]), &response["usage"])
        }
        Dialect::Anthropic => {
            let blocks = list(&object["content"]).chain([&object["content_block"], &object["delta"]]);
            let ending = either(&object["stop_reason"], &object["delta"]["stop_reason"]);
            (
                blocks.map(|block| &block["text"]).collect(),
                ending,
                either(&object["usage"], &object["message"]["usage"]),
            )
        }
        Dialect::Gemini => {
            let candidate = first(&object["candidates"]);
            let said = list(&candidate["content"]["parts"]).filter(|part| part["thought"] != true);
            let ending = either(&candidate["finishReason"], &object["promptFeedback"]["blockReason"]);
            (said.map(|part| &part["text"]).collect(), ending, &object["usageMetadata"])
        }
    }
}

fn usage(dialect: Dialect, counts: &Value) -> Usage {
    let sum = |places: &[&str]| {
        places.iter().filter_map(|place| counts.pointer(place)?.as_u64()).fold(0, u64::saturating_add)
    };
    let (input, cached, cache_written, output) = match dialect {
        Dialect::Openai => (
            sum(&["/prompt_tokens"]),
            sum(&["/prompt_tokens_details/cached_tokens"]),
            sum(&["/prompt_tokens_details/cache_write_tokens"]),
            sum(&["/completion_tokens"]),
        ),
        Dialect::Responses => (
            sum(&["/input_tokens"]),
            sum(&["/input_tokens_details/cached_tokens"]),
            sum(&["/input_tokens_details/cache_write_tokens"]),
            sum(&["/output_tokens"]),
        ),
        Dialect::Anthropic => (
            sum(&["/input_tokens", "/cache_read_input_tokens", "/cache_creation_input_tokens"]),
            sum(&["/cache_read_input_tokens"]),
            sum(&["/cache_creation_input_tokens"]),
            sum(&["/output_tokens"]),
        ),
        Dialect::Gemini => {
            let input = sum(&["/promptTokenCount", "/toolUsePromptTokenCount"]);
            // Some replies count thoughts among the candidates and some do not, but the total is always right.
            (input, sum(&["/cachedContentTokenCount"]), 0, sum(&["/totalTokenCount"]).saturating_sub(input))
        }
    };
    Usage { cached, cache_written, ..Usage::tokens(input, output) }
}

fn either<'a>(preferred: &'a Value, other: &'a Value) -> &'a Value {
    if preferred.is_null() { other } else { preferred }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Streams interleave their choices, so the first is the one numbered 0.
fn first(choices: &Value) -> &Value {
    list(choices).find(|choice| choice["index"].as_u64().unwrap_or(0) == 0).unwrap_or(&Value::Null)
}
