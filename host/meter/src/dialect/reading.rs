//! What a reply has said so far.

use serde_json::Value;
use stipend_budget::{MAX_COUNT, Money, Tokens};

use super::{Endpoint, chat, embeddings, generate, messages, responses};
use crate::json::fields;

#[derive(Debug)]
pub(crate) struct Reading {
    endpoint: Endpoint,
    /// The provider's own object.
    pub(super) usage: Value,
    /// The service tier that it names, where `Some(None)` is the standard one.
    pub(crate) tier: Option<Option<String>>,
    /// How many choices have stopped.
    pub(crate) finished: u64,
    /// One stopped for its length.
    pub(crate) truncated: bool,
    /// The event that ends a stream has come.
    pub(crate) ended: bool,
    /// It reports an error.
    pub(crate) failed: bool,
    /// It comes from llama.cpp, whose usage covers one choice however many it wrote.
    pub(crate) counts_one_choice: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) tokens: Tokens,
    /// The part of `tokens.cache_written` that is kept for an hour.
    pub(crate) written_1h: u64,
    /// What the server says that it charged.
    pub(crate) billed: Option<Money>,
}

impl Reading {
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        let (truncated, ended, failed, counts_one_choice) = (false, false, false, false);
        Self { endpoint, usage: Value::Null, tier: None, finished: 0, truncated, ended, failed, counts_one_choice }
    }

    /// Takes a whole plain reply or one event's data, and returns whether that had usage and nothing
    /// else. What cannot be read says nothing.
    pub(crate) fn observe(&mut self, data: &[u8]) -> bool {
        match self.endpoint {
            Endpoint::Chat | Endpoint::Embeddings => return chat::observe(data, self).unwrap_or(false),
            Endpoint::Responses => responses::observe(data, self),
            Endpoint::Messages => messages::observe(data, self),
            Endpoint::Generate => generate::observe(data, self),
        };
        false
    }

    /// Whether a stream that has closed here is whole.
    pub(crate) fn is_whole(&self) -> bool {
        self.ended || self.finished > 0 && (self.endpoint == Endpoint::Generate || self.counts().is_some())
    }

    /// `None` unless both input and output are counted.
    pub(crate) fn counts(&self) -> Option<Counts> {
        let mut counts = match self.endpoint {
            Endpoint::Chat => chat::counts(&self.usage),
            Endpoint::Responses => responses::counts(&self.usage),
            Endpoint::Embeddings => embeddings::counts(&self.usage),
            Endpoint::Messages => messages::counts(&self.usage),
            Endpoint::Generate => generate::counts(&self.usage),
        }?;
        let Tokens { input, cached, cache_written, .. } = &mut counts.tokens;
        if cached.saturating_add(*cache_written) > *input {
            // The server left its cache's tokens out of the input.
            *input = input.saturating_add(*cached).saturating_add(*cache_written);
        }
        (counts.tokens.input.max(counts.tokens.output) <= MAX_COUNT).then_some(counts)
    }

    /// Lays running totals over earlier ones. Proxies send 0 for a total that they do not repeat.
    pub(super) fn update_usage(&mut self, usage: &Value) {
        for (key, value) in fields(usage) {
            if *value != 0 || self.usage[key].is_null() {
                self.usage[key] = value.clone();
            }
        }
    }

    /// Takes a choice's reason for stopping, if it has one.
    pub(super) fn read_stop(&mut self, reason: &Value, length: &str) {
        if reason.as_str().is_some_and(|reason| !reason.is_empty()) {
            self.finished += 1;
            self.truncated |= reason == length;
        }
    }
}

/// A count of tokens, which a negative or fractional number is not.
pub(super) fn count(value: &Value) -> Option<u64> {
    let whole = || value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64);
    value.as_u64().or_else(whole)
}

/// A count that a reply may leave out.
pub(super) fn detail(value: &Value) -> u64 {
    count(value).unwrap_or(0)
}
