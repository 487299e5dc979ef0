//! Dependencies, concurrency, retries and the limits of one attempt.

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::{support::*, witness::Witness};

fn retries(attempts: u32) -> Value {
    json!({ "retry": { "attempts": attempts, "delay": "1ms" } })
}

#[test]
fn a_task_reads_its_input_and_only_its_dependencies_outputs() {
    let input = json!({ "text": "héllo\n", "list": [1, 2.5, true], "large": i64::MAX });
    let reads = json!([{ "output_of": "a" }, { "output_of": "b" }, { "output_of": "nobody" }]);
    let tasks = json!({
        "c": task_with(reads, json!({ "after": ["a"] })),
        "b": { "component": "puppet.wasm" },
        "a": task(input.clone()),
    });
    let result = run(&in_turn(json!({}), tasks), 0);
    assert_eq!(result["tasks"]["c"]["output"], json!([input, null, null]));
    assert_eq!((&result["tasks"]["b"]["output"], attempts(&result)), (&Value::Null, 3));
}

#[test]
fn ready_tasks_start_in_file_order() {
    let project = Project::new();
    let witness = Witness::of(&project);
    let visitor = |key: &str, after: &[&str]| with(witness.task(json!([witness.call(key)])), json!({ "after": after }));
    let tasks =
        json!({ "z": visitor("z", &["y"]), "y": visitor("y", &[]), "b": visitor("b", &[]), "a": visitor("a", &[]) });
    project.run("r", &in_turn(json!({}), tasks), &[]).exits(0);
    assert_eq!(witness.paths(), ["y", "z", "b", "a"]);
}

#[test]
fn eight_attempts_run_at_once_by_default() {
    let project = Project::new();
    let tasks = (0..10).map(|number| (format!("t{number}"), task(json!([spend(1), hang()])))).collect();
    let _running = project.launch_until_spent("r", &flow(json!({}), tasks), 8);
    assert_eq!(statuses(&project.status("r")), format!("{}waiting waiting", "running ".repeat(8)));
}

#[test]
fn a_backoff_takes_no_slot_and_a_retry_after_is_a_floor() {
    let project = Project::new();
    let patient = task_with(json!([{ "fail": { "retry_after_ms": i64::MAX } }]), retries(2));
    let _running = project.launch("r", &in_turn(json!({}), json!({ "a": patient, "b": task(json!(1)) })), &[]);
    until(|| statuses(&project.status("r")) == "waiting done");
    assert_eq!(attempts(&project.status("r")), 2);

    let retry = json!({ "retry": { "attempts": 2, "delay": "1ms", "max_delay": "2ms" } });
    let asks = task_with(json!([on_first_attempt(json!({ "fail": { "retry_after_ms": 300 } }))]), retry);
    assert!(run(&flow(json!({}), json!({ "a": asks })), 0)["usage"]["time"].as_u64().unwrap() >= 300);
}

#[test]
fn a_failure_skips_its_dependents_and_cancels_the_rest_unless_told_not_to() {
    let tasks = |other: Value| {
        json!({
            "other": task(json!([other])),
            "bad": task(json!([{ "fail": { "message": "no", "code": "quota" } }])),
            "child": task_with(json!(1), json!({ "after": ["bad"] })),
            "grandchild": task_with(json!(1), json!({ "after": ["child", "other"] })),
            "later": task_with(json!(1), json!({ "after": ["other"] })),
        })
    };
    let stopped = run(&flow(json!({}), tasks(hang())), 1);
    assert_eq!(statuses(&stopped), "cancelled failed skipped skipped cancelled");
    assert_eq!((errors(&stopped), &stopped["errors"][0]["code"]), (vec!["task-failed bad".into()], &json!("quota")));

    let went_on = run(&in_turn(json!({}), tasks(spend(1))), 1);
    assert_eq!((statuses(&went_on).as_str(), attempts(&went_on)), ("done failed skipped skipped done", 3));
}

#[test]
fn only_what_may_pass_is_retried() {
    let cases = [
        ("task-failed", 3, json!({ "fail": {} }), json!({})),
        ("trap", 3, json!("trap"), json!({})),
        ("trap", 3, json!({ "panic": "the last words" }), json!({})),
        ("trap", 3, json!({ "exit": 0 }), json!({})),
        ("timeout", 3, json!("spin"), json!({ "timeout": "30ms" })),
        ("timeout", 3, hang(), json!({ "timeout": "30ms" })),
        ("idle", 3, hang(), json!({ "idle": "30ms" })),
        ("idle", 3, json!("spin"), json!({ "idle": "30ms" })),
        ("task-failed", 1, json!({ "fail": { "retryable": false } }), json!({})),
        ("memory", 1, json!({ "allocate": 16 }), json!({ "memory": "8MiB" })),
        ("invalid-output", 1, json!({ "return_raw": "{not json" }), json!({})),
        ("invalid-output", 1, json!({ "return_raw": "" }), json!({})),
        ("invalid-output", 1, json!({ "return_raw": "[".repeat(50_000) + &"]".repeat(50_000) }), json!({})),
        ("invalid-usage", 1, spend_once("", 1), json!({})),
    ];
    let build = |(position, (_, _, step, keys)): (usize, &(_, _, Value, Value))| {
        (position.to_string(), with(task_with(json!([step]), keys.clone()), retries(3)))
    };
    let result = run(&in_turn(json!({}), cases.iter().enumerate().map(build).collect()), 1);
    assert_eq!(kinds(&result["errors"]), cases.each_ref().map(|case| case.0));
    let tried: Vec<u64> = result["tasks"].as_object().unwrap().values().map(attempts).collect();
    assert_eq!(tried, cases.each_ref().map(|case| case.1));
    assert!(result["errors"][2]["message"].as_str().unwrap().contains("the last words"));
}

#[test]
fn a_task_that_recovers_leaves_no_error_and_keeps_its_idempotency_key() {
    let steps = json!([{ "when": { "attempts": [1, 2], "steps": [spend(2), { "fail": {} }] } }, "context"]);
    let workflow = flow(json!({}), json!({ "a": task_with(steps, retries(3)), "b": task(json!(["context"])) }));
    let [first, second] = [(); 2].map(|()| run(&workflow, 0));
    let context = |result: &Value, key: &str| result["tasks"][key]["output"][0].clone();
    let seen = context(&first, "a");
    assert_eq!((&seen["run_id"], &seen["task_key"], &seen["attempt"]), (&json!("r"), &json!("a"), &json!(3)));
    assert_eq!((errors(&first).len(), output_tokens(&first)), (0, 4));
    assert_ne!(seen["idempotency_key"], context(&first, "b")["idempotency_key"]);
    assert_ne!(seen["idempotency_key"], context(&second, "a")["idempotency_key"], "another ledger, the same ID");
}

#[test]
fn progress_reports_and_output_are_not_silence() {
    let busy = |sign: Value| {
        task_with(json!([{ "repeat": { "times": 60, "steps": [sign, { "sleep": 50 }] } }]), json!({ "idle": "2500ms" }))
    };
    let tasks = json!({
        "progress": busy(json!({ "progress": "." })),
        "report": busy(spend(1)),
        "stdout": busy(json!({ "stdout": "." })),
        "stderr": busy(json!({ "stderr": "." })),
    });
    run(&flow(json!({}), tasks), 0);
}
