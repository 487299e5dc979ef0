//! A ledger of each released format can still be read and resumed. See `tests/fixtures/README.md`.

use std::{fs, path::PathBuf};

use rusqlite::Connection;
use serde_json::json;
use stipend_tests::{Project, root};

use crate::{support::*, tiny};

fn fixture(format: u32) -> PathBuf {
    root().join(format!("tests/fixtures/ledger-format-{format}.db"))
}

fn format_of(project: &Project) -> u32 {
    Connection::open(project.path("ledger.db")).unwrap().query_one("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

fn current_format() -> u32 {
    let project = Project::on_sqlite();
    project.sh("list").exits(0);
    format_of(&project)
}

/// Writes the files of the fixtures' runs.
fn write_workflow(project: &Project) {
    project.write("tiny.wasm", tiny::guest("", ""));
    project.write("input.json", "[1, 2, 3]");
    let tasks = json!({
        "first": { "component": "tiny.wasm", "input": "hello", "cache": true, "timeout": "1m", "retry": { "attempts": 2 } },
        "rows": { "component": "tiny.wasm", "each": "input", "after": ["first"], "budget": { "attempts": 9 } },
    });
    project.write_toml("w.toml", &in_turn(json!({ "cost": 1 }), tasks));
}

#[test]
#[ignore = "writes into the repository: run it once for each new format"]
fn write_the_fixture_of_this_format() {
    let project = Project::on_sqlite();
    write_workflow(&project);
    project.write("broken.wasm", tiny::guest("", "unreachable"));
    project.write_toml("broken.toml", &flow(json!({}), json!({ "a": { "component": "broken.wasm" } })));
    for (line, code) in [
        ("account set acme cost=10", 0),
        ("account set acme/search output=1000 --period month", 0),
        ("run w.toml --input input.json --id done --account acme/search", 0),
        ("run w.toml --input input.json --id stopped --account acme/search --budget output=10", 3),
        ("run broken.toml --id broken", 1),
    ] {
        project.sh(line).exits(code);
    }
    let smaller = "PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM; PRAGMA journal_mode = WAL";
    Connection::open(project.path("ledger.db")).unwrap().execute_batch(smaller).unwrap();
    let mut file = fs::File::create_new(fixture(format_of(&project))).expect("a format's fixture never changes");
    std::io::copy(&mut fs::File::open(project.path("ledger.db")).unwrap(), &mut file).unwrap();
}

#[test]
fn every_format_has_a_fixture_that_is_read_and_resumed() {
    let current = current_format();
    for format in 1..=current {
        let project = Project::on_sqlite();
        let sh = |line: &str| project.sh(&format!("{line} --account acme/search"));
        fs::copy(fixture(format), project.path("ledger.db"))
            .unwrap_or_else(|_| panic!("format {format} has no fixture"));
        assert_eq!(format_of(&project), format);

        let runs = project.sh("list --json").json(0);
        assert_eq!(list(&runs).iter().map(|run| &run["status"]).collect::<Vec<_>>(), ["failed", "failed", "done"]);
        assert_eq!(errors(&project.status("broken")), ["trap a"]);
        assert!(project.sh("logs broken").exits(0).stdout.contains("unreachable"));
        let done = sh("status done --json").json(0);
        assert_eq!(
            (&done["tasks"]["rows"]["output"], &done["usage"]["cost"]["usd"]),
            (&json!([1, 2, 3]), &json!("0.04"))
        );
        assert_eq!(errors(&sh("status stopped --json").json(0)), ["budget-exceeded run output rows"]);
        let search = project.sh("account show acme/search --json").json(0);
        assert_eq!((&search["period"], &search["changes"][0]["budget"]), (&json!("month"), &json!({ "output": 1000 })));

        // The element that was stopped had recorded its receipt.
        let resumed = sh("resume stopped --budget output=none --json").json(0);
        assert_eq!(
            (&resumed["tasks"]["rows"]["output"], attempts(&resumed), output_tokens(&resumed)),
            (&json!([1, 2, 3]), 4, 15)
        );
        let (account, statement) =
            (project.sh("account show acme --json").json(0), project.sh("account usage acme --json").json(0));
        assert_eq!((sum([&account]), &account["usage"]), (sum([&done, &resumed]), &statement["total"]));

        write_workflow(&project);
        assert_eq!(
            sh("run w.toml --input input.json --new --json").json(0)["tasks"]["rows"]["output"],
            json!([1, 2, 3])
        );
        assert_eq!(format_of(&project), current);
    }
}
