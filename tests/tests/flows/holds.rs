//! Holding, waiting and clamping, under a task's, a run's and an account's budget.

use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::until;

use crate::support::*;

fn parallel(rig: &Metered, count: u32, bound: u64) -> Value {
    json!([{ "http": with(rig.request("number {n}", bound, false), json!({ "parallel": count, "check": true })) }])
}

#[test]
fn requests_wait_for_holds_and_are_not_refused_for_them() {
    let rig = Metered::new(json!({ "default": { "output": 10, "hold_after": 0 } }));
    let run = rig.launch("r", &calling(json!({ "output": 350 }), parallel(&rig, 20, 100)), &[]);
    rig.until_billed(3);
    assert_eq!((open_holds(&rig), &rig.status("r")["usage"]["requests"]), (3, &json!(0)));
    rig.mock.release();
    rig.assert_exact(&run.wait().json(0)["usage"]);
    assert!(rig.mock.calls().iter().all(|call| call.json()["max_tokens"] == 100), "none was clamped");
    assert_eq!(rig.mock.bill().requests, 20);
}

#[test]
fn waiting_for_a_hold_is_not_idleness() {
    let rig = Metered::new(json!({ "default": { "output": 10, "hold_after": 0 } }));
    rig.stipend(&["account", "set", "acme", "output=150"]).exits(0);
    let asker = caller(json!([rig.ask("hi", 100)]));
    let first = rig.launch("first", &solo(asker.clone()), &["--account", "acme"]);
    rig.until_billed(1);
    // `clock` goes idle only after `waiter` has been silent for longer than its own limit.
    let tasks = json!({
        "waiter": with(asker, json!({ "idle": "3s" })),
        "clock": puppet(json!({ "input": stall(), "idle": "4s" })),
    });
    let second = rig.launch("second", &json!({ "stop_on_error": false, "tasks": tasks }), &["--account", "acme"]);
    until(|| rig.stipend(&["logs", "second", "clock", "--account", "acme"]).stdout.contains("idle"));
    rig.mock.release();
    first.wait().exits(0);
    assert_eq!(column(&second.wait().json(1)["tasks"], "status"), ["done", "failed"]);
}

#[test]
fn a_clamp_that_bites_ends_the_task_and_one_that_does_not_is_harmless() {
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        let rig = Metered::speaking(dialect, json!({ "replies": [{ "output": 30 }, { "output": 500 }] }));
        let ask = json!({ "http": rig.request("hi", 1000, stream) });
        let result = rig.run("r", &calling(json!({ "output": 100 }), json!([ask, ask])), &[]).json(3);
        let error = json!({ "kind": "budget-exceeded", "scope": "run", "dimension": "output", "observed": 100 });
        assert_has(&result, json!({ "errors": [error], "tasks": { "t": { "status": "cancelled", "output": null } } }));
        assert_eq!(rig.mock.bill().requests, 2);
        rig.assert_exact(&result["usage"]);
    }
}

#[test]
fn a_guest_cannot_finish_on_the_start_of_a_truncated_answer() {
    let rig = Metered::new(json!({ "default": { "output": 500, "hold_after": 3 } }));
    let request = with(rig.request("hi", 1000, true), json!({ "read": "first" }));
    let steps = json!([{ "http": request }, { "progress": "stalled" }, { "return": "half an answer" }]);
    let run = rig.launch("r", &calling(json!({ "cost": "0.005" }), steps), &[]);
    until_stalled(&rig, "r", 1);
    rig.mock.release();
    let result = run.wait().json(3);
    assert_has(&result["tasks"]["t"], json!({ "status": "cancelled", "output": null }));
    assert_error(&result, "budget-exceeded", &["cut short"]);
}

#[test]
fn a_refusal_lets_running_attempts_go_on_and_starts_nothing() {
    let rig = Metered::new(json!({ "replies": [{ "contains": "slow", "output": 5, "hold_after": 0 }] }));
    let tasks = json!({
        "slow": caller(json!([rig.ask("slow", 10)])),
        "greedy": caller(json!([{ "http": with(rig.request("{pad}", 10, false), json!({ "pad": 100_000 })) }])),
        "later": puppet(json!({ "after": ["slow"] })),
    });
    let run = rig.launch("r", &under(json!({ "input": 5000, "cost": 1 }), json!({ "tasks": tasks })), &[]);
    until(|| rig.status("r")["tasks"]["greedy"]["status"] == "cancelled");
    rig.mock.release();
    let result = run.wait().json(3);
    assert_eq!(column(&result["tasks"], "status"), ["done", "cancelled", "cancelled"]);
    assert_has(&result, json!({ "usage": { "requests": 1 }, "errors": [{ "task": "greedy", "dimension": "input" }] }));
}

#[test]
fn a_long_prompt_is_counted_before_it_is_refused() {
    for dialect in DIALECTS {
        let rig = Metered::speaking(dialect, json!({}));
        let request = with(rig.request("{pad}", 20, false), json!({ "pad": 20_000 }));
        let result = rig.run("r", &calling(json!({ "tokens": 6000 }), json!([{ "http": request }])), &[]).json(0);
        assert_eq!(result["usage"]["requests"], 1);
        rig.assert_exact(&result["usage"]);
    }
}

#[test]
fn exactly_as_many_requests_as_the_limit_are_sent() {
    let rig = Metered::new(json!({}));
    rig.run("exact", &calling(json!({ "requests": 5 }), parallel(&rig, 5, 20)), &[]).exits(0);
    let result = rig.run("over", &calling(json!({ "requests": 5 }), parallel(&rig, 9, 20)), &[]).json(3);
    assert_has(&result, json!({ "errors": [{ "dimension": "requests", "limit": 5, "observed": 5 }] }));
    rig.run("none", &calling(json!({ "requests": 0 }), parallel(&rig, 1, 20)), &[]).exits(3);
    assert_eq!(rig.mock.bill().requests, 10);
}

#[test]
fn a_tasks_own_budget_ends_that_task_alone_and_without_a_retry() {
    let rig = Metered::new(json!({ "default": { "output": 40 } }));
    let limited = json!({ "budget": { "output": 100 }, "retry": { "attempts": 3 } });
    let tasks =
        json!({ "limited": with(caller(parallel(&rig, 9, 50)), limited), "free": caller(parallel(&rig, 9, 50)) });
    let result = rig.run("r", &json!({ "stop_on_error": false, "budget": { "cost": 1 }, "tasks": tasks }), &[]).json(3);
    assert_eq!(column(&result["tasks"], "status"), ["failed", "done"]);
    assert_has(&result["errors"], json!([{ "scope": "task", "task": "limited" }]));
    assert_has(&result["tasks"]["limited"]["usage"], json!({ "attempts": 1, "tokens": { "output": 100 } }));
    rig.assert_exact(&result["usage"]);
}

#[test]
fn processes_under_one_account_share_its_cap() {
    let rig = Metered::new(json!({ "default": { "output": 100 }, "faults": { "seed": 1, "max_delay": "10ms" } }));
    rig.stipend(&["account", "set", "acme", "cost=0.05"]).exits(0);
    let runs = ["acme/a", "acme/b", "acme/c"].map(|account| {
        rig.stipend(&["account", "set", account, "cost=1"]).exits(0);
        rig.launch(&account[5..], &solo(caller(parallel(&rig, 40, 120))), &["--account", account])
    });
    for run in runs {
        assert_has(&run.wait().json(3)["errors"], json!([{ "scope": "account", "dimension": "cost" }]));
    }
    let usage = &rig.stipend(&["account", "show", "acme", "--json"]).json(0)["usage"];
    rig.assert_exact(usage);
    assert!((Money::from_cents(4)..=Money::from_cents(5)).contains(&cost(usage)), "{usage}");
}

#[test]
fn a_dead_processs_holds_are_charged_and_block_nobody() {
    let rig = Metered::new(json!({ "default": { "output": 10 }, "replies": [{ "output": 10, "hold_after": 0 }] }));
    rig.stipend(&["account", "set", "acme", "output=150"]).exits(0);
    let workflow = solo(caller(json!([rig.ask("hi", 100)])));
    let doomed = rig.launch("doomed", &workflow, &["--account", "acme"]);
    rig.until_billed(1);
    let waiter = rig.launch("waiter", &workflow, &["--account", "acme"]);
    until(|| rig.stipend(&["status", "waiter", "--account", "acme"]).code == Some(0));
    doomed.crash();
    waiter.wait().exits(0);
    assert_eq!(rig.mock.calls().last().unwrap().json()["max_tokens"], 50);
    let account = rig.stipend(&["account", "show", "acme", "--json"]).json(0);
    assert_has(&account["usage"], json!({ "requests": 2, "estimated_requests": 1, "tokens": { "output": 110 } }));
    assert_eq!(open_holds(&rig), 0);
}
