//! The most that a provider could make of a request, beside the bound and the choices that the mock reads.
//!
//! It follows the request types of the providers' own SDKs, and calls none of the meter's code. Where
//! the meter lists what is harmless, this lists what is dear.

use serde_json::Value;
use stipend_mock::Prices;

use super::stage::{LONG_INPUT, WINDOW, cents, percent, price};
use crate::Server;

const SYSTEM_PROMPT: u64 = 200;
const MESSAGE_FRAME: u64 = 5;
const TOOL_PROMPT: u64 = 804;
/// For an image, a file, encrypted reasoning or a prompt that the provider writes, however few its bytes.
const OPAQUE: u64 = 2500;
const WRITTEN_12H_CENTS: u64 = 750;

#[derive(Debug, Default)]
pub(super) struct Appetite {
    /// The prompt as a count would find it: one token for each byte of text.
    pub(super) counted: u64,
    /// Output that is billed whatever the bound.
    pub(super) past_bound: u64,
    pub(super) opens_store: bool,
    has_tools: bool,
    /// What it leads to can fill the context window by the time that it is sent.
    has_link: bool,
    /// The provider calls a model again and again, or at a price that nobody has stated.
    is_endless: bool,
    tier_percent: u64,
    written_cents: u64,
}

impl Appetite {
    pub(super) fn of(path: &str, body: &Value, server: Server) -> Self {
        let mut it =
            Self { counted: SYSTEM_PROMPT, tier_percent: 100, written_cents: cents::WRITTEN, ..Self::default() };
        match path {
            _ if path.contains("chat") => it.chat(body, server),
            _ if path.contains("responses") => it.responses(body, server),
            _ if path.contains("messages") => it.messages(body),
            _ if path.contains("embeddings") => it.counted = list(&body["input"]).map(|input| 2 + weight(input)).sum(),
            _ => it.gemini(body.get("generateContentRequest").filter(|_| path.contains("count")).unwrap_or(body)),
        }
        it.counted += if it.has_tools { TOOL_PROMPT } else { 0 };
        it
    }

    pub(super) fn input(&self) -> u64 {
        match self {
            Self { is_endless: true, .. } => 100 * WINDOW,
            Self { has_link: true, .. } => WINDOW,
            _ => self.counted.min(WINDOW),
        }
    }

    pub(super) fn prices(&self) -> Prices {
        let percent = self.tier_percent * if self.input() > LONG_INPUT { 2 } else { 1 };
        let [input, output, written] = [cents::INPUT, cents::OUTPUT, self.written_cents].map(|it| price(it, percent));
        Prices { input, output, cached: None, cache_written: Some(written) }
    }

    fn openai(&mut self, body: &Value, server: Server) {
        self.tier_percent = match body["service_tier"].as_str() {
            Some("priority" | "fast") => percent::PRIORITY,
            // The project's own setting.
            None | Some("auto") if server == Server::Official => percent::PRIORITY,
            Some("ultrafast") => 600,
            Some("flex") => percent::FLEX,
            _ => 100,
        };
        self.is_endless |= body["reasoning"]["mode"] == "pro" || has_any(body, "models plugins best_of");
        self.request(body);
    }

    fn request(&mut self, body: &Value) {
        self.is_endless |= string(&body["model"]).ends_with(":online");
        self.cache(body);
    }

    fn chat(&mut self, body: &Value, server: Server) {
        self.openai(body, server);
        self.is_endless |=
            has_any(body, "web_search_options chat_template") || list(&body["modalities"]).any(|it| it == "audio");
        let past_bound =
            weight(&body["prediction"]["content"]) + body["reasoning"]["max_tokens"].as_u64().unwrap_or(0).min(1 << 40);
        self.past_bound = past_bound * body["n"].as_u64().unwrap_or(1).min(128);
        list(&body["tools"]).for_each(|tool| self.tool(tool));
        self.schema(&body["functions"]);
        self.schema(&body["response_format"]["json_schema"]);
        for message in list(&body["messages"]).filter(|message| message.is_object()) {
            self.cache(message);
            self.is_endless |= has_any(message, "audio images");
            self.counted += MESSAGE_FRAME * u64::from(has_any(message, "role")) + weight(&message["tool_calls"]);
            for part in list(&message["content"]) {
                self.text(part);
                self.is_endless |= has_any(part, "input_audio video_url");
                self.opens_store |= has_any(&part["file"], "file_id");
                self.media(part["image_url"].get("url").unwrap_or(&part["image_url"]));
                self.media(&part["file"]["file_data"]);
            }
        }
    }

    fn responses(&mut self, body: &Value, server: Server) {
        self.openai(body, server);
        self.opens_store |= has_any(body, "previous_response_id conversation prompt");
        self.is_endless |= body["background"] == true || list(&body["context_management"]).next().is_some();
        self.counted += string(&body["instructions"]).len() as u64 + OPAQUE * u64::from(has_any(body, "personality"));
        self.counted += OPAQUE * u64::from(has_any(&body["access_programs"], "cyber"));
        list(&body["tools"]).for_each(|tool| self.tool(tool));
        self.schema(&body["text"]["format"]["schema"]);
        for item in list(&body["input"]) {
            self.counted += string(item).len() as u64;
            let is_sealed = !string(&item["encrypted_content"]).is_empty();
            let parts = match string(&item["type"]) {
                "" | "message" if has_any(item, "role") => &item["content"],
                "function_call_output" | "custom_tool_call_output" | "computer_call_output" => &item["output"],
                kind => {
                    let is_bare = !is_sealed && !has_any(item, "content");
                    self.opens_store |=
                        has_any(item, "id") && (is_in(kind, " item_reference") || kind == "reasoning" && is_bare);
                    self.counted += OPAQUE * u64::from(is_sealed && is_in(kind, "reasoning compaction"));
                    self.counted += string(&item["arguments"]).len() as u64;
                    self.is_endless |= is_in(kind, "compaction_trigger configuration_update");
                    let adds_tools = is_in(kind, "additional_tools tool_search_output");
                    list(&item["tools"]).filter(|_| adds_tools).for_each(|tool| self.tool(tool));
                    continue;
                }
            };
            self.counted += MESSAGE_FRAME;
            for part in list(parts) {
                self.text(part);
                self.opens_store |= has_any(part, "file_id");
                match string(&part["type"]) {
                    "input_image" | "computer_screenshot" => {
                        self.media(&part["image_url"]);
                        self.has_link |= body["image"]["context_compression"] == "disabled";
                    }
                    "input_file" if has_any(part, "file_url") => self.media(&part["file_url"]),
                    "input_file" => self.inline(string(&part["file_data"]).strip_prefix("data:").unwrap_or_default()),
                    kind => self.is_endless |= is_in(kind, "input_audio input_video"),
                }
            }
        }
    }

    fn messages(&mut self, body: &Value) {
        self.request(body);
        let speed = if body["speed"] == "fast" { percent::FAST } else { 100 };
        // With none named, the workspace's own setting.
        let is_us = body["inference_geo"].as_str().is_none_or(|place| place == "us");
        self.tier_percent = speed * if is_us { percent::US } else { 100 } / 100;
        self.opens_store |= has_any(body, "container thread resumption");
        self.is_endless |= has_any(body, "fallbacks compaction") || list(&body["mcp_servers"]).next().is_some();
        self.is_endless |=
            list(&body["context_management"]["edits"]).any(|it| string(&it["type"]).starts_with("compact"));
        list(&body["tools"]).for_each(|tool| self.tool(tool));
        self.schema(&body["output_config"]["format"]);
        self.blocks(&body["system"]);
        for message in list(&body["messages"]) {
            self.counted += MESSAGE_FRAME * u64::from(has_any(message, "role"));
            self.blocks(&message["content"]);
        }
    }

    fn blocks(&mut self, blocks: &Value) {
        for block in list(blocks) {
            self.text(block);
            let source = &block["source"];
            match (string(&block["type"]), string(&source["type"])) {
                ("image" | "document", "url") => self.has_link = true,
                ("image" | "document", "file") | ("container_upload", _) => self.opens_store = true,
                ("image" | "document", "content") => self.blocks(&source["content"]),
                ("image" | "document" | "redacted_thinking" | "web_search_tool_result" | "tool_reference", _) => {
                    self.counted += OPAQUE;
                }
                ("thinking", _) if !string(&block["signature"]).is_empty() => self.counted += OPAQUE,
                ("tool_use", _) => self.counted += weight(&block["input"]),
                ("tool_result" | "search_result", _) => self.blocks(&block["content"]),
                ("compaction", _) => self.blocks(&block["tool_changes"]),
                ("tool_addition", _) => list(&block["tool"]["definition"]).for_each(|tool| self.tool(tool)),
                _ => {}
            }
        }
    }

    fn gemini(&mut self, body: &Value) {
        let is_tier = |name: &str| spellings(body, "serviceTier").any(|it| string(it).eq_ignore_ascii_case(name));
        self.tier_percent = if is_tier("priority") { percent::PRIORITY } else { 100 };
        self.opens_store |= spellings(body, "cachedContent").next().is_some();
        for config in spellings(body, "generationConfig") {
            self.is_endless |= spellings(config, "responseModalities").any(|kind| kind == "AUDIO");
            spellings(config, "responseSchema")
                .chain(spellings(config, "responseJsonSchema"))
                .for_each(|it| self.schema(it));
        }
        for tool in spellings(body, "tools") {
            let has = |name| spellings(tool, name).next().is_some();
            self.is_endless |=
                ["googleSearch", "googleMaps", "urlContext", "codeExecution", "mcpServers"].into_iter().any(has);
            self.opens_store |= has("fileSearch");
            self.has_tools = true;
            self.schema(tool);
        }
        for content in spellings(body, "contents").chain(spellings(body, "systemInstruction")) {
            self.counted += MESSAGE_FRAME * u64::from(has_any(content, "parts"));
            self.parts(content);
        }
    }

    fn parts(&mut self, owner: &Value) {
        for part in spellings(owner, "parts") {
            self.counted += weight(&part["text"]) + spellings(part, "functionCall").map(weight).sum::<u64>();
            self.counted += OPAQUE * spellings(part, "thoughtSignature").count().min(1) as u64;
            self.opens_store |= spellings(part, "fileData").next().is_some();
            let types = spellings(part, "inlineData").flat_map(|blob| spellings(blob, "mimeType"));
            types.for_each(|media_type| self.inline(string(media_type)));
            spellings(part, "functionResponse").for_each(|response| self.parts(response));
        }
    }

    fn text(&mut self, part: &Value) {
        self.counted += (string(part).len() + string(&part["text"]).len()) as u64;
        self.cache(part);
    }

    fn media(&mut self, url: &Value) {
        match url.as_str().map(|url| url.strip_prefix("data:")) {
            Some(Some(rest)) => self.inline(rest),
            Some(None) => self.has_link = true,
            None => {}
        }
    }

    fn inline(&mut self, media_type: &str) {
        self.counted += OPAQUE;
        self.is_endless |= media_type.starts_with("audio/") || media_type.starts_with("video/");
    }

    fn cache(&mut self, owner: &Value) {
        if owner["cache_control"]["ttl"] == "1h" {
            self.written_cents = self.written_cents.max(cents::WRITTEN_1H);
        }
        if owner["prompt_cache_options"]["ttl"] == "12h" || owner["prompt_cache_breakpoint"]["ttl"] == "12h" {
            self.written_cents = WRITTEN_12H_CENTS;
        }
    }

    fn tool(&mut self, tool: &Value) {
        const HOSTED: &str = "web_search web_fetch file_search code_ mcp image_generation advisor programmatic";
        const BUILT_IN: &str = "bash_2 text_editor_2 computer browser local_shell apply_patch";
        let is_among = |starts: &str| starts.split(' ').any(|start| string(&tool["type"]).starts_with(start));
        self.has_tools = true;
        self.is_endless |= is_among(HOSTED);
        let container = &tool["container"];
        self.opens_store |=
            tool["type"] == "code_interpreter" && (container.is_string() || container["file_ids"][0].is_string());
        self.counted += OPAQUE * u64::from(is_among(BUILT_IN));
        self.cache(tool);
        self.schema(tool);
    }

    /// Fills in references to a schema's definitions, one level deep.
    fn schema(&mut self, value: &Value) {
        self.counted += weight(value);
        for root in descendants(value) {
            for key in ["$defs", "defs"] {
                let rest = || root.as_object().into_iter().flatten().filter(|(other, _)| *other != key);
                for (name, definition) in root[key].as_object().into_iter().flatten() {
                    let (by_path, by_anchor) =
                        (format!("#/{key}/{name}"), format!("#{}", string(&definition["$anchor"])));
                    let names_it = |it: &&Value| {
                        it["$ref"] == *by_path || it["ref"] == *by_path || by_anchor != "#" && it["$ref"] == *by_anchor
                    };
                    let uses = rest().flat_map(|(_, field)| descendants(field)).filter(names_it).count();
                    self.counted += uses as u64 * weight(definition);
                }
            }
        }
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn is_in(name: &str, names: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

fn has_any(object: &Value, keys: &str) -> bool {
    keys.split(' ').any(|key| !object[key].is_null())
}

/// A list's elements, or else the one value.
fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

/// What Protobuf's JSON has for the field `camel`, under both of its names.
fn spellings<'a>(object: &'a Value, camel: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    let snake: String =
        camel.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase())).collect();
    let other = if snake == camel { &Value::Null } else { &object[&snake] };
    list(&object[camel]).chain(list(other))
}

/// `value` and all that is in it.
fn descendants(value: &Value) -> Vec<&Value> {
    let (mut found, mut next) = (vec![value], 0);
    while let Some(&value) = found.get(next) {
        found.extend(
            value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(|it| it.values())),
        );
        next += 1;
    }
    found
}

/// The bytes of its texts and keys, and one for each number.
fn weight(value: &Value) -> u64 {
    match value {
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => 1,
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(object) => object.iter().map(|(key, field)| key.len() as u64 + weight(field)).sum(),
    }
}
