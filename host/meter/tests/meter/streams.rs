//! When a guest sees a reply, and what happens when either side leaves.

use std::sync::Arc;

use http_body_util::BodyExt;
use serde_json::json;
use stipend_meter::{MAX_REPLY_BYTES, SendError, Spent};
use stipend_mock::Reply;

use crate::{
    rig::*,
    site::{Site, chunked},
};

fn stalling() -> Reply {
    Reply::text("One two three four five six.").tokens(10, 20).hold_after(2)
}

#[tokio::test]
async fn events_arrive_before_the_reply_ends_and_a_guest_that_hangs_up_pays() {
    for (path, body) in PATHS.map(ask_stream) {
        let ((rig, mock), purse) = (Rig::mock(stalling()).await, TestPurse::new("cost=1"));
        let mut response = rig.open(&purse, path, body).await.unwrap();
        assert!(response.frame().await.unwrap().is_ok() && !purse.is_settled(), "{path}");
        drop(response);
        mock.release();
        assert_eq!(purse.settlement().await.spent, counted(10, 0, 0, 20, "0.00033"), "{path}");
    }
}

#[tokio::test]
async fn a_guest_that_leaves_before_the_head_is_charged_when_the_drain_is_over() {
    let (rig, mock) = Rig::mock_with(Reply::text("Hi.").hold_after(0), "drain = '10ms'", "").await;
    let purse = TestPurse::new("cost=1");
    tokio::select! {
        _ = rig.open(&purse, CHAT, ask(CHAT, json!({}))) => panic!("the mock was to stall"),
        () = mock.billed(1) => {}
    }
    assert_eq!(purse.settlement().await.spent, Spent::CutOff);
}

#[tokio::test]
async fn a_guest_that_never_reads_stalls_nothing() {
    let ((rig, _mock), purse) = (Rig::mock(Reply::text("word ".repeat(20_000))).await, TestPurse::new("cost=1"));
    let (path, body) = ask_stream(CHAT);
    let _unread = rig.open(&purse, path, body).await.unwrap();
    assert!(matches!(purse.settlement().await.spent, Spent::Counted(..)));
}

#[tokio::test]
async fn a_broken_reply_is_charged_its_hold_and_never_stored() {
    let (rig, _mock) = Rig::mock(Reply::text("One two three.").break_after(1)).await;
    for (path, body) in PATHS.into_iter().flat_map(|path| [(path, ask(path, json!({}))), ask_stream(path)]) {
        let purse = TestPurse::new("cost=1");
        let error = match rig.open(&purse, path, body).await {
            Ok(response) => read(response).await.error,
            Err(error) => Some(error),
        };
        assert!(matches!(error, Some(SendError::Broken(_))), "{path}: {error:?}");
        let settlement = purse.settlement().await;
        assert_eq!((settlement.spent, settlement.reply), (Spent::CutOff, None), "{path}");
    }
}

#[tokio::test]
async fn the_end_of_an_answer_that_the_budget_cut_short_is_never_seen() {
    let (rig, _mock) = Rig::mock(Reply::text("One two three.").output(500)).await;
    for plain in PATHS {
        assert!(rig.open(&TestPurse::new("output=100"), plain, ask(plain, json!({}))).await.is_err(), "{plain}");
        let (path, body) = ask_stream(plain);
        let (seen, _) = rig.play("output=100", path, body).await;
        assert!(seen.error.is_some(), "{path}");
        for end in ["[DONE]", "\"length\"", "message_delta", "response.incomplete", "finishReason"] {
            assert!(!seen.text.contains(end), "{path}: {end}");
        }
    }
}

#[tokio::test]
async fn the_chunk_of_usage_goes_only_to_a_guest_that_asked() {
    let (rig, _mock) = Rig::mock(Reply::text("Hi.")).await;
    for (options, is_shown) in
        [(json!(null), false), (json!({"include_usage": false}), false), (json!({"include_usage": true}), true)]
    {
        let (seen, purse) =
            rig.play("requests=1", CHAT, ask(CHAT, json!({"stream": true, "stream_options": options}))).await;
        assert!(matches!(purse.settlement().await.spent, Spent::Counted(..)) && seen.text.ends_with("[DONE]\n\n"));
        assert_eq!(seen.text.contains("prompt_tokens"), is_shown);
    }
}

#[tokio::test]
async fn a_reply_past_the_limit_is_cut_off() {
    let megabyte = " ".repeat(1 << 20);
    let site = Site::start(chunked("200 OK", std::iter::repeat_n(&*megabyte, (MAX_REPLY_BYTES >> 20) + 1))).await;
    let purse = TestPurse::new("cost=1");
    let sent = Rig::at(&site.url(), "", "").open(&purse, CHAT, ask(CHAT, json!({}))).await;
    assert_eq!((sent.err(), purse.settlement().await.spent), (Some(SendError::TooLarge), Spent::CutOff));
}

#[tokio::test(flavor = "multi_thread")]
async fn many_streams_are_open_at_once_and_all_are_counted() {
    // Each takes two sockets, and 256 open files is a common limit.
    const STREAMS: usize = 50;
    let ((rig, mock), purse) = (Rig::mock(stalling()).await, TestPurse::new("cost=1"));
    let (rig, (path, body)) = (Arc::new(rig), ask_stream(CHAT));
    let open = futures_util::future::try_join_all((0..STREAMS).map(|_| rig.open(&purse, path, &body))).await.unwrap();
    assert!(!purse.is_settled());
    mock.release();
    futures_util::future::join_all(open.into_iter().map(read)).await;
    let spent: Vec<_> = purse.settlements.borrow().iter().map(|settlement| settlement.spent).collect();
    assert_eq!(spent, [counted(10, 0, 0, 20, "0.00033"); STREAMS]);
}
