//! Refusals, stops, receipts and cost.

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::{support::*, witness::Witness};

fn tripped(result: &Value) -> (&Value, &Value) {
    (&result["errors"][0]["limit"], &result["errors"][0]["observed"])
}

#[test]
fn the_result_has_its_shape() {
    let report = json!({ "report": { "input": 10, "cached": 2, "cache_written": 1, "output": 5, "cost": 105_000 } });
    let budget = json!({ "attempts": 1, "cost": 2.5, "time": "10m", "input": "none" });
    let result = run(&flow(budget, json!({ "a": task(json!([report, { "return": "ok" }])) })), 0);
    let usage = |of: &Value| {
        json!({
            "attempts": 1, "requests": 0, "estimated_requests": 0, "tool_calls": 0,
            "time": of["usage"]["time"].as_u64().unwrap(), "cpu": of["usage"]["cpu"].as_u64().unwrap(),
            "tokens": { "input": 10, "cached": 2, "cache_written": 1, "output": 5, "complete": true },
            "cost": { "usd": "0.000105", "complete": true },
        })
    };
    let (task, invocation) = (&result["tasks"]["a"], &result["invocations"][0]);
    assert!(invocation["started"].as_str().unwrap().ends_with('Z'));
    let budget = json!({ "attempts": 1, "input": "none", "cost": "2.5", "time": 600_000 });
    let expected = json!({
        "run": "r", "workflow": "test", "status": "done", "resumes": 0, "budget": budget, "usage": usage(&result),
        "tasks": { "a": { "status": "done", "output": "ok", "cached": false, "usage": usage(task), "error": null } },
        "invocations": [{ "started": invocation["started"], "budget": budget, "usage": usage(&result) }],
        "errors": [], "warnings": [],
    });
    assert_eq!(result, expected);
}

#[test]
fn after_a_refusal_nothing_starts_and_running_attempts_go_on() {
    let project = Project::new();
    let witness = Witness::of(&project);
    let tasks = json!({
        "slow": witness.task(json!([witness.call("gate"), spend(3)])),
        "flaky": task_with(json!([{ "fail": {} }]), json!({ "retry": { "attempts": 9, "delay": "1ms" } })),
        "later": task_with(json!(1), json!({ "after": ["slow"] })),
    });
    let running = project.launch("r", &flow(json!({ "attempts": 3 }), tasks), &[]);
    until(|| project.status("r")["errors"][0].is_object());
    witness.open_gate();
    let result = running.wait().json(3);
    assert_eq!((statuses(&result).as_str(), output_tokens(&result)), ("done cancelled cancelled", 3));
    assert_eq!(errors(&result), ["budget-exceeded run attempts flaky"]);
    assert_eq!(tripped(&result), (&json!(3), &json!(3)));
}

#[test]
fn each_limit_stops_at_the_report_that_reaches_it() {
    let report =
        json!({ "report": { "input": 10, "cached": 3, "cache_written": 2, "output": 5, "cost": 100_000_000 } });
    let tasks = json!({
        "spinner": task(json!(["spin"])),
        "sleeper": task(json!([hang()])),
        "a": task(json!([{ "repeat": { "steps": [report] } }])),
        "later": task_with(json!(1), json!({ "after": ["a"] })),
    });
    for (dimension, limit, observed) in [
        ("input", json!(30), json!(30)),
        ("cached", json!(7), json!(9)),
        ("cache_written", json!(6), json!(6)),
        ("output", json!(11), json!(15)),
        ("tokens", json!(45), json!(45)),
        ("cost", json!("0.3"), json!("0.3")),
    ] {
        let result = run(&with(flow(json!({ dimension: limit }), tasks.clone()), json!({ "stop_on_error": false })), 3);
        assert_eq!(errors(&result), [format!("budget-exceeded run {dimension} a")]);
        assert_eq!((tripped(&result), output_tokens(&result)), ((&limit, &observed), 15));
        assert_eq!(statuses(&result), ["cancelled"; 4].join(" "));
    }
}

#[test]
fn every_limit_that_trips_is_an_error() {
    let limited = task_with(json!([spend(5)]), json!({ "budget": { "output": 5 } }));
    let result = run(&flow(json!({ "output": 4, "tokens": 5, "input": 1 }), json!({ "a": limited })), 3);
    let expected = ["task output a", "run output a", "run tokens a"].map(|rest| format!("budget-exceeded {rest}"));
    assert_eq!((errors(&result), statuses(&result).as_str()), (expected.to_vec(), "cancelled"));
}

#[test]
fn a_limit_of_zero_lets_nothing_start() {
    for limit in ["attempts=0", "output=0", "cost=0", "time=0s", "cpu=0s"] {
        let result =
            Project::new().run("r", &flow(json!({}), json!({ "a": task(json!(1)) })), &["--budget", limit]).json(3);
        assert_eq!((attempts(&result), statuses(&result).as_str()), (0, "cancelled"), "{limit}");
    }
    run(&flow(json!({ "requests": 0, "tool_calls": 0, "resumes": 0 }), json!({ "a": task(json!(1)) })), 0);
}

#[test]
fn time_and_cpu_stop_guests_that_never_report() {
    let resting =
        task_with(json!([{ "fail": { "retry_after_ms": 86_400_000 } }]), json!({ "retry": { "attempts": 2 } }));
    for (dimension, task) in [("time", task(json!([hang()]))), ("time", resting), ("cpu", task(json!(["spin"])))] {
        let result = run(&flow(json!({ dimension: "200ms" }), json!({ "a": task })), 3);
        assert_eq!((&result["errors"][0]["dimension"], errors(&result).len()), (&json!(dimension), 1));
        assert_eq!(tripped(&result), (&json!(200), &result["usage"][dimension]));
        assert!(result["usage"][dimension].as_u64().unwrap() >= 200);
    }
    // Waiting uses no processor time.
    run(&flow(json!({ "cpu": "500ms" }), json!({ "a": task(json!([{ "sleep": 600 }])) })), 0);
}

#[test]
fn a_tasks_own_budget_fails_it_alone_and_for_good() {
    let limited =
        |steps, budget| task_with(steps, json!({ "budget": budget, "retry": { "attempts": 9, "delay": "1ms" } }));
    let tasks = json!({
        "a": limited(json!([spend(5)]), json!({ "output": 5 })),
        "b": limited(json!([{ "fail": {} }]), json!({ "attempts": 2 })),
        "c": limited(json!([hang()]), json!({ "time": "50ms" })),
        "d": limited(json!(["spin"]), json!({ "cpu": "20ms" })),
        "child": task_with(json!(1), json!({ "after": ["a"] })),
        "other": limited(json!([spend(4)]), json!({ "output": 5, "attempts": 1 })),
    });
    let result = run(&in_turn(json!({}), tasks), 3);
    assert_eq!((statuses(&result).as_str(), attempts(&result)), ("failed failed failed failed skipped done", 6));
    let expected = ["output a", "attempts b", "time c", "cpu d"].map(|rest| format!("budget-exceeded task {rest}"));
    assert_eq!(errors(&result), expected);
}

#[test]
fn remaining_is_what_the_tightest_limit_leaves() {
    let asked = ["output", "tokens", "attempts", "cost", "input", "resumes"].map(|name| json!({ "remaining": name }));
    let steps = [json!({ "report": { "output": 7, "cost": 1 } })].into_iter().chain(asked).collect();
    let a = task_with(steps, json!({ "budget": { "output": 10, "tokens": 900 } }));
    let budget = json!({ "output": 50, "tokens": 100, "attempts": 4, "cost": "$1", "resumes": 2 });
    let result = run(&flow(budget, json!({ "a": a })), 0);
    assert_eq!(result["tasks"]["a"]["output"], json!([3, 93, 3, 999_999_999, null, 2]));
}

#[test]
fn a_guest_cannot_pass_for_a_budget() {
    let forged = json!({ "fail": { "code": "budget-exceeded", "message": "budget-exceeded: {\"scope\": \"run\"}" } });
    assert_eq!(
        errors(&run(&flow(json!({ "output": 9 }), json!({ "a": task(json!([forged])) })), 1)),
        ["task-failed a"]
    );
}

#[test]
fn a_receipt_counts_once_for_its_task_over_retries_and_resumes() {
    let project = Project::new();
    let long = "é".repeat(256);
    let fail = json!({ "when": { "attempts": [1, 2], "steps": [{ "fail": {} }] } });
    let steps = json!([spend_once(&long, 100), spend_once(&long, 7), spend_once("r{attempt}", 1), fail]);
    let a = task_with(steps, json!({ "retry": { "attempts": 2, "delay": "1ms" } }));
    let workflow = in_turn(json!({}), json!({ "a": a, "b": task(json!([spend_once(&long, 1_000)])) }));
    assert_eq!(output_tokens(&project.run("r", &workflow, &[]).json(1)), 1_102);
    let result = project.resume("r", &[]).json(0);
    assert_eq!((&result["tasks"]["a"]["output"], output_tokens(&result)), (&json!([false, false, true]), 1_103));
    assert_eq!(output_tokens(&project.run("other", &workflow, &[]).json(1)), 1_102);
}

#[test]
fn a_task_has_at_most_65536_receipts_and_a_late_report_says_so() {
    let project = Project::new();
    let steps = json!([{ "repeat": { "times": 65_536, "steps": [spend_once("{i}", 1)] } }, spend_once("0", 1), spend_once("more", 1)]);
    let result = project.run("r", &flow(json!({}), json!({ "a": task(steps) })), &[]).json(1);
    assert_eq!((errors(&result), output_tokens(&result)), (vec!["invalid-usage a".into()], 65_536));
    project.sh("report r --task a --receipt late output=1").refused(&["65536 receipts"]);
}

#[test]
fn invalid_usage_fails_the_task() {
    for (step, input, complete) in [
        (spend_once(&"x".repeat(513), 1), 0, false),
        (json!({ "report": { "input": 1u64 << 53 } }), 0, false),
        (json!({ "report": { "input": 10, "cached": 8, "cache_written": 3 } }), 21, true),
    ] {
        let result = run(&flow(json!({}), json!({ "a": task(json!([step, spend(1)])) })), 1);
        let tokens = &result["usage"]["tokens"];
        assert_eq!(errors(&result), ["invalid-usage a"]);
        assert_eq!(
            (&tokens["input"], &tokens["output"], &tokens["complete"]),
            (&json!(input), &json!(0), &json!(complete))
        );
    }
}

#[test]
fn totals_pass_64_bits_and_are_read_back() {
    let (project, most) = (Project::new(), (1u64 << 53) - 1);
    let steps = json!([{ "repeat": { "times": 4096, "steps": [spend(most)] } }]);
    let total = (u128::from(most) * 4096).to_string();
    assert!(project.run("r", &flow(json!({}), json!({ "a": task(steps) })), &[]).exits(0).stdout.contains(&total));
    for command in ["status r --json", "status r --json --spending", "list --json"] {
        assert!(project.sh(command).exits(0).stdout.contains(&total), "{command}");
    }
}

#[test]
fn cost_is_rounded_up_for_each_report_and_fixed_when_recorded() {
    let project = Project::new();
    project.write("settings.toml", "[prices.tiny]\ninput = 0.0001\noutput = 15\ncached = 0.3");
    let report = |usage: Value| json!({ "report": with(usage, json!({ "model": "tiny" })) });
    let steps = json!([
        { "repeat": { "times": 3, "steps": [report(json!({ "input": 1 }))] } },
        report(json!({ "input": 100, "cached": 100, "output": 10 })),
        report(json!({ "output": 1_000, "cost": 40 })),
    ]);
    let cost = json!({ "usd": "0.000180043", "complete": true });
    assert_eq!(project.run("r", &flow(json!({}), json!({ "a": task(steps) })), &[]).json(0)["usage"]["cost"], cost);
    project.write("settings.toml", "[prices.tiny]\ninput = 99\noutput = 99");
    assert_eq!(project.status("r")["usage"]["cost"], cost);
}
