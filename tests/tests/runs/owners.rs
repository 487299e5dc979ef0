//! One owner a run, and the ways to end a run from outside.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{Project, until};

use crate::{support::*, witness::Witness};

fn stuck_at_first() -> Value {
    let tasks = json!({
        "done": task(json!([spend(1)])),
        "sleeps": task_with(json!([spend_once("r", 1), on_first_attempt(hang())]), json!({ "after": ["done"] })),
        "spins": task_with(json!([spend_once("r", 1), on_first_attempt(json!("spin"))]), json!({ "after": ["done"] })),
        "later": task_with(json!(1), json!({ "after": ["spins"] })),
    });
    flow(json!({}), tasks)
}

#[test]
fn a_signal_or_a_cancel_ends_the_run_in_order() {
    for signal in [Some(Signal::INT), Some(Signal::TERM), None] {
        let project = Project::new();
        let running = project.launch_until_spent("r", &stuck_at_first(), 3);
        match signal {
            Some(signal) => running.signal(signal),
            None => drop(project.sh("cancel r").exits(0)),
        }
        let result = running.wait().json(130);
        assert_eq!((&result["status"], errors(&result).len()), (&json!("cancelled"), 0));
        assert_eq!(statuses(&result), "done cancelled cancelled cancelled");
        assert!(project.sh("cancel r").exits(0).stdout.contains("already ended"));
        assert_eq!(project.status("r"), result);
        assert_eq!(attempts(&project.resume("r", &[]).json(0)), 6);
    }
}

#[test]
fn a_second_signal_charges_open_holds_and_waits_for_nothing() {
    let project = Project::new();
    let mock = Mock::start_blocking(toml::from_str("default = { hold_after = 0 }").unwrap());
    let provider = json!({ "api": "openai", "url": mock.url(), "key_env": "MOCK_KEY", "drain": "1d" });
    project.write_toml("settings.toml", &json!({ "providers": { "mock": provider } }));
    let body = json!({ "model": "m", "max_tokens": 40, "messages": [{ "role": "user", "content": "hi" }] });
    let ask = json!({ "http": { "url": format!("{}/v1/chat/completions", mock.url()), "body": body } });
    let tasks = json!({ "a": task_with(json!([ask]), json!({ "providers": ["mock"] })) });
    let running = project.launch("r", &flow(json!({ "output": 100 }), tasks), &[]);
    until(|| mock.calls().len() == 1);

    running.signal(Signal::INT);
    until(|| statuses(&project.status("r")) == "cancelled");
    assert_eq!(project.status("r")["status"], "running", "the reply is still awaited");
    running.signal(Signal::TERM);
    let result = running.wait().json(130);
    assert_eq!((output_tokens(&result), &result["usage"]["estimated_requests"]), (40, &json!(1)));
    assert_eq!(project.status("r"), result);
}

#[test]
fn a_live_run_is_refused_and_a_dead_one_is_free_at_once() {
    let project = Project::new();
    let running = project.launch_until_spent("r", &stuck_at_first(), 3);
    project.resume("r", &[]).refused(&["live process"]);
    project.sh("purge r").refused(&["live process"]);
    project.sh("run r.toml --id r").refused(&["running", "resume"]);
    running.signal(Signal::KILL);
    running.wait();

    let dead = project.sh("status r --json").json(0);
    assert_eq!((&dead["status"], statuses(&dead).as_str()), (&json!("interrupted"), "done waiting waiting waiting"));
    let result = project.resume("r", &[]).json(0);
    assert_eq!((attempts(&result), output_tokens(&result), &result["resumes"]), (6, 3, &json!(1)));
}

#[test]
fn a_dead_run_can_be_cancelled_and_then_resumed() {
    let project = Project::new();
    project.launch_until_spent("r", &stuck_at_first(), 3).crash();
    project.sh("cancel r").exits(0);
    let result = project.status("r");
    assert_eq!(
        (&result["status"], statuses(&result).as_str()),
        (&json!("cancelled"), "done cancelled cancelled cancelled")
    );
    project.resume("r", &[]).exits(0);
}

#[test]
fn of_many_that_want_one_run_only_one_gets_it() {
    let project = Project::new();
    let witness = Witness::of(&project);
    let steps = json!([witness.call("{attempt}"), hang()]);
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": witness.task(steps) })));
    for (round, line) in [&["run", "w.toml", "--id", "r"][..], &["resume", "r", "--replay"]].into_iter().enumerate() {
        let mut rivals: Vec<_> = (0..6).map(|_| project.start(line)).collect();
        until(|| rivals.iter_mut().map(|rival| usize::from(rival.has_ended())).sum::<usize>() == 5);
        until(|| witness.has_had(round + 1));
        let mut codes: Vec<_> = rivals.into_iter().map(|rival| rival.crash().code).collect();
        codes.sort();
        assert_eq!(codes, [None, Some(2), Some(2), Some(2), Some(2), Some(2)]);
    }
    assert_eq!(witness.paths(), ["1", "2"]);
}

#[test]
fn an_owner_that_only_seemed_dead_is_fenced_off() {
    let project = Project::on_sqlite();
    let running = project.launch_until_spent("r", &stuck_at_first(), 3);
    let locks = fs::read_dir(project.path("ledger.db-locks")).unwrap().map(Result::unwrap);
    locks.filter(|lock| lock.file_name() != "turn").for_each(|lock| fs::remove_file(lock.path()).unwrap());

    let result = project.resume("r", &[]).json(0);
    assert!(running.wait().exits(1).stderr.contains("another process"));
    assert_eq!(project.status("r"), result);
}
