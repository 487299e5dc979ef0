//! `when` and `input_from`, and the bounds on CEL.

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::*;

const INPUT: &str = r#"{"n": 3, "price": 2.5, "round": 2.0, "odd": 9007199254740993, "rows": [{"b": 1, "a": 2}]}"#;

/// The result of a run with one task for each expression, which echoes its value.
fn evaluate(expressions: &[&str]) -> Vec<Value> {
    let project = Project::new();
    project.write("input.json", INPUT);
    let task = |(key, expression): (usize, _)| (format!("t{key}"), puppet(json!({ "input_from": expression })));
    let tasks: Value = expressions.iter().enumerate().map(task).collect();
    let run = project.run("r", &json!({ "stop_on_error": false, "tasks": tasks }), &["--input", "input.json"]);
    let result: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    result["tasks"].as_object().unwrap().values().cloned().collect()
}

#[test]
fn whole_numbers_stay_whole_and_mix_with_fractions() {
    let cases = [
        ("input.n + 1", json!(4)),
        ("input.n / 2", json!(1)),
        ("input.odd + 0", json!(9_007_199_254_740_993u64)),
        ("type(input.n) == int && input.n > input.price && input.round == 2", json!(true)),
        ("[input.n * input.price, input.price - 1, input.n / 2.0, input.round + 1]", json!([7.5, 1.5, 1.5, 3.0])),
        (
            "input.rows.map(row, {'sum': row.a + row.b, 'keys': row.map(k, k)})",
            json!([{ "keys": ["a", "b"], "sum": 3 }]),
        ),
        ("'n=' + string(input.n)", json!("n=3")),
        ("[1] + [2]", json!([1, 2])),
        ("has(input.none) ? input.none : null", json!(null)),
    ];
    for (task, (expression, value)) in evaluate(&cases.each_ref().map(|case| case.0)).iter().zip(&cases) {
        assert_eq!((&task["status"], &task["output"]), (&json!("done"), value), "{expression}: {task}");
    }
}

#[test]
fn what_cannot_be_evaluated_fails_its_task_and_uses_no_attempt() {
    let nested = (0..12).fold("true".to_owned(), |inner, depth| {
        format!("input.rows.all(r, [0, 1, 2, 3, 4, 5].all(v{depth}, {inner}))")
    });
    let doubled_text = format!("['abcdefgh']{}", ".map(x, x + x)".repeat(28));
    let doubled_list = format!("[[1]]{}", ".map(x, [x, x])".repeat(28));
    let cases = [
        ("input.none", "no key `none`"),
        ("input.rows[5]", "out of bounds"),
        ("input.n / 0", "by zero"),
        ("input.price / 2", "double(…)"),
        ("9223372036854775807 + input.n", "Overflow"),
        ("1.0 / 0.0", "JSON cannot hold"),
        ("'a' + input.n", "string(…)"),
        (&nested, "too many steps"),
        (&doubled_text, "too large"),
        (&doubled_list, "too large"),
        (&format!("size({doubled_text}) > 0 || true"), "too large"),
    ];
    for (task, (_, cause)) in evaluate(&cases.map(|case| case.0)).iter().zip(cases) {
        assert_has(task, json!({ "status": "failed", "error": { "kind": "expression" }, "usage": { "attempts": 0 } }));
        assert_says(task["error"]["message"].as_str().unwrap(), &[cause]);
    }
}

#[test]
fn an_expression_over_a_large_input_is_allowed_more() {
    let project = Project::new();
    project.write("input.json", json!(vec!["x".repeat(1000); 3000]).to_string());
    let workflow = solo(json!({ "input_from": "size(input.map(x, [x, x, x, x, x, x, x, x, x, x, x, x]))" }));
    assert_eq!(project.run("r", &workflow, &["--input", "input.json"]).json(0)["tasks"]["t"]["output"], 3000);
}

#[test]
fn a_costly_expression_for_each_element_does_not_outlast_the_time_limit() {
    let doubled = format!("['abcdefgh']{}", ".map(x, x + x)".repeat(28));
    let task = json!({ "each": vec![0; 2000], "input_from": doubled, "max_failures": 2000 });
    let result = Project::new().run("r", &under(json!({ "time": "50ms" }), solo(task)), &[]).json(3);
    assert_has(&result["errors"], json!([{ "dimension": "time" }]));
    assert_eq!(result["tasks"]["t"]["items"][1999]["status"], "cancelled");
}

#[test]
fn faulty_expressions_are_refused_up_front() {
    let project = Project::new();
    for (expression, cause) in [
        ("1 +", "does not parse"),
        ("", "does not parse"),
        ("tasks.other.x", "not in this task's `after`"),
        ("tasks['other']", "not in this task's `after`"),
        ("has(tasks.other)", "not in this task's `after`"),
        ("tasks.my-task", "tasks['my-task']"),
        ("inptu", "did you mean `input`"),
        ("item", "`item` exists only"),
        (&format!("{}{}", "[".repeat(5000), "]".repeat(5000)), "recursion limit"),
        (&format!("1{}", "+1".repeat(7000)), "nested more than"),
        (&format!("'{}'", "x".repeat(20_000)), "longer than"),
    ] {
        for key in ["when", "input_from", "each"] {
            let task = puppet(json!({ "after": ["my-task"], key: expression }));
            let tasks = json!({ "other": puppet(json!({})), "my-task": puppet(json!({})), "t": task });
            project.run("r", &json!({ "tasks": tasks }), &[]).refused(&["r.toml:", &format!("tasks.t.{key}"), cause]);
        }
    }
}

#[test]
fn a_false_condition_skips_the_task_and_its_dependents() {
    let after = |keys| puppet(with(json!({ "after": ["first step"] }), keys));
    let tasks = json!({
        "first step": puppet(json!({ "input": { "urgent": false, "text": "hi" } })),
        "page": after(json!({ "when": "tasks['first step'].urgent", "input_from": "tasks['first step'].absent" })),
        "log": puppet(json!({ "after": ["page"] })),
        "file": after(json!({ "when": "!tasks['first step'].urgent", "input_from": "tasks['first step'].text" })),
        "last": puppet(json!({ "after": ["file"], "input_from": "[has(tasks.file), size(tasks), input]" })),
    });
    let project = Project::new();
    let result = project.run("r", &json!({ "budget": { "attempts": 3 }, "tasks": tasks }), &[]).json(0);
    assert_eq!(column(&result["tasks"], "status"), ["done", "skipped", "skipped", "done", "done"]);
    assert_has(&result["tasks"], json!({ "file": { "output": "hi" }, "last": { "output": [true, 1, null] } }));
    assert_error(&project.run("w", &solo(json!({ "when": "1" })), &[]).json(1), "expression", &["not true or false"]);
    assert_error(&project.run("e", &solo(json!({ "each": "{}" })), &[]).json(1), "expression", &["not a list"]);
}

#[test]
fn each_task_has_only_its_own_dependencies_under_tasks() {
    let keys =
        |after: &str| puppet(json!({ "after": [after], "each": [1, 2], "input_from": "{'all': tasks, 'n': item}" }));
    let tasks = json!({ "a": puppet(json!({ "input": 1 })), "b": puppet(json!({ "input": 2 })), "x": keys("a"), "y": keys("b") });
    let tasks = &Project::new().run("r", &json!({ "tasks": tasks }), &[]).json(0)["tasks"];
    assert_eq!(tasks["x"]["output"], json!([{ "all": { "a": 1 }, "n": 1 }, { "all": { "a": 1 }, "n": 2 }]));
    assert_eq!(tasks["y"]["output"], json!([{ "all": { "b": 2 }, "n": 1 }, { "all": { "b": 2 }, "n": 2 }]));
}
