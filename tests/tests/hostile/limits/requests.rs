//! Limits on requests and replies.

use std::{thread, time::Duration};

use stipend_tests::{until, with};

use super::*;

fn asking(steps: Value) -> Value {
    with(puppet(steps), json!({ "providers": ["mock"], "budget": { "cost": 1000 } }))
}

#[test]
fn of_bodies() {
    let stage = Stage::new();
    let fetch = |path: &str, keys| {
        stage.runs(with(puppet(json!([stage.fetch(path, keys)])), json!({ "allow": [stage.site()] })))
    };
    let ask = |body| stage.runs(asking(json!([stage.ask("mock", body, json!({}))])));
    let named = |n| {
        let step = stage.ask("mock", json!({ "model": letters(n) }), json!({}));
        stage.runs(with(asking(json!([step])), json!({ "budget": { "requests": 1 } })))
    };
    // The rest of the body is one level and seven values.
    let stop = |list: String| {
        let body =
            format!(r#"{{"model":"m","max_tokens":9,"messages":[{{"role":"user","content":"hi"}}],"stop":{list}}}"#);
        stage.runs(asking(json!([stage.ask("mock", json!({}), json!({ "body": body }))])))
    };
    check(&[
        ("a request's values", 500_000, "500000 values", &|n| stop(format!("[{}]", vec!["0"; n - 8].join(",")))),
        ("a request's nesting", 127, "request-refused", &|n| stop("[".repeat(n - 1) + &"]".repeat(n - 1))),
        ("a request's body", 32 * MIB, "task-failed", &|n| fetch("/bytes/1", json!({ "body": "{pad}", "pad": n }))),
        ("a reply's body", 64 * MIB, "task-failed", &|n| fetch(&format!("/bytes/{n}"), json!({}))),
        ("choices", 128, "request-refused", &|n| ask(json!({ "n": n }))),
        ("a model's name", 512, "request-refused", &named),
    ]);
}

#[test]
fn of_an_agents_reply() {
    let calls = |n| {
        let call = json!({ "name": "unknown", "arguments": {} });
        let stage = Stage::with_script(json!({ "replies": [{ "tool_calls": vec![call; n] }] })).with_echo();
        stage.runs(json!({ "agent": { "model": "mock/m", "prompt": "Go.", "tools": { "t": echo(json!({ "description": "d" })) } } }))
    };
    check(&[("tool calls in one reply", 128, "invalid-output", &calls)]);
}

#[test]
fn a_request_is_open_until_it_is_settled_though_the_guest_hangs_up() {
    let stage = Stage::with_script(json!({ "default": { "hold_after": 1 } }));
    let hang_up = stage.ask("mock", json!({ "stream": true }), json!({ "read": "first" }));
    let task = asking(json!([{ "repeat": { "times": 65, "steps": [hang_up] } }]));
    let running = stage.launch("r", &json!({ "tasks": { "t": task } }), &[]);
    until(|| stage.mock.bill().requests >= 64);
    // Time for one more, which must not come.
    thread::sleep(Duration::from_millis(500));
    assert_eq!(stage.mock.bill().requests, 64);
    stage.mock.release();
    assert_eq!(running.wait().json(0)["usage"]["requests"], 65);
}
