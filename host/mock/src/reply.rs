//! One scripted reply.

use std::{collections::BTreeMap, num::NonZeroUsize, time::Duration};

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::Value;

/// Which requests to answer, what to say, and how to deliver it.
///
/// A *chunk* is one event of a stream, or one half of a plain body.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reply {
    /// Only for requests to this model.
    pub model: Option<String>,
    /// Only for requests whose last message contains this.
    pub contains: Option<String>,
    /// How many requests it answers. Default: all that match `model` and `contains`, or one if neither is set.
    pub times: Option<u64>,

    /// What the model says, or the message of an error. Default: filler.
    pub text: Option<String>,
    /// The tools that the model calls, after its text.
    pub tool_calls: Vec<ToolCall>,
    /// All prompt tokens. Default: one for every four bytes of the prompt.
    pub input: Option<u64>,
    /// The part of `input` read from the cache.
    pub cached: u64,
    /// The part of `input` written to the cache.
    pub cache_written: u64,
    /// The tokens of one choice, unless the request's bound is lower. Default: `reasoning`, plus one
    /// for every four bytes said.
    pub output: Option<u64>,
    /// The part of `output` spent on hidden reasoning.
    pub reasoning: u64,

    /// Default 200. From 300 up, the body is the dialect's error object.
    #[serde(deserialize_with = "status")]
    pub status: Option<u16>,
    /// Added to the reply's headers.
    #[serde(deserialize_with = "headers")]
    pub headers: BTreeMap<String, String>,
    /// Sent in place of the dialect's body. The bill is not affected.
    pub body: Option<String>,
    /// Leaves usage out of the reply. It is billed all the same.
    pub no_usage: bool,
    /// Repeats the request's key in the text and in the header `x-echoed-key`.
    pub echo_key: bool,
    /// Generates all of `output`, whatever the request's bound.
    pub ignore_bound: bool,

    /// The wait before the headers.
    #[serde(with = "crate::script::duration")]
    pub delay: Duration,
    /// The wait between chunks.
    #[serde(with = "crate::script::duration")]
    pub gap: Duration,
    /// Makes chunks of this many bytes, wherever that splits an event or a character.
    pub chunk_bytes: Option<NonZeroUsize>,
    /// Drops the connection after this many chunks, and before the last at the latest. 0 sends no headers either.
    pub break_after: Option<usize>,
    /// Waits for [`Mock::release`](crate::Mock::release) at a place given as for `break_after`.
    pub hold_after: Option<usize>,
}

/// A call of a function tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolCall {
    /// The function's name.
    pub name: String,
    /// Its arguments. Default: an empty object.
    #[serde(default = "no_arguments")]
    pub arguments: Value,
}

impl Reply {
    /// A reply that says `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: Some(text.into()), ..Self::default() }
    }

    /// A reply with an error status.
    pub fn error(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// Sets [`Self::model`].
    pub fn when_model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Sets [`Self::contains`].
    pub fn when_contains(self, text: impl Into<String>) -> Self {
        Self { contains: Some(text.into()), ..self }
    }

    /// Sets [`Self::times`].
    pub fn times(self, times: u64) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Sets [`Self::input`] and [`Self::output`].
    pub fn tokens(self, input: u64, output: u64) -> Self {
        Self { input: Some(input), output: Some(output), ..self }
    }

    /// Sets [`Self::output`].
    pub fn output(self, output: u64) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Sets [`Self::cached`] and [`Self::cache_written`].
    pub fn cache(self, cached: u64, cache_written: u64) -> Self {
        Self { cached, cache_written, ..self }
    }

    /// Adds to [`Self::headers`].
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sets [`Self::no_usage`].
    pub fn no_usage(self) -> Self {
        Self { no_usage: true, ..self }
    }

    /// Sets [`Self::echo_key`].
    pub fn echo_key(self) -> Self {
        Self { echo_key: true, ..self }
    }

    /// Sets [`Self::delay`].
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Sets [`Self::gap`].
    pub fn gap(self, gap: Duration) -> Self {
        Self { gap, ..self }
    }

    /// Sets [`Self::break_after`].
    pub fn break_after(self, chunks: usize) -> Self {
        Self { break_after: Some(chunks), ..self }
    }

    /// Sets [`Self::hold_after`].
    pub fn hold_after(self, chunks: usize) -> Self {
        Self { hold_after: Some(chunks), ..self }
    }
}

fn no_arguments() -> Value {
    Value::Object(Default::default())
}

fn status<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u16>, D::Error> {
    match Option::deserialize(deserializer)? {
        status @ (None | Some(200..=599)) => Ok(status),
        Some(other) => Err(de::Error::custom(format!("{other} is not the status of a reply: use 200 to 599"))),
    }
}

fn headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    let headers = BTreeMap::<String, String>::deserialize(deserializer)?;
    let invalid = headers
        .iter()
        .find(|&(name, value)| HeaderName::try_from(name).is_err() || HeaderValue::try_from(value).is_err());
    match invalid {
        Some((name, _)) => Err(de::Error::custom(format!(
            "the header {name:?} cannot be sent: use letters, digits and `-` in its name, and one line as its value"
        ))),
        None => Ok(headers),
    }
}
