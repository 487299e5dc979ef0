//! Anthropic's Messages.

use serde::Deserialize;
use serde_json::Value;
use stipend_budget::Tokens;

use super::{
    CountRequest, Counts, Input, Reading, Survey,
    reading::{count, detail},
    survey::{join_tiers, lists, tool_name},
};
use crate::json::{fields, items, only, retain, text};

/// A budget for thinking must be at least this, and below `max_tokens`.
const MIN_THINKING: u64 = 1024;
const HARMLESS: &str = "model stream temperature top_p top_k stop_sequences metadata tool_choice service_tier \
    cache_control diagnostics server_timeout_minutes";
/// Tools that the guest runs, but whose definitions the provider writes.
const CLIENT_TOOLS: &str = "bash text_editor computer memory computer_toolset browser_toolset";

pub(super) fn survey(body: &Value, survey: &mut Survey) {
    for (key, value) in fields(body) {
        match key {
            "messages" => {
                for message in items(value) {
                    survey.read_shape(message);
                    read_blocks(&message["content"], survey);
                }
            }
            "system" => read_blocks(value, survey),
            // A bound of 0 asks only to fill the cache, but not every server takes it so.
            "max_tokens" if value == 0 => survey.bound = Some(1),
            "max_tokens" => survey.read_bound(key, value),
            "thinking" if !value["budget_tokens"].is_null() => survey.min_bound = MIN_THINKING + 1,
            "thinking" => {}
            "tools" => read_tools(value, survey),
            "output_config" if value["format"].is_null() => {}
            "output_config" | "output_format" => survey.read_schema(value),
            "speed" | "inference_geo" => survey.read_tier(value),
            "context_management" => {
                // Clearing only shortens the prompt. Compaction is a model call of its own.
                if items(&value["edits"]).iter().any(|edit| !text(&edit["type"]).starts_with("clear_")) {
                    survey.cannot_bound("compaction");
                }
            }
            "container" | "thread" | "resumption" => survey.opens_store(key),
            "mcp_servers" if items(value).is_empty() => {}
            _ => survey.read_other(key, &[HARMLESS]),
        }
    }
    survey.read_model(&body["model"]);
}

fn read_tools(tools: &Value, survey: &mut Survey) {
    survey.read_schema(tools);
    for tool in items(tools) {
        match tool_name(text(&tool["type"])) {
            "" | "custom" => {}
            name if lists(CLIENT_TOOLS, name) => survey.note(Input::Countable("a built-in tool")),
            name => survey.read_unknown(name, tool),
        }
    }
}

fn read_blocks(blocks: &Value, survey: &mut Survey) {
    for block in items(blocks).iter().filter(|block| !block.is_string()) {
        survey.read_shape(block);
        match text(&block["type"]) {
            "text" | "tool_use" => {}
            "tool_result" => read_blocks(&block["content"], survey),
            "thinking" if text(&block["signature"]).is_empty() => {}
            "thinking" | "redacted_thinking" => survey.note(Input::Countable("encrypted reasoning")),
            "image" | "document" => {
                // Even a document of plain text grows, when it is cut up for citations.
                survey.note(Input::Countable("an image or a file"));
                match text(&block["source"]["type"]) {
                    "base64" | "text" => survey.read_inline(text(&block["source"]["media_type"])),
                    "content" => read_blocks(&block["source"]["content"], survey),
                    "file" => survey.opens_store("file_id"),
                    _ => survey.note(Input::Uncountable("a link")),
                }
            }
            "search_result" => {
                survey.note(Input::Countable("a search result"));
                read_blocks(&block["content"], survey);
            }
            "container_upload" => survey.opens_store("file_id"),
            "tool_reference" | "server_tool_use" | "web_search_tool_result" | "browser_state" | "compaction" => {
                survey.note(Input::Countable("a tool's earlier result"));
                read_blocks(&block["tool_changes"], survey);
            }
            "tool_addition" | "tool_removal" => {
                survey.note(Input::Countable("a change of tools"));
                read_tools(&block["tool"]["definition"], survey);
            }
            "" => survey.flaw = Some("a block of content must have a `type`".to_owned()),
            kind => survey.read_unknown(kind, block),
        }
    }
}

pub(super) fn set_bound(body: &mut Value, bound: u64) {
    let is_lowered = body["max_tokens"].as_u64().is_none_or(|asked| bound < asked);
    body["max_tokens"] = bound.into();
    if is_lowered && body["thinking"]["budget_tokens"].as_u64().is_some_and(|budget| budget >= bound) {
        body["thinking"]["budget_tokens"] = bound.saturating_sub(1).into();
    }
}

pub(super) fn count_request(body: &Value) -> CountRequest {
    let keys = ["model", "messages", "system", "tools", "tool_choice", "thinking", "output_config", "output_format"];
    let body = only(body, &[&keys[..], &["context_management", "speed"]].concat());
    CountRequest { path: "messages/count_tokens".to_owned(), body, left_out: 0 }
}

/// A plain reply, or an event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: Value,
    message: Option<Box<Event>>,
    delta: Option<Box<Event>>,
    stop_reason: Value,
    usage: Value,
}

pub(super) fn observe(data: &[u8], reading: &mut Reading) -> Option<()> {
    let mut event: Event = serde_json::from_slice(data).ok()?;
    reading.ended |= event.kind == "message_stop";
    reading.failed |= event.kind == "error";
    if event.kind == "message_start" {
        event = *event.message?;
        // What it says of the output is only a start, and must not pass for the total.
        retain(&mut event.usage, |key, _| key != "output_tokens");
    }
    reading.read_stop(event.delta.as_ref().map_or(&event.stop_reason, |delta| &delta.stop_reason), "max_tokens");
    if event.usage.is_object() {
        reading.update_usage(&event.usage);
        let (speed, place) = (reading.usage["speed"].as_str(), reading.usage["inference_geo"].as_str());
        reading.tier = speed.or(place).map(|_| join_tiers([speed, place].into_iter().flatten()));
    }
    Some(())
}

pub(super) fn counts(usage: &Value) -> Option<Counts> {
    count(&usage["input_tokens"]).and(count(&usage["output_tokens"]))?;
    let sum = |pointer| {
        let of = |call: &Value| call.pointer(pointer).map_or(0, detail);
        let calls = items(&usage["iterations"]).iter();
        // The totals leave out compaction, and need not have the calls to other models.
        let compacted = calls.clone().filter(|call| call["type"] == "compaction").map(of);
        compacted.fold(of(usage), u64::saturating_add).max(calls.map(of).fold(0, u64::saturating_add))
    };
    let (cached, cache_written) = (sum("/cache_read_input_tokens"), sum("/cache_creation_input_tokens"));
    let input = sum("/input_tokens").saturating_add(cached).saturating_add(cache_written);
    let tokens = Tokens { input, cached, cache_written, output: sum("/output_tokens") };
    Some(Counts { tokens, written_1h: sum("/cache_creation/ephemeral_1h_input_tokens"), billed: None })
}
