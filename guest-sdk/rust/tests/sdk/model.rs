//! Model calls in each dialect.

use stipend_guest::{
    Usage, Value,
    http::Error,
    json,
    model::{Dialect, Message, Model, Reply},
    testing::FakeHost,
};

const DIALECTS: [Dialect; 4] = [Dialect::Openai, Dialect::Responses, Dialect::Anthropic, Dialect::Gemini];

fn stream(dialect: Dialect, events: &[Value]) -> Result<Reply, Error> {
    FakeHost::new().with_http_reply(200, events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>());
    Model::new(dialect, "m").stream("hi", |_| ())
}

#[test]
fn each_dialect_is_asked_at_its_address_in_its_spelling() {
    let turns = json!([{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]);
    let expected = [
        (
            "https://api.openai.com/v1/chat/completions",
            json!({"model": "m", "messages": [{"role": "system", "content": "s"}, turns[0], turns[1]],
                   "max_completion_tokens": 20, "stream": false}),
        ),
        (
            "https://api.openai.com/v1/responses",
            json!({"model": "m", "instructions": "s", "input": turns, "max_output_tokens": 20, "stream": false}),
        ),
        (
            "https://api.anthropic.com/v1/messages",
            json!({"model": "m", "system": "s", "messages": turns, "max_tokens": 20, "stream": false}),
        ),
        (
            "https://generativelanguage.googleapis.com/v1beta/models/m:generateContent",
            json!({"systemInstruction": {"parts": [{"text": "s"}]}, "generationConfig": {"maxOutputTokens": 20},
                   "contents": [{"role": "user", "parts": [{"text": "a"}]}, {"role": "model", "parts": [{"text": "b"}]}]}),
        ),
    ];
    for (dialect, (url, body)) in DIALECTS.into_iter().zip(expected) {
        let host = FakeHost::new().with_model_reply("plain").with_model_reply("streamed");
        let model = Model::new(dialect, "m").system("s").max_tokens(20);
        let reply = model.ask(vec![Message::User("a".into()), Message::Assistant("b".into())]).unwrap();
        let request = &host.requests()[0];
        assert_eq!((request.url.as_str(), serde_json::from_slice(&request.body).unwrap()), (url, body));

        let mut pieces = Vec::new();
        let streamed = model.stream("a", |piece| pieces.push(piece.to_owned())).unwrap();
        assert_eq!([reply.text, streamed.text, pieces.join("|")], ["plain", "streamed", "streamed"]);
    }
}

#[test]
fn extra_fields_merge_and_a_name_stays_in_its_place() {
    let host = FakeHost::new().with_model_reply("");
    let model = Model::gemini("models/m").base_url("http://localhost:1/").max_tokens(5);
    model.extra(json!({"generationConfig": {"seed": 1}})).ask("hi").unwrap();
    let request = &host.requests()[0];
    assert_eq!(request.url, "http://localhost:1/v1beta/models/m:generateContent");
    let body: Value = serde_json::from_slice(&request.body).unwrap();
    assert_eq!(body["generationConfig"], json!({"maxOutputTokens": 5, "seed": 1}));
    assert!(matches!(Model::gemini("m?x=").ask("hi"), Err(Error::Invalid(_))));
}

#[test]
fn a_cut_stream_gives_its_text_and_usage_without_reasoning_or_other_choices() {
    let streams = [
        vec![
            json!({"choices": [{"index": 1, "delta": {"content": "other"}}], "usage": null}),
            json!({"choices": [{"index": 0, "delta": {"content": "Hi"}, "finish_reason": "length"}]}),
            json!({"choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 9,
                                            "prompt_tokens_details": {"cached_tokens": 20}}}),
        ],
        vec![
            json!({"type": "response.reasoning_text.delta", "delta": "hm"}),
            json!({"type": "response.output_text.delta", "delta": "Hi"}),
            json!({"type": "response.incomplete", "response": {
                "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"},
                "output": [{"content": [{"type": "output_text", "text": "Hi"}]}],
                "usage": {"input_tokens": 30, "output_tokens": 9, "input_tokens_details": {"cached_tokens": 20}}}}),
        ],
        vec![
            json!({"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 20, "output_tokens": 1}}}),
            json!({"delta": {"type": "thinking_delta", "thinking": "hm"}}),
            json!({"delta": {"type": "text_delta", "text": "Hi"}}),
            json!({"delta": {"stop_reason": "max_tokens"}, "usage": {"input_tokens": null, "output_tokens": 9}}),
        ],
        vec![
            json!({"candidates": [{"content": {"parts": [{"text": "hm", "thought": true}, {"text": "Hi"}]}}]}),
            json!({"candidates": [{"finishReason": "MAX_TOKENS"}],
                   "usageMetadata": {"promptTokenCount": 30, "cachedContentTokenCount": 20, "totalTokenCount": 39}}),
        ],
    ];
    for (dialect, events) in DIALECTS.into_iter().zip(streams) {
        let reply = stream(dialect, &events).unwrap();
        let usage = Usage { cached: 20, ..Usage::tokens(30, 9) };
        assert_eq!((reply.text.as_str(), reply.cut, reply.usage), ("Hi", true, Some(usage)), "{dialect:?}");
        assert!(matches!(stream(dialect, &events[..1]), Err(Error::Connection(_))), "{dialect:?}");
    }
}

#[test]
fn an_error_after_status_200_is_an_error() {
    for (dialect, event) in [
        (Dialect::Openai, json!({"error": {"message": "overloaded"}})),
        (Dialect::Responses, json!({"type": "error", "message": "overloaded"})),
        (Dialect::Responses, json!({"response": {"status": "failed", "error": {"message": "overloaded"}}})),
        (Dialect::Anthropic, json!({"type": "error", "error": {"message": "overloaded"}})),
    ] {
        assert!(stream(dialect, &[event]).unwrap_err().to_string().contains("overloaded"));
    }
    FakeHost::new().with_http_reply(200, "{}");
    assert!(matches!(Model::openai("m").ask("hi"), Err(Error::Body(_))));
}
