//! Anthropic Messages.

use serde_json::{Value, json};

use super::{Payload, with};
use crate::{
    answer::{Answer, Counts, Ending},
    question::{Invalid, Question, number},
    route::Action,
};

pub(super) fn read(body: &Value, action: Action) -> Result<Question, Invalid> {
    let question = Question::new(body, &body["messages"], &[&body["system"], &body["tools"]])?;
    if action == Action::Count {
        return Ok(question);
    }
    let bound = number(&body["max_tokens"], "max_tokens", 0..=u64::MAX)?.ok_or("`max_tokens` is required")?;
    let thinking = number(&body["thinking"]["budget_tokens"], "thinking.budget_tokens", 1024..=u64::MAX)?;
    if thinking.is_some_and(|budget| budget >= bound) {
        return Err("`max_tokens` must be greater than `thinking.budget_tokens`".into());
    }
    Ok(Question { bound: Some(bound), ..question })
}

pub(super) fn whole(answer: &Answer) -> Value {
    message(answer, blocks(answer).collect(), Some(reason(answer)), answer.usage())
}

pub(super) fn stream(answer: &Answer) -> Payload {
    let so_far = answer.usage().map(|counts| Counts { output: counts.output.min(1), reasoning: 0, ..counts });
    let mut events = vec![
        json!({"type": "message_start", "message": message(answer, json!([]), None, so_far)}),
        json!({"type": "ping"}),
    ];
    for (index, mut block) in blocks(answer).enumerate() {
        let deltas = if block["type"] == "text" {
            block["text"] = "".into();
            answer.words().map(|word| json!({"type": "text_delta", "text": word})).collect()
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            vec![json!({"type": "input_json_delta", "partial_json": input.to_string()})]
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let end = json!({"type": "message_delta", "delta": {"stop_reason": reason(answer), "stop_sequence": null}});
    events.push(with(end, "usage", answer.usage().map(output_usage)));
    events.push(json!({"type": "message_stop"}));
    Payload::typed_events(&events)
}

fn message(answer: &Answer, content: Value, reason: Option<&str>, counts: Option<Counts>) -> Value {
    let message = json!({
        "id": answer.id("msg_"), "type": "message", "role": "assistant", "model": answer.question.model,
        "content": content, "stop_reason": reason, "stop_sequence": null,
    });
    with(message, "usage", counts.map(usage))
}

fn blocks(answer: &Answer) -> impl Iterator<Item = Value> {
    let text = (!answer.text.is_empty()).then(|| json!({"type": "text", "text": answer.text}));
    text.into_iter().chain(answer.tool_calls.iter().enumerate().map(|(index, call)| {
        json!({"type": "tool_use", "id": answer.part_id("toolu_", index), "name": call.name, "input": call.arguments})
    }))
}

fn reason(answer: &Answer) -> &'static str {
    match answer.ending {
        Ending::Finished => "end_turn",
        Ending::ToolCalls => "tool_use",
        Ending::Cut => "max_tokens",
    }
}

fn output_usage(counts: Counts) -> Value {
    json!({"output_tokens": counts.output, "output_tokens_details": {"thinking_tokens": counts.reasoning}})
}

fn usage(counts: Counts) -> Value {
    let mut usage = output_usage(counts);
    // Unlike the other dialects, this one leaves cache tokens out of its input count.
    usage["input_tokens"] = counts.uncached().into();
    usage["cache_read_input_tokens"] = counts.cached.into();
    usage["cache_creation_input_tokens"] = counts.cache_written.into();
    usage["cache_creation"] =
        json!({"ephemeral_5m_input_tokens": counts.cache_written, "ephemeral_1h_input_tokens": 0});
    usage["service_tier"] = "standard".into();
    usage
}
