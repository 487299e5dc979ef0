//! The wire format of each API.

mod anthropic;
mod chat;
mod embeddings;
mod gemini;
mod responses;

use std::time::SystemTime;

use bytes::Bytes;
use serde_json::{Value, json};

use crate::{
    Call,
    answer::Answer,
    question::{Invalid, Question},
    route::{Action, Api, Route},
};

/// A reply's body.
#[derive(Debug)]
pub(crate) struct Payload {
    pub(crate) content_type: &'static str,
    pub(crate) chunks: Vec<Bytes>,
}

impl Payload {
    pub(crate) fn json(value: &Value) -> Self {
        Self { content_type: "application/json", chunks: vec![value.to_string().into()] }
    }

    fn events(events: impl IntoIterator<Item = String>) -> Self {
        Self { content_type: "text/event-stream", chunks: events.into_iter().map(Bytes::from).collect() }
    }

    /// Server-sent events that are named after their `type`.
    fn typed_events(events: &[Value]) -> Self {
        let name = |event: &Value| event["type"].as_str().unwrap_or_default().to_owned();
        Self::events(events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", name(event))))
    }
}

/// Reads a request, refusing what the real provider would.
pub(crate) fn read(route: Route, body: &Value) -> Result<Question, Invalid> {
    let mut question = match route.api {
        Api::Chat => chat::read(body),
        Api::Responses => responses::read(body),
        Api::Embeddings => embeddings::read(body),
        Api::Anthropic => anthropic::read(body, route.action),
        Api::Gemini => gemini::read(body, route.action),
    }?;
    if let Some(model) = route.model {
        question.model = model.to_owned();
    }
    if question.model.is_empty() && route.action != Action::Count {
        return Err("`model` is required".into());
    }
    Ok(question)
}

pub(crate) fn write(api: Api, call: &Call, body: &Value, answer: &Answer) -> Payload {
    match (api, answer.question.stream) {
        (Api::Chat, false) => Payload::json(&chat::whole(answer)),
        (Api::Chat, true) => chat::stream(answer, body),
        (Api::Responses, false) => Payload::json(&responses::whole(answer)),
        (Api::Responses, true) => responses::stream(answer),
        (Api::Embeddings, _) => Payload::json(&embeddings::whole(answer, body)),
        (Api::Anthropic, false) => Payload::json(&anthropic::whole(answer)),
        (Api::Anthropic, true) => anthropic::stream(answer),
        (Api::Gemini, false) => Payload::json(&gemini::whole(answer)),
        (Api::Gemini, true) => gemini::stream(answer, call.query("alt") == Some("sse")),
    }
}

pub(crate) fn count(api: Api, tokens: u64) -> Payload {
    Payload::json(&match api {
        Api::Gemini => json!({"totalTokens": tokens}),
        Api::Anthropic => json!({"input_tokens": tokens}),
        _ => json!({"object": "response.input_tokens", "input_tokens": tokens}),
    })
}

pub(crate) fn error(api: Api, status: u16, message: &str) -> Payload {
    let (openai, anthropic, gemini) = match status {
        401 => ("invalid_request_error", "authentication_error", "UNAUTHENTICATED"),
        403 => ("invalid_request_error", "permission_error", "PERMISSION_DENIED"),
        404 => ("invalid_request_error", "not_found_error", "NOT_FOUND"),
        429 => ("rate_limit_error", "rate_limit_error", "RESOURCE_EXHAUSTED"),
        503 | 529 => ("server_error", "overloaded_error", "UNAVAILABLE"),
        500.. => ("server_error", "api_error", "INTERNAL"),
        _ => ("invalid_request_error", "invalid_request_error", "INVALID_ARGUMENT"),
    };
    Payload::json(&match api {
        Api::Anthropic => json!({"type": "error", "error": {"type": anthropic, "message": message}}),
        Api::Gemini => json!({"error": {"code": status, "message": message, "status": gemini}}),
        _ => json!({"error": {"message": message, "type": openai, "param": null, "code": null}}),
    })
}

/// `object`, with `key` added if there is a value for it.
fn with(mut object: Value, key: &str, value: Option<Value>) -> Value {
    if let Some(value) = value {
        object[key] = value;
    }
    object
}

fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}
