//! Scripts choose replies and how they are delivered.

use std::{io::Read, time::Duration};

use serde_json::json;
use stipend_mock::{Bill, Faults, Mock, Reply, Script};

use crate::client::{CHAT, chat, merged, open, post, receive};

fn streamed() -> serde_json::Value {
    merged(chat("m", "hi"), json!({"stream": true}))
}

#[test]
fn replies_go_by_match_then_order_then_default() {
    let script = Script::always(Reply::text("default"))
        .then(Reply::text("big").when_model("big"))
        .then(Reply::text("Rome").when_contains("Italy").times(1))
        .then(Reply::text("first"))
        .then(Reply::text("second").times(2));
    let mock = Mock::start_blocking(script);
    let asked = [("m", "a"), ("big", "a"), ("m", "in Italy?"), ("m", "Italy"), ("big", "a"), ("m", "a"), ("m", "a")];
    let said = asked.map(|(model, prompt)| post(&mock, CHAT, &chat(model, prompt)).chat_text());
    assert_eq!(said, ["first", "big", "Rome", "second", "big", "second", "default"]);
}

#[test]
fn errors_are_free_except_for_gateway_timeouts() {
    let script = Script::default().then(Reply::error(429).header("retry-after", "2")).then(Reply::error(504).output(9));
    let mock = Mock::start_blocking(script);
    let limited = post(&mock, CHAT, &streamed());
    assert!(limited.status == 429 && limited.head.contains("retry-after: 2"), "{limited:?}");
    assert_eq!(mock.bill(), Bill { rejected: 1, ..Bill::default() });
    assert_eq!((post(&mock, CHAT, &streamed()).status, mock.bill().output), (504, 9));
}

#[test]
fn a_broken_reply_delivers_its_first_chunks_and_is_billed_whole() {
    for (body, after, expected) in
        [(streamed(), 0, 0), (streamed(), 2, 2), (streamed(), 99, 5), (chat("m", "hi"), 9, 1)]
    {
        let mock = Mock::start_blocking(Script::always(Reply::text("a b c").output(50).break_after(after)));
        let received = post(&mock, CHAT, &body);
        assert_eq!((received.chunks.len(), received.whole, received.status == 0), (expected, false, after == 0));
        assert_eq!(mock.bill().output, 50);
    }
}

#[test]
fn a_raw_body_can_be_split_anywhere() {
    let reply = Reply { body: Some("abcde".into()), chunk_bytes: 2.try_into().ok(), ..Reply::default() };
    assert_eq!(post(&Mock::start_blocking(Script::always(reply)), CHAT, &streamed()).chunks, ["ab", "cd", "e"]);
}

#[tokio::test]
async fn a_client_that_leaves_is_billed() {
    let mock = Mock::start(Script::always(Reply::default().output(40).hold_after(0))).await;
    let socket = open(&mock, "POST", CHAT, &streamed().to_string());
    mock.billed(1).await;
    drop(socket);
    assert_eq!(mock.bill().output, 40);
    assert!(Mock::start_on(mock.address().port(), Script::default()).await.is_err());
}

#[test]
fn many_streams_stay_open_until_released() {
    let mock = Mock::start_blocking(Script::always(Reply::default().hold_after(1)));
    // Both ends of each are in this process, and the usual limit is 1,024 open files.
    let sockets: Vec<_> = (0..300).map(|_| open(&mock, "POST", CHAT, &streamed().to_string())).collect();
    for socket in &sockets {
        let mut start = [0; 4096];
        let length = socket.peek(&mut start).unwrap();
        assert!(!String::from_utf8_lossy(&start[..length]).contains("mock reply") && length < 600);
    }
    assert_eq!(receive(open(&mock, "GET", "/bill", "")).json()["requests"], 300);
    post(&mock, "/release", &json!({}));
    assert!(sockets.into_iter().all(|socket| receive(socket).whole));
}

#[test]
fn dropping_the_mock_closes_its_connections() {
    let mock = Mock::start_blocking(Script::always(Reply::default().hold_after(1)));
    let mut socket = open(&mock, "POST", CHAT, &streamed().to_string());
    socket.read_exact(&mut [0]).unwrap();
    drop(mock);
    let mut rest = String::new();
    socket.read_to_string(&mut rest).unwrap();
    assert!(!rest.contains("[DONE]"));
}

#[test]
fn keys_are_recorded_checked_and_echoed() {
    let mock = Mock::start_blocking(Script::always(Reply::default().echo_key()).key("sk-test"));
    let received = post(&mock, CHAT, &chat("m", "hi"));
    assert!(received.chat_text().ends_with(" sk-test") && received.head.contains("x-echoed-key: sk-test"));
    let call = &mock.calls()[0];
    assert_eq!((call.uri.path(), call.key(), call.json()), (CHAT, Some("sk-test"), chat("m", "hi")));

    assert_eq!(post(&Mock::start_blocking(Script::default().key("other")), CHAT, &chat("m", "hi")).status, 401);
}

#[test]
fn faults_follow_their_seed() {
    let campaign = |seed| {
        let faults = Faults { seed, error: 0.25, broken: 0.25, no_usage: 0.25, ..Faults::default() };
        let mock = Mock::start_blocking(Script::default().faults(faults));
        let outcome = |_| match post(&mock, CHAT, &chat("m", "hi")) {
            received if !received.whole => 'b',
            received if received.status != 200 => 'e',
            received if received.json()["usage"].is_null() => 'n',
            _ => '.',
        };
        (0..40).map(outcome).collect::<String>()
    };
    let outcomes = campaign(7);
    assert!("ben.".chars().all(|kind| outcomes.contains(kind)), "{outcomes}");
    assert_eq!(outcomes, campaign(7));
    assert_ne!(outcomes, campaign(8));
}

#[test]
fn the_documented_script_loads_and_survives_both_formats() {
    let page = include_str!("../../../../docs/mock.md");
    let text = page.split("<!-- mock-script -->\n```toml").nth(1).unwrap().split("```").next().unwrap();
    let script: Script = toml::from_str(text).unwrap();
    assert_eq!(script.default.gap, Duration::from_millis(20));
    assert_eq!(toml::from_str::<Script>(&toml::to_string(&script).unwrap()).unwrap(), script);
    assert_eq!(serde_json::from_value::<Script>(json!(script)).unwrap(), script);
}

#[test]
fn a_faulty_script_is_refused_with_the_cause() {
    for (text, cause) in [
        ("default.txet = 'a'", "unknown field `txet`"),
        ("default.status = 42", "200 to 599"),
        ("default.delay = 'soon'", "not a duration"),
        ("default.headers = { 'a b' = 'c' }", "\"a b\""),
        ("faults.error = 30", "from 0 to 1"),
        ("prices.input = -3", "not an amount"),
    ] {
        let error = toml::from_str::<Script>(text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
