//! Gemini's `generateContent`, whose keys may be in camel case or in snake case.

use serde::Deserialize;
use serde_json::{Value, json};
use stipend_budget::Tokens;

use super::{
    CountRequest, Counts, Input, Reading, Survey,
    reading::{count, detail},
    survey::join_tiers,
};
use crate::json::{fields, items, object_at, retain, size, text};

const HARMLESS_CONFIG: &str = "temperature topP topK seed stopSequences presencePenalty frequencyPenalty logprobs \
    responseLogprobs responseMimeType thinkingConfig mediaResolution enableEnhancedCivicAnswers";
const HARMLESS_PART: &str = "text thought functionCall executableCode codeExecutionResult mediaResolution partMetadata";

fn camel_case(key: &str) -> String {
    let mut words = key.split('_');
    let first = words.next().unwrap_or_default().chars();
    let capitalised = words.flat_map(|word| {
        word.chars().enumerate().map(|(at, letter)| if at == 0 { letter.to_ascii_uppercase() } else { letter })
    });
    first.chain(capitalised).collect()
}

/// Leaves one spelling of each key.
fn respell(value: &mut Value) {
    if let Some(object) = value.as_object_mut().filter(|object| object.keys().any(|key| key.contains('_'))) {
        let given = std::mem::take(object).into_iter().filter(|(_, value)| !value.is_null());
        *object = given.map(|(key, value)| (camel_case(&key), value)).collect();
    }
}

pub(super) fn survey(body: &mut Value, survey: &mut Survey) {
    respell(body);
    // The path names the model that is priced.
    retain(body, |key, _| key != "model");
    body.get_mut("generationConfig").into_iter().for_each(respell);
    read_request(body, survey);
}

fn read_request(body: &Value, survey: &mut Survey) {
    for (key, value) in fields(body) {
        match &*camel_case(key) {
            "contents" | "systemInstruction" => {
                for content in items(value) {
                    survey.read_shape(content);
                    read_parts(&content["parts"], survey);
                }
            }
            "generationConfig" => fields(value).for_each(|(key, value)| read_config(key, value, survey)),
            "tools" => read_tools(value, survey),
            "serviceTier" => survey.read_tier(value),
            "cachedContent" => {
                survey.opens_store("cachedContent");
                survey.note(Input::Countable("stored content"));
            }
            // Only a request to count has this, but what is inside may open a store all the same.
            "generateContentRequest" => {
                survey.cannot_bound(key);
                read_request(value, survey);
            }
            key => survey.read_other(key, &["safetySettings toolConfig labels store"]),
        }
    }
}

fn read_config(key: &str, value: &Value, survey: &mut Survey) {
    match key {
        "maxOutputTokens" => survey.read_bound(key, value),
        "candidateCount" => survey.read_choices(key, value),
        "responseSchema" | "responseJsonSchema" | "ResponseJsonSchema" => survey.read_schema(value),
        "responseModalities" => {
            let kinds = items(value).iter().map(|kind| kind.as_str().unwrap_or(key).to_lowercase());
            kinds.filter(|kind| kind != "text").for_each(|kind| survey.cannot_bound(&kind));
        }
        _ => survey.read_other(key, &[HARMLESS_CONFIG]),
    }
}

fn read_tools(tools: &Value, survey: &mut Survey) {
    survey.read_schema(tools);
    for tool in items(tools) {
        if !tool.is_object() {
            survey.flaw = Some("a tool must be an object".to_owned());
        }
        for (key, _) in fields(tool) {
            match &*camel_case(key) {
                "functionDeclarations" => {}
                name @ ("fileSearch" | "retrieval") => survey.opens_store(name),
                name => survey.cannot_bound(name),
            }
        }
    }
}

fn read_parts(parts: &Value, survey: &mut Survey) {
    for part in items(parts) {
        if !part.is_object() {
            survey.flaw = Some("a part must be an object".to_owned());
        }
        for (key, value) in fields(part) {
            match &*camel_case(key) {
                "inlineData" => {
                    survey.note(Input::Countable("an image or a file"));
                    let types = items(value).iter().flat_map(fields).filter(|(key, _)| camel_case(key) == "mimeType");
                    types.for_each(|(_, media_type)| survey.read_inline(text(media_type)));
                }
                "fileData" => {
                    survey.opens_store("fileData");
                    survey.note(Input::Uncountable("a link"));
                }
                "functionResponse" => items(value).iter().for_each(|it| read_parts(&it["parts"], survey)),
                "thoughtSignature" => survey.note(Input::Countable("encrypted reasoning")),
                key => survey.read_other(key, &[HARMLESS_PART]),
            }
        }
    }
}

pub(super) fn set_bound(body: &mut Value, bound: u64) {
    let config = object_at(body, "generationConfig");
    retain(config, |_, value| !value.is_null());
    config["maxOutputTokens"] = bound.into();
}

pub(super) fn count_request(body: &Value, model: &str) -> CountRequest {
    let mut request = body.clone();
    request["model"] = format!("models/{model}").into();
    // Whether a schema for the output is counted is not documented.
    let left_out = size(&body["generationConfig"]);
    CountRequest {
        path: format!("models/{model}:countTokens"),
        body: json!({"generateContentRequest": request}),
        left_out,
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Chunk {
    candidates: Option<Vec<Candidate>>,
    usage_metadata: Value,
    prompt_feedback: Value,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Candidate {
    finish_reason: Value,
}

pub(super) fn observe(data: &[u8], reading: &mut Reading) -> Option<()> {
    // Without `alt=sse`, a stream is one list of chunks.
    let is_list = data.trim_ascii_start().starts_with(b"[");
    let chunks: Vec<Chunk> =
        if is_list { serde_json::from_slice(data).ok()? } else { vec![serde_json::from_slice(data).ok()?] };
    for mut chunk in chunks {
        chunk
            .candidates
            .iter()
            .flatten()
            .for_each(|candidate| reading.read_stop(&candidate.finish_reason, "MAX_TOKENS"));
        reading.read_stop(&chunk.prompt_feedback["blockReason"], "");
        reading.failed |= !chunk.error.is_null();
        let usage = &mut chunk.usage_metadata;
        if reading.finished == 0 && usage["totalTokenCount"] == usage["promptTokenCount"] {
            // An early total that counts no output must not pass for the last.
            retain(usage, |key, _| key != "totalTokenCount");
        }
        reading.update_usage(usage);
        if let Some(tier) = usage["serviceTier"].as_str() {
            reading.tier = Some(join_tiers([tier]));
        }
    }
    Some(())
}

pub(super) fn counts(usage: &Value) -> Option<Counts> {
    let input = count(&usage["promptTokenCount"])?.saturating_add(detail(&usage["toolUsePromptTokenCount"]));
    let [total, answer, thoughts] =
        ["totalTokenCount", "candidatesTokenCount", "thoughtsTokenCount"].map(|key| count(&usage[key]));
    total.or(answer).or(thoughts)?;
    let (answer, thoughts) = (answer.unwrap_or(0), thoughts.unwrap_or(0));
    // Some replies count thoughts within the answer, which only their total shows.
    let by_total = total.map(|total| total.saturating_sub(input)).filter(|output| *output >= answer.max(thoughts));
    let output = by_total.unwrap_or(answer.saturating_add(thoughts));
    let tokens = Tokens { input, cached: detail(&usage["cachedContentTokenCount"]), cache_written: 0, output };
    Some(Counts { tokens, ..Counts::default() })
}
