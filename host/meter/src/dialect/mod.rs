//! What each API's requests can cost and what its replies say, free of I/O.
//!
//! A request's fields are known to be harmless, or accounted for, or else unbounded.

mod cache;
mod chat;
mod embeddings;
mod generate;
mod messages;
mod reading;
mod responses;
mod schema;
mod survey;

use serde_json::Value;

pub(crate) use self::{
    chat::{Prompt, force_usage},
    reading::{Counts, Reading},
    survey::{Input, Survey, join_tiers},
};
use crate::{provider::Provider, route::Route};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Endpoint {
    Chat,
    Responses,
    Embeddings,
    Messages,
    Generate,
}

/// A request to a provider's count endpoint.
pub(crate) struct CountRequest {
    pub(crate) path: String,
    pub(crate) body: Value,
    /// At most this many tokens of the real request are not in `body`.
    left_out: u64,
}

impl CountRequest {
    /// The most that the real request's input can be, by the endpoint's `reply`.
    pub(crate) fn most_input(&self, reply: &[u8]) -> Option<u64> {
        let reply: Value = serde_json::from_slice(reply).ok()?;
        let count = reply["input_tokens"].as_u64().or(reply["totalTokens"].as_u64()).filter(|count| *count > 0)?;
        // Providers do not promise that the bill matches their count to the token.
        Some(count.saturating_add(count / 50 + 16).saturating_add(self.left_out))
    }
}

impl Endpoint {
    /// Finds all that bears on a request's cost. It may respell `body`, but keeps its meaning.
    pub(crate) fn survey(self, body: &mut Value) -> Survey {
        let mut survey = Survey::default();
        match self {
            Self::Chat => chat::survey(body, &mut survey),
            Self::Responses => responses::survey(body, &mut survey),
            Self::Embeddings => embeddings::survey(body, &mut survey),
            Self::Messages => messages::survey(body, &mut survey),
            Self::Generate => generate::survey(body, &mut survey),
        }
        cache::survey(body, &mut survey);
        survey
    }

    /// Makes `bound` the one thing in `body` that sets the size of each choice.
    pub(crate) fn set_bound(self, body: &mut Value, bound: u64, survey: &Survey, provider: &Provider) {
        // To a server that ignores the case of keys, `"MAX_TOKENS": null` lifts the bound.
        crate::json::retain(body, |_, value| !value.is_null());
        match self {
            Self::Chat => chat::set_bound(body, bound, survey.choices, provider.bound_field()),
            Self::Responses => body["max_output_tokens"] = bound.into(),
            Self::Embeddings => {}
            Self::Messages => messages::set_bound(body, bound),
            Self::Generate => generate::set_bound(body, bound),
        }
    }

    /// The texts of a request that a tokenizer can count, if the API has no count endpoint of its own.
    pub(crate) fn prompt(self, body: &Value, survey: &Survey) -> Option<Prompt> {
        match self {
            Self::Chat => Some(chat::prompt(body, survey)),
            Self::Embeddings => Some(embeddings::prompt(body)),
            _ => None,
        }
    }

    /// How to have the provider count a request's input.
    pub(crate) fn count_request(self, body: &Value, survey: &Survey, route: &Route) -> Option<CountRequest> {
        match self {
            Self::Chat => chat::prompt(body, survey).count_request(&body["model"], route.provider.server),
            Self::Responses => Some(responses::count_request(body)),
            Self::Embeddings => None,
            Self::Messages => Some(messages::count_request(body)),
            Self::Generate => Some(generate::count_request(body, route.model.as_deref()?)),
        }
    }
}
