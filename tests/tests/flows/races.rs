//! Races, with the puppet as their check.

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::support::*;

/// A workflow whose task `t` races candidates `a`, `b` and so on, which do these steps.
fn race(budget: Value, rules: Value, entrants: &[Value]) -> Value {
    let candidates = entrants.iter().zip('a'..).map(|(steps, key)| puppet(json!({ "key": key, "input": steps })));
    let rules = with(json!({ "check": "puppet.wasm" }), rules);
    json!({ "tasks": { "t": { "budget": budget, "race": rules, "candidates": candidates.collect::<Value>() } } })
}

fn scoring(score: f64) -> Value {
    json!([judged(json!({ "accept": true, "score": score }))])
}

fn rejected() -> Value {
    json!([judged(json!({ "accept": false, "feedback": "dull", "score": 99 }))])
}

fn standings(result: &Value) -> Vec<&str> {
    column(&result["tasks"]["t"]["candidates"], "status")
}

#[test]
fn the_first_accepted_wins_and_the_interrupted_still_pay() {
    let script = json!({ "default": { "output": 30, "hold_after": 0 } });
    let (rig, gate) = (Metered::new(script.clone()), Metered::new(script));
    rig.configure(|settings| settings["egress"] = json!({ "private": [gate.mock.address()] }));
    let winner = json!([gate.ask("wait", 50), judged(json!({ "accept": true }))]);
    let entrants = [json!([rig.ask("slow", 50)]), rejected(), json!(["trap"]), winner, scoring(1.0)];
    let mut workflow = race(json!({ "output": 500 }), json!({}), &entrants);
    workflow["tasks"]["t"]["providers"] = json!(["mock"]);
    workflow["tasks"]["t"]["allow"] = json!([gate.mock.url()]);
    let run = rig.launch("r", &workflow, &[]);
    rig.until_billed(1);
    gate.mock.release();
    until(|| rig.status("r")["tasks"]["t"]["status"] == "done");
    rig.mock.release();
    let result = run.wait().json(0);
    assert_eq!(standings(&result), ["cancelled", "rejected", "failed", "winner", "skipped"]);
    assert_has(&result, json!({ "errors": [], "tasks": { "t": { "output": [{ "return": { "accept": true } }] } } }));
    rig.assert_exact(&result["tasks"]["t"]["usage"]);
    assert_eq!(standings(&rig.status("r")), standings(&result));
}

#[test]
fn the_best_accepted_wins_and_the_earlier_on_a_tie() {
    let entrants = [scoring(-1.0), rejected(), scoring(2.5), scoring(2.5), json!([judged(json!({ "accept": true }))])];
    let result =
        Project::new().run("r", &race(json!({ "attempts": 5 }), json!({ "pick": "best" }), &entrants), &[]).json(0);
    assert_eq!(standings(&result), ["rejected", "rejected", "winner", "rejected", "rejected"]);
}

#[test]
fn the_attempts_limit_only_keeps_further_candidates_from_starting() {
    let project = Project::new();
    for (pick, concurrency) in [("first", 1), ("first", 3), ("best", 1), ("best", 3)] {
        let rules = json!({ "pick": pick, "concurrency": concurrency });
        let workflow = race(json!({ "attempts": 1 }), rules, &[scoring(1.0), scoring(2.0), scoring(3.0)]);
        let result = project.run(&format!("{pick}{concurrency}"), &workflow, &[]).json(0);
        assert_eq!((standings(&result), &result["errors"]), (vec!["winner", "skipped", "skipped"], &json!([])));
    }
}

#[test]
fn without_a_winner_the_error_says_why() {
    let (project, one_by_one) = (Project::new(), json!({ "concurrency": 1 }));
    let entrants = [rejected(), json!([{ "fail": { "message": "no idea" } }])];
    let lost = project.run("lost", &race(json!({ "attempts": 2 }), json!({}), &entrants), &[]).json(1);
    assert_error(&lost, "no-winner", &["dull", "no idea"]);
    let still_lost = project.resume("lost", &[]).json(1);
    assert_error(&still_lost, "no-winner", &["dull", "no idea"]);
    assert_eq!(standings(&still_lost), ["rejected", "failed"]);

    let costly_check = json!([{ "return": [{ "report": { "output": 10 } }, { "return": { "accept": true } }] }]);
    let spent =
        project.run("spent", &race(json!({ "output": 10 }), one_by_one, &[costly_check, scoring(1.0)]), &[]).json(3);
    assert_has(&spent["errors"], json!([{ "kind": "budget-exceeded", "scope": "task", "dimension": "output" }]));
    assert_eq!((standings(&spent), &spent["tasks"]["t"]["status"]), (vec!["cancelled", "skipped"], &json!("failed")));
    assert_eq!(project.resume("spent", &["--budget", "output=900"]).json(3)["usage"]["attempts"], 1);
}

#[test]
fn a_best_race_that_runs_out_keeps_the_best_so_far() {
    let entrants = [scoring(1.0), json!([{ "report": { "output": 10 } }]), scoring(2.0)];
    let workflow = race(json!({ "output": 10 }), json!({ "pick": "best", "concurrency": 1 }), &entrants);
    assert_eq!(standings(&Project::new().run("r", &workflow, &[]).json(0)), ["winner", "cancelled", "skipped"]);
}

#[test]
fn a_resumed_race_keeps_its_verdicts_and_its_budget() {
    let project = Project::new();
    let stalls = json!([at_first(stall()), judged(json!({ "accept": true, "score": 1 }))]);
    let workflow = |attempts| {
        let entrants = [scoring(5.0), rejected(), json!(["trap"]), stalls.clone(), scoring(9.0)];
        race(json!({ "attempts": attempts }), json!({ "pick": "best", "concurrency": 1 }), &entrants)
    };
    let run = project.launch("r", &workflow(5), &[]);
    until_stalled(&project, "r", 1);
    run.crash();
    project.write_toml("richer.toml", &workflow(6));
    project.resume("r", &["--workflow", "richer.toml"]).refused(&["race `t` keeps the budget"]);
    let result = project.resume("r", &[]).json(0);
    assert_eq!(standings(&result), ["winner", "rejected", "failed", "rejected", "skipped"]);
    assert_has(
        &result["tasks"]["t"]["candidates"],
        json!({ "a": { "usage": { "attempts": 1 } }, "d": { "usage": { "attempts": 2 } } }),
    );
}

#[test]
fn a_faulty_race_is_refused() {
    let (project, a) = (Project::new(), puppet(json!({ "key": "a" })));
    for (keys, cause) in [
        (json!({ "budget": {} }), "needs its own `budget`"),
        (json!({ "candidates": [a, a] }), "two candidates are called `a`"),
        (json!({ "candidates": [], "race": {} }), "1 to 256"),
        (json!({ "race": { "pick": "bets" } }), "did you mean `best`"),
        (json!({ "race": { "check": "absent.wasm" } }), "absent.wasm"),
        (json!({ "retry": { "attempts": 2 } }), "one attempt each"),
    ] {
        let task = with(json!({ "budget": { "attempts": 1 }, "candidates": [a] }), keys);
        project.run("r", &json!({ "tasks": { "t": task } }), &[]).refused(&["r.toml:", cause]);
    }
}
