//! Requests that are not sent, and fields that would get past a bound.

use serde_json::{Value, json};

use crate::support::*;

/// A step that posts a Chat request with `more` in its body.
fn chat(rig: &Metered, more: Value) -> Value {
    let body = with(json!({ "model": "m", "messages": [{ "role": "user", "content": "hi" }] }), more);
    json!({ "http": with(rig.request("", 1, false), json!({ "body": body })) })
}

#[test]
fn a_task_with_providers_needs_a_limit_that_ends_its_spending() {
    let rig = Metered::new(json!({}));
    let ask = json!([rig.ask("hi", 20)]);
    for budget in [json!({}), json!({ "attempts": 1, "time": "1m", "input": 9000 }), json!({ "output": "none" })] {
        rig.run("r", &calling(budget, ask.clone()), &[]).refused(&["tasks.t.providers", "cost = \"none\""]);
    }
    assert!(rig.mock.calls().is_empty());
    for limit in ["cost=1", "tokens=9000", "output=99", "requests=1", "cost=none"] {
        rig.run(&limit.replace('=', "-"), &solo(caller(ask.clone())), &["--budget", limit]).exits(0);
    }
    rig.run("stopped", &calling(json!({ "requests": 0 }), ask), &[]).exits(3);
    rig.resume("stopped", &["--budget", "requests=none"]).refused(&["nothing limits"]);
}

#[test]
fn a_model_needs_a_price_under_a_cost_limit_only_and_0_is_a_price() {
    let rig = Metered::new(json!({}));
    let task = with(caller(json!([chat(&rig, json!({ "model": "unlisted" }))])), json!({ "retry": { "attempts": 3 } }));
    let refused = rig.run("cost", &solo(task.clone()), &["--budget", "cost=1"]).json(1);
    assert_error(&refused, "request-refused", &["`unlisted` has no price", "[prices.\"mock/unlisted\"]"]);
    assert_has(&refused["usage"], json!({ "attempts": 1, "requests": 0 }));
    assert!(rig.mock.calls().is_empty());

    let unpriced = rig.run("tokens", &solo(task.clone()), &["--budget", "tokens=50000"]).json(0);
    assert_has(&unpriced["usage"], json!({ "tokens": { "complete": true }, "cost": { "complete": false } }));
    rig.configure(|settings| settings["prices"]["mock/unlisted"] = json!({ "input": 0, "output": 0 }));
    let free = rig.run("free", &solo(task), &["--budget", "cost=0.000001"]).json(0);
    assert_has(&free["usage"]["cost"], json!({ "usd": "0", "complete": true }));
}

#[test]
fn a_provider_side_tool_is_refused_until_the_settings_price_it() {
    let rig = Metered::new(json!({}));
    let workflow = calling(json!({ "cost": 1 }), json!([chat(&rig, json!({ "web_search_options": {} }))]));
    assert_error(&rig.run("r", &workflow, &[]).json(1), "request-refused", &["web_search", "[providers.mock.extras]"]);
    assert!(rig.mock.calls().is_empty());
    rig.configure(|settings| settings["providers"]["mock"]["extras"] = json!({ "web_search": { "price": "0.03" } }));
    let charged = cost(&rig.resume("r", &[]).json(0)["usage"]);
    assert_eq!(charged.nanos(), rig.mock.bill().cost.nanos() + 30_000_000);
}

#[test]
fn no_spelling_of_the_outputs_size_gets_past_the_cap() {
    let sizes = [
        json!({}),
        json!({ "max_tokens": 5, "max_completion_tokens": 5000 }),
        json!({ "max_tokens": 5, "n_predict": 5000 }),
        json!({ "n_predict": -1 }),
        json!({ "max_tokens": -1 }),
        json!({ "max_tokens": 0 }),
        json!({ "max_tokens": "5000" }),
        json!({ "max_tokens": 1e30 }),
        json!({ "max_tokens": 90, "n": 8 }),
        json!({ "max_tokens": 90, "n": 8, "stream": true }),
        json!({ "max_tokens": 90, "n": -1 }),
        json!({ "max_tokens": 90, "best_of": 8 }),
        json!({ "max_tokens": 90, "N": 8 }),
    ];
    let rig = Metered::new(json!({ "default": { "output": 5000 } }));
    let mut steps = sizes.map(|size| chat(&rig, size)).to_vec();
    let twice = r#"{"model":"m","messages":[{"role":"user","content":"hi"}],"max_tokens":5,"max_tokens":5000}"#;
    steps.push(json!({ "http": with(rig.request("", 1, false), json!({ "body": twice })) }));
    for (number, step) in steps.iter().enumerate() {
        let before = rig.mock.bill().output;
        let outcome = rig.run(&format!("r{number}"), &calling(json!({ "output": 100 }), json!([step])), &[]);
        let (result, billed) =
            (serde_json::from_str::<Value>(&outcome.stdout).unwrap(), rig.mock.bill().output - before);
        assert!(billed <= 100 && result["usage"]["tokens"]["output"] == billed, "{step}: {billed} in {result}");
        assert!(billed > 0 || result["errors"][0]["kind"] == "request-refused", "{step}: {result}");
    }
}

#[test]
fn the_key_opens_nothing_but_inference() {
    let rig = Metered::new(json!({}));
    let at = |path: &str| format!("{}{path}", rig.mock.url());
    let requests = [
        json!({ "url": at("/v1/files") }),
        json!({ "url": at("/v1/chat/completions") }),
        json!({ "url": at("/v1/batches"), "body": {} }),
        json!({ "url": at("/v1/chat/completions/../../files"), "body": {} }),
        json!({ "url": at("/v1/responses"), "body": { "model": "m", "input": "go on", "previous_response_id": "r1" } }),
    ];
    for (number, request) in requests.iter().enumerate() {
        let workflow = calling(json!({ "cost": "none" }), json!([{ "http": request }]));
        assert_error(&rig.run(&format!("r{number}"), &workflow, &[]).json(1), "request-refused", &["key"]);
    }
    assert!(rig.mock.calls().is_empty());
}

#[test]
fn a_missing_key_or_provider_is_named_before_anything_runs() {
    let rig = Metered::new(json!({}));
    let typo = under(json!({ "cost": 1 }), solo(json!({ "providers": ["mocc"] })));
    rig.run("r", &typo, &[]).refused(&["mocc", "did you mean `mock`"]);
    rig.configure(|settings| settings["providers"]["mock"]["key_env"] = "STIPEND_TEST_UNSET".into());
    rig.run("r", &calling(json!({ "cost": 1 }), json!([])), &[]).refused(&["STIPEND_TEST_UNSET"]);
}
