//! Tools: their errors, limits, reach and spending.

use serde_json::{Value, json};

use crate::support::*;

fn with_tools(tools: Value) -> Value {
    solo(json!({ "tools": tools }), json!({}))
}

/// The puppet's request to the model `sub`.
fn request(url: &str, read: &str) -> Value {
    let body =
        json!({ "model": "sub", "max_tokens": 500, "stream": true, "messages": [{ "role": "user", "content": "hi" }] });
    json!({ "http": { "url": format!("{url}/v1/chat/completions"), "body": body, "read": read } })
}

/// A tool that may call the provider `other`.
fn calling_tool(keys: Value) -> Value {
    tool(with(json!({ "providers": ["other"] }), keys))
}

/// Adds the provider `other`, for tools to call.
fn add_other(rig: &Rig, other: &Rig) {
    rig.configure(|settings| {
        settings["providers"]["other"] =
            with(settings["providers"]["mock"].clone(), json!({ "url": other.mock.url() }));
    });
}

#[test]
fn a_tool_that_goes_wrong_gives_the_model_an_error_and_the_turn_goes_on() {
    let cases = [
        (call("work", json!([{ "fail": { "message": "no such city" } }])), "no such city"),
        (call("work", json!(["trap"])), "trap"),
        (call("work", json!([{ "allocate": 64 }])), "memory"),
        (call("work", json!([{ "return_raw": "{" }])), "not JSON"),
        (call("work", json!([{ "report": { "input": 1, "cached": 5, "cost": 0 } }])), "invalid-usage"),
        (call("quick", json!(["spin"])), "timeout"),
        (call("quiet", json!([{ "sleep": 3_600_000 }])), "idle"),
        (call("typed", json!({ "n": "one" })), "integer"),
        (call("wrok", json!({})), "work"),
    ];
    let rig = Rig::new(cases.iter().map(|(reply, _)| reply.clone()).collect());
    let tools = json!({
        "work": tool(json!({ "memory": "16MiB" })),
        "quick": tool(json!({ "timeout": "50ms" })),
        "quiet": tool(json!({ "idle": "50ms" })),
        "typed": tool(json!({ "parameters": { "type": "object", "properties": { "n": { "type": "integer" } } } })),
    });
    let result = rig.run("r", &with_tools(tools), &[]).json(0);
    assert_has(&result, json!({ "usage": { "attempts": 1, "requests": 10, "tool_calls": 7 }, "errors": [] }));
    for ((_, cause), told) in cases.iter().zip(&rig.last_words()[1..]) {
        assert_says(told, &["Error: ", cause]);
    }
}

#[test]
fn a_tools_own_budget_covers_all_its_calls_and_holds_over_a_resume() {
    let spend = call("spender", json!([{ "report": { "output": 6, "cost": 0 } }, { "return": "spent" }]));
    let rig = Rig::new(json!([work("a"), spend, work("b"), spend, spend, say("done")]));
    let tools = json!({
        "work": tool(json!({ "budget": { "tool_calls": 1 } })),
        "spender": tool(json!({ "budget": { "output": 10 } })),
    });
    rig.run("r", &with_tools(tools), &["--budget", "requests=2"]).exits(3);
    let result = rig.resume("r", &["--budget", "requests=50"]).json(0);
    let told: Vec<_> = rig.requests().pop().unwrap()["messages"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|message| message["role"] == "tool")
        .map(|message| message["content"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(told[..2], ["a", "spent"]);
    told[2..]
        .iter()
        .zip(["`tool_calls`", "`output`", "`output`"])
        .for_each(|(text, limit)| assert_says(text, &["Error", limit]));
    let tools = json!([{ "usage": { "tool_calls": 1 } }, { "usage": { "tool_calls": 2, "tokens": { "output": 12 } } }]);
    assert_has(&result["tasks"]["t"]["tools"], tools);
    assert_eq!(result["usage"]["tokens"]["output"], rig.mock.bill().output + 12);
}

#[test]
fn a_tool_reaches_only_what_it_is_given_itself() {
    let (site, other) = (Site::new(json!([])), Rig::new(json!([])));
    let replies = json!([
        call("bare", json!([site.visit()])),
        call("bare", json!([request(&other.mock.url(), "count")])),
        call("allowed", json!([site.visit()])),
        call("bare", json!(["env"])),
    ]);
    let rig = Rig::new(replies).near(&site);
    add_other(&rig, &other);
    let tools = json!({ "bare": tool(json!({})), "allowed": site.tool(json!({})), "caller": calling_tool(json!({})) });
    rig.run("r", &with_tools(tools), &[]).exits(0);
    assert_eq!((site.visits(), other.mock.calls().len()), (1, 0), "{:?}", rig.last_words());
    assert_says(&rig.last_words()[3], &["200"]);
    assert!(!rig.last_words()[4].contains("API_KEY"));
}

#[test]
fn a_tools_requests_count_against_it_and_its_turn() {
    let other = Rig::new(json!([]));
    let rig = Rig::always(call("caller", json!([request(&other.mock.url(), "count")])));
    add_other(&rig, &other);
    let workflow =
        solo(json!({ "tools": { "caller": calling_tool(json!({})) } }), json!({ "turn": { "requests": 5 } }));
    let result = rig.run("r", &workflow, &[]).json(3);
    let (own, tools) = (rig.mock.bill(), other.mock.bill());
    assert_eq!((own.requests, tools.requests), (3, 2));
    assert_has(&result, json!({ "errors": [{ "scope": "turn" }], "usage": { "requests": 5 } }));
    assert_eq!(cost(&result["tasks"]["t"]["tools"][0]["usage"]), tools.cost);
    assert_eq!(cost(&result["usage"]), own.cost.saturating_add(tools.cost));
}

#[test]
fn a_tool_never_finishes_on_a_reply_that_its_budget_cut_short() {
    let other = Rig::always(json!({ "output": 500, "gap": "5ms" }));
    let rig = Rig::new(json!([call("caller", json!([request(&other.mock.url(), "first"), { "return": "half" }]))]));
    add_other(&rig, &other);
    rig.run("r", &with_tools(json!({ "caller": calling_tool(json!({ "budget": { "output": 40 } })) })), &[]).exits(0);
    assert_says(&rig.last_words()[1], &["Error", "`output` limit of 40"]);
}

#[test]
fn each_call_has_its_own_idempotency_key_and_a_long_result_is_cut() {
    let context = call("work", json!(["context"]));
    let rig = Rig::new(json!([context, context, call("work", json!([{ "return_mib": 1 }]))]));
    rig.run("r", &plain(), &["--budget", "cost=5"]).exits(0);
    let told = rig.last_words();
    let key = |at: usize| serde_json::from_str::<Value>(&told[at]).unwrap()[0]["idempotency_key"].to_string();
    assert_ne!(key(1), key(2));
    assert_eq!(told[3].len(), 256 << 10);
}
