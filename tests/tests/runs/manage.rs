//! `report` and `purge`.

use std::fs;

use serde_json::json;
use stipend_tests::{Project, until};

use crate::{support::*, tiny};

#[test]
fn a_late_report_counts_once_against_run_and_account() {
    let project = Project::new();
    project.sh("account set acme output=100").exits(0);
    let tasks =
        json!({ "a": task(json!([spend_once("own", 1)])), "rows": { "component": "puppet.wasm", "each": [1, 2] } });
    project.run("r", &flow(json!({}), tasks), &["--account", "acme"]).exits(0);
    let report = |rest: &str| project.sh(&format!("report r --account acme {rest}"));

    let rivals: Vec<_> = (0..4)
        .map(|_| {
            project.start(&[
                "report",
                "r",
                "--account",
                "acme",
                "--task",
                "a",
                "--receipt",
                "x",
                "output=10",
                "cost=0.25",
            ])
        })
        .collect();
    assert_eq!(
        rivals.into_iter().map(|rival| rival.wait().exits(0)).filter(|said| said.stdout == "Counted.\n").count(),
        1
    );
    assert!(report("--task a --receipt own output=10").exits(0).stdout.contains("counted before"));
    report("--task rows[1] --receipt x output=100").exits(0);
    for (rest, word) in [
        ("--task b --receipt y output=1", "no task `b`"),
        ("--task rows[2] --receipt y output=1", "no task"),
        ("--task a --receipt y attempts=1", "cannot be reported"),
        ("--task a --receipt y output=none", "number"),
        ("--task a --receipt y cached=5 input=1", "cache"),
        ("--task a --receipt y output=9007199254740992", "2^53"),
        ("--task a --receipt= output=1", "receipt"),
    ] {
        report(rest).refused(&[word]);
    }

    let result = project.sh("status r --account acme --json").json(0);
    assert_eq!(
        (&result["status"], output_tokens(&result), &result["usage"]["cost"]["usd"]),
        (&json!("done"), 111, &json!("0.25"))
    );
    assert_eq!(
        (output_tokens(&result["tasks"]["rows"]["items"][1]), sum(list(&result["invocations"]))),
        (100, sum([&result]))
    );
    assert_eq!(project.sh("account show acme --json").json(0)["usage"], result["usage"]);
    project.sh("run r.toml --account acme").exits(3);
}

#[test]
fn a_late_report_reaches_a_live_run_and_a_dead_one() {
    let project = Project::new();
    let tasks = json!({ "a": task(json!([spend_once("own", 1)])), "b": task(json!([spend_once("own", 1), hang()])) });
    let running = project.launch_until_spent("r", &flow(json!({ "output": 10 }), tasks), 2);
    until(|| statuses(&project.status("r")) == "done running");
    for receipt in ["x", "x", "own"] {
        project.sh(&format!("report r --task a --receipt {receipt} output=3")).exits(0);
        assert_eq!(output_tokens(&project.status("r")), 5);
    }
    running.crash();
    project.sh("report r --task b --receipt x output=4").exits(0);
    assert_eq!((output_tokens(&project.status("r")), &project.status("r")["status"]), (9, &json!("interrupted")));

    let running = project.start(&["resume", "r", "--json"]);
    until(|| attempts(&project.status("r")) == 3);
    project.sh("report r --task a --receipt y output=1").exits(0);
    let result = running.wait().json(3);
    assert_eq!(
        (errors(&result), statuses(&result).as_str()),
        (vec!["budget-exceeded run output a".into()], "done cancelled")
    );
}

#[test]
fn a_purge_leaves_no_content_and_refills_no_budget() {
    const SECRET: &str = "what-a-customer-wrote";
    let project = Project::on_sqlite();
    // With a cache of its own, since a purge also removes compiled code.
    let sh = |line: &str| project.sh(&format!("{line} --account acme --cache-dir cache"));
    let holds = |text: &str| {
        let files = ["ledger.db", "ledger.db-wal"].map(|name| fs::read(project.path(name)).unwrap_or_default());
        files.iter().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
    };
    sh("account set acme attempts=3").exits(0);
    project.write("tiny.wasm", tiny::guest("(data \"the-component\")", ""));
    project.write("input.json", json!(SECRET.repeat(40)).to_string());
    let tasks = json!({
        "a": { "component": "tiny.wasm", "input": SECRET, "cache": true },
        "b": { "component": "tiny.wasm", "input_from": "input", "after": ["a"] },
    });
    project.write_toml("w.toml", &flow(json!({}), tasks));
    project.write_toml(
        "kept.toml",
        &with(flow(json!({}), json!({ "a": { "component": "tiny.wasm" } })), json!({ "name": "kept" })),
    );
    // The long input is too long a receipt, so this run has a log and an error too.
    let result = sh("run w.toml --id r --input input.json --json").json(1);
    sh("run kept.toml --id kept").exits(0);
    let statement = sh("account usage acme --by task --json").json(0);
    assert!(holds(SECRET));

    assert!(sh("purge --older-than 1d").exits(0).stdout.contains("0 runs"));
    assert!(sh("purge r").exits(0).stdout.contains("1 run"));
    assert_eq!((holds(SECRET), holds("the-component")), (false, true));
    assert_eq!(sh("status r --json").json(0)["usage"], result["usage"]);
    for line in
        ["logs r", "graph r", "resume r", "output r a", "run w.toml --id r", "report r --task a --receipt x output=1"]
    {
        sh(line).refused(&["purged"]);
    }

    assert!(sh("purge --older-than 0s").exits(0).stdout.contains("1 run"));
    assert_eq!((holds("the-component"), fs::read_dir(project.path("cache/compiled")).unwrap().count()), (false, 0));
    assert_eq!(sh("account usage acme --by task --json").json(0), statement);
    assert_eq!(errors(&sh("run w.toml --new --json").json(3)), ["budget-exceeded account attempts a"]);
}
