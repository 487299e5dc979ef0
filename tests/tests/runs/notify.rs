//! Events for the host's owner, by command and by URL.

use std::{fs, process::Command};

use rustix::process::Signal;
use serde_json::{Value, json};
use stipend_tests::{KEY, Project, Running, until};

use crate::{support::*, witness::Witness};

fn spending(steps: Value) -> Value {
    flow(json!({ "output": 10 }), json!({ "a": task(steps) }))
}

fn notify(project: &Project, settings: Value) {
    project.write_toml("settings.toml", &json!({ "notify": settings }));
}

fn record_events(project: &Project) -> impl Fn() -> Value {
    notify(project, json!({ "command": ["sh", "-c", "cat >> events.jsonl; echo noise"] }));
    || {
        let lines = fs::read_to_string(project.path("events.jsonl")).unwrap_or_default();
        project.write("events.jsonl", "");
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }
}

#[test]
fn a_command_reads_each_event_once_and_in_order() {
    let project = Project::new();
    let new_events = record_events(&project);
    project.run("calm", &spending(json!([spend(7)])), &[]).json(0);
    assert_eq!(new_events(), json!([]));

    project
        .run("r", &spending(json!([spend_once("a", 8), on_first_attempt(json!("trap")), spend(1), spend(1)])), &[])
        .json(1);
    let events = new_events();
    assert_eq!(
        (kinds(&events), &events[0]["run"], output_tokens(&events[0])),
        (vec!["budget-warning"], &json!("r"), 8)
    );
    assert!(events[0]["message"].as_str().unwrap().contains("output"));
    project.resume("r", &[]).json(3);
    assert_eq!(kinds(&new_events()), ["budget-exceeded"]);
    project.resume("r", &["--budget", "output=100"]).json(0);
    let events = new_events();
    assert_eq!((kinds(&events), output_tokens(&events[0])), (vec!["resumed-repeatedly"], 10));

    project.run("leap", &spending(json!([spend(50)])), &[]).json(3);
    assert_eq!(kinds(&new_events()), ["budget-warning", "budget-exceeded"]);
    project.resume("leap", &["--budget", "resumes=0"]).json(3);
    assert_eq!(kinds(&new_events()), ["budget-exceeded"]);
}

#[test]
fn an_account_warns_once_over_all_its_runs() {
    let project = Project::new();
    let new_events = record_events(&project);
    project.sh("account set acme output=20").exits(0);
    for (id, output) in [("a", 7), ("b", 7), ("c", 2), ("d", 2)] {
        project.run(id, &spending(json!([spend(output)])), &["--account", "acme"]).exits(0);
    }
    let events = new_events();
    assert_eq!(
        (kinds(&events), &events[0]["run"], &events[0]["account"]),
        (vec!["budget-warning"], &json!("c"), &json!("acme"))
    );
}

#[test]
fn a_post_is_signed_with_its_time_and_body() {
    let project = Project::new();
    let witness = Witness::of(&project);
    notify(&project, json!({ "url": format!("{}/hook", witness.url()), "secret_env": "MOCK_KEY" }));
    project.run("r", &spending(json!([spend(8)])), &[]).exits(0);
    let [post] = &witness.visits()[..] else { panic!("{:?}", witness.visits()) };
    assert_eq!(serde_json::from_str::<Value>(&post.body).unwrap()["kind"], "budget-warning");

    let (time, tag) = post.headers["stipend-signature"].strip_prefix("t=").unwrap().split_once(",v1=").unwrap();
    project.write("signed", format!("{time}.{}", post.body));
    let mut openssl = Command::new("openssl");
    openssl.args(["dgst", "-sha256", "-hmac", KEY]).arg(project.path("signed"));
    assert_eq!(Running::spawn(openssl).wait().exits(0).stdout.split_whitespace().last(), Some(tag));

    notify(&project, json!({ "url": witness.url(), "secret_env": "STIPEND_TEST_UNSET" }));
    project.run("s", &spending(json!(1)), &[]).refused(&["STIPEND_TEST_UNSET"]);
}

#[test]
fn a_failed_delivery_is_tried_a_few_times_and_changes_no_outcome() {
    for (status, tries) in [(503, 3), (404, 1)] {
        let project = Project::new();
        let witness = Witness::of(&project);
        notify(&project, json!({ "url": format!("{}/status/{status}", witness.url()), "command": ["./missing"] }));
        let said = project.run("r", &spending(json!([spend(8)])), &[]).exits(0).stderr;
        assert!(
            said.contains("./missing") && said.contains(&status.to_string()) && !said.contains("/status/"),
            "{said}"
        );
        let deliveries: Vec<_> = witness.visits().iter().map(|post| post.headers["stipend-delivery"].clone()).collect();
        assert_eq!(deliveries, vec![deliveries[0].clone(); tries]);
    }
}

#[test]
fn a_delivery_that_hangs_is_given_up_and_a_signal_cuts_the_wait_short() {
    let project = Project::new();
    notify(&project, json!({ "command": ["sleep", "600"] }));
    let [patient, hasty] =
        ["patient", "hasty"].map(|id| project.launch_until_spent(id, &spending(json!([spend(8), hang()])), 8));
    for (id, running) in [("patient", &patient), ("hasty", &hasty)] {
        running.signal(Signal::INT);
        until(|| project.status(id)["status"] == "cancelled");
    }
    hasty.signal(Signal::INT);
    assert!(!hasty.wait().exits(130).stderr.contains("still under way"));
    assert!(patient.wait().exits(130).stderr.contains("still under way"));
}

#[test]
fn an_account_is_warned_once_though_another_limit_trips_with_it() {
    let project = Project::new();
    let new_events = record_events(&project);
    project.sh("account set p output=500").exits(0);
    project.sh("account set p/c output=600").exits(0);
    project.run("r", &flow(json!({}), json!({ "a": task(json!([spend(500)])) })), &["--account", "p/c"]).json(3);
    assert_eq!(kinds(&new_events()), ["budget-warning", "budget-warning", "budget-exceeded"]);
}

#[test]
fn a_late_report_that_passes_a_limit_is_told_once() {
    let project = Project::new();
    let new_events = record_events(&project);
    project.sh("account set q cost=1").exits(0);
    project.run("r", &flow(json!({}), json!({ "a": task(json!([])) })), &["--account", "q"]).json(0);
    project.sh("report r --account q --task a --receipt first cost=2").exits(0);
    assert_eq!(kinds(&new_events()), ["budget-warning", "budget-exceeded"]);
    project.sh("report r --account q --task a --receipt second cost=1").exits(0);
    assert_eq!(new_events(), json!([]));
}
