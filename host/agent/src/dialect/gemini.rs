//! `generateContent`.

use serde_json::{Value, json};

use super::{Message, as_object, by_role, cut_short, items, stopped_with, text_of};
use crate::{ModelReply, Prompt, ToolCall};

/// Gemini 3 refuses a call in the history that has no signature, and takes this on one that another model made.
const NOT_SIGNED: &str = "skip_thought_signature_validator";

pub(super) fn body(model: &str, prompt: &Prompt<'_>, messages: &[Message<'_>]) -> Value {
    let text = |text: &str| (!text.is_empty()).then(|| json!({ "text": text }));
    let parts = messages.iter().map(|message| match message {
        Message::User(words) => ("user", text(words).into_iter().collect()),
        Message::Model { signed: Some(signed), .. } => ("model", items(signed).cloned().collect()),
        Message::Model { reply, ids, .. } => {
            let calls = reply.calls.iter().zip(ids).map(|(call, id)| {
                let mut part =
                    json!({ "functionCall": { "id": id, "name": call.name, "args": as_object(&call.arguments) } });
                if reply.model != model {
                    part["thoughtSignature"] = NOT_SIGNED.into();
                }
                part
            });
            ("model", text(&reply.text).into_iter().chain(calls).collect())
        }
        Message::Result { id, call, text, is_error } => {
            let mut response =
                json!({ "name": call.name, "response": { if *is_error { "error" } else { "output" }: text } });
            if !id.is_empty() {
                response["id"] = json!(id);
            }
            ("user", vec![json!({ "functionResponse": response })])
        }
    });
    let tools = prompt.tools.iter().map(
        |tool| json!({ "name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters }),
    );
    let mut config = json!({ "maxOutputTokens": prompt.max_output });
    if let Some(form) = &prompt.form {
        (config["responseMimeType"], config["responseJsonSchema"]) = (json!("application/json"), form.clone());
    }
    json!({
        "systemInstruction": text(&prompt.system).map(|part| json!({ "parts": [part] })),
        "contents": by_role(parts, "parts"),
        "tools": (!prompt.tools.is_empty()).then(|| json!([{ "functionDeclarations": tools.collect::<Value>() }])),
        "generationConfig": config,
    })
}

pub(super) fn read(body: &Value) -> Option<ModelReply> {
    let candidate = body["candidates"].get(0)?;
    let parts = &candidate["content"]["parts"];
    let call = |call: &Value| ToolCall {
        id: text_of(&call["id"]),
        name: text_of(&call["name"]),
        arguments: call.get("args").map_or("{}".to_owned(), Value::to_string),
    };
    Some(ModelReply {
        text: items(parts).filter(|part| part["thought"] != true).map(|part| text_of(&part["text"])).collect(),
        calls: items(parts).filter_map(|part| part.get("functionCall")).map(call).collect(),
        signed: items(parts).any(|part| part.get("thoughtSignature").is_some()).then(|| parts.clone()),
        unfinished: match candidate["finishReason"].as_str() {
            None | Some("STOP") => None,
            Some("MAX_TOKENS") => Some(cut_short()),
            Some(reason) => Some(stopped_with(reason)),
        },
        ..ModelReply::default()
    })
}
