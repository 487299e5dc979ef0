//! OpenAI's Chat Completions, and the servers that follow it.

use serde::Deserialize;
use serde_json::{Value, json};
use stipend_budget::{Money, Tokens};

use super::{
    CountRequest, Counts, Input, Reading, Survey,
    reading::{count, detail},
    survey::{join_tiers, lists, tool_name},
};
use crate::{
    Server,
    json::{fields, items, object_at, retain, size, text},
};

const BOUNDS: &str = "max_tokens max_completion_tokens n_predict";
const CHOICES: &str = "n n_cmpl";
/// Fields that Chat and Responses share, and that change no cost.
pub(super) const COMMON: &str = "model stream stream_options temperature top_p top_logprobs tool_choice \
    parallel_tool_calls metadata user store safety_identifier prompt_cache_key prompt_cache_retention moderation \
    prompt_cache_options cache_control";
const HARMLESS: &str = "frequency_penalty presence_penalty logit_bias logprobs seed stop function_call \
    reasoning_effort verbosity";
/// Sampling and the like on vLLM, llama.cpp, Ollama, DeepSeek and OpenRouter.
pub(super) const OF_OTHER_SERVERS: &str = "top_k top_a min_p typical_p repetition_penalty repeat_penalty \
    repeat_last_n mirostat mirostat_tau mirostat_eta samplers stop_token_ids min_tokens ignore_eos grammar \
    guided_choice guided_regex guided_grammar guided_json structured_outputs json_schema cache_prompt \
    timings_per_token reasoning_format include_reasoning enable_thinking thinking think usage session_id random_seed";
/// What a chat template adds around a prompt whose texts were counted.
const FRAME_TOKENS: u64 = 32;

pub(super) fn survey(body: &Value, survey: &mut Survey) {
    for (key, value) in fields(body) {
        match key {
            "messages" => items(value).iter().for_each(|message| read_message(message, survey)),
            "tools" => {
                for tool in items(value) {
                    match tool_name(text(&tool["type"])) {
                        "function" | "custom" => {}
                        "" => survey.flaw = Some("a tool must have a `type`".to_owned()),
                        name => survey.read_unknown(name, tool),
                    }
                }
                survey.read_schema(value);
            }
            "response_format" if fields(value).all(|(key, _)| key == "type") => {}
            "functions" | "response_format" => survey.read_schema(value),
            // The part of a prediction that the model rejects is billed as output.
            "prediction" => survey.extra_output = survey.extra_output.saturating_add(size(value)),
            "reasoning" => read_reasoning(value, survey),
            "modalities" => {
                items(value).iter().filter(|kind| *kind != "text").for_each(|it| survey.cannot_bound(text(it)))
            }
            "web_search_options" => survey.cannot_bound("web_search"),
            "service_tier" => read_service_tier(value, survey),
            // Switches are ordinary, but a longer value can be a template that makes the prompt any size.
            "chat_template_kwargs" if value.is_object() && fields(value).all(|(_, setting)| size(setting) <= 12) => {}
            _ if lists(BOUNDS, key) => survey.read_bound(key, value),
            _ if lists(CHOICES, key) => survey.read_choices(key, value),
            _ => survey.read_other(key, &[COMMON, HARMLESS, OF_OTHER_SERVERS]),
        }
    }
    survey.read_model(&body["model"]);
}

pub(super) fn read_reasoning(reasoning: &Value, survey: &mut Survey) {
    for (key, value) in fields(reasoning) {
        match key {
            // OpenRouter's budget for thinking, which not every model behind it keeps within the bound.
            "max_tokens" => {
                let budget = survey.whole_number("reasoning.max_tokens", value);
                survey.extra_output = survey.extra_output.saturating_add(budget.unwrap_or(0));
            }
            "mode" if value == "standard" => {}
            _ if lists("effort summary generate_summary context exclude enabled", key) => {}
            _ => survey.cannot_bound(&format!("reasoning_{key}")),
        }
    }
}

pub(super) fn read_service_tier(value: &Value, survey: &mut Survey) {
    survey.read_tier(value);
    survey.tier = survey.tier.as_deref().and_then(service_tier);
}

/// OpenAI serves `fast` as `priority`, and its reply says so.
pub(super) fn service_tier(name: &str) -> Option<String> {
    join_tiers([if name == "fast" { "priority" } else { name }])
}

fn read_message(message: &Value, survey: &mut Survey) {
    const SEALED: Input = Input::Uncountable("encrypted reasoning");
    survey.read_shape(message);
    for (key, value) in fields(message) {
        match key {
            "content" => items(value).iter().filter(|part| !part.is_string()).for_each(|part| read_part(part, survey)),
            "audio" | "images" | "tools" => survey.cannot_bound(key),
            "reasoning_details"
                if items(value).iter().any(|it| it["data"].is_string() || it["signature"].is_string()) =>
            {
                survey.note(SEALED);
            }
            "tool_calls" if items(value).iter().any(|call| call["extra_content"].is_object()) => survey.note(SEALED),
            _ => {}
        }
    }
}

fn read_part(part: &Value, survey: &mut Survey) {
    survey.read_shape(part);
    // vLLM goes by a part's keys where its type says nothing, so these are read whatever the type.
    for (key, value) in fields(part) {
        match key {
            "type" if lists("text refusal thinking image_url file", text(value)) => {}
            "type" if value == "input_audio" => survey.cannot_bound("audio"),
            "type" => survey.cannot_bound(text(value)),
            "image_url" => {
                survey.read_shape(value);
                survey.read_link(value.get("url").unwrap_or(value));
            }
            "file" if !value["file_id"].is_null() => survey.opens_store("file_id"),
            "file" => survey.read_link(&value["file_data"]),
            "input_audio" => survey.cannot_bound("audio"),
            _ => survey.read_other(key, &["text refusal thinking annotations cache_control prompt_cache_breakpoint"]),
        }
    }
}

pub(super) fn set_bound(body: &mut Value, bound: u64, choices: u64, field: &str) {
    // Newer models reject any `n`, even 1.
    retain(body, |key, _| !lists(BOUNDS, key) && !lists(CHOICES, key));
    body[field] = bound.into();
    if choices > 1 {
        body["n"] = choices.into();
    }
}

/// Asks a stream to end with its usage, and returns whether the guest had not asked.
pub(crate) fn force_usage(body: &mut Value) -> bool {
    if body["stream"].is_null() || body["stream"] == false {
        return false;
    }
    std::mem::replace(&mut object_at(body, "stream_options")["include_usage"], true.into()) != true
}

/// A request taken apart into what can be counted and a bound on all else.
pub(crate) struct Prompt {
    pub(crate) texts: Vec<String>,
    /// Images and files, as parts of the Responses API.
    pub(crate) media: Vec<Value>,
    pub(crate) left_out: u64,
}

pub(super) fn prompt(body: &Value, survey: &Survey) -> Prompt {
    let (mut texts, mut media, mut taken) = (Vec::new(), Vec::new(), 0);
    for part in items(&body["messages"]).iter().flat_map(|message| items(&message["content"])) {
        if let Some(words) = part.as_str().or(part["text"].as_str()) {
            taken += words.len() as u64;
            texts.push(words.to_owned());
        }
        let (image, file) = (&part["image_url"], &part["file"]);
        if !image.is_null() {
            let detail = image["detail"].as_str().unwrap_or("auto");
            media
                .push(json!({"type": "input_image", "image_url": image.get("url").unwrap_or(image), "detail": detail}));
            taken += size(image);
        }
        if file.is_object() {
            let mut part = file.clone();
            part["type"] = "input_file".into();
            media.push(part);
            taken += size(file);
        }
    }
    Prompt { texts, media, left_out: size(body) - taken + survey.hidden_input + FRAME_TOKENS }
}

impl Prompt {
    /// Chat has no count endpoint, so the server's own for another API counts the same texts and media.
    pub(super) fn count_request(self, model: &Value, server: Server) -> Option<CountRequest> {
        let (path, list, kind) = match server {
            Server::LlamaCpp if self.media.is_empty() => ("messages/count_tokens", "messages", "text"),
            Server::LlamaCpp => return None,
            _ => ("responses/input_tokens", "input", "input_text"),
        };
        let texts = self.texts.into_iter().map(|words| json!({"type": kind, "text": words}));
        let body =
            json!({"model": model, list: [{"role": "user", "content": texts.chain(self.media).collect::<Value>()}]});
        Some(CountRequest { path: path.to_owned(), body, left_out: self.left_out })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Value,
    service_tier: Value,
    error: Value,
    timings: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Choice {
    finish_reason: Value,
}

pub(super) fn observe(data: &[u8], reading: &mut Reading) -> Option<bool> {
    reading.ended |= data == b"[DONE]";
    let chunk: Chunk = serde_json::from_slice(data).ok()?;
    let choices = chunk.choices.unwrap_or_default();
    choices.iter().for_each(|choice| reading.read_stop(&choice.finish_reason, "length"));
    reading.failed |= !chunk.error.is_null();
    reading.counts_one_choice |= !chunk.timings["predicted_n"].is_null();
    if let Some(tier) = chunk.service_tier.as_str() {
        reading.tier = Some(service_tier(tier));
    }
    if !chunk.usage.is_object() {
        return Some(false);
    }
    reading.usage = chunk.usage;
    Some(choices.is_empty() && chunk.error.is_null())
}

pub(super) fn counts(usage: &Value) -> Option<Counts> {
    let (input, details) = (count(&usage["prompt_tokens"])?, &usage["prompt_tokens_details"]);
    let tokens = Tokens {
        input,
        cached: detail(&details["cached_tokens"]).max(detail(&usage["prompt_cache_hit_tokens"])),
        cache_written: detail(&details["cache_write_tokens"]),
        // Some servers count reasoning in the total alone.
        output: count(&usage["completion_tokens"])?.max(detail(&usage["total_tokens"]).saturating_sub(input)),
    };
    Some(Counts { tokens, written_1h: 0, billed: billed(usage) })
}

/// OpenRouter's own figure, in dollars.
pub(super) fn billed(usage: &Value) -> Option<Money> {
    usage["cost"].as_f64().map(|dollars| Money::from_nanos((dollars * 1e9).round() as u128))
}
