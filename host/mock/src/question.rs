//! A request, in terms common to all dialects.

use std::ops::RangeInclusive;

use serde_json::Value;

pub(crate) const BYTES_PER_TOKEN: u64 = 4;
/// Providers price media by its dimensions, so a tiny file can cost far more tokens than it has bytes.
const MEDIA_TOKENS: u64 = 1600;

/// Why a request gets status 400.
pub(crate) type Invalid = String;

#[derive(Debug, Default)]
pub(crate) struct Question {
    pub(crate) model: String,
    pub(crate) stream: bool,
    pub(crate) prompt_tokens: u64,
    pub(crate) last_message: String,
    /// The most tokens of one choice.
    pub(crate) bound: Option<u64>,
    pub(crate) choices: u64,
}

impl Question {
    /// Reads what most dialects spell alike. `messages` is a text or a list, and `extras` is the rest of the prompt.
    pub(crate) fn new(body: &Value, messages: &Value, extras: &[&Value]) -> Result<Self, Invalid> {
        let last = match messages {
            Value::Array(list) => list.last(),
            Value::String(_) | Value::Object(_) => Some(messages),
            _ => None,
        };
        let mut last_message = String::new();
        collect_text(last.ok_or("the request has no messages or input")?, &mut last_message);
        let bytes = weight(messages) + extras.iter().copied().map(weight).sum::<u64>();
        Ok(Self {
            model: body["model"].as_str().unwrap_or_default().to_owned(),
            stream: body["stream"] == true,
            prompt_tokens: bytes.div_ceil(BYTES_PER_TOKEN).max(1),
            last_message,
            bound: None,
            choices: 1,
        })
    }
}

/// Reads the optional whole number `value`, which the request calls `name`.
pub(crate) fn number(value: &Value, name: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, Invalid> {
    match value.as_u64() {
        Some(number) if range.contains(&number) => Ok(Some(number)),
        _ if value.is_null() => Ok(None),
        _ if *range.end() == u64::MAX => Err(format!("`{name}` must be a whole number of at least {}", range.start())),
        _ => Err(format!("`{name}` must be a whole number from {} to {}", range.start(), range.end())),
    }
}

/// The size of a prompt in bytes, whatever its spacing, escapes and spelling of keys.
fn weight(value: &Value) -> u64 {
    match value {
        Value::Null => 0,
        Value::Bool(_) | Value::Number(_) => 1,
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(weight).sum(),
        Value::Object(_) if is_media(value) => MEDIA_TOKENS * BYTES_PER_TOKEN,
        Value::Object(fields) => fields.values().map(weight).sum(),
    }
}

fn is_media(part: &Value) -> bool {
    let types = ["image", "image_url", "input_image", "document", "file", "input_file", "input_audio"];
    part["type"].as_str().is_some_and(|kind| types.contains(&kind))
        || ["inlineData", "inline_data", "fileData"].into_iter().any(|key| part[key].is_object())
}

fn collect_text(value: &Value, text: &mut String) {
    match value {
        Value::String(part) => text.push_str(part),
        Value::Array(items) => items.iter().for_each(|item| collect_text(item, text)),
        Value::Object(fields) => {
            let said = fields.iter().filter(|(key, _)| !matches!(key.as_str(), "role" | "type"));
            said.for_each(|(_, field)| collect_text(field, text));
        }
        _ => {}
    }
}
