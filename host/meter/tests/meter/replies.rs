//! What each kind of reply is charged.

use serde_json::json;
use stipend_meter::{SendError, Spent};
use stipend_mock::Reply;

use crate::{
    rig::*,
    site::{Site, chunked},
};

/// Serves `body` in chunks of 17 bytes, as events if it is not JSON.
async fn serve(status: u16, body: &str) -> Site {
    let kind = if body.starts_with(['{', '[']) { "application/json" } else { "text/event-stream" };
    let chunks = body.as_bytes().chunks(17).map(|chunk| str::from_utf8(chunk).unwrap());
    Site::start(chunked(&format!("{status} X\r\ncontent-type: {kind}"), chunks)).await
}

async fn charge(path: &str, status: u16, body: &str) -> Spent {
    let site = serve(status, body).await;
    Rig::at(&site.url(), "", "").play("cost=1", path, ask(path, json!({}))).await.1.settlement().await.spent
}

#[tokio::test]
async fn every_dialect_is_counted_plain_and_streamed() {
    let (rig, mock) = Rig::mock(Reply { reasoning: 60, ..Reply::text("Hi.").tokens(500, 100).cache(200, 0) }).await;
    for (path, body) in PATHS.into_iter().flat_map(|path| [(path, ask(path, json!({}))), ask_stream(path)]) {
        let (seen, purse) = rig.play("cost=1", path, &body).await;
        assert!(purse.is_settled() && purse.book.lock().heard > 0, "{path}");
        let settlement = purse.settlement().await;
        assert_eq!((settlement.spent, settlement.hit_bound), (counted(500, 200, 0, 100, "0.00246"), false), "{path}");
        assert_eq!((seen.status, seen.error), (200, None));
        assert_eq!(settlement.reply.unwrap().1.body, seen.text);
        assert_eq!(mock.calls().last().unwrap().key(), Some(KEY));
        assert!(purse.held().input <= body.to_string().len() as u128 + 1024);
    }
}

#[tokio::test]
async fn embeddings_hold_and_cost_no_output() {
    let (rig, _mock) = Rig::mock(Reply::default().tokens(7, 0)).await;
    let (_, purse) = rig.play("cost=1 output=0", "/v1/embeddings", json!({"model": "m", "input": ["a", "b"]})).await;
    assert_eq!((purse.settlement().await.spent, purse.held().output), (counted(7, 0, 0, 0, "0.000021"), 0));
}

#[tokio::test]
async fn real_replies_of_llama_cpp_are_read_and_passed_on_unchanged() {
    let (fresh, cached) = (counted(37, 0, 0, 32, "0.000591"), counted(37, 36, 0, 32, "0.0004938"));
    let cases = [
        (CHAT, include_str!("../llama-replies/chat.json"), fresh),
        (CHAT, include_str!("../llama-replies/chat-cached.json"), cached),
        (CHAT, include_str!("../llama-replies/chat-stream-usage.sse"), cached),
        (CHAT, include_str!("../llama-replies/chat-stream-no-usage.sse"), Spent::NoUsage),
        (MESSAGES, include_str!("../llama-replies/messages.json"), cached),
        (MESSAGES, include_str!("../llama-replies/messages-stream.sse"), cached),
        (RESPONSES, include_str!("../llama-replies/responses.json"), cached),
        (RESPONSES, include_str!("../llama-replies/responses-stream.sse"), cached),
    ];
    for (path, reply, expected) in cases {
        let site = serve(200, reply).await;
        let bound = if path == RESPONSES { json!({"max_output_tokens": 32}) } else { json!({"max_tokens": 32}) };
        let (seen, purse) = Rig::at(&site.url(), "", "").play("cost=1", path, ask(path, bound)).await;
        let settlement = purse.settlement().await;
        assert_eq!((settlement.spent, settlement.hit_bound), (expected, true), "{reply}");
        assert_eq!(seen.text, reply);
    }
}

#[tokio::test]
async fn several_choices_from_llama_cpp_are_charged_their_hold() {
    let site = serve(200, include_str!("../llama-replies/chat.json")).await;
    let (_, purse) = Rig::at(&site.url(), "", "").play("cost=1", CHAT, ask(CHAT, json!({"n": 2}))).await;
    assert_eq!((purse.settlement().await.spent, purse.held().output), (Spent::CutOff, 2000));
}

#[tokio::test]
async fn each_way_of_reporting_usage_is_understood() {
    let compacted = r#"{"usage":{"input_tokens":10,"output_tokens":1,"iterations":[
        {"type":"compaction","input_tokens":90,"output_tokens":9},{"type":"message","input_tokens":10}]}}"#;
    let gemini = |total: u64| json!({"usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 7, "thoughtsTokenCount": 3, "totalTokenCount": total}});
    let cases = [
        (
            CHAT,
            r#"{"usage":{"prompt_tokens":100,"completion_tokens":2,"total_tokens":110}}"#.to_owned(),
            0,
            10,
            "0.00045",
        ),
        (
            CHAT,
            r#"{"usage":{"prompt_tokens":100,"completion_tokens":0,"prompt_cache_hit_tokens":100}}"#.into(),
            100,
            0,
            "0.00003",
        ),
        (MESSAGES, compacted.into(), 0, 10, "0.00045"),
        (GENERATE, gemini(110).to_string(), 0, 10, "0.00045"),
        (GENERATE, gemini(107).to_string(), 0, 7, "0.000405"),
        (GENERATE, format!("[{{}},{}]", gemini(110)), 0, 10, "0.00045"),
    ];
    for (path, reply, cached, output, dollars) in cases {
        assert_eq!(charge(path, 200, &reply).await, counted(100, cached, 0, output, dollars), "{reply}");
    }
}

#[tokio::test]
async fn part_of_the_usage_does_not_pass_for_all_of_it() {
    let start = r#"data: {"type":"message_start","message":{"usage":{"input_tokens":5,"output_tokens":1}}}"#;
    let early = r#"data: {"usageMetadata":{"promptTokenCount":5,"totalTokenCount":5}}"#;
    let cases = [
        (CHAT, r#"{"usage":{"prompt_tokens":5}}"#.to_owned(), Spent::NoUsage),
        (CHAT, r#"{"usage":{"prompt_tokens":5,"completion_tokens":-1}}"#.into(), Spent::NoUsage),
        (CHAT, r#"{"usage":{"prompt_tokens":5,"completion_tokens":1e30}}"#.into(), Spent::NoUsage),
        (CHAT, "data: {\"error\":{}}\n\ndata: [DONE]\n\n".into(), Spent::CutOff),
        (CHAT, "data: {\"choices\":[{\"finish_reason\":\"stop\"}]}\n\n".into(), Spent::CutOff),
        (MESSAGES, format!("{start}\n\n"), Spent::CutOff),
        (MESSAGES, format!("{start}\n\ndata: {{\"type\":\"error\"}}\n\n"), Spent::CutOff),
        (MESSAGES, format!("{start}\n\ndata: {{\"type\":\"message_stop\"}}\n\n"), Spent::NoUsage),
        (RESPONSES, "data: {\"type\":\"response.failed\",\"response\":{\"usage\":null}}\n\n".into(), Spent::CutOff),
        (GENERATE, format!("{early}\n\n"), Spent::CutOff),
        (GENERATE, format!("{early}\n\ndata: {{\"candidates\":[{{\"finishReason\":\"STOP\"}}]}}\n\n"), Spent::NoUsage),
    ];
    for (path, reply, expected) in cases {
        assert_eq!(charge(path, 200, &reply).await, expected, "{reply}");
    }
}

#[tokio::test]
async fn an_error_is_free_unless_it_is_a_timeout_or_has_usage() {
    for (statuses, expected) in [(&[307, 400, 429, 500, 529][..], Spent::Free), (&[408, 504, 524], Spent::CutOff)] {
        for &status in statuses {
            assert_eq!(charge(CHAT, status, "{}").await, expected, "{status}");
        }
    }
    let billed = r#"{"usage":{"prompt_tokens":1,"completion_tokens":0}}"#;
    assert_eq!(charge(CHAT, 400, billed).await, counted(1, 0, 0, 0, "0.000003"));
}

#[tokio::test]
async fn a_request_that_never_left_is_free() {
    // Bound, so that no other test takes the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (rig, purse) = (Rig::at(&format!("http://{}", socket.local_addr().unwrap()), "", ""), TestPurse::new("cost=1"));
    assert!(matches!(rig.open(&purse, CHAT, ask(CHAT, json!({}))).await, Err(SendError::Connect(_))));
    assert_eq!(purse.settlement().await.spent, Spent::Free);
}

#[tokio::test]
async fn the_reply_says_which_tier_and_which_cache_is_billed() {
    let prices = "cache_written_1h = 6\ntiers.priority = { input = 30, output = 150 }";
    let chat = |tier: &str| json!({"service_tier": tier, "usage": {"prompt_tokens": 100, "completion_tokens": 0}});
    let written = json!({"usage": {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100,
        "cache_creation": {"ephemeral_1h_input_tokens": 40}}});
    let cases = [
        (CHAT, chat("priority"), counted(100, 0, 0, 0, "0.003")),
        (CHAT, chat("default"), counted(100, 0, 0, 0, "0.0003")),
        (CHAT, chat("unheard-of"), counted(100, 0, 0, 0, "no price")),
        (MESSAGES, written, counted(100, 0, 100, 0, "0.000465")),
    ];
    for (path, reply, expected) in cases {
        let site = serve(200, &reply.to_string()).await;
        let body = ask(path, json!({"service_tier": "priority"}));
        let (_, purse) = Rig::at(&site.url(), "", prices).play("cost=1", path, body).await;
        assert_eq!(purse.settlement().await.spent, expected, "{reply}");
    }
}

#[tokio::test]
async fn an_echoed_key_reaches_neither_the_guest_nor_the_ledger() {
    let (rig, _mock) = Rig::mock(Reply { chunk_bytes: 5.try_into().ok(), ..Reply::text("Hi.").echo_key() }).await;
    for (path, body) in PATHS.into_iter().flat_map(|path| [(path, ask(path, json!({}))), ask_stream(path)]) {
        let (seen, purse) = rig.play("cost=1", path, body).await;
        assert!(seen.text.contains("*****") && seen.headers.contains_key("x-echoed-key"), "{seen:?}");
        assert!(!format!("{seen:?} {:?} {:?}", purse.settlement().await, rig.gateway).contains(KEY));
    }
}

#[tokio::test]
async fn a_stored_reply_answers_the_same_request_for_nothing() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
    let (path, body) = ask_stream(CHAT);
    let (first, paid) = rig.play("cost=1", path, &body).await;
    let (stored, purse) = (paid.settlement().await.reply.unwrap(), TestPurse::new("cost=0"));
    purse.book.lock().replays.push(stored);
    assert_eq!(rig.open(&purse, path, ask(path, json!({}))).await.unwrap().status(), 402);
    let again = read(rig.open(&purse, path, &body).await.unwrap()).await;
    assert_eq!((again.text, &again.headers["content-type"]), (first.text, &first.headers["content-type"]));
    assert_eq!((mock.bill().requests, purse.is_settled()), (1, false));
}
