//! Fields that raise a bill without looking it: each is held, or refused.

use serde_json::{Value, json};
use stipend_budget::Money;
use stipend_mock::Reply;

use crate::{
    rig::*,
    site::{Site, chunked},
};

const PRICES: &str = "cache_written_1h = 6\ncontext_window = 50_000\ntiers.priority = { input = 11, output = 40 }
    tiers.fast = { input = 7, output = 20 }\ntiers.'fast+us' = { input = 8, output = 22 }";

async fn rig() -> (Rig, stipend_mock::Mock) {
    Rig::mock_with(Reply::text("Hi.").tokens(2000, 1), "", PRICES).await
}

/// A request's fields, for one message with `part` in it.
fn with_part(path: &str, part: Value) -> Value {
    json!({if path == RESPONSES { "input" } else { "messages" }: [{"role": "user", "content": [part]}]})
}

/// A schema of a few hundred values that has 4 to the power `levels` once its references are filled in.
fn multiplying(levels: u32, defs: &str, key: &str) -> Value {
    let level = |n: u32| {
        let uses = if n < levels { 4 } else { 0 };
        (n.to_string(), json!({"anyOf": vec![json!({key: format!("#/{defs}/{}", n + 1)}); uses]}))
    };
    json!({defs: (0..=levels).map(level).collect::<Value>()})
}

#[tokio::test]
async fn what_is_dear_is_refused_wherever_it_stands() {
    let half_a_day =
        json!({"type": "text", "text": "a", "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}});
    let added = json!({"type": "tool_addition", "tool": {"definition": {"type": "web_search_20250305"}}});
    let cases = [
        (CHAT, "prompt_cache_ttl", with_part(CHAT, half_a_day.clone())),
        (RESPONSES, "prompt_cache_ttl", json!({"input": [{"type": "function_call_output", "output": [half_a_day]}]})),
        (RESPONSES, "prompt_cache_ttl", json!({"prompt_cache_options": {"ttl": "12h"}})),
        (CHAT, "reasoning_mode", json!({"reasoning": {"mode": "pro"}})),
        (CHAT, "audio", with_part(CHAT, json!({"type": "file", "file": {"file_data": "data:audio/wav;base64,AA"}}))),
        (
            RESPONSES,
            "video",
            with_part(RESPONSES, json!({"type": "input_file", "file_data": "data:VIDEO/mp4;base64,AA"})),
        ),
        (GENERATE, "audio", json!({"contents": [{"parts": [{"inlineData": [{"mimeType": "audio/wav"}]}]}]})),
        (MESSAGES, "web_search", with_part(MESSAGES, json!({"type": "compaction", "tool_changes": [added]}))),
        (MESSAGES, "web_search", json!({"model": "m:online"})),
        (RESPONSES, "item_reference", json!({"input": [{"type": "reasoning", "id": "rs_1", "summary": []}]})),
    ];
    let (rig, mock) = rig().await;
    for (path, name, fields) in cases {
        let (_, purse) = rig.play("output=5000", path, ask(path, fields)).await;
        assert!(purse.refusal().contains(&format!("it uses `{name}`")), "{}", purse.refusal());
    }
    assert!(mock.calls().is_empty());
}

#[tokio::test]
async fn a_hold_is_at_the_rate_that_the_provider_would_bill() {
    let hour = json!({"type": "ephemeral", "ttl": "1h"});
    let cases = [
        (CHAT, json!({"tools": [{"type": "function", "cache_control": hour}]}), 600),
        (RESPONSES, with_part(RESPONSES, json!({"type": "input_text", "text": "a", "cache_control": hour})), 600),
        (CHAT, json!({"service_tier": "fast"}), 1100),
        (MESSAGES, json!({"speed": "fast"}), 800),
    ];
    let (rig, _mock) = rig().await;
    for (path, fields, cents) in cases {
        let (_, purse) = rig.play("cost=1", path, ask(path, fields.clone())).await;
        assert_eq!(purse.book.lock().quotes[0].rates.unwrap().input, Money::from_cents(cents), "{fields}");
    }
}

#[tokio::test]
async fn input_that_is_not_in_the_body_is_held() {
    let mut uncompressed =
        with_part(RESPONSES, json!({"type": "input_image", "image_url": "data:image/png;base64,AA"}));
    uncompressed["image"] = json!({"context_compression": "disabled"});
    let declared = json!([{"functionDeclarations": [{"name": "f", "parameters": multiplying(12, "defs", "ref")}]}]);
    let cases = [
        (RESPONSES, json!({"access_programs": {"cyber": "daybreak_blue"}}), 2056),
        (RESPONSES, json!({"personality": "friendly"}), 2056),
        (MESSAGES, json!({"tools": [{"type": "browser_toolset_20260801"}]}), 2056),
        (RESPONSES, uncompressed, 50_000),
        (GENERATE, json!({"tools": declared}), 50_000),
    ];
    for (path, fields, input) in cases {
        let (rig, mock) = rig().await;
        assert_eq!(rig.play("cost=1", path, ask(path, fields.clone())).await.1.held().input, input, "{fields}");
        let counted = mock.calls()[0].json();
        assert!(fields.as_object().unwrap().iter().all(|(key, value)| counted[key] == *value), "{counted}");
    }
}

#[tokio::test]
async fn all_schemas_of_a_request_share_one_limit_on_work() {
    let item = json!({"type": "additional_tools", "tools": [{"type": "function", "parameters": multiplying(6, "$defs", "$ref")}]});
    let (rig, _mock) = rig().await;
    for (items, is_given_up) in [(1, false), (100, true)] {
        let (_, purse) = rig.play("output=5000", RESPONSES, ask(RESPONSES, json!({"input": vec![&item; items]}))).await;
        assert_eq!(purse.held().input == 50_000, is_given_up);
    }
}

#[tokio::test]
async fn every_call_behind_a_reply_is_counted() {
    let calls =
        ["message", "advisor_message"].map(|kind| json!({"type": kind, "input_tokens": 50, "output_tokens": 5}));
    let reply = json!({"usage": {"input_tokens": 50, "output_tokens": 5, "iterations": calls}}).to_string();
    let site = Site::start(chunked("200 OK", [&*reply])).await;
    let (_, purse) = Rig::at(&site.url(), "", "").play("cost=1", MESSAGES, ask(MESSAGES, json!({}))).await;
    assert_eq!(purse.settlement().await.spent, counted(100, 0, 0, 10, "0.00045"));
}

#[tokio::test]
async fn nothing_after_the_end_of_a_stream_is_read() {
    let usage =
        |tokens: u64| format!("data: {}\n\n", json!({"usage": {"prompt_tokens": tokens, "completion_tokens": 0}}));
    let stream = format!("{}data: [DONE]\n\n{}", usage(100), usage(1));
    let site = Site::start(chunked("200 OK\r\ncontent-type: text/event-stream", [&*stream])).await;
    let (_, purse) = Rig::at(&site.url(), "", "").play("cost=1", CHAT, ask_stream(CHAT).1).await;
    assert_eq!(purse.settlement().await.spent, counted(100, 0, 0, 0, "0.0003"));
}
