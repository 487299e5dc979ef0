//! Usage that is only a lower bound.

use rustix::process::Signal;
use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::*;

fn promising(steps: Value) -> Value {
    task_with(steps, json!({ "reports_usage": true }))
}

fn completeness(result: &Value) -> [bool; 2] {
    ["tokens", "cost"].map(|part| result["usage"][part]["complete"].as_bool().unwrap())
}

#[test]
fn what_follows_depends_on_the_limits() {
    let timed_out = json!({ "timeout": "1s", "retry": { "attempts": 5, "delay": "1ms" } });
    for cause in [
        task(json!([{ "report": { "output": 1, "complete": false } }])),
        promising(json!(1)),
        with(promising(json!([spend(1), on_first_attempt(hang())])), timed_out),
    ] {
        let tasks = json!({ "a": cause, "b": task_with(json!([spend(1)]), json!({ "after": ["a"] })) });
        let budgets = [
            json!({}),
            json!({ "output": 99, "attempts": 9 }),
            json!({ "input": 99 }),
            json!({ "cost": 9, "attempts": 9 }),
        ];
        let project = Project::new();
        let runs =
            [0, 1, 2, 3].map(|at| project.launch(&format!("r{at}"), &flow(budgets[at].clone(), tasks.clone()), &[]));
        let [free, warned, blind, costly] = runs.map(|running| running.wait());

        let (free, warned) = (free.json(0), warned.json(0));
        assert_eq!((completeness(&free), kinds(&free["warnings"])), ([false; 2], vec![]));
        assert_eq!(kinds(&warned["warnings"]), ["usage-incomplete"]);
        for stopped in [blind.json(3), costly.json(3)] {
            assert_eq!((kinds(&stopped["errors"]), attempts(&stopped)), (vec!["usage-unavailable"], 1));
        }
    }
}

#[test]
fn a_promise_is_kept_by_any_report_and_not_broken_by_a_failure() {
    let retry = json!({ "retry": { "attempts": 2, "delay": "1ms" } });
    let tasks = json!({
        "nothing": promising(json!([{ "report": {} }])),
        "repeated": with(promising(json!([spend_once("r", 0), on_first_attempt(json!("trap"))])), retry.clone()),
        "failed": with(promising(json!([on_first_attempt(json!({ "fail": {} })), spend(0)])), retry),
    });
    assert_eq!(completeness(&run(&flow(json!({ "output": 9, "cost": 1 }), tasks), 0)), [true; 2]);
}

#[test]
fn tokens_with_no_price_stop_only_a_cost_limit() {
    let tasks = json!({ "a": task(json!([{ "report": { "output": 1, "model": "unheard-of" } }])) });
    assert_eq!(completeness(&run(&flow(json!({ "output": 9 }), tasks.clone()), 0)), [true, false]);
    assert_eq!(errors(&run(&flow(json!({ "cost": 9, "attempts": 9 }), tasks), 3)), ["usage-unavailable run cost a"]);
}

#[test]
fn a_stop_leaves_it_incomplete_with_one_error() {
    let result = run(&flow(json!({ "output": 5 }), json!({ "a": promising(json!([spend(5)])) })), 3);
    assert_eq!((kinds(&result["errors"]), completeness(&result)), (vec!["budget-exceeded"], [false; 2]));
}

#[test]
fn a_cancel_or_a_crash_leaves_it_incomplete_for_good() {
    for (signal, status) in [(Signal::INT, "cancelled"), (Signal::KILL, "interrupted")] {
        let project = Project::new();
        let workflow =
            flow(json!({ "output": 99 }), json!({ "a": promising(json!([spend(1), on_first_attempt(hang())])) }));
        let running = project.launch_until_spent("r", &workflow, 1);
        running.signal(signal);
        running.wait();
        let stored = project.status("r");
        assert_eq!((&stored["status"], completeness(&stored)), (&json!(status), [false; 2]));
        assert_eq!(project.sh("list --json").json(0)[0]["status"], status);

        let blind = project.resume("r", &[]).json(3);
        assert_eq!((kinds(&blind["errors"]), attempts(&blind)), (vec!["usage-unavailable"], 1));
        let done = project.resume("r", &["--budget", "attempts=2"]).json(0);
        assert_eq!(
            (completeness(&done), kinds(&done["warnings"])),
            ([false; 2], vec!["resumed-repeatedly", "usage-incomplete"])
        );
    }
}

#[test]
fn it_stops_no_other_run_of_the_account() {
    let project = Project::new();
    project.sh("account set acme output=99 cost=5").exits(0);
    let workflow = |complete| {
        flow(json!({}), json!({ "a": task(json!([{ "report": { "output": 1, "cost": 1, "complete": complete } }])) }))
    };
    let blind = project.run("blind", &workflow(false), &["--account", "acme"]).json(3);
    assert_eq!(errors(&blind), ["usage-unavailable account cost a"]);
    assert_eq!(completeness(&project.run("sound", &workflow(true), &["--account", "acme"]).json(0)), [true; 2]);
    assert_eq!(completeness(&project.sh("account show acme --json").json(0)), [false; 2]);
}
