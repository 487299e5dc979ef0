//! The commands that look at runs, and what reaches the terminal.

use serde_json::json;
use stipend_tests::{Project, Running, until};

use crate::support::*;

#[test]
fn status_and_logs_follow_a_live_run_from_another_process() {
    let project = Project::new();
    let tasks = json!({
        "a": task(json!([{ "stdout": "one\n" }, { "stderr": "two\n" }])),
        "ab": task(json!([{ "progress": "three" }, spend(4), hang()])),
        "c": task(json!(1)),
    });
    let running = project.launch_until_spent("r", &in_turn(json!({ "output": 10 }), tasks), 4);
    let live = project.status("r");
    assert_eq!((&live["status"], statuses(&live).as_str()), (&json!("running"), "done running waiting"));
    assert_eq!(live["tasks"]["ab"]["progress"], "three");
    assert_eq!(project.sh("logs r a").exits(0).stdout, "a #1 | one\na #1 stderr | two\n");
    project.sh("logs r abc").refused(&["did you mean `ab`"]);

    let follower = project.start(&["logs", "r", "--follow"]);
    project.sh("cancel r").exits(0);
    assert!(follower.wait().exits(0).stdout.ends_with("ab #1 progress | three\n"));
    assert_eq!(running.wait().json(130), project.sh("status r --json").json(0));
}

#[test]
fn list_shows_the_newest_first_and_an_account_only_its_own() {
    let project = Project::new();
    assert!(project.sh("list").exits(0).stdout.contains("no runs"));
    let workflow = flow(json!({}), json!({ "a": task(json!(1)) }));
    for account in ["acme", "acme/search", "acme-labs"] {
        project.sh(&format!("account set {account}")).exits(0);
        project.run(&account.replace('/', "."), &workflow, &["--account", account]).exits(0);
    }
    let names = |line| list(&project.sh(line).json(0)).iter().map(|run| run["run"].clone()).collect::<Vec<_>>();
    assert_eq!(names("list --json --limit 2"), ["acme-labs", "acme.search"]);
    assert_eq!(names("list --json --account acme"), ["acme.search", "acme"]);
}

#[test]
fn check_runs_nothing_and_makes_no_ledger() {
    let project = Project::new();
    project.write_toml("w.toml", &flow(json!({ "output": 12_345 }), json!({ "a": task(json!(["trap"])) })));
    assert!(project.sh("check w.toml").exits(0).stdout.contains("12,345"));
    project.write("bad.toml", "name = \"x\"\n[tasks.a]\ncomponent = \"puppet.wasm\"\ntimeuot = \"1s\"\n");
    project.sh("check bad.toml").refused(&["bad.toml:4", "timeout"]);
    assert!(!project.path("ledger.db").exists());
}

#[test]
fn bad_arguments_are_refused_with_nothing_on_stdout() {
    let project = Project::new();
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": task(json!(1)) })));
    for (line, word) in [
        ("run w.toml --json --budget outptu=5", "did you mean `output`"),
        ("run w.toml --json --budget output=-1", "whole number"),
        ("run w.toml --json --budget attempts=1.5", "whole number"),
        ("run w.toml --json --budget cost=1,000", "dollars"),
        ("run w.toml --json --budget time=10", "unit"),
        ("run w.toml --json --budget output", "LIMIT=VALUE"),
        ("run w.toml --json --budget ", "LIMIT=VALUE"),
        ("run w.toml --json --id a --new", "--new"),
        ("run w.toml --json --id ../up", "ID"),
        ("run w.toml --json --account nobody", "account set"),
        ("run w.toml --json --config missing.toml", "missing.toml"),
        ("run missing.toml --json", "missing.toml"),
        ("resume r --json --feedback why", "--redo"),
    ] {
        project.sh(line).refused(&[word]);
    }
    for command in [
        "resume r",
        "status r",
        "cancel r",
        "logs r",
        "output r a",
        "purge r",
        "report r --task a --receipt x output=1",
    ] {
        project.sh(command).refused(&["no run `r`"]);
    }
}

#[test]
fn each_shell_has_completions() {
    let project = Project::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = project.stipend(&["completions", shell]).exits(0).stdout;
        assert!(script.contains("resume") && script.contains("replay"), "{shell}");
    }
}

#[test]
fn a_guests_control_characters_never_reach_the_terminal() {
    let (project, text) = (Project::new(), "shown\u{1b}[2J\u{7}\u{8}\r\u{9b}31m\u{202e}\u{7f}\nerror: forged");
    project.sh("account set acme").exits(0);
    let tasks = json!({
        "returns": task(json!([{ "stdout": text }, { "report": { "output": 1, "model": text } }, { "return": text }])),
        "fails": task_with(json!([{ "fail": { "message": text, "code": text } }]), json!({ "retry": { "attempts": 2 } })),
        "panics": task(json!([{ "panic": text }])),
        "waits": task(json!([{ "progress": text }, spend(1), hang()])),
    });
    project.write_toml("w.toml", &with(flow(json!({}), tasks), json!({ "stop_on_error": false })));
    let running = project.start(&["run", "w.toml", "--id", "r", "--account", "acme"]);
    until(|| {
        let result = serde_json::from_str(&project.sh("status r --json --account acme").stdout).unwrap_or_default();
        statuses(&result) == "done failed failed running" && output_tokens(&result) == 2
    });
    let lines = ["status r --account acme", "logs r --account acme", "account usage acme --by model"];
    let looks = lines.map(|line| project.sh(line).exits(0));
    project.sh("cancel r --account acme").exits(0);
    for outcome in looks.into_iter().chain([running.wait().exits(130)]) {
        let shown = outcome.stdout + &outcome.stderr;
        assert!(shown.contains("shown"), "{shown}");
        assert!(!shown.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{shown:?}");
        assert!(!shown.contains("\nerror: forged"), "{shown}");
    }
}

#[test]
fn a_stopped_run_says_what_tripped_and_its_advice_works() {
    let project = Project::new();
    project
        .write_toml("w.toml", &flow(json!({ "output": 5 }), json!({ "spender": task(json!([spend_once("r", 7)])) })));
    let said = project.sh("run w.toml").exits(3).stderr;
    assert!(["`output`", "spender"].iter().all(|word| said.contains(word)), "{said}");
    project.sh(said.lines().find_map(|line| line.trim().strip_prefix("stipend ")).unwrap()).exits(0);
}

#[test]
fn the_default_ledger_does_not_move_with_the_directory() {
    let project = Project::new();
    project.write_toml("w.toml", &flow(json!({ "output": 5 }), json!({ "a": task(json!([spend(5)])) })));
    project.write("elsewhere/empty", "");
    let run_in = |folder| {
        let mut command = project.command(&["run", project.path("w.toml").to_str().unwrap()]);
        command.env_remove("STIPEND_LEDGER").env_remove("XDG_DATA_HOME").env("HOME", project.path("home"));
        command.current_dir(project.path(folder));
        Running::spawn(command).wait()
    };
    run_in("").exits(3);
    run_in("elsewhere").refused(&["resume"]);
}
