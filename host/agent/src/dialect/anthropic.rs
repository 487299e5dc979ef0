//! Messages.

use serde_json::{Value, json};

use super::{Message, as_object, by_role, cut_short, items, stopped_with, text_of};
use crate::{ModelReply, Prompt, ToolCall};

pub(super) fn body(model: &str, prompt: &Prompt<'_>, messages: &[Message<'_>]) -> Value {
    // An empty block of text is refused.
    let text = |text: &str| (!text.trim().is_empty()).then(|| json!({ "type": "text", "text": text }));
    let blocks = messages.iter().map(|message| match message {
        Message::User(words) => ("user", text(words).into_iter().collect()),
        Message::Model { signed: Some(signed), .. } => ("assistant", items(signed).cloned().collect()),
        Message::Model { reply, ids, .. } => {
            let calls = reply.calls.iter().zip(ids).map(|(call, id)| json!({ "type": "tool_use", "id": id, "name": call.name, "input": as_object(&call.arguments) }));
            ("assistant", text(&reply.text).into_iter().chain(calls).collect())
        }
        Message::Result { id, text, is_error, .. } => {
            ("user", vec![json!({ "type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error })])
        }
    });
    let tools = prompt
        .tools
        .iter()
        .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.parameters }));
    json!({
        "model": model,
        "max_tokens": prompt.max_output,
        "system": (!prompt.system.is_empty()).then_some(&prompt.system),
        "messages": by_role(blocks, "content"),
        "tools": (!prompt.tools.is_empty()).then(|| tools.collect::<Value>()),
        "output_config": prompt.form.as_ref().map(|form| json!({ "format": { "type": "json_schema", "schema": form } })),
    })
}

pub(super) fn read(body: &Value) -> Option<ModelReply> {
    let content = body.get("content").filter(|content| content.is_array())?;
    let of_type = |kind: &'static str| items(content).filter(move |block| block["type"] == kind);
    let call = |block: &Value| ToolCall {
        id: text_of(&block["id"]),
        name: text_of(&block["name"]),
        arguments: block["input"].to_string(),
    };
    Some(ModelReply {
        text: of_type("text").map(|block| text_of(&block["text"])).collect(),
        calls: of_type("tool_use").map(call).collect(),
        signed: of_type("thinking").chain(of_type("redacted_thinking")).next().map(|_| content.clone()),
        unfinished: match body["stop_reason"].as_str() {
            Some("max_tokens") => Some(cut_short()),
            None | Some("end_turn" | "tool_use" | "stop_sequence") => None,
            Some(reason) => Some(stopped_with(reason)),
        },
        ..ModelReply::default()
    })
}
