//! The vocabulary that all SDKs share, as `tests/languages/README.md` sets it out.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::workshop::{Workshop, assert_contains, component, finish, result, single, task};

in_every_language!(
    values_come_back_unchanged,
    every_field_of_usage_is_counted,
    a_receipt_counts_once,
    each_dimension_has_its_own_remainder,
    a_task_knows_its_place,
    a_redone_task_gets_feedback,
    progress_is_shown,
    a_failure_keeps_its_fields,
    an_uncaught_error_gives_its_message_and_place,
    random_numbers_differ_between_attempts,
);

pub(crate) fn usage(fields: Value) -> Value {
    let mut usage = json!({
        "input": 0, "cached": 0, "cache_written": 0, "output": 0,
        "provider": null, "model": null, "cost": null, "complete": true,
    });
    usage.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    usage
}

fn values_come_back_unchanged(language: &str) {
    let mut random = fastrand::Rng::with_seed(6);
    let mut values = vec![
        json!({ "naïve": ["日本語", "🦀 \"quoted\" \\ \n\u{1b} <&>", { "deep": [[[null, true, -1.5, 4_294_967_296_u64]]] }] }),
        json!(""),
        json!({ "a\0b": "c\0d" }),
        json!(null),
        json!("é".repeat(300_000)),
    ];
    values.extend((0..20).map(|_| any_value(&mut random, 4)));
    let workshop = Workshop::new();
    let inputs: Vec<_> = values.iter().map(|value| json!({ "action": "echo", "value": value })).collect();
    workshop.write("input.json", json!(inputs).to_string());
    let echo = json!({ "component": component(&format!("tests/languages/{language}")), "each": "input" });
    let run = result(workshop.start(&json!({ "tasks": { "echo": echo } })).args(["--input", "input.json"]), 0);
    let outputs = run["tasks"]["echo"]["output"].as_array().unwrap();
    assert_eq!(outputs.len(), values.len());
    for (output, value) in outputs.iter().zip(&values) {
        assert!(output == value, "{:.500} came back as {:.500}", value.to_string(), output.to_string());
    }
}

in_languages!([rust, python, go, c]: integers_of_64_bits_are_exact);

fn integers_of_64_bits_are_exact(language: &str) {
    let value = json!([i64::MAX, i64::MIN + 1, (1_i64 << 53) + 1]);
    let run = Workshop::new().run(&single(language, json!({ "action": "echo", "value": value }), json!({})), 0);
    assert_eq!(run["tasks"]["only"]["output"], value);
}

// Large enough to start Go's collector, were it allocated on the heap.
in_languages!([go, c]: an_input_of_megabytes_arrives);

fn an_input_of_megabytes_arrives(language: &str) {
    let workshop = Workshop::new();
    workshop.write("input.json", json!({ "action": "echo", "value": 1, "padding": "x".repeat(6 << 20) }).to_string());
    let component = component(&format!("tests/languages/{language}"));
    let workflow = json!({ "tasks": { "echo": { "component": component, "input_from": "input" } } });
    let run = result(workshop.start(&workflow).args(["--input", "input.json"]), 0);
    assert_eq!(run["tasks"]["echo"]["output"], 1);
}

fn any_value(random: &mut fastrand::Rng, depth: u32) -> Value {
    let text = |random: &mut fastrand::Rng| -> String {
        (0..random.usize(..8))
            .map(|_| if random.bool() { random.char('\u{1}'..'\u{80}') } else { random.char('\u{80}'..) })
            .collect()
    };
    match random.u8(..if depth == 0 { 3 } else { 7 }) {
        0 => json!(text(random)),
        1 => json!(random.i64(-999_999_999_999_999..=999_999_999_999_999)),
        2 => json!(f64::from(random.i16(..)) + 0.25),
        3 | 4 => (0..random.usize(..4)).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (text(random), any_value(random, depth - 1))).collect(),
    }
}

fn every_field_of_usage_is_counted(language: &str) {
    let workshop = Workshop::new();
    workshop.write_toml(
        "settings.toml",
        &json!({ "prices": {
        "small": { "input": 1, "output": 1 },
        "acme/small": { "input": 1000, "cached": 100, "cache_written": 10_000, "output": 100_000 },
    }, "providers": { "acme": { "api": "openai", "url": "http://127.0.0.1:1" } } }),
    );
    let report = |fields| task(language, json!({ "action": "report", "usage": usage(fields) }), json!({}));
    let run = workshop.run(&json!({ "tasks": {
        "priced": report(json!({ "input": 10, "cached": 2, "cache_written": 1, "output": 5, "provider": "acme", "model": "small" })),
        "costed": report(json!({ "input": 5_000_000_000_u64, "cost": 6_000_000_001_u64 })),
        "free": report(json!({ "output": 9, "model": "small", "cost": 0 })),
        "partial": report(json!({ "output": 1, "complete": false })),
    } }), 0);
    let used = |task: &str| &run["tasks"][task]["usage"];
    let tokens = json!({ "input": 10, "cached": 2, "cache_written": 1, "output": 5, "complete": true });
    assert_eq!(used("priced")["tokens"], tokens);
    assert_eq!(used("priced")["cost"], json!({ "usd": "0.5172", "complete": true }));
    assert_eq!(used("costed")["tokens"]["input"], 5_000_000_000_u64);
    assert_eq!(used("costed")["cost"]["usd"], "6.000000001");
    assert_eq!(used("free")["cost"], json!({ "usd": "0", "complete": true }));
    assert_eq!(used("partial")["tokens"]["complete"], false);
}

fn a_receipt_counts_once(language: &str) {
    let input = json!({ "action": "receipts", "receipts": ["é", "b", "é"], "usage": usage(json!({ "output": 5 })) });
    let run = Workshop::new().run(&single(language, input, json!({})), 0);
    assert_eq!(run["tasks"]["only"]["output"], json!([true, true, false]));
    assert_eq!(run["usage"]["tokens"]["output"], 10);
}

fn each_dimension_has_its_own_remainder(language: &str) {
    let counted = [
        "attempts",
        "requests",
        "tool_calls",
        "resumes",
        "input",
        "cached",
        "cache_written",
        "output",
        "tokens",
        "cost",
    ];
    let ask =
        |dimensions: &[&str]| task(language, json!({ "action": "remaining", "dimensions": dimensions }), json!({}));
    let workshop = Workshop::new();
    let budget = json!({
        "attempts": 2, "requests": 0, "tool_calls": 3, "resumes": 4, "input": 5, "cached": 6,
        "cache_written": 7, "output": 8, "tokens": 9, "cost": "10",
    });
    let run = workshop.run(&json!({ "budget": budget, "tasks": { "only": ask(&counted) } }), 0);
    assert_eq!(run["tasks"]["only"]["output"], json!([1, 0, 3, 4, 5, 6, 7, 8, 9, 10_000_000_000_u64]));

    let budget = json!({ "time": "20h", "cpu": "10h" });
    let run = workshop.run(&json!({ "budget": budget, "tasks": { "only": ask(&["time", "cpu", "tokens"]) } }), 0);
    let hours = |left: &Value| left.as_u64().map(|ms| ms.div_ceil(3_600_000));
    let left: Vec<_> = run["tasks"]["only"]["output"].as_array().unwrap().iter().map(hours).collect();
    assert_eq!(left, [Some(20), Some(10), None]);
}

fn a_task_knows_its_place(language: &str) {
    let output_of = |key| task(language, json!({ "action": "output_of", "task": key }), json!({ "after": ["first"] }));
    let workflow = json!({ "tasks": {
        "first": task(language, json!({ "action": "context" }), json!({})),
        "second": task(language, json!({ "action": "context" }), json!({})),
        "reader": output_of("first"),
        "stranger": output_of("second"),
    } });
    let run = result(Workshop::new().start(&workflow).args(["--id", "nightly"]), 0);
    let output = |task: &str| &run["tasks"][task]["output"];
    let key = &output("first")["idempotency_key"];
    assert_eq!(
        output("first"),
        &json!({ "run_id": "nightly", "task_key": "first", "attempt": 1, "idempotency_key": key })
    );
    assert_ne!(key, &output("second")["idempotency_key"]);
    assert_eq!(output("reader"), output("first"));
    assert_eq!(output("stranger"), &Value::Null);
}

fn a_redone_task_gets_feedback(language: &str) {
    let workshop = Workshop::new();
    let run =
        result(workshop.start(&single(language, json!({ "action": "feedback" }), json!({}))).args(["--id", "a"]), 0);
    assert_eq!(run["tasks"]["only"]["output"], Value::Null);
    let run = result(&mut workshop.command(&["resume", "a", "--redo", "only", "--feedback", "kürzer", "--json"]), 0);
    assert_eq!(run["tasks"]["only"]["output"], "kürzer");
}

fn progress_is_shown(language: &str) {
    let input = json!({ "action": "progress", "message": "page 1 of 2 ✓", "times": 2, "ms": 1 });
    let outcome = finish(&mut Workshop::new().start(&single(language, input, json!({}))), 0);
    assert_contains(&outcome.stderr, "page 1 of 2 ✓");
}

fn a_failure_keeps_its_fields(language: &str) {
    let workshop = Workshop::new();
    let fail = |retryable, retry_after_ms: Option<u64>| {
        let input = json!({
            "action": "fail", "message": "no thé", "code": "sold-out", "retryable": retryable, "retry_after_ms": retry_after_ms,
        });
        single(language, input, json!({ "retry": { "attempts": 2, "delay": "1ms" } }))
    };
    for (retryable, attempts) in [(false, 1), (true, 2)] {
        let run = workshop.run(&fail(retryable, None), 1);
        assert_eq!([&run["errors"][0]["kind"], &run["errors"][0]["code"]], ["task-failed", "sold-out"]);
        assert_contains(run["errors"][0]["message"].as_str().unwrap(), "no thé");
        assert_eq!(run["usage"]["attempts"], attempts);
    }
    // A wait of an hour outlasts the budget, so the second attempt never starts.
    let mut patient = fail(true, Some(3_600_000));
    patient["budget"] = json!({ "time": "1s" });
    let run = workshop.run(&patient, 3);
    assert_eq!(run["errors"][0]["dimension"], "time");
    assert_eq!(run["usage"]["attempts"], 1);
}

fn an_uncaught_error_gives_its_message_and_place(language: &str) {
    let input = json!({ "action": "crash", "message": "out of thé" });
    let run = Workshop::new().run(&single(language, input, json!({ "retry": { "attempts": 2, "delay": "1ms" } })), 1);
    let message = run["errors"][0]["message"].as_str().unwrap();
    assert_contains(message, "out of thé");
    match language {
        "rust" => assert_contains(message, "src/lib.rs:"),
        // An abort in C has no place to tell.
        "c" => assert_eq!(run["errors"][0]["kind"], "trap"),
        _ => assert_contains(message, "explode"),
    }
    assert_eq!(run["usage"]["attempts"], 2);
}

fn random_numbers_differ_between_attempts(language: &str) {
    let workflow = single(language, json!({ "action": "random" }), json!({ "each": [1, 2, 3] }));
    let workshop = Workshop::new();
    let runs = [(); 2].map(|()| workshop.run(&workflow, 0));
    let drawn = runs.iter().flat_map(|run| run["tasks"]["only"]["output"].as_array().unwrap());
    assert_eq!(drawn.map(|number| number.as_str().unwrap()).collect::<HashSet<_>>().len(), 6);
}
