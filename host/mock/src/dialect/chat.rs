//! OpenAI Chat Completions.

use serde_json::{Value, json};

use super::{Payload, unix_time, with};
use crate::{
    answer::{Answer, Counts, Ending},
    question::{Invalid, Question, number},
};

pub(super) fn read(body: &Value) -> Result<Question, Invalid> {
    let mut question = Question::new(body, &body["messages"], &[&body["tools"], &body["response_format"]])?;
    if !question.stream && !body["stream_options"].is_null() {
        return Err("`stream_options` is only allowed when `stream` is true".into());
    }
    let field = |name, range| number(&body[name], name, range);
    // Compatible servers disagree on which spelling wins, so the one that costs the client most does.
    question.bound = field("max_tokens", 1..=u64::MAX)?.max(field("max_completion_tokens", 1..=u64::MAX)?);
    question.choices = field("n", 1..=128)?.max(field("n_cmpl", 1..=128)?).unwrap_or(1);
    // In llama.cpp this overrides both, and a negative number lifts the bound.
    if !body["n_predict"].is_null() {
        question.bound = body["n_predict"].as_u64();
    }
    Ok(question)
}

pub(super) fn whole(answer: &Answer) -> Value {
    let calls = (!answer.tool_calls.is_empty()).then(|| tool_calls(answer).collect::<Value>());
    let content = Some(&answer.text).filter(|text| !text.is_empty() || calls.is_none());
    let message = with(json!({"role": "assistant", "content": content, "refusal": null}), "tool_calls", calls);
    let choice = |index| json!({"index": index, "message": message, "logprobs": null, "finish_reason": reason(answer)});
    let choices = (0..answer.question.choices).map(choice).collect();
    with(envelope(answer, "chat.completion", choices), "usage", answer.usage().map(usage))
}

pub(super) fn stream(answer: &Answer, body: &Value) -> Payload {
    let mut deltas = vec![json!({"role": "assistant", "content": ""})];
    deltas.extend(answer.words().map(|word| json!({"content": word})));
    for (index, mut call) in tool_calls(answer).enumerate() {
        let arguments = std::mem::replace(&mut call["function"]["arguments"], "".into());
        call["index"] = index.into();
        deltas.push(json!({"tool_calls": [call]}));
        deltas.push(json!({"tool_calls": [{"index": index, "function": {"arguments": arguments}}]}));
    }

    let wants_usage = body["stream_options"]["include_usage"] == true;
    let chunk = |choices, usage| {
        let chunk = with(envelope(answer, "chat.completion.chunk", choices), "usage", wants_usage.then_some(usage));
        format!("data: {chunk}\n\n")
    };
    let mut events = Vec::new();
    for (delta, reason) in deltas.into_iter().map(|delta| (delta, None)).chain([(json!({}), Some(reason(answer)))]) {
        let choice = |index| json!([{"index": index, "delta": delta, "finish_reason": reason}]);
        events.extend((0..answer.question.choices).map(|index| chunk(choice(index), Value::Null)));
    }
    events.extend(answer.usage().filter(|_| wants_usage).map(|counts| chunk(json!([]), usage(counts))));
    events.push("data: [DONE]\n\n".into());
    Payload::events(events)
}

fn envelope(answer: &Answer, object: &str, choices: Value) -> Value {
    json!({
        "id": answer.id("chatcmpl-"), "object": object, "created": unix_time(), "model": answer.question.model,
        "service_tier": "default", "choices": choices,
    })
}

fn tool_calls(answer: &Answer) -> impl Iterator<Item = Value> {
    answer.tool_calls.iter().enumerate().map(|(index, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
        json!({"id": answer.part_id("call_", index), "type": "function", "function": function})
    })
}

fn reason(answer: &Answer) -> &'static str {
    match answer.ending {
        Ending::Finished => "stop",
        Ending::ToolCalls => "tool_calls",
        Ending::Cut => "length",
    }
}

fn usage(counts: Counts) -> Value {
    json!({
        "prompt_tokens": counts.input, "completion_tokens": counts.output, "total_tokens": counts.total(),
        "prompt_tokens_details": {"cached_tokens": counts.cached, "cache_write_tokens": counts.cache_written},
        "completion_tokens_details": {"reasoning_tokens": counts.reasoning},
    })
}
