//! A prompt in each provider's dialect, and its reply back.

mod anthropic;
mod gemini;
mod openai;

use serde_json::{Value, json};
use stipend_meter::{Api, ProviderInfo};
use stipend_workflow::{shortened, split_model};

use crate::{Entry, ModelReply, Prompt, ToolCall};

/// More would be a model gone wrong, and each is a commit.
const MAX_CALLS: usize = 128;

/// A conversation as all dialects see it.
enum Message<'a> {
    User(&'a str),
    Model { reply: &'a ModelReply, ids: Vec<String>, signed: Option<&'a Value> },
    Result { id: String, call: &'a ToolCall, text: &'a str, is_error: bool },
}

/// A provider's own IDs are only sent back with its signed content. The host's fit every dialect, which
/// lets a router change provider in the middle.
fn messages<'a>(entries: &'a [Entry], model: &str) -> Vec<Message<'a>> {
    let (mut messages, mut unanswered) = (Vec::new(), Vec::new().into_iter());
    for (position, entry) in entries.iter().enumerate() {
        match entry {
            Entry::Start { prompt: text, .. }
            | Entry::Feedback { text, .. }
            | Entry::Note(text)
            | Entry::Budget { text, .. } => {
                messages.push(Message::User(text));
            }
            Entry::Reply(reply) => {
                let signed = reply.signed.as_ref().filter(|_| reply.model == model);
                let id = |(at, call): (usize, &ToolCall)| {
                    if signed.is_some() { call.id.clone() } else { format!("c{position:05}{at:03}") }
                };
                let ids: Vec<String> = reply.calls.iter().enumerate().map(id).collect();
                unanswered = ids.iter().cloned().zip(&reply.calls).collect::<Vec<_>>().into_iter();
                messages.push(Message::Model { reply, ids, signed });
            }
            Entry::Result { text, is_error, .. } => {
                messages.extend(unanswered.next().map(|(id, call)| Message::Result {
                    id,
                    call,
                    text,
                    is_error: *is_error,
                }));
            }
            Entry::Routed(_) => {}
        }
    }
    messages
}

/// Joins neighbouring parts of one role into one message, for the dialects whose roles must alternate.
fn by_role(parts: impl Iterator<Item = (&'static str, Vec<Value>)>, key: &str) -> Vec<Value> {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    for (role, parts) in parts.filter(|(_, parts)| !parts.is_empty()) {
        match messages.last_mut() {
            Some((last, known)) if *last == role => known.extend(parts),
            _ => messages.push((role, parts)),
        }
    }
    messages.into_iter().map(|(role, parts)| json!({ "role": role, key: parts })).collect()
}

/// Arguments for the dialects that take only an object.
fn as_object(arguments: &str) -> Value {
    serde_json::from_str(arguments).ok().filter(Value::is_object).unwrap_or_else(|| json!({}))
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The URL and body that put `prompt` to `model`, which is `provider/name`.
pub fn request(provider: &ProviderInfo, model: &str, prompt: &Prompt<'_>) -> (String, String) {
    let (name, messages) = (split_model(model).map_or(model, |(_, name)| name), messages(&prompt.entries, model));
    let (path, mut body) = match provider.api {
        Api::OpenAi => ("/chat/completions".to_owned(), openai::body(name, provider.bound_field, prompt, &messages)),
        Api::Anthropic => ("/v1/messages".to_owned(), anthropic::body(name, prompt, &messages)),
        Api::Gemini => (format!("/v1beta/models/{name}:generateContent"), gemini::body(model, prompt, &messages)),
    };
    body.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    (format!("{}{path}", provider.base_url), body.to_string())
}

/// Reads a successful reply of `model`.
pub fn read_reply(api: Api, model: &str, body: &[u8]) -> Result<ModelReply, String> {
    let reply = serde_json::from_slice(body).ok().and_then(|body| match api {
        Api::OpenAi => openai::read(&body),
        Api::Anthropic => anthropic::read(&body),
        Api::Gemini => gemini::read(&body),
    });
    let mut reply = reply.ok_or_else(|| format!("its reply holds no message: {}", error_message(body)))?;
    if reply.calls.len() > MAX_CALLS {
        reply.unfinished = Some(format!("it asks for more than {MAX_CALLS} tool calls at once"));
    }
    Ok(ModelReply { model: model.to_owned(), ..reply })
}

/// What a provider says went wrong.
pub fn error_message(body: &[u8]) -> String {
    let message =
        serde_json::from_slice::<Value>(body).ok().and_then(|body| Some(body["error"]["message"].as_str()?.to_owned()));
    shortened(&message.unwrap_or_else(|| String::from_utf8_lossy(body).into_owned()), 1_000)
}

fn cut_short() -> String {
    "it was cut short by `max_output`: raise that".to_owned()
}

fn stopped_with(reason: &str) -> String {
    format!("it stopped with `{}`", shortened(reason, 100))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reply_that_ended_by_itself_is_finished() {
        let cases = [
            (
                Api::Anthropic,
                "end_turn tool_use",
                "max_tokens refusal pause_turn server_timeout schema_enforcement_failed",
            ),
            (Api::OpenAi, "stop tool_calls eos", "length content_filter error insufficient_system_resource"),
            (Api::Gemini, "STOP", "MAX_TOKENS SAFETY"),
        ];
        for (api, finished, unfinished) in cases {
            let is_finished = |reason: &str| {
                let choices = json!([{ "message": {}, "finish_reason": reason, "finishReason": reason }]);
                let body = json!({ "content": [], "stop_reason": reason, "choices": choices, "candidates": choices });
                read_reply(api, "p/m", body.to_string().as_bytes()).unwrap().unfinished.is_none()
            };
            assert!(finished.split(' ').all(is_finished) && !unfinished.split(' ').any(is_finished), "{api:?}");
        }
    }
}
