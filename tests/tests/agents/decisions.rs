//! Typed questions.

use serde_json::{Value, json};

use crate::support::*;

fn decision(keys: Value) -> Value {
    json!({ "input": { "text": "It crashes." }, "decision": with(json!({ "model": "mock/m", "question": "Which?" }), keys) })
}

fn answer(value: Value) -> Value {
    say(&json!({ "answer": value }).to_string())
}

#[test]
fn each_type_in_each_dialect_gives_an_answer_that_when_can_use() {
    let forms =
        ["/response_format/json_schema/schema", "/output_config/format/schema", "/generationConfig/responseJsonSchema"];
    for (api, form) in APIS.into_iter().zip(forms) {
        let rig =
            Rig::speaking(api, json!({ "replies": [answer(json!("bug")), answer(json!(4)), answer(json!(false))] }));
        let when =
            |when: &str| json!({ "component": "puppet.wasm", "after": ["kind", "score", "urgent"], "when": when });
        let tasks = json!({
            "kind": decision(json!({ "choices": { "bug": "it is broken", "billing": "money" } })),
            "score": with(decision(json!({ "score": { "min": 3, "max": 5 } })), json!({ "after": ["kind"] })),
            "urgent": with(decision(json!({})), json!({ "after": ["score"] })),
            "fix": when("tasks.kind.answer == 'bug' && tasks.score.answer >= 4"),
            "page": when("tasks.urgent.answer"),
        });
        let result = rig.run("r", &workflow(tasks), &[]).json(0);
        assert_has(&result["tasks"], json!({ "fix": { "status": "done" }, "page": { "status": "skipped" } }));
        let asked: Vec<_> =
            rig.requests().iter().map(|body| body.pointer(form).unwrap()["properties"]["answer"].clone()).collect();
        assert_has(&asked.into(), json!([{ "type": "string" }, { "enum": [3, 4, 5] }, { "type": "boolean" }]));
        assert_says(&rig.requests()[0].to_string(), &["It crashes.", "it is broken"]);
        rig.assert_billed(&result);
    }
}

#[test]
fn a_rejected_answer_counts_and_is_not_retried() {
    let cases = [
        (json!({}), say("Yes!")),
        (json!({}), answer(json!("true"))),
        (json!({ "choices": ["a", "b"] }), answer(json!("c"))),
        (json!({ "score": { "min": 1, "max": 5 } }), answer(json!(6))),
        (json!({ "score": { "min": 1, "max": 5 } }), answer(json!(2.5))),
        (json!({ "max_output": 20 }), with(answer(json!(true)), json!({ "output": 50 }))),
    ];
    for ((keys, reply), api) in cases.into_iter().zip(APIS.into_iter().cycle()) {
        let rig = Rig::speaking(api, json!({ "default": reply }));
        let task = with(decision(keys), json!({ "retry": { "attempts": 3 } }));
        let result = rig.run("r", &workflow(json!({ "t": task })), &[]).json(1);
        assert_has(
            &result,
            json!({ "errors": [{ "kind": "invalid-output" }], "usage": { "attempts": 1, "requests": 1 } }),
        );
        rig.assert_billed(&result);
    }
}

#[test]
fn a_reply_with_no_usage_is_incomplete_usage() {
    let rig = Rig::always(with(answer(json!(true)), json!({ "no_usage": true })));
    let workflow = workflow(json!({ "t": decision(json!({ "structured": false })) }));
    let incomplete = json!({ "estimated_requests": 1, "tokens": { "complete": false } });
    let stopped = rig.run("capped", &workflow, &[]).json(3);
    assert_has(&stopped, json!({ "errors": [{ "kind": "usage-unavailable" }], "usage": incomplete }));
    rig.assert_covers(&stopped, 1);
    let done = rig.run("counted", &workflow, &["--budget", "cost=none"]).json(0);
    assert_has(&done, json!({ "tasks": { "t": { "output": { "answer": true } } }, "usage": incomplete }));
    assert!(rig.requests()[0]["response_format"].is_null());
}

#[test]
fn a_crash_charges_the_question_that_was_out_and_asks_no_finished_one_again() {
    let rig = Rig::new(json!([answer(json!(true)), held(answer(json!(true))), answer(json!(false))]));
    let task = json!({ "each": ["a", "b"], "decision": { "model": "mock/m", "question": "Is it?" } });
    rig.crash_at(rig.launch("r", &with(workflow(json!({ "t": task })), json!({ "concurrency": 1 })), &[]), 2);
    let result = rig.resume("r", &[]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], json!([{ "answer": true }, { "answer": false }]));
    assert_eq!(rig.last_words(), ["a", "b", "b"]);
    rig.assert_covers(&result, 1);
}
