//! Budgets that span runs and processes.

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::{support::*, witness::Witness};

fn spender(output: u64) -> Value {
    flow(json!({}), json!({ "a": task(json!([spend(output)])) }))
}

fn shown(project: &Project, path: &str) -> Value {
    project.stipend(&["account", "show", path, "--json"]).json(0)
}

#[test]
fn a_run_is_charged_to_every_level_and_must_fit_each() {
    let project = Project::new();
    for line in ["acme output=20", "acme/search output=9", "acme/mail attempts=9", "acme-labs output=9"] {
        project.sh(&format!("account set {line}")).exits(0);
    }
    let run = |id, account, output| project.run(id, &spender(output), &["--account", account]);
    run("r", "acme/search", 8).exits(0);
    run("r", "acme-labs", 8).exits(0);
    let own = run("s", "acme/search", 2).json(3);
    assert_eq!(
        (errors(&own), &own["errors"][0]["account"]),
        (vec!["budget-exceeded account output a".into()], &json!("acme/search"))
    );
    let above = run("r", "acme/mail", 11).json(3);
    assert_eq!((&above["errors"][0]["account"], &above["errors"][0]["observed"]), (&json!("acme"), &json!(21)));
    assert_eq!(attempts(&run("t", "acme", 1).json(3)), 0);
    run("r", "acme/other", 1).refused(&["acme/other"]);
    project.sh("status r").refused(&["--account"]);

    project.sh("account set acme output=none cost=none").exits(0);
    project.resume("r", &["--account", "acme/mail"]).exits(0);
    let listed = project.sh("account list --json").json(0);
    assert_eq!(list(&listed).iter().map(output_tokens).collect::<Vec<_>>(), [32, 8, 22, 10]);
    let changes = shown(&project, "acme")["changes"].clone();
    assert_eq!(
        list(&changes).iter().map(|change| &change["budget"]["output"]).collect::<Vec<_>>(),
        [&json!(20), &json!("none")]
    );
}

#[test]
fn a_refusal_names_the_run_and_each_account_that_is_full() {
    let project = Project::new();
    project.sh("account set acme attempts=1").exits(0);
    project.sh("account set acme/search attempts=1").exits(0);
    let workflow = in_turn(json!({ "attempts": 1 }), json!({ "a": task(json!(1)), "b": task(json!(1)) }));
    let result = project.run("r", &workflow, &["--account", "acme/search"]).json(3);
    assert_eq!(
        errors(&result),
        ["run", "account", "account"].map(|scope| format!("budget-exceeded {scope} attempts b"))
    );
}

#[test]
fn bad_accounts_are_refused() {
    let project = Project::new();
    for path in ["/acme", "acme/", "a//b", "a/../b", "", "a/b/c/d/e/f/g/h/i"] {
        project.stipend(&["account", "set", path, "output=1"]).refused(&["cannot be an account"]);
    }
    project.sh("account set acme output=1 --period year").refused(&["day"]);
    for line in
        ["account show acme", "account usage acme", "list --account acme", "purge --older-than 1d --account acme"]
    {
        project.sh(line).refused(&["no account `acme`"]);
    }
}

#[test]
fn another_process_stops_a_silent_run_by_spending_or_by_lowering_the_limit() {
    let project = Project::new();
    project.sh("account set acme output=10").exits(0);
    let silent = flow(json!({}), json!({ "a": task(json!([spend(1), hang()])) }));
    let running = project.launch("first", &silent, &["--account", "acme"]);
    until(|| output_tokens(&shown(&project, "acme")) == 1);
    project.run("other", &spender(9), &["--account", "acme"]).exits(3);
    assert_eq!(errors(&running.wait().json(3)), ["budget-exceeded account output"]);

    project.sh("account set acme output=99").exits(0);
    let running = project.launch("second", &silent, &["--account", "acme"]);
    until(|| output_tokens(&shown(&project, "acme")) == 11);
    project.sh("account set acme output=11").exits(0);
    running.wait().exits(3);
}

#[test]
fn sixteen_processes_start_exactly_a_thousand_attempts() {
    let project = Project::new();
    let witness = Witness::of(&project);
    project.sh("account set acme attempts=1000").exits(0);
    let each =
        json!({ "component": "puppet.wasm", "allow": [witness.url()], "each": vec![json!([witness.call("")]); 100] });
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": each })));
    project.sh("check w.toml").exits(0);
    let rivals: Vec<_> =
        (0..16).map(|_| project.start(&["run", "w.toml", "--new", "--json", "--account", "acme"])).collect();
    let mut started = 0;
    for outcome in rivals.into_iter().map(|rival| rival.wait()) {
        let code = if outcome.code == Some(0) { 0 } else { 3 };
        started += attempts(&outcome.json(code));
    }
    assert_eq!((started, witness.paths().len(), attempts(&shown(&project, "acme"))), (1_000, 1_000, 1_000));
}

#[test]
fn the_rows_of_a_statement_add_up_to_the_totals() {
    let project = Project::new();
    project.sh("account set acme/search").exits(0);
    project.sh("account set acme0").exits(0);
    let report =
        |model, cost| json!({ "report": { "input": 7, "cached": 2, "output": 3, "model": model, "cost": cost } });
    let tasks = json!({
        "a": task(json!([report("small", 1), report("=large, \"new\"", 333_333_333)])),
        "b": task(json!([report("small", 10), on_first_attempt(json!("trap"))])),
    });
    for account in ["acme", "acme/search", "acme0"] {
        project.run("r", &in_turn(json!({}), tasks.clone()), &["--account", account]).exits(1);
    }
    let resumed = project.resume("r", &["--account", "acme/search"]).json(0);
    project.sh("report r --account acme --task a --receipt late output=5 cost=0.01").exits(0);

    let total = shown(&project, "acme");
    assert_eq!(
        (attempts(&total), output_tokens(&total), &total["usage"]["cost"]["usd"]),
        (5, 26, &json!("0.676666698"))
    );
    for (by, rows) in [("run", 2..=2), ("task", 2..=3), ("model", 3..=3), ("day", 1..=2)] {
        let statement = project.sh(&format!("account usage acme --by {by} --json")).json(0);
        assert!(rows.contains(&list(&statement["rows"]).len()), "{statement}");
        assert_eq!((sum(list(&statement["rows"])), &statement["total"]), (sum([&total]), &total["usage"]));
    }
    let moment = resumed["invocations"][1]["started"].as_str().unwrap();
    let [before, after] =
        ["until", "since"].map(|side| project.sh(&format!("account usage acme --json --{side} {moment}")).json(0));
    assert_eq!((&before["total"]["attempts"], &after["total"]["attempts"]), (&json!(4), &json!(1)));
    assert_eq!(sum(list(&before["rows"]).iter().chain(list(&after["rows"]))), sum([&total]));
    let csv = project.sh("account usage acme --by model --csv").exits(0).stdout;
    assert!(csv.contains("\"'=large, \"\"new\"\"\",0,0,14,4,0,6,0,0,0,0.666666666,true,true"), "{csv}");
}

#[test]
fn a_new_period_refills_an_account_and_setting_one_does_not() {
    let project = Project::on_sqlite();
    project.sh("account set acme output=5 --period month").exits(0);
    project.run("r", &spender(5), &["--account", "acme"]).exits(3);
    for line in ["--period week", "--period none", "attempts=9 --period month", "output=5"] {
        project.sh(&format!("account set acme {line}")).exits(0);
        assert_eq!(output_tokens(&shown(&project, "acme")), 5, "{line}");
    }

    // As if all that had happened years ago.
    let ledger = rusqlite::Connection::open(project.path("ledger.db")).unwrap();
    let earlier =
        "UPDATE charges SET at = 0; UPDATE accounts SET state = json_set(state, '$.period[1]', '1970-01-01T00:00:00Z')";
    ledger.execute_batch(earlier).unwrap();
    assert_eq!(output_tokens(&shown(&project, "acme")), 0);
    project.run("s", &spender(4), &["--account", "acme"]).exits(0);
    assert_eq!(output_tokens(&shown(&project, "acme")), 4);
    project.sh("account set acme --period none").exits(0);
    assert_eq!(output_tokens(&shown(&project, "acme")), 9);
}
