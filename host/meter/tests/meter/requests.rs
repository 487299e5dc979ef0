//! Which requests pass, and what the provider is sent.

use serde_json::{Value, json};
use stipend_meter::{MAX_REQUEST_BYTES, SendError};
use stipend_mock::{Mock, Reply, Script};

use crate::rig::*;

fn user(content: Value) -> Value {
    json!([{"role": "user", "content": content}])
}

#[tokio::test]
async fn ordinary_requests_pass_under_a_cap() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.").tokens(900, 5)).await;
    let schema =
        json!({"type": "object", "properties": {"type": {"$ref": "#/$defs/t"}}, "$defs": {"t": {"type": "string"}}});
    let (png, pdf, cache) =
        ("data:image/png;base64,AAAA", "data:application/pdf;base64,AAAA", json!({"type": "ephemeral"}));
    let cases = [
        (
            CHAT,
            json!({"tools": [{"type": "function", "function": {"name": "f", "parameters": schema}}], "tool_choice": "auto",
            "response_format": {"type": "json_schema", "json_schema": {"name": "s", "schema": schema}}, "n": 1,
            "reasoning_effort": "low", "metadata": {"a": "b"}, "seed": 1, "audio": null, "service_tier": "auto",
            "chat_template_kwargs": {"enable_thinking": false}}),
        ),
        (
            CHAT,
            json!({"messages": user(json!([{"type": "text", "text": "What?"}, {"type": "image_url", "image_url": {"url": png}},
            {"type": "file", "file": {"filename": "a.pdf", "file_data": pdf}}]))}),
        ),
        (
            RESPONSES,
            json!({"instructions": "Be brief.", "store": false, "include": ["reasoning.encrypted_content"],
            "reasoning": {"effort": "high", "summary": "auto"}, "prompt_cache_key": "k", "client_metadata": {"a": "b"},
            "text": {"verbosity": "low", "format": {"type": "json_schema", "name": "s", "schema": schema}},
            "tools": [{"type": "function", "name": "f", "parameters": schema}, {"type": "custom", "name": "c"}, {"type": "local_shell"}],
            "input": [{"type": "reasoning", "summary": [], "encrypted_content": "gAAA"},
                {"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"},
                {"type": "function_call_output", "call_id": "1", "output": "ok"},
                {"role": "user", "content": [{"type": "input_image", "image_url": png}, {"type": "input_file", "file_data": pdf}]}]}),
        ),
        (
            MESSAGES,
            json!({"system": [{"type": "text", "text": "Be brief.", "cache_control": cache}], "metadata": {"user_id": "u"},
            "thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}, "service_tier": "auto",
            "context_management": {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]},
            "tools": [{"name": "f", "input_schema": schema}, {"type": "bash_20250124", "name": "bash"}],
            "messages": [{"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "Eq"},
                    {"type": "tool_use", "id": "1", "name": "f", "input": {"type": "web_search", "Path": "x"}}]},
                {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": [
                    {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}]}]}]}),
        ),
        (
            GENERATE,
            json!({"system_instruction": {"parts": [{"text": "Be brief."}]}, "safetySettings": [],
            "tools": [{"function_declarations": [{"name": "f", "parameters": schema}]}],
            "generation_config": {"max_output_tokens": "500", "thinking_config": {"thinking_budget": -1}, "response_schema": schema},
            "contents": [{"role": "model", "parts": [{"functionCall": {"name": "f"}, "thoughtSignature": "Eq"}]},
                {"role": "user", "parts": [{"inline_data": {"mime_type": "application/pdf", "data": "AAAA"}}]}]}),
        ),
    ];
    for (path, fields) in cases {
        let (seen, purse) = rig.play("cost=0.1 input=10000", path, ask(path, fields)).await;
        assert_eq!(seen.status, 200, "{}", seen.text);
        assert!(purse.held().input >= 900);
    }
    assert_eq!(mock.bill().requests, 5);
}

#[tokio::test]
async fn what_has_no_bound_is_refused_until_it_has_a_price() {
    let cases = [
        (CHAT, "web_search", json!({"web_search_options": {}})),
        (CHAT, "models", json!({"models": ["dearer"]})),
        (CHAT, "best_of", json!({"best_of": 9})),
        (CHAT, "MAX_TOKENS", json!({"MAX_TOKENS": 9999})),
        (CHAT, "audio", json!({"modalities": ["text", "audio"]})),
        (RESPONSES, "web_search", json!({"tools": [{"type": "web_search_preview_2025_03_11"}]})),
        (RESPONSES, "mcp", json!({"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]})),
        (RESPONSES, "background", json!({"background": true})),
        (RESPONSES, "reasoning_mode", json!({"reasoning": {"mode": "pro"}})),
        (RESPONSES, "n_predict", json!({"n_predict": 9999})),
        (MESSAGES, "web_search", json!({"tools": [{"type": "web_search_20250305", "name": "web_search"}]})),
        (MESSAGES, "fallbacks", json!({"fallbacks": [{"model": "dearer"}]})),
        (MESSAGES, "compaction", json!({"context_management": {"edits": [{"type": "compact_20260112"}]}})),
        (GENERATE, "googleSearch", json!({"tools": {"google_search": {}}})),
    ];
    for (path, name, fields) in cases {
        let ((rig, mock), body) = (Rig::mock(Reply::text("Hi.").tokens(10, 10)).await, ask(path, fields));
        let (seen, purse) = rig.play("output=5000", path, &body).await;
        assert!(purse.refusal().contains(&format!("`\"{name}\" = {{ price = ")), "{}", purse.refusal());
        assert_eq!(
            (seen.status, seen.headers["x-should-retry"].to_str().unwrap(), mock.calls().len()),
            (400, "false", 0)
        );
        assert!(rig.play("requests=1", path, &body).await.1.is_settled(), "{name} needs no leave without a cap");

        let priced =
            Rig::at(&mock.url(), &format!("extras.{name} = {{ price = 0.5, input = 20_000, output = 7 }}"), "");
        let (_, purse) = priced.play("cost=1", path, &body).await;
        assert_eq!(purse.settlement().await.spent, counted(10, 0, 0, 10, "0.50018"), "{name}");
        assert!(
            purse.held().input > 20_000 && purse.held().output == 1007 && purse.held().cost > "0.5".parse().unwrap()
        );
    }
}

#[tokio::test]
async fn the_key_opens_nothing_stored_whatever_the_budget() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
    let cases = [
        ("/v1/batches", json!({})),
        (RESPONSES, json!({"previous_response_id": "resp_1"})),
        (RESPONSES, json!({"input": [{"id": "msg_1"}]})),
        (RESPONSES, json!({"input": [{"type": "image_generation_call", "id": "ig_1"}]})),
        (RESPONSES, json!({"tools": [{"type": "code_interpreter", "container": "cntr_1"}]})),
        (RESPONSES, json!({"tools": [{"type": "code_interpreter", "container": {"file_ids": ["file_1"]}}]})),
        (
            RESPONSES,
            json!({"input": [{"type": "configuration_update", "tools": {"add": [{"vector_store_ids": ["v"]}]}}]}),
        ),
        (CHAT, json!({"messages": user(json!([{"type": "file", "file": {"file_id": "file_1"}}]))})),
        (
            MESSAGES,
            json!({"messages": user(json!([{"type": "document", "source": {"type": "file", "file_id": "f"}}]))}),
        ),
        (MESSAGES, json!({"tools": [{"type": "code_interpreter", "container": "cntr_1"}]})),
        (CHAT, json!({"tools": [{"type": "file_search", "vector_store_ids": ["v"]}]})),
        (GENERATE, json!({"cached_content": "cachedContents/1"})),
        ("/v1beta/models/m:countTokens", json!({"generateContentRequest": {"cachedContent": "cachedContents/1"}})),
    ];
    for (path, fields) in cases {
        assert!(rig.play("", path, ask(path, fields)).await.1.refusal().contains("host's key"), "{path}");
    }
    assert!(mock.calls().is_empty());
}

#[tokio::test]
async fn a_cost_limit_needs_a_price_for_the_model_and_its_tier() {
    let (rig, _mock) = Rig::mock(Reply::text("Hi.").tokens(1, 1)).await;
    let cases = [
        (json!({"model": "new"}), "[prices.\"o/new\"]"),
        (json!({"service_tier": "priority"}), ".tiers.\"priority\"]"),
    ];
    for (fields, table) in cases {
        let body = ask(CHAT, fields);
        assert!(rig.play("cost=1", CHAT, &body).await.1.refusal().contains(table));
        assert!(rig.play("output=5000", CHAT, &body).await.1.is_settled());
    }
}

#[tokio::test]
async fn a_budget_refusal_has_each_providers_shape() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
    for (path, pointer, expected) in [
        (CHAT, "/error/code", json!("budget_exceeded")),
        (MESSAGES, "/type", json!("error")),
        (GENERATE, "/error/code", json!(402)),
    ] {
        let (seen, _) = rig.play("output=0", path, ask(path, json!({}))).await;
        assert_eq!((seen.status, seen.headers["x-should-retry"].to_str().unwrap()), (402, "false"));
        assert_eq!(serde_json::from_str::<Value>(&seen.text).unwrap().pointer(pointer), Some(&expected));
    }
    assert!(mock.calls().is_empty());
}

#[tokio::test]
async fn the_bound_is_spelled_as_the_server_reads_it() {
    for (server, field) in [("compatible", "max_tokens"), ("official", "max_completion_tokens")] {
        let (rig, mock) = Rig::mock_with(Reply::text("Hi."), &format!("server = '{server}'"), "").await;
        let body = json!({"model": "m", "messages": [], "max_completion_tokens": 70, "n_predict": -1, "n": 1});
        rig.play("output=5000", CHAT, &body).await;
        assert_eq!(last_body(&mock), json!({"model": "m", "messages": [], field: 70}));
        rig.play("cost=1", CHAT, &body).await;
        assert_eq!(last_body(&mock)["service_tier"] == "default", server == "official");
        rig.play("requests=1", CHAT, &body).await;
        assert_eq!(last_body(&mock), body);
    }
}

#[tokio::test]
async fn a_missing_bound_is_the_ceiling_and_a_default_never_truncates_silently() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.").output(9000)).await;
    rig.play("output=99999", CHAT, ask(CHAT, json!({"max_tokens": null}))).await;
    assert_eq!(last_body(&mock)["max_tokens"], 4000);
    let purse = TestPurse::new("output=99999");
    assert!(rig.open(&purse, CHAT, ask(CHAT, json!({"model": "new", "max_tokens": null}))).await.is_err());
    assert!(last_body(&mock)["max_tokens"] == 8192 && purse.refusal().contains("`max_output`"));
}

#[tokio::test]
async fn a_clamp_keeps_to_what_the_api_accepts() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
    let thinking = ask(MESSAGES, json!({"max_tokens": 4000, "thinking": {"type": "enabled", "budget_tokens": 3000}}));
    rig.play("output=2000", MESSAGES, &thinking).await;
    assert!(last_body(&mock)["max_tokens"] == 2000 && last_body(&mock)["thinking"]["budget_tokens"] == 1999);
    assert_eq!(rig.play("output=1024", MESSAGES, &thinking).await.0.status, 402);
    assert_eq!(rig.play("output=15", RESPONSES, ask(RESPONSES, json!({}))).await.0.status, 402);
}

#[tokio::test]
async fn only_harmless_headers_of_the_guest_pass() {
    let (rig, mock) = Rig::mock(Reply::text("Hi.")).await;
    let mut request = post(&format!("{}{MESSAGES}?beta=true&key=mine", rig.url), ask(MESSAGES, json!({})));
    for name in ["authorization", "x-api-key", "anthropic-workspace-id", "accept-encoding", "anthropic-beta"] {
        request.headers_mut().insert(name, "mine".try_into().unwrap());
    }
    rig.gateway.send(&rig.grant, TestPurse::new("cost=1"), request).await.unwrap();
    let call = &mock.calls()[0];
    let own: Vec<_> =
        call.headers.iter().filter(|(_, value)| *value == "mine").map(|(name, _)| name.as_str()).collect();
    assert_eq!((own, call.uri.query()), (vec!["anthropic-beta"], Some("beta=true")));
    assert_eq!((call.header("x-api-key"), call.header("accept-encoding")), (Some(KEY), Some("identity")));
}

#[tokio::test]
async fn a_guest_written_for_the_makers_address_follows_its_provider() {
    let mock = Mock::start(Script::always(Reply::text("Hi."))).await;
    let table = |name: &str| format!("[providers.{name}]\napi = 'openai'\nurl = '{}/{name}/v1'\n", mock.url());
    let gateway = gateway(&["openai", "one", "two"].map(table).concat());
    for (granted, reached) in
        [(&["one", "openai"][..], Some("/openai")), (&["two"], Some("/two")), (&["one", "two"], None)]
    {
        let grant = gateway.grant(&names(granted), &[], &[]).unwrap();
        let request = post(&format!("https://api.openai.com{CHAT}"), ask(CHAT, json!({})));
        let sent = gateway.send(&grant, TestPurse::new(""), request).await;
        let path = sent.ok().map(|_| mock.calls().last().unwrap().uri.to_string());
        assert_eq!(path, reached.map(|prefix| format!("{prefix}{CHAT}")));
    }
}

#[tokio::test]
async fn a_request_past_the_limit_is_not_sent() {
    let (rig, _mock) = Rig::mock(Reply::text("Hi.")).await;
    let sent = rig.open(&TestPurse::new(""), CHAT, " ".repeat(MAX_REQUEST_BYTES + 1)).await;
    assert_eq!(sent.err(), Some(SendError::TooLarge));
}
