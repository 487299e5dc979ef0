//! Approvals and questions.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stipend_tests::until;

use crate::support::*;

fn gated(keys: Value) -> Value {
    with(json!({ "component": "puppet.wasm", "input": "the post", "approval": "Publish?" }), keys)
}

fn interactive(keys: Value) -> Value {
    solo(json!({ "interactive": true }), keys)
}

fn asks(number: u64, task: &str, kind: &str) -> Value {
    json!({ "status": "paused", "questions": [{ "number": number, "task": task, "kind": kind }] })
}

/// A task that runs for as long as the mock holds its reply.
fn busy() -> Value {
    json!({ "agent": { "model": "mock/big" } })
}

#[test]
fn a_task_waits_for_approval_while_others_go_on_and_going_on_is_no_resume() {
    let rig = Rig::new(json!([]));
    rig.configure(|settings| settings["notify"] = json!({ "command": ["sh", "-c", "cat >> events.jsonl"] }));
    let tasks = json!({ "t": gated(json!({})), "free": { "component": "puppet.wasm" }, "next": { "component": "puppet.wasm", "after": ["t"] } });
    let paused = rig.run("r", &workflow(tasks), &["--budget", "resumes=0"]).json(4);
    assert_has(&paused, asks(1, "t", "approval"));
    assert_has(
        &paused["tasks"],
        json!({ "t": { "status": "paused" }, "free": { "status": "done" }, "next": { "status": "waiting" } }),
    );
    assert_says(&rig.shell(r#""$STIPEND" status r 2>&1"#), &["Publish?", "the post"]);
    assert_has(&rig.read("events.jsonl").parse().unwrap(), json!({ "kind": "paused", "run": "r" }));
    assert_has(&rig.resume("r", &[]).json(4), json!({ "resumes": 0 }));
    rig.reply("answer", 1, &["yes"]).refused(&["stipend approve"]);
    rig.reply("approve", 2, &[]).refused(&["no question 2"]);

    let done = rig.reply("approve", 1, &[]).json(0);
    assert_has(
        &done,
        json!({ "resumes": 0, "invocations": [{}], "usage": { "attempts": 3 }, "tasks": { "next": { "status": "done" } } }),
    );
    assert_eq!(rig.reply("approve", 1, &[]).json(0), done);
    rig.reply("reject", 1, &[]).refused(&["already has another reply"]);
}

#[test]
fn a_rejected_task_fails_unrun_and_a_resume_or_a_redo_asks_again() {
    let rig = Rig::new(json!([]));
    rig.run("r", &workflow(json!({ "t": gated(json!({ "input": "long ".repeat(20_000) })) })), &[]).exits(4);
    let failed = rig.reply("reject", 1, &["--reason", "Not before Monday"]).json(1);
    assert_has(&failed, json!({ "errors": [{ "kind": "rejected" }], "usage": { "attempts": 0 } }));
    assert_says(&failed["errors"].to_string(), &["Not before Monday"]);
    assert_has(&rig.resume("r", &[]).json(4), asks(2, "t", "approval"));
    rig.reply("approve", 2, &[]).exits(0);
    assert_has(&rig.resume("r", &["--redo", "t"]).json(4), asks(3, "t", "approval"));
}

#[test]
fn a_tool_runs_only_for_the_call_that_was_approved() {
    let site = Site::new(json!([]));
    let visit = call("work", json!([site.visit()]));
    let rig = Rig::new(json!([visit, visit, say("done")])).near(&site);
    let workflow = solo(json!({ "tools": { "work": site.tool(json!({ "approval": true })) } }), json!({}));
    let paused = rig.run("r", &workflow, &[]).json(4);
    assert_says(&paused["questions"].to_string(), &["`work`", "/responses"]);
    assert_eq!(site.visits(), 0);
    for _twice in 0..2 {
        assert_has(&rig.reply("approve", 1, &[]).json(4), asks(2, "t", "approval"));
    }
    let done = rig.reply("reject", 2, &["--reason", "Once is enough"]).json(0);
    assert_says(&rig.last_words()[2], &["Once is enough"]);
    assert_has(&done, json!({ "resumes": 0, "usage": { "attempts": 3, "requests": 3, "tool_calls": 1 } }));
    assert_eq!(site.visits(), 1);
    rig.assert_billed(&done);
}

#[test]
fn each_further_turn_is_an_attempt_with_fresh_turn_limits() {
    let rig = Rig::new(json!([ask("Which city?"), ask("Which day?"), say("done")]));
    let paused = rig.run("r", &interactive(json!({ "turn": { "requests": 1 } })), &["--budget", "attempts=2"]).json(4);
    assert_has(&paused["questions"], json!([{ "kind": "question", "text": "Which city?" }]));
    rig.reply("approve", 1, &[]).refused(&["stipend answer"]);
    rig.reply("answer", 1, &[&"long ".repeat(20_000)]).refused(&["at most"]);
    assert_has(&rig.reply("answer", 1, &["Oslo"]).json(4), asks(2, "t", "question"));
    rig.reply("answer", 1, &["Bergen"]).refused(&["another reply"]);
    let stopped = rig.reply("answer", 2, &["Monday"]).json(3);
    assert_has(&stopped, json!({ "resumes": 0, "errors": [{ "dimension": "attempts" }] }));
    let done = rig.resume("r", &["--budget", "attempts=3"]).json(0);
    assert_eq!(rig.last_words(), ["Go.", "Oslo", "Monday"]);
    rig.assert_billed(&done);
}

#[test]
fn a_subagents_question_pauses_the_task_and_nothing_is_paid_twice() {
    let rig = Rig::new(json!([
        call("helper", json!({ "prompt": "Plan." })),
        ask("Which city?"),
        held(say("lost")),
        say("plan"),
        say("done")
    ]));
    let helper = json!({ "description": "Helps.", "agent": { "model": "mock/sub", "interactive": true } });
    rig.run("r", &solo(json!({ "tools": { "helper": helper } }), json!({})), &[]).exits(4);
    rig.crash_at(rig.start(&["answer", "r", "1", "Oslo"]), 3);
    let done = rig.resume("r", &[]).json(0);
    assert_eq!(rig.last_words(), ["Go.", "Plan.", "Oslo", "Oslo", "plan"]);
    assert_has(&done["usage"], json!({ "attempts": 3, "tool_calls": 1 }));
    rig.assert_covers(&done, 1);
}

#[test]
fn the_elements_of_an_approved_batch_ask_apart() {
    let rig = Rig::new(json!([with(ask("Why?"), json!({ "contains": "Go." }))]));
    rig.run("r", &interactive(json!({ "each": ["a", "b"], "approval": true })), &[]).exits(4);
    assert_has(&rig.reply("approve", 1, &[]).json(4)["questions"], json!([{ "number": 2 }, { "number": 3 }]));
    assert_has(&rig.resume("r", &[]).json(4), json!({ "resumes": 0 }));
    assert_has(&rig.reply("answer", 3, &["Because."]).json(4)["questions"], json!([{ "number": 2 }]));
    let done = rig.reply("reject", 2, &[]).json(0);
    assert_has(&done["usage"], json!({ "attempts": 4, "requests": 4 }));
    rig.assert_billed(&done);
}

#[test]
fn a_live_run_takes_a_reply_from_another_process() {
    let rig = Rig::always(held(say("late")));
    let running = rig.launch("r", &workflow(json!({ "t": gated(json!({})), "busy": busy() })), &[]);
    until(|| rig.status("r")["questions"].is_array());
    assert_has(&rig.reply("approve", 1, &[]).json(0), json!({ "status": "running" }));
    until(|| rig.status("r")["tasks"]["t"]["status"] == "done");
    rig.reply("approve", 1, &[]).exits(0);
    rig.reply("reject", 1, &[]).refused(&["another reply"]);
    rig.mock.release();
    assert_has(&running.wait().json(0)["usage"], json!({ "attempts": 2 }));
}

#[test]
fn replies_sent_at_once_run_the_task_once() {
    let rig = Rig::new(json!([ask("Which city?")]));
    rig.run("r", &interactive(json!({})), &[]).exits(4);
    for running in [(); 4].map(|()| rig.start(&["answer", "r", "1", "Oslo"])) {
        running.wait().exits(0);
    }
    assert_has(&rig.status("r"), json!({ "status": "done", "usage": { "attempts": 2, "requests": 2 } }));
}

#[test]
fn a_question_expires_at_once_in_a_live_run() {
    let rig = Rig::always(held(say("late"))).impatient();
    let tasks = json!({ "t": gated(json!({ "answer_within": "100ms" })), "busy": busy() });
    assert_has(&rig.run("r", &workflow(tasks), &[]).json(1), json!({ "errors": [{ "kind": "expired", "task": "t" }] }));
    rig.reply("approve", 1, &[]).refused(&["no longer open"]);
}

#[test]
fn a_paused_run_uses_no_time_and_takes_no_reply_too_late() {
    const WITHIN: Duration = Duration::from_secs(3);
    let (patient, late, unanswered) = (Rig::new(json!([])), Rig::new(json!([])), Rig::new(json!([ask("Which?")])));
    let before =
        patient.run("r", &workflow(json!({ "t": gated(json!({})) })), &[]).json(4)["usage"]["time"].as_u64().unwrap();
    late.run("r", &workflow(json!({ "t": gated(json!({ "answer_within": "3s" })) })), &[]).exits(4);
    unanswered.run("r", &interactive(json!({ "answer_within": "3s" })), &[]).exits(4);
    let paused = Instant::now();
    until(|| paused.elapsed() > WITHIN);

    let expired = json!({ "resumes": 0, "errors": [{ "kind": "expired" }] });
    assert_has(&late.reply("approve", 1, &[]).json(1), with(expired.clone(), json!({ "usage": { "attempts": 0 } })));
    assert_has(&unanswered.resume("r", &[]).json(1), expired);
    assert_has(&unanswered.resume("r", &[]).json(4), asks(2, "t", "question"));
    assert_eq!(unanswered.mock.bill().requests, 1);

    let approved = Instant::now();
    let after = patient.reply("approve", 1, &[]).json(0)["usage"]["time"].as_u64().unwrap();
    assert!(u128::from(after - before) <= approved.elapsed().as_millis());
}

#[test]
fn a_paused_run_can_be_cancelled_and_resumed_to_the_same_question() {
    let rig = Rig::new(json!([ask("Which city?")]));
    rig.run("r", &interactive(json!({})), &[]).exits(4);
    rig.stipend(&["cancel", "r"]).exits(0);
    assert_has(&rig.status("r"), json!({ "status": "cancelled", "questions": null }));
    rig.reply("answer", 1, &["Oslo"]).refused(&["no longer open"]);
    assert_has(&rig.resume("r", &[]).json(4), with(asks(1, "t", "question"), json!({ "resumes": 1 })));
    assert_has(&rig.reply("answer", 1, &["Oslo"]).json(0)["usage"], json!({ "attempts": 2, "requests": 2 }));
}

#[test]
fn an_approval_is_for_the_input_that_was_shown() {
    let rig = Rig::new(json!([]));
    let failing = gated(json!({ "input": [{ "fail": { "retryable": false } }] }));
    rig.run("r", &workflow(json!({ "t": failing })), &[]).exits(4);
    rig.reply("approve", 1, &[]).exits(1);
    rig.resume("r", &[]).exits(1);
    rig.write_toml("r.toml", &workflow(json!({ "t": gated(json!({})) })));
    assert_has(&rig.resume("r", &["--workflow", "r.toml"]).json(4), asks(2, "t", "approval"));
}

#[test]
fn a_reply_that_cannot_go_on_is_kept_and_says_so() {
    let rig = Rig::new(json!([ask("Which city?"), say("done")]));
    rig.run("r", &interactive(json!({})), &[]).exits(4);
    rig.write("empty.toml", "");
    rig.reply("answer", 1, &["Oslo", "--config", "empty.toml"]).refused(&["The reply is kept", "stipend resume r"]);
    assert_says(&rig.shell(r#""$STIPEND" status r 2>&1"#), &["stipend resume r"]);
    assert_has(&rig.resume("r", &[]).json(0), json!({ "resumes": 0 }));
    assert_eq!(rig.last_words(), ["Go.", "Oslo"]);
}

#[test]
fn the_time_that_a_run_waited_is_not_part_of_its_age() {
    let rig = Rig::new(json!([]));
    rig.run("r", &workflow(json!({ "t": gated(json!({})) })), &[]).exits(4);
    std::thread::sleep(Duration::from_secs(5));
    rig.reply("approve", 1, &[]).exits(0);
    assert_says(&rig.stipend(&["purge", "--older-than", "5s"]).exits(0).stdout, &["0 runs"]);
}

#[test]
fn a_test_case_does_not_pass_by_waiting_for_a_person() {
    let rig = Rig::new(json!([]));
    rig.write_toml("workflow.toml", &interactive(json!({})));
    rig.write_toml(
        "cases.toml",
        &json!({ "case": [{ "name": "asks", "replies": [ask("Which city?")], "output": "never this" }] }),
    );
    assert_says(&rig.stipend(&["test"]).exits(1).stdout, &["waits for a person", "Which city?"]);
}
