//! A turn: one attempt, its limits, the note that little is left, and the repair of an answer.

use serde_json::{Value, json};

use crate::support::*;

const LOW: &str = "Little of your budget is left";

fn turn(limits: Value) -> Value {
    solo(json!({}), json!({ "turn": limits }))
}

fn over(scope: &str, dimension: &str) -> Value {
    json!({ "errors": [{ "kind": "budget-exceeded", "scope": scope, "dimension": dimension, "task": "t" }] })
}

#[test]
fn a_turn_is_one_attempt_however_many_requests_it_makes() {
    let rig = Rig::new(json!([work("a"), work("b"), work("c"), say("done")]));
    let result = rig.run("r", &plain(), &["--budget", "attempts=1"]).json(0);
    let usage = json!({ "attempts": 1, "requests": 4, "tool_calls": 3 });
    assert_has(&result, json!({ "usage": usage, "tasks": { "t": { "output": "done", "usage": usage } } }));
    assert_eq!(rig.last_words(), ["Go.", "a", "b", "c"]);
    rig.assert_billed(&result);
}

#[test]
fn a_turn_has_a_hundred_requests_by_default() {
    let rig = Rig::always(call("missing", json!({})));
    let result = rig.run("r", &plain(), &[]).json(3);
    assert_has(&result, with(over("turn", "requests"), json!({ "usage": { "requests": 100, "attempts": 1 } })));
    rig.assert_billed(&result);
}

#[test]
fn a_turns_limits_end_it_without_a_retry_and_start_afresh_in_the_next() {
    for (dimension, requests) in [("requests", [2, 4]), ("tool_calls", [3, 5])] {
        let rig = Rig::always(work("more"));
        let task = json!({ "turn": { dimension: 2 }, "retry": { "attempts": 3 } });
        let first = rig.run("r", &solo(json!({}), task), &[]).json(3);
        let usage = json!({ "attempts": 1, "requests": requests[0], "tool_calls": 2 });
        assert_has(&first, with(over("turn", dimension), json!({ "usage": usage })));
        let second = rig.resume("r", &[]).json(3);
        assert_has(&second["usage"], json!({ "attempts": 2, "requests": requests[1], "tool_calls": 4 }));
        rig.assert_billed(&second);
    }
}

#[test]
fn a_turns_tokens_are_a_cap() {
    let rig = Rig::always(with(work("more"), json!({ "input": 500, "output": 300 })));
    let result = rig.run("r", &turn(json!({ "tokens": 6000 })), &[]).json(3);
    let bill = rig.mock.bill();
    assert_has(&result, over("turn", "tokens"));
    assert!(bill.requests > 2 && bill.input + bill.output <= 6000, "{bill:?}");
    assert_eq!(cost(&result["usage"]), bill.cost);
}

#[test]
fn a_turn_that_takes_too_long_or_hears_nothing_is_retried() {
    let cases = [
        (json!({ "turn": { "timeout": "200ms" }, "timeout": "1h" }), "timeout", "the turn passed"),
        (json!({ "turn": { "timeout": "1h" }, "timeout": "200ms" }), "timeout", "the attempt passed"),
        (json!({ "turn": { "idle": "200ms" } }), "idle", "silent"),
    ];
    for (task, kind, words) in cases {
        let rig = Rig::always(held(say("late"))).impatient();
        let task = with(task, json!({ "retry": { "attempts": 2, "delay": "1ms" } }));
        let result = rig.run("r", &solo(json!({}), task), &[]).json(1);
        assert_has(&result, json!({ "usage": { "attempts": 2 }, "errors": [{ "kind": kind }] }));
        assert_says(&result["errors"].to_string(), &[words]);
        assert!(cost(&result["usage"]) >= rig.mock.bill().cost);
    }
}

#[test]
fn the_tasks_and_the_runs_budgets_apply_within_a_turn() {
    for dimension in ["requests", "tool_calls"] {
        let rig = Rig::always(work("more"));
        let own = rig.run("own", &solo(json!({}), json!({ "budget": { dimension: 2 } })), &[]).json(3);
        assert_has(&own, with(over("task", dimension), json!({ "usage": { dimension: 2 } })));
        let above = rig.run("above", &plain(), &["--budget", &format!("{dimension}=2")]).json(3);
        assert_has(&above, with(over("run", dimension), json!({ "usage": { dimension: 2 } })));
        assert_eq!(cost(&own["usage"]).saturating_add(cost(&above["usage"])), rig.mock.bill().cost);
    }
}

#[test]
fn the_model_is_told_in_time_to_wrap_up_whichever_limit_is_near() {
    let limits = ["requests=6", "tool_calls=3", "input=5000", "tokens=5000", "output=500", "cost=0.02"];
    for limit in limits {
        let wrap_up = with(say("wrapped up"), json!({ "contains": LOW }));
        let rig = Rig::speaking(
            "openai",
            json!({ "replies": [wrap_up], "default": with(work("more"), json!({ "output": 50 })) }),
        );
        let result = rig.run("r", &plain(), &["--budget", limit]).json(0);
        assert_has(&result["tasks"]["t"], json!({ "output": "wrapped up" }));
        assert!(rig.mock.bill().requests > 2, "{limit}: told too soon");
        rig.assert_billed(&result);
    }
}

#[test]
fn the_note_is_given_once_and_taken_back_after_a_top_up() {
    let rig = Rig::new(json!([with(work("more"), json!({ "times": 8 })), say("done")]));
    rig.run("r", &plain(), &["--budget", "requests=5"]).exits(3);
    rig.assert_billed(&rig.resume("r", &["--budget", "requests=50"]).json(0));
    let last = rig.requests().pop().unwrap().to_string();
    assert_eq!([LOW, "has room again"].map(|note| last.matches(note).count()), [1, 1]);
    assert_says(&rig.last_words()[5], &["has room again"]);
}

#[test]
fn a_request_that_may_pass_is_sent_again_and_each_try_counts() {
    let rig = Rig::new(json!([{ "status": 429 }, say("done"), { "status": 503, "times": 3 }, { "status": 400 }]));
    let result = rig.run("passes", &plain(), &[]).json(0);
    assert_has(&result["usage"], json!({ "attempts": 1, "requests": 2 }));
    rig.assert_billed(&result);
    let result = rig.run("r", &solo(json!({}), json!({ "retry": { "attempts": 5 } })), &[]).json(1);
    let error = json!({ "kind": "task-failed", "code": "http-400" });
    assert_has(&result, json!({ "usage": { "attempts": 2, "requests": 4 }, "errors": [error] }));
}

#[test]
fn an_answer_is_repaired_until_it_fits_its_schema() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    let replies = json!([say("seven"), say(r#"{"n": "7"}"#), say("```json\n{\"n\": 7}\n```")]);
    let rig = Rig::new(replies.clone());
    let result = rig.run("r", &solo(json!({ "schema": schema }), json!({})), &[]).json(0);
    assert_has(&result, json!({ "usage": { "attempts": 1 }, "tasks": { "t": { "output": { "n": 7 } } } }));
    assert_says(&rig.last_words()[1], &["not JSON"]);
    assert_says(&rig.last_words()[2], &["/n", "integer"]);

    let rig = Rig::new(replies);
    let failed = rig.run("r", &solo(json!({ "schema": schema, "repairs": 1 }), json!({})), &[]).json(1);
    assert_has(&failed, json!({ "usage": { "requests": 2 }, "errors": [{ "kind": "invalid-output" }] }));
    let resumed = rig.resume("r", &[]).json(0);
    assert_has(&resumed["usage"], json!({ "requests": 3 }));
    rig.assert_billed(&resumed);
}

#[test]
fn a_wrong_definition_is_refused_before_anything_is_spent() {
    let rig = Rig::new(json!([]));
    let nested = (0..5).fold(
        json!({ "model": "mock/m" }),
        |inner, _| json!({ "model": "mock/m", "tools": { "a": { "description": "An agent.", "agent": inner } } }),
    );
    let cases = [
        (json!({ "model": "m" }), "PROVIDER/MODEL"),
        (json!({ "model": "mok/m" }), "mock"),
        (json!({ "schema": { "type": 5 } }), "no JSON Schema"),
        (json!({ "schema": { "$ref": format!("file://{}", rig.path("own.json").display()) } }), "no JSON Schema"),
        (json!({ "tools": { "a b": tool(json!({})) } }), "64 letters"),
        (json!({ "tools": { "a": { "component": "puppet.wasm" } } }), "description"),
        (json!({ "tools": { "a": tool(json!({ "retry": { "attempts": 2 } })) } }), "cannot have `retry`"),
        (nested, "5 deep"),
    ];
    rig.write("own.json", "{}");
    for (own, words) in cases {
        rig.run("r", &solo(own, json!({})), &[]).refused(&[words]);
    }
    rig.run("r", &with(plain(), json!({ "budget": {} })), &[]).refused(&["nothing limits"]);
    assert!(rig.mock.calls().is_empty());
}

#[test]
fn check_warns_of_a_model_that_a_cost_limit_cannot_price() {
    let rig = Rig::new(json!([]));
    rig.write_toml("w.toml", &solo(json!({ "model": "mock/unknown" }), json!({})));
    let check = |limit| rig.stipend(&["check", "w.toml", "--budget", limit]).exits(0).stderr;
    assert_says(&check("cost=1"), &["`mock/unknown` has no price"]);
    assert!(!check("cost=none").contains("no price"));
}
