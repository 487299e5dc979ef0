//! Going on from the last entry: after a crash, a top-up, a cancel or a redo.

use rustix::process::Signal;
use serde_json::json;
use stipend_tests::until;

use crate::support::*;

#[test]
fn a_crash_at_any_request_repeats_only_that_request() {
    for (api, lost) in APIS.into_iter().zip(0..) {
        let site = Site::new(json!([]));
        let visit = call("work", json!([site.visit()]));
        let mut replies = vec![visit.clone(), visit, say("done")];
        replies.insert(lost, held(say("lost")));
        let rig = Rig::speaking(api, json!({ "replies": replies })).near(&site);
        let workflow = solo(json!({ "tools": { "work": site.tool(json!({})) } }), json!({}));
        rig.crash_at(rig.launch("r", &workflow, &[]), lost as u64 + 1);

        let result = rig.resume("r", &[]).json(0);
        assert_has(&result["usage"], json!({ "attempts": 2, "requests": 4, "tool_calls": 2 }));
        assert_has(&result["tasks"]["t"], json!({ "output": "done" }));
        assert_eq!((site.visits(), &rig.requests()[lost]), (2, &rig.requests()[lost + 1]));
        rig.assert_covers(&result, 1);
    }
}

#[test]
fn an_interrupted_tool_with_effects_needs_leave_and_its_finished_sibling_does_not_run_again() {
    for idempotent in [false, true] {
        let site = Site::new(json!([{}, held(json!({}))]));
        let visit = json!({ "name": "work", "arguments": [site.visit()] });
        let rig = Rig::new(json!([{ "tool_calls": [visit, visit] }, say("done")])).near(&site);
        let tools = json!({ "tools": { "work": site.tool(json!({ "idempotent": idempotent })) } });
        let running = rig.launch("r", &solo(tools, json!({})), &[]);
        until(|| site.visits() == 2);
        running.crash();

        if !idempotent {
            rig.resume("r", &[]).refused(&["t/work", "--replay"]);
        }
        let result = rig.resume("r", if idempotent { &[] } else { &["--replay"] }).json(0);
        assert_eq!((site.visits(), rig.mock.bill().requests), (3, 2));
        rig.assert_billed(&result);
    }
}

#[test]
fn top_ups_one_request_at_a_time_pay_for_nothing_twice() {
    let site = Site::new(json!([]));
    let rig =
        Rig::new(json!([with(call("work", json!([site.visit()])), json!({ "times": 3 })), say("done")])).near(&site);
    rig.run("r", &solo(json!({ "tools": { "work": site.tool(json!({})) } }), json!({})), &["--budget", "requests=1"])
        .exits(3);
    rig.resume("r", &[]).exits(3);
    rig.resume("r", &["--budget", "requests=2"]).exits(3);
    rig.resume("r", &["--budget", "requests=3"]).exits(3);
    let result = rig.resume("r", &["--budget", "requests=4"]).json(0);
    assert_eq!((site.visits(), rig.mock.bill().requests), (3, 4));
    rig.assert_billed(&result);
}

#[test]
fn a_reply_that_reached_a_limit_is_used_after_the_top_up() {
    let rig = Rig::new(json!([with(work("a"), json!({ "input": 9000 })), say("done")]));
    let stopped = rig.run("r", &plain(), &["--budget", "input=9000"]).json(3);
    assert_has(&stopped["usage"], json!({ "requests": 1, "tokens": { "input": 9000 } }));
    let result = rig.resume("r", &["--budget", "input=90000"]).json(0);
    assert_eq!(rig.last_words(), ["Go.", "a"]);
    rig.assert_billed(&result);
}

#[test]
fn a_reply_that_reached_the_turns_limit_is_used_by_the_next_turn() {
    let rig = Rig::new(json!([with(work("a"), json!({ "input": 9000 })), say("done")]));
    rig.run("r", &solo(json!({}), json!({ "turn": { "tokens": 9000 } })), &[]).exits(3);
    let result = rig.resume("r", &[]).json(0);
    assert_eq!(rig.last_words(), ["Go.", "a"]);
    rig.assert_billed(&result);
}

#[test]
fn a_reply_that_the_budget_cut_short_is_asked_for_again() {
    let rig = Rig::always(json!({ "text": "a long answer", "output": 300 }));
    assert_has(&rig.run("r", &plain(), &["--budget", "output=100"]).json(3)["tasks"]["t"], json!({ "output": null }));
    let result = rig.resume("r", &["--budget", "output=9000"]).json(0);
    assert_has(&result["usage"], json!({ "requests": 2, "tokens": { "output": 400 } }));
    rig.assert_billed(&result);
}

#[test]
fn a_reply_that_comes_after_a_cancel_is_kept_for_the_resume() {
    let rig = Rig::new(json!([work("a"), held(say("done"))]));
    let running = rig.launch("r", &plain(), &[]);
    until(|| rig.mock.bill().requests == 2);
    running.signal(Signal::TERM);
    until(|| rig.status("r")["tasks"]["t"]["status"] == "cancelled");
    rig.mock.release();
    running.wait().exits(130);
    let result = rig.resume("r", &[]).json(0);
    assert_has(&result, json!({ "usage": { "requests": 2 }, "tasks": { "t": { "output": "done" } } }));
    rig.assert_billed(&result);
}

#[test]
fn a_retry_goes_on_from_the_last_entry() {
    let rig = Rig::new(json!([work("a"), { "status": 503, "times": 3 }, say("done")]));
    let result = rig.run("r", &solo(json!({}), json!({ "retry": { "attempts": 2 } })), &[]).json(0);
    assert_has(&result["usage"], json!({ "attempts": 2, "tool_calls": 1 }));
    assert_eq!(rig.last_words(), ["Go.", "a", "a", "a", "a"]);
    rig.assert_billed(&result);
}

#[test]
fn feedback_continues_the_conversation_and_a_bare_redo_starts_another() {
    let rig = Rig::new(json!([work("a"), say("first"), held(say("lost")), say("second"), say("third")]));
    rig.run("r", &plain(), &[]).exits(0);
    rig.crash_at(rig.start(&["resume", "r", "--redo", "t", "--feedback", "Shorter."]), 3);
    assert_has(&rig.resume("r", &[]).json(0)["tasks"]["t"], json!({ "output": "second" }));
    let said = json!([{ "content": "Go." }, { "role": "assistant" }, { "content": "a" }, { "content": "first" }, { "content": "Shorter." }]);
    assert_has(&rig.requests()[3]["messages"], said);

    let result = rig.resume("r", &["--redo", "t"]).json(0);
    assert_has(&rig.requests()[4]["messages"], json!([{ "content": "Go." }]));
    assert_has(&result["usage"], json!({ "attempts": 4, "tool_calls": 1 }));
    rig.assert_covers(&result, 1);
}

#[test]
fn the_log_shows_the_conversation_as_text() {
    let rig = Rig::new(json!([work("sunny"), say("Take a hat.\u{1b}[2J")]));
    rig.run("r", &plain(), &[]).exits(0);
    let log = rig.stipend(&["logs", "r"]).exits(0).stdout;
    assert_says(&log, &["prompt: Go.", "→ work [", "← work sunny", "mock/m: Take a hat."]);
    assert!(!log.contains('\u{1b}'));
}

#[test]
fn crashes_at_random_moments_each_repeat_at_most_one_request_and_one_call() {
    const STEPS: u64 = 40;
    let (site, mut random) = (Site::new(json!([])), fastrand::Rng::with_seed(7));
    let step = |number: u64| {
        let next = call("work", json!([site.visit(), { "return": format!("<{}>", number + 1) }]));
        with(next, json!({ "contains": format!("<{number}>") }))
    };
    let rig = Rig::new((0..STEPS).map(step).collect()).near(&site);
    let own = json!({ "prompt": "<0>", "tools": { "work": site.tool(json!({ "idempotent": true })) } });
    let (mut running, mut crashes) = (rig.launch("r", &solo(own, json!({})), &["--budget", "cost=9"]), 0);
    loop {
        let moment = rig.mock.bill().requests + random.u64(1..5);
        until(|| rig.mock.bill().requests >= moment || running.has_ended());
        if let Some(code) = running.crash().code {
            break assert_eq!(code, 0);
        }
        (running, crashes) = (rig.start(&["resume", "r"]), crashes + 1);
    }
    let (result, bill) = (rig.status("r"), rig.mock.bill());
    let said = rig.requests().pop().unwrap()["messages"].as_array().unwrap().len() as u64;
    assert_eq!(said, 1 + 2 * STEPS);
    assert!(bill.requests <= STEPS + 1 + crashes && (STEPS..=STEPS + crashes).contains(&site.visits()));
    assert!(result["usage"]["requests"].as_u64().unwrap() >= bill.requests && cost(&result["usage"]) >= bill.cost);
}
