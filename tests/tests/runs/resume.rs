//! No budget starts again, and what is done stays done.

use std::fs;

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::{support::*, witness::Witness};

fn three_steps() -> Value {
    json!({ "a": task(json!([spend(4)])), "b": task(json!([spend(4)])), "c": task(json!([spend(4)])) })
}

#[test]
fn totals_and_limits_carry_on_and_no_file_is_needed() {
    let project = Project::new();
    let first = project
        .run("r", &in_turn(json!({ "output": 99, "attempts": 9 }), three_steps()), &["--budget", "output=6"])
        .json(3);
    assert_eq!(statuses(&first), "done cancelled cancelled");
    ["r.toml", "puppet.wasm"].into_iter().for_each(|file| fs::remove_file(project.path(file)).unwrap());

    let again = project.resume("r", &[]);
    assert!(!again.stderr.contains("resumed-repeatedly"));
    let again = again.json(3);
    assert_eq!((attempts(&again), output_tokens(&again), kinds(&again["warnings"])), (2, 8, vec![]));

    let raised = project.resume("r", &["--budget", "output=none"]);
    assert!(raised.stderr.find("resumed-repeatedly").unwrap() < raised.stderr.find("b: attempt 2").unwrap());
    let raised = raised.json(0);
    assert_eq!((attempts(&raised), output_tokens(&raised), &raised["resumes"]), (4, 16, &json!(2)));
    assert_eq!((kinds(&raised["warnings"]), errors(&raised).len()), (vec!["resumed-repeatedly"], 0));
    let invocations = list(&raised["invocations"]);
    assert_eq!(invocations.iter().map(output_tokens).collect::<Vec<_>>(), [8, 0, 8]);
    assert_eq!(invocations[1]["budget"], json!({ "attempts": 9, "output": 6 }));
    assert_eq!(invocations[2]["budget"], json!({ "attempts": 9, "output": "none" }));
    assert_eq!(sum(invocations), sum([&raised]));
    assert!(project.sh("status r").exits(0).stdout.contains("resume 2"));

    assert_eq!(project.resume("r", &[]).json(0), raised, "a done run is left as it is");
}

#[test]
fn time_is_spent_over_all_invocations_and_survives_a_crash() {
    let project = Project::new();
    let running = project.launch("r", &flow(json!({ "time": "1h" }), json!({ "a": task(json!([hang()])) })), &[]);
    until(|| project.status("r")["usage"]["time"].as_u64() >= Some(200));
    running.crash();
    let result = project.resume("r", &["--budget", "time=200ms"]).json(3);
    assert_eq!((errors(&result), attempts(&result)), (vec!["budget-exceeded run time a".into()], 1));
}

#[test]
fn an_id_is_never_a_second_budget() {
    let project = Project::new();
    let workflow = in_turn(json!({}), three_steps());
    let done = project.run("r", &workflow, &[]).json(0);
    assert_eq!(project.run("r", &workflow, &[]).json(0), done);
    project.write("moved/w.toml", format!("# The same.\n{}", fs::read_to_string(project.path("r.toml")).unwrap()));
    fs::copy(project.path("puppet.wasm"), project.path("moved/puppet.wasm")).unwrap();
    assert_eq!(project.sh("run moved/w.toml --id r --json").json(0), done);

    project.write("input.json", "1");
    project.run("r", &workflow, &["--input", "input.json"]).refused(&["resume"]);
    project.run("r", &in_turn(json!({ "output": 99 }), three_steps()), &[]).refused(&["resume"]);
    project.write("puppet.wasm", crate::tiny::guest("", ""));
    project.run("r", &workflow, &[]).refused(&["resume"]);

    project.run("stopped", &workflow, &["--budget", "attempts=0"]).exits(3);
    project.run("stopped", &workflow, &[]).refused(&["resume"]);
}

#[test]
fn unfinished_work_that_has_spent_is_not_started_again_by_accident() {
    let project = Project::new();
    project.write_toml("w.toml", &in_turn(json!({}), three_steps()));
    project.write("input.json", r#"{"day": 1, "who": {"a": 1, "b": [2]}}"#);
    project.write("same.json", "{\n  \"who\": {\"b\": [2], \"a\": 1},\n  \"day\": 1\n}\n");
    project.write("other.json", r#"{"day": 2}"#);
    project.sh("account set acme").exits(0);
    project.sh("run w.toml --input input.json --budget attempts=0").exits(3);
    let spent = project.sh("run w.toml --input input.json --budget attempts=1 --json").json(3);

    for input in ["input.json", "same.json"] {
        project.sh(&format!("run w.toml --input {input}")).refused(&[
            spent["run"].as_str().unwrap(),
            "resume",
            "--new",
        ]);
    }
    for line in ["other.json", "input.json --account acme", "input.json --new", "input.json"] {
        project.sh(&format!("run w.toml --input {line}")).exits(0);
    }
    let done = project.sh("run w.toml --input input.json --id named --json").json(0);
    assert_eq!(project.sh("run w.toml --input same.json --id named --json").json(0), done);
}

#[test]
fn a_task_with_no_retries_left_gets_one_more_attempt_under_the_same_key() {
    let project = Project::new();
    let steps = json!([{ "when": { "attempts": [1, 2, 3], "steps": [{ "fail": {} }] } }, "context"]);
    let tasks = json!({
        "a": task_with(steps, json!({ "retry": { "attempts": 2, "delay": "1ms" } })),
        "b": task_with(json!(1), json!({ "after": ["a"] })),
    });
    assert_eq!(attempts(&project.run("r", &flow(json!({}), tasks), &[]).json(1)), 2);
    let again = project.resume("r", &[]).json(1);
    assert_eq!((attempts(&again), errors(&again).len(), statuses(&again).as_str()), (3, 1, "failed skipped"));
    assert_eq!(project.resume("r", &[]).json(0)["tasks"]["a"]["output"][0]["attempt"], 4);
}

#[test]
fn a_resume_past_its_limit_runs_nothing_and_is_not_counted() {
    let project = Project::new();
    project.run("r", &flow(json!({ "resumes": 1 }), json!({ "a": task(json!(["trap"])) })), &[]).exits(1);
    let stored = project.resume("r", &[]).json(1);
    let refused = project.resume("r", &["--budget", "output=5"]).json(3);
    assert_eq!((errors(&refused), &refused["resumes"]), (vec!["budget-exceeded run resumes".into()], &json!(1)));
    assert_eq!((&refused["errors"][0]["limit"], &refused["errors"][0]["observed"]), (&json!(1), &json!(1)));
    assert_eq!(project.status("r"), stored);
    assert_eq!(attempts(&project.resume("r", &["--budget", "resumes=2"]).json(1)), 3);
}

#[test]
fn work_with_effects_is_only_repeated_with_leave() {
    let project = Project::new();
    let witness = Witness::of(&project);
    let (hangs, fails) = (json!([spend(1), on_first_attempt(hang())]), json!([on_first_attempt(json!("trap"))]));
    let resting = json!({ "retry": { "attempts": 2, "delay": "1h", "max_delay": "1h" } });
    let harmless = json!({
        "resting": with(witness.task(fails.clone()), resting),
        "safe": with(witness.task(hangs.clone()), json!({ "idempotent": true })),
        "pure": task(hangs.clone()),
        "unstarted": with(witness.task(json!(1)), json!({ "after": ["pure"] })),
        "finished": witness.task(json!(1)),
    });
    let exposed = with(harmless.clone(), json!({ "mailer": witness.task(hangs), "broken": witness.task(fails) }));
    for (id, tasks, spent, state) in [
        ("calm", harmless, 2, ""),
        ("crashed", exposed.clone(), 3, " running failed"),
        ("cancelled", exposed, 3, " running failed"),
    ] {
        let running =
            project.launch_until_spent(id, &with(flow(json!({}), tasks), json!({ "stop_on_error": false })), spent);
        until(|| statuses(&project.status(id)) == format!("waiting running running waiting done{state}"));
        if id == "cancelled" {
            project.sh("cancel cancelled").exits(0);
            running.wait().exits(130);
        } else {
            running.crash();
        }
    }
    project.resume("calm", &[]).exits(0);
    for id in ["crashed", "cancelled"] {
        let said = project.resume(id, &[]).refused(&["`mailer`", "`broken`", "--replay"]).stderr;
        assert!(["resting", "`safe`", "pure", "unstarted", "finished"].iter().all(|key| !said.contains(key)), "{said}");
        project.resume(id, &[]).refused(&["--replay"]);
        assert_eq!(project.resume(id, &["--replay"]).json(0)["resumes"], 1);
    }
}

#[test]
fn redo_runs_a_task_and_its_dependents_again_with_feedback() {
    let project = Project::new();
    let step = |after: &[&str]| task_with(json!([spend(1), "context"]), json!({ "after": after }));
    let tasks =
        json!({ "a": step(&[]), "b": step(&["a"]), "c": step(&["b"]), "d": step(&["c"]), "other": step(&["a"]) });
    let first = project.run("r", &flow(json!({ "output": 10 }), tasks), &[]).json(0);
    project.resume("r", &["--redo", "bb"]).refused(&["did you mean `b`"]);

    let result = project.resume("r", &["--redo", "b", "--feedback", "-shorter"]).json(0);
    let seen = |result: &Value, key: &str| result["tasks"][key]["output"][0].clone();
    assert_eq!(result["tasks"].as_object().unwrap().values().map(attempts).collect::<Vec<_>>(), [1, 2, 2, 2, 1]);
    assert_eq!((&seen(&result, "b")["feedback"], &seen(&result, "c")["feedback"]), (&json!("-shorter"), &Value::Null));
    assert_ne!(seen(&result, "b")["idempotency_key"], seen(&first, "b")["idempotency_key"]);
    assert_eq!((output_tokens(&result), &result["resumes"]), (8, &json!(1)));

    let stopped = project.resume("r", &["--redo", "b"]).json(3);
    assert_eq!(
        (statuses(&stopped).as_str(), &stopped["tasks"]["d"]["output"]),
        ("done done cancelled cancelled done", &Value::Null)
    );
    project.resume("r", &["--redo", "d"]).refused(&["only a done task"]);
}

#[test]
fn a_corrected_workflow_keeps_the_totals_and_the_limits() {
    let project = Project::new();
    let broken =
        json!({ "a": task(json!([spend(4)])), "b": task(json!([spend(2), "trap"])), "gone": task(json!([spend(1)])) });
    project.run("r", &in_turn(json!({ "output": 99 }), broken), &["--budget", "output=50"]).exits(1);
    let corrected = json!({
        "new": task_with(json!([{ "output_of": "a" }]), json!({ "after": ["a"] })),
        "a": task(json!(["trap"])),
        "b": task(json!([spend(8), on_first_attempt(json!("trap")), { "when": { "attempts": [2], "steps": ["trap"] } }])),
    });
    for budget in [json!({ "output": 50 }), json!({}), json!({ "output": 99, "attempts": 9 })] {
        project.write_toml("new.toml", &in_turn(budget, corrected.clone()));
        project.resume("r", &["--workflow", "new.toml"]).refused(&["--budget"]);
    }
    project.write("unfit.wasm", "no");
    project.write_toml("new.toml", &in_turn(json!({ "output": 99 }), json!({ "b": { "component": "unfit.wasm" } })));
    project.resume("r", &["--workflow", "new.toml"]).refused(&["unfit.wasm"]);

    project.write_toml("new.toml", &in_turn(json!({ "output": 99 }), corrected));
    assert_eq!(statuses(&project.resume("r", &["--workflow", "new.toml"]).json(1)), "done done failed");
    let result = project.resume("r", &[]).json(0);
    assert_eq!(
        (output_tokens(&result), &result["budget"], &result["resumes"]),
        (23, &json!({ "output": 50 }), &json!(2))
    );
    assert_eq!(result["tasks"]["new"]["output"], json!([[]]));
}

#[test]
fn the_failed_elements_of_a_done_batch_or_one_named_are_redone_alone() {
    let project = Project::new();
    let flaky = json!([on_first_attempt(json!({ "fail": {} })), { "return": "mended" }]);
    let batch =
        json!({ "component": "puppet.wasm", "max_failures": 1, "each": [["context"], flaky, [{ "return": 3 }]] });
    let next = task_with(json!([{ "output_of": "rows" }]), json!({ "after": ["rows"] }));
    project.run("r", &flow(json!({}), json!({ "rows": batch, "next": next })), &[]).json(0);
    let attempts = |result: &Value| {
        list(&result["tasks"]["rows"]["items"]).iter().map(|item| item["usage"]["attempts"].clone()).collect::<Value>()
    };

    let result = project.resume("r", &["--redo", "rows[failed]"]).json(0);
    assert_eq!((attempts(&result), &result["tasks"]["next"]["output"][0][1]), (json!([1, 2, 1]), &json!("mended")));
    let result = project.resume("r", &["--redo", "rows[0]", "--feedback", "again"]).json(0);
    assert_eq!(
        (attempts(&result), &result["tasks"]["rows"]["output"][0][0]["feedback"]),
        (json!([2, 2, 1]), &json!("again"))
    );
    assert_eq!(project.status("r"), result);
    project.resume("r", &["--redo", "rows[3]"]).refused(&["3 elements"]);
    project.resume("r", &["--redo", "next[0]"]).refused(&["no elements"]);
}

#[test]
fn the_suggested_command_gets_past_every_limit_in_the_way() {
    let project = Project::new();
    let effects = task_with(json!([spend(5)]), json!({ "allow": ["https://effects.invalid"] }));
    let stopped = project
        .run("r", &flow(json!({ "output": 5, "attempts": 1, "resumes": 0 }), json!({ "a": effects })), &[])
        .exits(3);
    let suggested = stopped.stderr.lines().last().unwrap().trim().strip_prefix("stipend ").unwrap();
    project.sh(suggested).exits(0);
}

#[test]
fn an_accounts_cost_limit_is_never_advised_away() {
    let project = Project::new();
    project.sh("account set acme cost=5").exits(0);
    let stopped =
        project.run("r", &flow(json!({}), json!({ "a": task(json!([spend(5)])) })), &["--account", "acme"]).exits(3);
    assert!(stopped.stderr.contains("--new") && !stopped.stderr.contains("cost=none"), "{}", stopped.stderr);
}

#[test]
fn the_failed_elements_of_a_batch_are_redone_with_the_feedback() {
    let (project, flaky) = (Project::new(), json!([on_first_attempt(json!({ "fail": {} })), "context"]));
    let batch = json!({ "component": "puppet.wasm", "max_failures": 1, "each": [["context"], flaky] });
    project.run("r", &flow(json!({}), json!({ "rows": batch })), &[]).json(0);
    let result = project.resume("r", &["--redo", "rows[failed]", "--feedback", "again"]).json(0);
    let feedback = |element: &Value| list(element).last().unwrap()["feedback"].clone();
    assert_eq!(
        list(&result["tasks"]["rows"]["output"]).iter().map(feedback).collect::<Value>(),
        json!([null, "again"])
    );
}
