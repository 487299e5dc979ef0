//! Replies that an interrupted attempt had paid for.

use rustix::process::Signal;
use serde_json::json;

use crate::support::*;

#[test]
fn a_crash_or_a_cancel_costs_no_reply_twice() {
    for (signal, stream) in [(Signal::KILL, false), (Signal::KILL, true), (Signal::TERM, true)] {
        let rig = Metered::new(json!({ "replies": [{ "text": "one" }, { "text": "two" }, { "text": "three" }] }));
        let ask = json!({ "http": rig.request("the same", 50, stream) });
        let run = rig.launch("r", &calling(json!({ "cost": 1 }), json!([ask, ask, at_first(stall()), ask])), &[]);
        until_stalled(&rig, "r", 1);
        run.signal(signal);
        run.wait();
        let result = rig.resume("r", &[]).json(0);
        for (body, text) in column(&result["tasks"]["t"]["output"], "body").into_iter().zip(["one", "two", "three"]) {
            assert_says(body, &[text]);
        }
        assert_has(&result["usage"], json!({ "attempts": 2, "requests": 3 }));
        rig.assert_exact(&result["usage"]);
    }
}

#[test]
fn replies_outlast_several_budget_stops_and_a_truncated_one_is_asked_again() {
    let rig = Metered::new(json!({ "default": { "output": 40 } }));
    let steps = json!(["a", "b", "c"].map(|prompt| rig.ask(prompt, 50)));
    rig.run("r", &calling(json!({ "output": 60 }), steps), &[]).exits(3);
    rig.resume("r", &["--budget", "output=130"]).exits(3);
    let result = rig.resume("r", &["--budget", "output=500"]).json(0);
    let asked = rig.mock.calls().into_iter().map(|call| call.json()["messages"][0]["content"].clone());
    assert_eq!(asked.collect::<Vec<_>>(), ["a", "b", "b", "c", "c"]);
    rig.assert_exact(&result["usage"]);
}

#[test]
fn an_error_or_another_body_is_not_answered_from_the_ledger() {
    let rig = Metered::new(json!({ "replies": [{ "status": 500 }] }));
    let steps = json!([rig.ask("fails at first", 50), rig.ask("attempt {attempt}", 50), at_first(stall())]);
    let run = rig.launch("r", &calling(json!({ "cost": 1 }), steps), &[]);
    until_stalled(&rig, "r", 1);
    run.crash();
    let result = rig.resume("r", &[]).json(0);
    assert_has(&result["tasks"]["t"]["output"], json!([{ "status": 200 }, { "status": 200 }]));
    assert_eq!(rig.mock.calls().len(), 4);
}

#[test]
fn a_retry_a_new_round_and_a_redo_ask_anew() {
    let rig = Metered::new(json!({}));
    let ends = |attempt: u32, step| json!({ "when": { "attempts": [attempt], "steps": [step] } });
    let steps = json!([
        rig.ask("hi", 50),
        ends(1, json!({ "fail": {} })),
        ends(2, json!("trap")),
        ends(3, judged(json!({ "accept": false }))),
        judged(json!({ "accept": true })),
    ]);
    let task = json!({ "retry": { "attempts": 3, "delay": "0s" }, "loop": { "check": "puppet.wasm" } });
    rig.run("r", &under(json!({ "cost": 1 }), solo(with(caller(steps), task))), &[]).exits(0);
    assert_has(&rig.resume("r", &["--redo", "t"]).json(0)["usage"], json!({ "attempts": 5, "requests": 5 }));
    assert_eq!(rig.mock.bill().requests, 5);
}

#[test]
fn one_elements_replies_answer_no_other() {
    let rig = Metered::new(json!({}));
    let element = json!([rig.ask("the same", 50), at_first(stall())]);
    let task = json!({ "providers": ["mock"], "each": [element, [rig.ask("the same", 50)]] });
    let run = rig.launch("r", &with(under(json!({ "cost": 1 }), solo(task)), json!({ "concurrency": 1 })), &[]);
    until_stalled(&rig, "r", 1);
    run.crash();
    let items = json!([{ "usage": { "requests": 1 } }, { "usage": { "requests": 1 } }]);
    assert_has(&rig.resume("r", &[]).json(0)["tasks"]["t"]["items"], items);
}
