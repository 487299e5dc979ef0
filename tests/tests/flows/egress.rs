//! What a guest can reach, and what it learns of the host's secrets. Every address is a mock's.

use std::fs;

use serde_json::json;
use stipend_tests::{KEY, Project};

use crate::support::*;

#[track_caller]
fn assert_no_key_in(project: &Project, printed: &[&str]) {
    let files =
        fs::read_dir(project.path("")).unwrap().map(|entry| fs::read(entry.unwrap().path()).unwrap_or_default());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([printed.concat()]) {
        assert!(!text.contains(KEY));
    }
}

#[test]
fn an_echoed_key_reaches_no_guest_log_ledger_or_error() {
    for dialect in DIALECTS {
        let echo = json!({ "echo_key": true, "chunk_bytes": 7 });
        let refusal = with(echo.clone(), json!({ "contains": "refuse", "status": 401 }));
        let rig = Metered::speaking(dialect, json!({ "key": KEY, "default": echo, "replies": [refusal] }));
        let own_key = json!({ "headers": { "authorization": "Bearer the-guests-own" }, "check": true });
        let ask = |prompt, stream| json!({ "http": with(rig.request(prompt, 99, stream), own_key.clone()) });
        let tasks = json!({
            "reads": caller(json!(["env", ask("hi", false), ask("hi", true)])),
            "fails": with(caller(json!([ask("refuse", false)])), json!({ "after": ["reads"] })),
        });
        let run = rig.run("r", &json!({ "budget": { "cost": 1 }, "tasks": tasks }), &[]).exits(1);
        assert!(run.stdout.matches(&"*".repeat(KEY.len())).count() >= 5, "{}", run.stdout);
        assert!(rig.mock.calls().iter().all(|call| call.key() == Some(KEY)));
        assert_no_key_in(&rig, &[&run.stdout, &run.stderr, &rig.stipend(&["logs", "r"]).stdout]);
    }
}

#[test]
fn credentials_are_added_for_their_origin_alone_and_never_seen() {
    let [service, other] = [(); 2].map(|()| Metered::new(json!({ "default": { "echo_key": true, "chunk_bytes": 5 } })));
    let (project, tracker) =
        (Project::new(), json!({ "url": service.mock.url(), "header": "x-api-key", "value_env": "MOCK_KEY" }));
    let egress = json!({ "private": [other.mock.address()] });
    project.write_toml("settings.toml", &json!({ "credentials": { "tracker": tracker }, "egress": egress }));
    let steps = json!([service.ask("hi", 99), other.ask("hi", 99)]);
    let task = json!({ "credentials": ["tracker"], "allow": [other.mock.url()], "input": steps });
    let run = project.run("r", &solo(task), &[]).exits(0);
    assert_eq!((service.mock.calls()[0].key(), other.mock.calls()[0].key()), (Some(KEY), None));
    assert_says(&run.stdout, &[&"*".repeat(KEY.len())]);
    assert_no_key_in(&project, &[&run.stdout, &run.stderr]);
}

#[test]
fn what_is_not_granted_fails_in_the_guest_and_is_never_sent() {
    let (rig, site) = (Metered::new(json!({})), mock(json!({})));
    let by_name = site.url().replace("127.0.0.1", "localhost");
    let get = |url: &str| json!([{ "http": { "url": url } }]);
    let tasks = json!({
        "no provider": puppet(json!({ "input": [rig.ask("hi", 9)] })),
        "no allow": caller(get(&site.url())),
        "not in private": puppet(json!({ "allow": [site.url()], "input": get(&site.url()) })),
        "private by name": puppet(json!({ "allow": [by_name], "input": get(&by_name) })),
    });
    let result = rig.run("r", &json!({ "budget": { "cost": 1 }, "tasks": tasks }), &[]).json(0);
    for (key, task) in result["tasks"].as_object().unwrap() {
        assert!(task["output"][0]["error"].is_string(), "{key}: {task}");
    }
    assert_eq!((rig.mock.calls().len(), site.calls().len()), (0, 0));
    assert_says(
        &rig.stipend(&["logs", "r"]).stdout,
        &["list `mock` in the task's `providers`", "not in the task's `allow`"],
    );
    rig.run("past", &solo(json!({ "allow": [rig.mock.url()] })), &[]).refused(&["tasks.t.allow", "mock"]);
}

#[test]
fn a_redirect_is_given_to_the_guest_and_not_followed() {
    let elsewhere = mock(json!({}));
    let location = format!("{}/v1/chat/completions", elsewhere.url());
    let rig = Metered::new(json!({ "default": { "status": 307, "headers": { "location": location } } }));
    let result = rig.run("r", &calling(json!({ "cost": 1 }), json!([rig.ask("hi", 9)])), &[]).json(0);
    assert_eq!((&result["tasks"]["t"]["output"][0]["status"], elsewhere.calls().len()), (&json!(307), 0));
}
