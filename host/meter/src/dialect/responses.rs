//! OpenAI's Responses.

use serde::Deserialize;
use serde_json::Value;
use stipend_budget::Tokens;

use super::{
    CountRequest, Counts, Input, Reading, Survey, chat,
    reading::{count, detail},
    survey::{lists, tool_name},
};
use crate::json::{fields, items, only, text};

const MIN_BOUND: u64 = 16;
const HARMLESS: &str = "include max_tool_calls truncation client_metadata storage_routing image \
    frequency_penalty presence_penalty seed";
/// Items that are the text of an earlier call to a tool, or of its result.
const TEXT_ITEMS: &str = "function_call custom_tool_call local_shell_call local_shell_call_output shell_call \
    shell_call_output apply_patch_call apply_patch_call_output computer_call tool_search_call";
/// Items that stand for more than their text.
const SEALED_ITEMS: &str = "compaction web_search_call file_search_call code_interpreter_call image_generation_call \
    mcp_call mcp_list_tools";

pub(super) fn survey(body: &Value, survey: &mut Survey) {
    survey.min_bound = MIN_BOUND;
    for (key, value) in fields(body) {
        match key {
            "input" | "instructions" => items(value).iter().for_each(|item| read_item(item, survey)),
            "max_output_tokens" => survey.read_bound(key, value),
            "tools" => read_tools(value, survey),
            "text" if value["format"]["schema"].is_null() => {}
            "text" => survey.read_schema(value),
            "reasoning" => chat::read_reasoning(value, survey),
            "service_tier" => chat::read_service_tier(value, survey),
            "access_programs" | "personality" => survey.note(Input::Countable("a prompt that the provider writes")),
            "previous_response_id" | "conversation" | "prompt" => read_reference(key, survey),
            "background" if value == false => {}
            "context_management" if items(value).is_empty() => {}
            _ => survey.read_other(key, &[chat::COMMON, HARMLESS, chat::OF_OTHER_SERVERS]),
        }
    }
    survey.read_model(&body["model"]);
    // The count endpoint does not take this setting.
    if body["image"]["context_compression"] == "disabled" && survey.input != Input::Text {
        survey.note(Input::Uncountable("images with compression turned off"));
    }
}

fn read_reference(name: &str, survey: &mut Survey) {
    survey.opens_store(name);
    // A conversation can grow after it is counted, and a stored prompt is not counted at all.
    let is_fixed = !matches!(name, "conversation" | "prompt");
    survey.note(if is_fixed { Input::Countable("stored content") } else { Input::Uncountable("stored content") });
}

fn read_tools(tools: &Value, survey: &mut Survey) {
    survey.read_schema(tools);
    items(tools).iter().for_each(|tool| read_tool(tool, survey));
}

fn read_tool(tool: &Value, survey: &mut Survey) {
    match tool_name(text(&tool["type"])) {
        "function" | "custom" => {}
        "namespace" => items(&tool["tools"]).iter().for_each(|tool| read_tool(tool, survey)),
        "local_shell" | "apply_patch" | "computer" | "computer_use" => survey.note(Input::Countable("a built-in tool")),
        "shell" if tool["environment"].is_null() || tool["environment"]["type"] == "local" => {
            survey.note(Input::Countable("a built-in tool"));
        }
        "tool_search" if tool["execution"] == "client" => {}
        "file_search" => survey.opens_store("file_search"),
        "" => survey.flaw = Some("a tool must have a `type`".to_owned()),
        name => survey.read_unknown(name, tool),
    }
}

fn read_item(item: &Value, survey: &mut Survey) {
    survey.read_shape(item);
    let parts = match text(&item["type"]) {
        _ if item.is_string() => return,
        "" if item["role"].is_null() => return read_reference("item_reference", survey),
        "item_reference" => return read_reference("item_reference", survey),
        "" | "message" => &item["content"],
        "function_call_output" | "custom_tool_call_output" | "computer_call_output" => &item["output"],
        "additional_tools" | "tool_search_output" => return read_tools(&item["tools"], survey),
        // Reasoning is plain text only if there is no stored or encrypted form to take its place.
        "reasoning" if item["id"].is_null() && text(&item["encrypted_content"]).is_empty() => &item["content"],
        "reasoning" if text(&item["encrypted_content"]).is_empty() && items(&item["content"]).is_empty() => {
            return read_reference("item_reference", survey);
        }
        "reasoning" => return survey.note(Input::Countable("encrypted reasoning")),
        "image_generation_call" if text(&item["result"]).is_empty() => return read_reference("item_reference", survey),
        kind if lists(TEXT_ITEMS, kind) => return,
        kind if lists(SEALED_ITEMS, kind) => return survey.note(Input::Countable("a hosted tool's earlier result")),
        kind => return survey.read_unknown(kind, item),
    };
    for part in items(parts).iter().filter(|part| !part.is_string()) {
        survey.read_shape(part);
        match text(&part["type"]) {
            _ if !part["file_id"].is_null() => read_reference("file_id", survey),
            "input_text" | "output_text" | "text" | "refusal" | "reasoning_text" => {}
            "input_image" | "computer_screenshot" => survey.read_link(&part["image_url"]),
            "input_file" if part["file_url"].is_null() => {
                survey.read_inline(text(&part["file_data"]).strip_prefix("data:").unwrap_or_default());
            }
            "input_file" => survey.read_link(&part["file_url"]),
            "input_audio" => survey.cannot_bound("audio"),
            "" => survey.flaw = Some("a part of a message must have a `type`".to_owned()),
            kind => survey.read_unknown(kind, part),
        }
    }
}

pub(super) fn count_request(body: &Value) -> CountRequest {
    let mut keys = vec!["model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "text"];
    keys.extend(["reasoning", "truncation", "previous_response_id", "personality", "access_programs"]);
    CountRequest { path: "responses/input_tokens".to_owned(), body: only(body, &keys), left_out: 0 }
}

/// A plain reply, or an event with one inside.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(rename = "type")]
    kind: Value,
    response: Option<Box<Event>>,
    usage: Value,
    service_tier: Value,
    incomplete_details: Value,
    error: Value,
}

pub(super) fn observe(data: &[u8], reading: &mut Reading) -> Option<()> {
    let event: Event = serde_json::from_slice(data).ok()?;
    let response = match text(&event.kind) {
        "response.completed" | "response.incomplete" | "response.failed" | "response.done" => {
            reading.ended = true;
            reading.failed |= event.kind == "response.failed";
            *event.response?
        }
        "" => event,
        kind => {
            reading.failed |= kind == "error";
            return None;
        }
    };
    reading.failed |= !response.error.is_null();
    reading.read_stop(&response.incomplete_details["reason"], "max_output_tokens");
    reading.tier = response.service_tier.as_str().map(chat::service_tier);
    reading.usage = response.usage;
    Some(())
}

pub(super) fn counts(usage: &Value) -> Option<Counts> {
    let details = &usage["input_tokens_details"];
    let tokens = Tokens {
        input: count(&usage["input_tokens"])?,
        cached: detail(&details["cached_tokens"]),
        cache_written: detail(&details["cache_write_tokens"]),
        output: count(&usage["output_tokens"])?,
    };
    Some(Counts { tokens, written_1h: 0, billed: chat::billed(usage) })
}
