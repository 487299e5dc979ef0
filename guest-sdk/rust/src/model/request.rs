//! Writes a request in each dialect.

use serde_json::{Value, json};

use super::{Dialect, Message, Model, Prompt};
use crate::http::{self, Error, Request};

const ANTHROPIC_VERSION: &str = "2023-06-01";
const ANTHROPIC_DEFAULT_MAX_TOKENS: u64 = 4096;

pub(super) fn build(model: &Model, Prompt(messages): Prompt, stream: bool) -> Result<Request, Error> {
    let Model { name, system, max_tokens, .. } = model;
    let post = |public: &str, path: &str| {
        http::post(format!("{}{path}", model.base_url.as_deref().unwrap_or(public).trim_end_matches('/')))
    };
    let (request, fields) = match model.dialect {
        Dialect::Openai => {
            let system = system.iter().map(|text| json!({"role": "system", "content": text}));
            let fields = json!({
                "model": name,
                "messages": system.chain(messages.iter().map(|message| json!(message))).collect::<Value>(),
                "max_completion_tokens": max_tokens,
                "stream": stream,
                "stream_options": stream.then(|| json!({"include_usage": true})),
            });
            (post("https://api.openai.com/v1", "/chat/completions"), fields)
        }
        Dialect::Responses => (
            post("https://api.openai.com/v1", "/responses"),
            json!({
                "model": name, "instructions": system, "input": messages, "max_output_tokens": max_tokens,
                "stream": stream,
            }),
        ),
        Dialect::Anthropic => (
            post("https://api.anthropic.com", "/v1/messages").header("anthropic-version", ANTHROPIC_VERSION),
            json!({
                "model": name, "system": system, "messages": messages,
                "max_tokens": max_tokens.unwrap_or(ANTHROPIC_DEFAULT_MAX_TOKENS), "stream": stream,
            }),
        ),
        Dialect::Gemini => {
            let action = if stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
            let fields = json!({
                "systemInstruction": system.as_ref().map(|text| json!({"parts": [{"text": text}]})),
                "contents": messages.iter().map(gemini_content).collect::<Value>(),
                "generationConfig": max_tokens.map(|tokens| json!({"maxOutputTokens": tokens})),
            });
            let path = format!("/v1beta/models/{}:{action}", gemini_name(name)?);
            (post("https://generativelanguage.googleapis.com", &path), fields)
        }
    };

    let mut body = fields;
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null());
    }
    model.extra.iter().for_each(|extra| merge(&mut body, extra));
    request.json(&body)
}

fn gemini_content(message: &Message) -> Value {
    match message {
        Message::User(text) => json!({"role": "user", "parts": [{"text": text}]}),
        Message::Assistant(text) => json!({"role": "model", "parts": [{"text": text}]}),
    }
}

/// The name goes into the path, where it must stay a name.
fn gemini_name(name: &str) -> Result<&str, Error> {
    let bare = name.strip_prefix("models/").unwrap_or(name);
    if bare.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
        return Ok(bare);
    }
    Err(Error::Invalid(format!("`{name}` is not the name of a Gemini model: use letters, digits, `-`, `.` and `_`")))
}

/// Objects merge key by key. Anything else replaces what was there.
fn merge(into: &mut Value, from: &Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from.clone(),
    }
}
