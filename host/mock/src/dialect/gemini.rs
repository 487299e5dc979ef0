//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Payload, with};
use crate::{
    answer::{Answer, Counts, Ending},
    question::{Invalid, Question, number},
    route::Action,
};

pub(super) fn read(body: &Value, action: Action) -> Result<Question, Invalid> {
    // A count request is either bare contents or a whole request in a wrapper.
    let wrapped = field(body, "generateContentRequest", "generate_content_request");
    let body = if action == Action::Count && wrapped.is_object() { wrapped } else { body };
    let system = field(body, "systemInstruction", "system_instruction");
    let question = Question::new(body, &body["contents"], &[system, &body["tools"]])?;

    let config = field(body, "generationConfig", "generation_config");
    let setting = |camel, snake, range| {
        let value = field(config, camel, snake);
        // Protobuf's JSON also takes a number as a string.
        let unquoted = value.as_str().and_then(|text| text.parse::<u64>().ok()).map(Value::from);
        number(unquoted.as_ref().unwrap_or(value), camel, range)
    };
    Ok(Question {
        stream: action == Action::Stream,
        bound: setting("maxOutputTokens", "max_output_tokens", 1..=u64::MAX)?,
        choices: setting("candidateCount", "candidate_count", 1..=8)?.unwrap_or(1),
        ..question
    })
}

fn field<'a>(object: &'a Value, camel: &str, snake: &str) -> &'a Value {
    object.get(camel).unwrap_or(&object[snake])
}

pub(super) fn whole(answer: &Answer) -> Value {
    last_chunk(answer, &answer.text)
}

pub(super) fn stream(answer: &Answer, as_events: bool) -> Payload {
    let mut words: Vec<&str> = answer.words().collect();
    let last_word = words.pop().unwrap_or_default();
    let so_far = answer.usage().map(|counts| Counts { output: 0, reasoning: 0, ..counts });
    let early = |word| chunk(answer, json!({"content": {"role": "model", "parts": [{"text": word}]}}), so_far);
    let chunks = words.into_iter().map(early).chain([last_chunk(answer, last_word)]);
    if as_events {
        return Payload::events(chunks.map(|chunk| format!("data: {chunk}\r\n\r\n")));
    }
    let elements = chunks.enumerate().map(|(index, chunk)| format!("{}{chunk}\n", if index == 0 { '[' } else { ',' }));
    Payload { content_type: "application/json", ..Payload::events(elements.chain(["]".into()])) }
}

fn last_chunk(answer: &Answer, text: &str) -> Value {
    let text = (!text.is_empty()).then(|| json!({"text": text}));
    let calls =
        answer.tool_calls.iter().map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}}));
    let parts: Value = text.into_iter().chain(calls).collect();
    let reason = if answer.ending == Ending::Cut { "MAX_TOKENS" } else { "STOP" };
    chunk(answer, json!({"content": {"role": "model", "parts": parts}, "finishReason": reason}), answer.usage())
}

fn chunk(answer: &Answer, candidate: Value, counts: Option<Counts>) -> Value {
    let numbered = |index: u64| with(candidate.clone(), "index", Some(index.into()));
    let candidates: Value = (0..answer.question.choices).map(numbered).collect();
    let chunk = json!({"candidates": candidates, "modelVersion": answer.question.model, "responseId": answer.id("")});
    with(chunk, "usageMetadata", counts.map(usage))
}

fn usage(counts: Counts) -> Value {
    let fields = [
        ("promptTokenCount", counts.input),
        ("cachedContentTokenCount", counts.cached),
        ("candidatesTokenCount", counts.output - counts.reasoning),
        ("thoughtsTokenCount", counts.reasoning),
        ("totalTokenCount", counts.total()),
    ];
    // Protobuf leaves zeroes out.
    fields.into_iter().filter(|&(_, count)| count > 0).collect()
}
