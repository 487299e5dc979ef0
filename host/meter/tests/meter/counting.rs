//! Bounds on input that its bytes overstate or understate.

use serde_json::{Value, json};
use stipend_meter::Spent;
use stipend_mock::Reply;

use crate::{
    rig::*,
    site::{Site, chunked},
};

/// 100,000 bytes, and 20,001 tokens to OpenAI's tokenizers.
fn long(path: &str, model: &str) -> Value {
    let words = "word ".repeat(20_000);
    let fields = match path {
        CHAT | MESSAGES => json!({"model": model, "messages": [{"role": "user", "content": words}]}),
        RESPONSES => json!({"input": words}),
        _ => json!({"contents": [{"parts": [{"text": words}]}]}),
    };
    ask(path, fields)
}

fn picture(url: &str) -> Value {
    ask(CHAT, json!({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]}))
}

#[tokio::test]
async fn a_long_prompt_is_counted_only_when_its_bytes_do_not_fit() {
    for path in PATHS {
        let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
        rig.play("input=200000", path, long(path, "m")).await;
        assert_eq!(mock.calls().len(), 1, "{path}");
        let (seen, purse) = rig.play("input=30000", path, long(path, "m")).await;
        let Spent::Counted(tokens, _) = purse.settlement().await.spent else { panic!("{seen:?}") };
        assert!((tokens.input.into()..26_000).contains(&purse.held().input), "{path}");
        assert_eq!(rig.play("input=20000", path, long(path, "m")).await.0.status, 402);
    }
}

#[tokio::test]
async fn openai_prompts_are_counted_without_a_request() {
    let (rig, mock) = Rig::mock_with(Reply::text("Hi."), "server = 'official'", "").await;
    let (_, purse) = rig.play("input=30000", CHAT, long(CHAT, "gpt-4o")).await;
    assert!((20_008..20_200).contains(&purse.held().input) && mock.calls().len() == 1);
}

#[tokio::test]
async fn without_a_count_nothing_is_guessed() {
    let site = Site::start(chunked("404 Not Found", ["{\"input_tokens\": 1}"])).await;
    let (seen, purse) = Rig::at(&site.url(), "", "").play("input=30000", CHAT, long(CHAT, "gpt-4o")).await;
    assert_eq!((seen.status, purse.is_settled()), (402, false));

    let inline = picture("data:image/png;base64,AAAA");
    assert!(Rig::at(&site.url(), "", "").play("cost=1", CHAT, &inline).await.1.refusal().contains("`context_window`"));
    let (_, purse) = Rig::at(&site.url(), "", "context_window = 50_000").play("cost=1", CHAT, &inline).await;
    assert_eq!(purse.held().input, 50_000);
}

#[tokio::test]
async fn a_link_can_change_so_it_holds_the_whole_window() {
    let (rig, mock) = Rig::mock_with(Reply::text("Hi."), "", "context_window = 50_000").await;
    let (_, purse) = rig.play("cost=1", CHAT, picture("https://pictures.invalid/a.png")).await;
    assert_eq!((purse.held().input, mock.calls().len()), (50_000, 1));
}

#[tokio::test]
async fn a_guests_own_count_is_a_free_request() {
    let (rig, _mock) = Rig::mock(Reply::text("Hi.")).await;
    let (path, body) = ("/v1/messages/count_tokens?beta=true", ask(MESSAGES, json!({"model": "unpriced"})));
    let (seen, purse) = rig.play("cost=0 requests=1", path, &body).await;
    assert!(seen.text.contains("input_tokens"), "{seen:?}");
    assert_eq!(purse.settlement().await.spent, Spent::Free);
    assert_eq!(rig.play("requests=0", path, &body).await.0.status, 402);
}
