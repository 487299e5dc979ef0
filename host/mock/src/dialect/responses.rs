//! OpenAI Responses.

use serde_json::{Value, json};

use super::{Payload, unix_time};
use crate::{
    answer::{Answer, Counts, Ending},
    question::{Invalid, Question, number},
};

pub(super) fn read(body: &Value) -> Result<Question, Invalid> {
    let question = Question::new(body, &body["input"], &[&body["instructions"], &body["tools"], &body["text"]])?;
    Ok(Question { bound: number(&body["max_output_tokens"], "max_output_tokens", 16..=u64::MAX)?, ..question })
}

pub(super) fn whole(answer: &Answer) -> Value {
    let mut response = opening(answer);
    response["status"] = status(answer).into();
    response["output"] = items(answer).collect();
    response["usage"] = answer.usage().map(usage).into();
    if answer.ending == Ending::Cut {
        response["incomplete_details"] = json!({"reason": "max_output_tokens"});
    }
    response
}

pub(super) fn stream(answer: &Answer) -> Payload {
    let mut events = vec![
        json!({"type": "response.created", "response": opening(answer)}),
        json!({"type": "response.in_progress", "response": opening(answer)}),
    ];
    for (index, item) in items(answer).enumerate() {
        let mut empty = item.clone();
        empty["status"] = "in_progress".into();
        let filling = if item["type"] == "message" {
            empty["content"] = json!([]);
            text_events(answer)
        } else {
            empty["arguments"] = "".into();
            vec![
                json!({"type": "response.function_call_arguments.delta", "delta": item["arguments"]}),
                json!({"type": "response.function_call_arguments.done", "name": item["name"], "arguments": item["arguments"]}),
            ]
        };
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": empty}));
        for mut event in filling {
            event["item_id"] = item["id"].clone();
            event["output_index"] = index.into();
            events.push(event);
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": format!("response.{}", status(answer)), "response": whole(answer)}));
    for (number, event) in events.iter_mut().enumerate() {
        event["sequence_number"] = number.into();
    }
    Payload::typed_events(&events)
}

fn text_events(answer: &Answer) -> Vec<Value> {
    let delta = |word| json!({"type": "response.output_text.delta", "content_index": 0, "delta": word, "logprobs": []});
    let mut events = vec![json!({"type": "response.content_part.added", "content_index": 0, "part": part("")})];
    events.extend(answer.words().map(delta));
    events.push(json!({"type": "response.output_text.done", "content_index": 0, "text": answer.text, "logprobs": []}));
    events.push(json!({"type": "response.content_part.done", "content_index": 0, "part": part(&answer.text)}));
    events
}

fn opening(answer: &Answer) -> Value {
    json!({
        "id": answer.id("resp_"), "object": "response", "created_at": unix_time(), "status": "in_progress",
        "model": answer.question.model, "output": [], "error": null, "incomplete_details": null,
        "max_output_tokens": answer.question.bound, "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        "service_tier": "default", "usage": null,
    })
}

fn items(answer: &Answer) -> impl Iterator<Item = Value> {
    let message = (!answer.text.is_empty()).then(|| {
        json!({
            "id": answer.id("msg_"), "type": "message", "role": "assistant", "status": status(answer),
            "content": [part(&answer.text)],
        })
    });
    message.into_iter().chain(answer.tool_calls.iter().enumerate().map(|(index, call)| {
        json!({
            "id": answer.part_id("fc_", index), "type": "function_call", "status": "completed",
            "call_id": answer.part_id("call_", index), "name": call.name, "arguments": call.arguments.to_string(),
        })
    }))
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

fn status(answer: &Answer) -> &'static str {
    if answer.ending == Ending::Cut { "incomplete" } else { "completed" }
}

fn usage(counts: Counts) -> Value {
    json!({
        "input_tokens": counts.input, "output_tokens": counts.output, "total_tokens": counts.total(),
        "input_tokens_details": {"cached_tokens": counts.cached, "cache_write_tokens": counts.cache_written},
        "output_tokens_details": {"reasoning_tokens": counts.reasoning},
    })
}
