//! The `command` task.

use serde_json::{Value, json};

use crate::support::*;

fn enabled(rig: Rig) -> Rig {
    rig.configure(|settings| settings["commands"] = json!({ "enabled": true }));
    rig.write("ask.sh", ASK_SCRIPT);
    rig
}

fn script(text: &str, keys: Value) -> Value {
    let task = with(json!({ "command": ["sh", "-c", text], "providers": ["mock"] }), keys);
    json!({ "budget": { "requests": 50 }, "tasks": { "t": task } })
}

#[test]
fn only_the_settings_turn_commands_on_at_a_resume_too() {
    let rig = Rig::new(json!([]));
    let workflow = script("echo >> ran; exit 1", json!({ "idempotent": true }));
    rig.run("r", &workflow, &[]).refused(&["[commands]"]);
    rig.run("r", &with(workflow.clone(), json!({ "commands": { "enabled": true } })), &[]).refused(&["commands"]);
    rig.run("r", &script("true", json!({ "attached": true })), &[]).refused(&["attached"]);
    let rig = enabled(rig);
    rig.run("r", &script("true", json!({ "worktree": { "branch": "fix/{id}" } })), &[]).refused(&["{attempt}"]);
    rig.run("r", &workflow, &[]).exits(1);
    rig.configure(|settings| settings["commands"]["enabled"] = false.into());
    rig.resume("r", &[]).refused(&["[commands]"]);
    assert_eq!(rig.read("ran"), "\n");
}

#[test]
fn input_output_and_feedback_pass_and_both_streams_are_logged() {
    let rig = enabled(Rig::new(json!([])));
    let text = r#"sh ask.sh >&2; test -z "$STIPEND_FEEDBACK" && cat || echo "$STIPEND_FEEDBACK""#;
    let result = rig.run("r", &script(text, json!({ "input": { "n": 1 } })), &[]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], json!({ "n": 1 }));
    assert_says(&rig.stipend(&["logs", "r"]).stdout, &["t #1 stderr | 200", r#"t #1 | {"n":1}"#]);
    let result = rig.resume("r", &["--redo", "t", "--feedback", "$(not run)"]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], "$(not run)");
    rig.assert_billed(&result);
}

#[test]
fn a_failure_is_retried_and_then_needs_leave() {
    let rig = enabled(Rig::new(json!([])));
    let text = "sh ask.sh; echo broken >&2; test $STIPEND_ATTEMPT = 3 || exit 9";
    let failed = rig.run("r", &script(text, json!({ "retry": { "attempts": 2 } })), &[]).json(1);
    assert_has(&failed, json!({ "errors": [{ "kind": "task-failed", "code": "9" }], "usage": { "attempts": 2 } }));
    assert_says(&failed["errors"].to_string(), &["broken"]);
    rig.resume("r", &[]).refused(&["--replay"]);
    rig.assert_billed(&rig.resume("r", &["--replay"]).json(0));
}

#[test]
fn a_turns_clock_bounds_each_attempt() {
    for (turn, kind, words) in
        [(json!({ "timeout": "100ms" }), "timeout", "the turn passed"), (json!({ "idle": "100ms" }), "idle", "silent")]
    {
        let rig = enabled(Rig::new(json!([])));
        let keys = json!({ "timeout": "30m", "turn": turn, "retry": { "attempts": 2 } });
        let result = rig.run("r", &script("exec sleep 600", keys), &[]).json(1);
        assert_has(
            &result,
            json!({ "errors": [{ "kind": kind }], "usage": { "attempts": 2, "tokens": { "complete": false } } }),
        );
        assert_says(&result["errors"].to_string(), &[words]);
    }
}

#[test]
fn a_turns_requests_and_tokens_bound_each_attempt() {
    for (dimension, limit) in [("requests", 2), ("tokens", 3000)] {
        let rig = enabled(Rig::always(json!({ "input": 900, "output": 100 })));
        let text = "while test $(sh ask.sh) = 200; do :; done; echo >> told";
        let result = rig.run("r", &script(text, json!({ "turn": { dimension: limit } })), &[]).json(3);
        assert_has(
            &result,
            json!({ "errors": [{ "scope": "turn", "dimension": dimension }], "usage": { "requests": 2 } }),
        );
        let result = rig.resume("r", &["--replay"]).json(3);
        assert_eq!((rig.mock.bill().requests, rig.read("told")), (4, "\n\n".into()));
        rig.assert_billed(&result);
    }
    let rig = enabled(Rig::new(json!([])));
    rig.run("r", &script("true", json!({ "turn": { "tool_calls": 1 } })), &[]).refused(&["tool calls"]);
}

#[test]
fn each_attempt_has_a_fresh_worktree_on_its_own_branch() {
    let rig = enabled(Rig::new(json!([])));
    let text = "cat file; echo 2 > file; git commit -qam Second; test $STIPEND_ATTEMPT = 2";
    let keys = json!({ "worktree": true, "each": [0, 1, 2], "retry": { "attempts": 2 } });
    assert_says(
        &rig.run("early", &script(text, keys.clone()), &[]).json(1)["errors"].to_string(),
        &["worktree cannot be made"],
    );
    rig.shell(NEW_REPOSITORY);
    let result = rig.run("r", &script(text, keys), &[]).json(0);
    assert_has(&result["tasks"]["t"]["output"][1], json!({ "branch": "stipend/r/t-1-2", "output": 1 }));
    let seen = rig.shell(
        "git branch --list 'stipend/*' | wc -l; git show stipend/r/t-1-1:file; cat file; git status --short .stipend",
    );
    assert_eq!(seen, "6\n2\n1\n");

    let named = script("cat file", json!({ "worktree": { "branch": "fix/{run}", "base": "stipend/r/t-0-1" } }));
    assert_has(&rig.run("x", &named, &[]).json(0)["tasks"]["t"]["output"], json!({ "branch": "fix/x", "output": 2 }));
    assert_says(&rig.resume("x", &["--redo", "t"]).json(1)["errors"].to_string(), &["already exists"]);
}

#[test]
fn the_manuals_bubblewrap_wrapper_confines_writes_and_leaves_the_meter_working() {
    let manual = std::fs::read_to_string(stipend_tests::root().join("docs/exec.md")).unwrap();
    let wrapper: Value = toml::from_str(manual.lines().find(|line| line.starts_with("wrapper = ")).unwrap()).unwrap();
    let rig = enabled(Rig::new(json!([])));
    rig.configure(|settings| settings["commands"]["wrapper"] = wrapper["wrapper"].clone());
    let text = r#"sh ../ask.sh; echo > own; echo > ../outside; echo '{"input": 7, "output": 0}' > $STIPEND_USAGE_FILE"#;
    rig.write_toml("inside/w.toml", &script(text, json!({})));
    let result = rig.stipend(&["run", "inside/w.toml", "--json"]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], 200);
    assert_eq!(result["usage"]["tokens"]["input"], rig.mock.bill().input + 7);
    assert!(rig.path("inside/own").exists() && !rig.path("outside").exists());
}
