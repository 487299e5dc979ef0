//! Chat Completions, which every compatible server speaks.

use serde_json::{Value, json};

use super::{Message, cut_short, items, stopped_with, text_of};
use crate::{ModelReply, Prompt, ToolCall};

pub(super) fn body(model: &str, bound_field: &str, prompt: &Prompt<'_>, messages: &[Message<'_>]) -> Value {
    let message = |message: &Message<'_>| match message {
        Message::User(text) => json!({ "role": "user", "content": text }),
        Message::Model { signed: Some(signed), .. } => (*signed).clone(),
        Message::Model { reply, .. } if reply.calls.is_empty() => json!({ "role": "assistant", "content": reply.text }),
        Message::Model { reply, ids, .. } => {
            let call = |(call, id): (&ToolCall, &String)| json!({ "id": id, "type": "function", "function": { "name": call.name, "arguments": super::as_object(&call.arguments).to_string() } });
            json!({ "role": "assistant", "content": reply.text, "tool_calls": reply.calls.iter().zip(ids).map(call).collect::<Value>() })
        }
        Message::Result { id, text, is_error, .. } => {
            json!({ "role": "tool", "tool_call_id": id, "content": format!("{}{text}", if *is_error { "Error: " } else { "" }) })
        }
    };
    let system = (!prompt.system.is_empty()).then(|| json!({ "role": "system", "content": prompt.system }));
    let tools = prompt.tools.iter().map(|tool| {
        json!({ "type": "function", "function": { "name": tool.name, "description": tool.description, "parameters": tool.parameters } })
    });
    json!({
        "model": model,
        "messages": system.into_iter().chain(messages.iter().map(message)).collect::<Value>(),
        "tools": (!prompt.tools.is_empty()).then(|| tools.collect::<Value>()),
        "response_format": prompt.form.as_ref().map(|form| json!({ "type": "json_schema", "json_schema": { "name": "answer", "strict": true, "schema": form } })),
        bound_field: prompt.max_output,
    })
}

pub(super) fn read(body: &Value) -> Option<ModelReply> {
    let choice = body["choices"].get(0)?;
    let message = choice.get("message")?;
    let call = |call: &Value| {
        let arguments = &call["function"]["arguments"];
        let arguments = arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned);
        ToolCall { id: text_of(&call["id"]), name: text_of(&call["function"]["name"]), arguments }
    };
    let calls: Vec<ToolCall> = items(&message["tool_calls"]).map(call).collect();
    // DeepSeek wants its reasoning back for as long as the model goes on calling tools.
    let signed = message["reasoning_content"].as_str().filter(|_| !calls.is_empty()).map(|reasoning| {
        json!({ "role": "assistant", "content": text_of(&message["content"]), "reasoning_content": reasoning, "tool_calls": message["tool_calls"] })
    });
    let unfinished = match (choice["finish_reason"].as_str(), message["refusal"].as_str()) {
        (Some("length"), _) => Some(cut_short()),
        (Some("content_filter"), _) => Some("the provider's filter stopped it".to_owned()),
        // OpenRouter's and DeepSeek's. Other servers have their own words for an ordinary end.
        (Some(reason @ ("error" | "insufficient_system_resource")), _) => Some(stopped_with(reason)),
        (_, refusal) => refusal.filter(|text| !text.is_empty()).map(|text| format!("the model refused: {text}")),
    };
    Some(ModelReply { text: text_of(&message["content"]), calls, signed, unfinished, ..ModelReply::default() })
}
