//! Each dialect reports what is billed, and keeps to its bounds.

use serde_json::{Value, json};
use stipend_mock::{Mock, Prices, Reply, Script};

use crate::client::{CHAT, chat, merged, post};

const GEMINI: &str = "/v1beta/models/m:generateContent";

fn gemini(config: Value) -> Value {
    json!({"contents": [{"role": "user", "parts": [{"text": "hi"}]}], "generationConfig": config})
}

/// A request with an output bound, in each of the four generating APIs.
fn requests(bound: u64, stream: bool) -> [(&'static str, Value); 4] {
    let options = stream.then(|| json!({"include_usage": true}));
    [
        (CHAT, merged(chat("m", "hi"), json!({"max_tokens": bound, "stream": stream, "stream_options": options}))),
        ("/v1/responses", json!({"model": "m", "input": "hi", "max_output_tokens": bound, "stream": stream})),
        ("/v1/messages", merged(chat("m", "hi"), json!({"max_tokens": bound, "stream": stream}))),
        (
            if stream { "/v1beta/models/m:streamGenerateContent?alt=sse" } else { GEMINI },
            gemini(json!({"maxOutputTokens": bound})),
        ),
    ]
}

/// Input, cached and output tokens as a client of any dialect would read them.
fn reported(objects: &[Value]) -> [u64; 3] {
    let last = |name: &str| {
        let places = ["/usage", "/message/usage", "/response/usage", "/usageMetadata"];
        let at = |object: &Value| places.iter().find_map(|place| object.pointer(&format!("{place}/{name}"))?.as_u64());
        objects.iter().rev().find_map(at).unwrap_or(0)
    };
    let sum = |names: &str| names.split(' ').map(last).sum();
    [
        sum("prompt_tokens input_tokens cache_read_input_tokens cache_creation_input_tokens promptTokenCount"),
        sum(
            "prompt_tokens_details/cached_tokens input_tokens_details/cached_tokens cache_read_input_tokens cachedContentTokenCount",
        ),
        sum("completion_tokens output_tokens candidatesTokenCount thoughtsTokenCount"),
    ]
}

#[test]
fn every_dialect_reports_what_it_bills_and_marks_a_cut_reply() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..40 {
        let (input, wanted, bound) = (random.u64(100..200), random.u64(16..24), random.u64(16..24));
        let (cached, output) = (random.u64(..50), wanted.min(bound));
        let reply = Reply { reasoning: random.u64(..30), ..Reply::default() };
        let mock = Mock::start_blocking(Script::always(reply.tokens(input, wanted).cache(cached, random.u64(..50))));

        let marks = ["\"length\"", "\"incomplete\"", "\"max_tokens\"", "\"MAX_TOKENS\""];
        for ((path, body), mark) in requests(bound, random.bool()).into_iter().zip(marks) {
            let received = post(&mock, path, &body);
            assert_eq!(reported(&received.objects()), [input, cached, output], "{received:?}");
            assert_eq!(received.chunks.concat().contains(mark), bound < wanted, "{received:?}");
        }
        let bill = mock.bill();
        assert_eq!([bill.requests, bill.input, bill.cached, bill.output], [4, 4 * input, 4 * cached, 4 * output]);
        assert_eq!(bill.cost.nanos(), u128::from(4 * (input * 3_000 + output * 15_000)));
    }
}

#[test]
fn a_reply_without_usage_is_billed_all_the_same() {
    let mock = Mock::start_blocking(Script::always(Reply::text("hi").tokens(7, 3).no_usage()));
    for (path, body) in requests(16, false).into_iter().chain(requests(16, true)) {
        assert_eq!(reported(&post(&mock, path, &body).objects()), [0; 3], "{path}");
    }
    assert_eq!((mock.bill().input, mock.bill().output), (56, 24));
}

#[test]
fn a_chat_stream_has_usage_only_on_request() {
    let mock = Mock::start_blocking(Script::default());
    let received = post(&mock, CHAT, &merged(chat("m", "hi"), json!({"stream": true})));
    assert!(!received.chunks.concat().contains("usage"));
    assert_eq!(received.chunks.last().unwrap(), "data: [DONE]\n\n");
}

#[test]
fn every_spelling_and_multiplier_of_the_bound_counts() {
    let with = |fields| (CHAT, merged(chat("m", "hi"), fields));
    for ((path, body), output) in [
        (with(json!({})), 100),
        (with(json!({"max_completion_tokens": 5, "n": 3})), 15),
        (with(json!({"max_tokens": 9, "max_completion_tokens": 5})), 9),
        (with(json!({"max_tokens": 5, "n_predict": 12, "n_cmpl": 2})), 24),
        (with(json!({"max_tokens": 5, "n_predict": -1})), 100),
        ((GEMINI, gemini(json!({"max_output_tokens": "7", "candidateCount": 2}))), 14),
    ] {
        let mock = Mock::start_blocking(Script::always(Reply::default().output(100)));
        assert_eq!((reported(&post(&mock, path, &body).objects())[2], mock.bill().output), (output, output), "{body}");
    }
}

#[test]
fn a_bound_cuts_the_text_in_proportion_unless_it_is_ignored() {
    let reply = Reply::text("ééééé").output(10);
    let mock = Mock::start_blocking(Script::always(Reply { ignore_bound: true, ..reply.clone() }).then(reply));
    let body = merged(chat("m", "hi"), json!({"max_tokens": 5}));
    assert_eq!([post(&mock, CHAT, &body).chat_text(), post(&mock, CHAT, &body).chat_text()], ["éé", "ééééé"]);
    assert_eq!(mock.bill().output, 15);
}

#[test]
fn what_a_provider_would_refuse_is_refused_and_free() {
    let mock = Mock::start_blocking(Script::default());
    let with = |fields| merged(chat("m", "hi"), fields);
    for (path, body, status, cause) in [
        (CHAT, json!([]), 400, "no messages"),
        (CHAT, chat("", "hi"), 400, "`model`"),
        (CHAT, with(json!({"max_tokens": -1})), 400, "`max_tokens`"),
        (CHAT, with(json!({"n": 129})), 400, "from 1 to 128"),
        (CHAT, with(json!({"stream_options": {}})), 400, "`stream_options`"),
        ("/v1/responses", json!({"model": "m", "input": "hi", "max_output_tokens": 15}), 400, "at least 16"),
        ("/v1/messages", chat("m", "hi"), 400, "`max_tokens` is required"),
        ("/v1/messages", with(json!({"max_tokens": 1024, "thinking": {"budget_tokens": 1024}})), 400, "greater"),
        ("/v1/batches", json!({}), 404, "/v1/batches"),
    ] {
        let received = post(&mock, path, &body);
        assert_eq!(received.status, status, "{body}");
        assert!(received.json()["error"]["message"].as_str().unwrap().contains(cause), "{received:?}");
    }
    assert_eq!((mock.bill().requests, mock.bill().rejected), (0, 9));
}

#[test]
fn counting_is_free_uses_no_reply_and_agrees_with_the_bill() {
    let [_, responses, messages, generate] = requests(16, false);
    let counts = [
        ("/v1/responses/input_tokens", responses.1.clone(), "input_tokens"),
        ("/v1/messages/count_tokens", chat("m", "hi"), "input_tokens"),
        ("/v1beta/models/m:countTokens", json!({"generateContentRequest": generate.1}), "totalTokens"),
    ];
    for ((path, body), (count_path, count_body, field)) in [responses, messages, generate].into_iter().zip(counts) {
        let mock = Mock::start_blocking(Script::default().then(Reply::default().tokens(500, 1)));
        let count = || post(&mock, count_path, &count_body).json()[field].as_u64().unwrap();
        assert_eq!(count(), 500);
        post(&mock, path, &body);
        let derived = count();
        post(&mock, path, &body);
        assert_eq!((mock.bill().requests, mock.bill().input), (2, 500 + derived));
    }
}

#[test]
fn a_tiny_image_costs_more_tokens_than_it_has_bytes() {
    let mock = Mock::start_blocking(Script::default());
    let image = json!([{"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}]);
    post(&mock, CHAT, &json!({"model": "m", "messages": [{"role": "user", "content": image}]}));
    assert_eq!(mock.bill().input, 1601);
}

#[test]
fn embeddings_bill_input_alone_and_repeat_for_equal_texts() {
    let mock = Mock::start_blocking(Script::default());
    let reply = post(&mock, "/v1/embeddings", &json!({"model": "m", "input": ["abcd", "efgh", "abcd"]})).json();
    let vector = |index: usize| &reply["data"][index]["embedding"];
    assert!(vector(0) == vector(2) && vector(0) != vector(1));
    assert_eq!((&reply["usage"]["prompt_tokens"], mock.bill().input, mock.bill().output), (&json!(3), 3, 0));
}

#[test]
fn a_gemini_stream_without_alt_sse_is_one_array() {
    let mock = Mock::start_blocking(Script::always(Reply::text("one two")));
    let chunks = post(&mock, "/v1beta/models/m:streamGenerateContent", &gemini(json!({}))).json();
    assert_eq!([0, 1].map(|index| &chunks[index]["candidates"][0]["content"]["parts"][0]["text"]), ["one ", "two"]);
}

#[test]
fn cache_tokens_have_their_own_prices_and_each_request_rounds_up() {
    let price = |text: &str| text.parse().unwrap();
    let prices = Prices { cached: Some(price("0.0000001")), cache_written: Some(price("4")), ..Prices::default() };
    let mock = Mock::start_blocking(Script::always(Reply::default().tokens(100, 2).cache(60, 30)).prices(prices));
    (0..2).for_each(|_| drop(post(&mock, CHAT, &chat("m", "hi"))));
    assert_eq!(mock.bill().cost.nanos(), 2 * (10 * 3_000 + 1 + 30 * 4_000 + 2 * 15_000));
}
