//! `loop`, with the puppet as its own check.

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::*;

fn looped(rounds: u32, keys: Value) -> Value {
    solo(with(json!({ "loop": { "check": "puppet.wasm", "rounds": rounds } }), keys))
}

#[test]
fn feedback_reaches_the_next_round_and_the_accepted_draft_is_the_output() {
    let accepted = json!([{ "report": { "output": 1 } }, { "return": { "accept": true } }]);
    let revised = json!({ "when": { "feedback": true, "steps": [{ "return": accepted }] } });
    let input = json!([{ "report": { "input": 10 } }, revised, judged(json!({ "accept": false, "feedback": "more" }))]);
    let result =
        Project::new().run("r", &under(json!({ "attempts": 2 }), looped(2, json!({ "input": input }))), &[]).json(0);
    let usage = json!({ "attempts": 2, "tokens": { "input": 20, "output": 1 } });
    assert_has(&result["tasks"]["t"], json!({ "output": accepted, "usage": usage }));
}

#[test]
fn rounds_run_out_over_all_resumes_and_are_not_retried() {
    let (project, input) = (Project::new(), json!([judged(json!({ "accept": false, "feedback": "too long" }))]));
    let workflow = looped(3, json!({ "input": input, "retry": { "attempts": 5 } }));
    project.run("r", &workflow, &["--budget", "attempts=2"]).exits(3);
    for _ in 0..2 {
        let result = project.resume("r", &["--budget", "attempts=50"]).json(1);
        assert_error(&result, "rounds-exhausted", &["too long"]);
        assert_has(&result["tasks"]["t"], json!({ "output": null, "usage": { "attempts": 3 } }));
    }
}

#[test]
fn a_resume_re_enters_the_interrupted_phase_in_the_same_round() {
    let (drafts, checks) = (json!({ "report": { "input": 1 } }), json!({ "report": { "output": 1 } }));
    let accept = json!({ "return": { "accept": true } });
    for (input, counts) in [
        (json!([drafts, at_first(stall()), { "return": [checks, accept] }]), json!({ "input": 2, "output": 1 })),
        (json!([drafts, { "return": [checks, at_first(stall()), accept] }]), json!({ "input": 1, "output": 2 })),
    ] {
        let project = Project::new();
        let run = project.launch("r", &looped(1, json!({ "input": input })), &[]);
        until_stalled(&project, "r", 1);
        run.crash();
        assert_eq!(project.status("r")["tasks"]["t"]["output"], Value::Null, "a draft is no output");
        assert_has(&project.resume("r", &[]).json(0)["usage"], json!({ "attempts": 2, "tokens": counts }));
    }
}

#[test]
fn a_check_that_fails_is_retried_on_the_same_draft() {
    let check = json!([at_first(json!(["trap"])), { "return": { "accept": true } }]);
    let keys = json!({ "input": [{ "report": { "input": 1 } }, { "return": check }], "retry": { "attempts": 2 } });
    let result = Project::new().run("r", &looped(1, keys), &[]).json(0);
    assert_has(&result["usage"], json!({ "attempts": 2, "tokens": { "input": 1 } }));
}

#[test]
fn only_a_verdict_is_a_verdict() {
    let project = Project::new();
    for (number, verdict) in
        [json!(true), json!({}), json!({ "accept": "yes" }), json!([true, "", 1])].into_iter().enumerate()
    {
        let result = project.run(&format!("r{number}"), &looped(3, json!({ "input": [judged(verdict)] })), &[]).json(1);
        assert_error(&result, "invalid-output", &["a check must return"]);
    }
}
