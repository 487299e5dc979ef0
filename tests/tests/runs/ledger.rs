//! The ledger's file: whose it is, who can read it, and what happens when it cannot be written.

use std::{
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::Path,
    process::Command,
};

use rusqlite::{Connection, config::DbConfig};
use serde_json::json;
use stipend_tests::Project;

use crate::{support::*, tiny, witness::Witness};

#[track_caller]
fn assert_refused_untouched(project: &Project, name: &str, words: &str) {
    let contents = || ["", "-wal"].map(|suffix| fs::read(project.path(format!("{name}{suffix}"))).ok());
    let before = (contents(), project.path(name).metadata().unwrap().mode());
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": task(json!(1)) })));
    for line in ["run w.toml --json", "list", "account set acme output=1", "purge --older-than 0s"] {
        project.sh(&format!("{line} --ledger {name}")).refused(&[name, words]);
    }
    assert!((contents(), project.path(name).metadata().unwrap().mode()) == before, "`{name}` was changed");
}

#[test]
fn a_file_that_is_no_ledger_is_left_untouched() {
    let project = Project::on_sqlite();
    project.write("notes.txt", "Dear diary,\n".repeat(1_000));
    project.write("one-byte", "\n");
    for (name, mode, crashed) in
        [("plain.db", "DELETE", false), ("logged.db", "WAL", false), ("crashed.db", "WAL", true)]
    {
        let other = Connection::open(project.path(name)).unwrap();
        other.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, crashed).unwrap();
        other
            .execute_batch(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE runs (miles); PRAGMA user_version = 1"))
            .unwrap();
    }
    for name in ["notes.txt", "one-byte", "plain.db", "logged.db", "crashed.db"] {
        assert_refused_untouched(&project, name, "not a stipend ledger");
        assert!(!project.path(format!("{name}-locks")).exists());
    }
    assert!(Command::new("mkfifo").arg(project.path("pipe")).status().unwrap().success());
    project.write("folder/empty", "");
    for name in ["pipe", "folder"] {
        project.sh(&format!("list --ledger {name}")).refused(&["not a stipend ledger"]);
    }
}

#[test]
fn a_ledger_from_a_newer_release_is_left_untouched() {
    let project = Project::on_sqlite();
    project.sh("account set acme").exits(0);
    Connection::open(project.path("ledger.db")).unwrap().execute_batch("PRAGMA user_version = 999").unwrap();
    assert_refused_untouched(&project, "ledger.db", "newer");
}

#[test]
fn ledger_and_cache_are_their_owners_alone() {
    fn assert_private(path: &Path) {
        assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{}", path.display());
        fs::read_dir(path).into_iter().flatten().for_each(|entry| assert_private(&entry.unwrap().path()));
    }
    let project = Project::on_sqlite();
    project.write("tiny.wasm", tiny::guest("", ""));
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": { "component": "tiny.wasm" } })));
    project.limited("umask 0", "run w.toml --ledger made/data/ledger.db --cache-dir made/cache").exits(0);
    assert_private(&project.path("made"));

    project.write("ledger.db", "");
    let _running =
        project.launch_until_spent("r", &flow(json!({}), json!({ "a": task(json!([spend(1), hang()])) })), 1);
    ["", "-wal", "-shm", "-locks"]
        .into_iter()
        .for_each(|suffix| assert_private(&project.path(format!("ledger.db{suffix}"))));

    // Under any name it is one ledger, with one owner for each run.
    symlink("ledger.db", project.path("link.db")).unwrap();
    project.sh("resume r --ledger link.db").refused(&["live process"]);
}

#[test]
fn many_processes_can_make_one_ledger_at_once() {
    let project = Project::on_sqlite();
    for round in 0..3 {
        let ledger = format!("{round}.db");
        let set = |number| project.start(&["account", "set", &format!("acme/{number}"), "--ledger", &ledger]);
        (0..16).map(set).collect::<Vec<_>>().into_iter().for_each(|rival| drop(rival.wait().exits(0)));
        assert_eq!(list(&project.sh(&format!("account list --json --ledger {ledger}")).json(0)).len(), 17);
    }
}

#[test]
fn a_failed_write_stops_the_run_before_anything_unrecorded_starts() {
    let project = Project::on_sqlite();
    let witness = Witness::of(&project);
    let step = |number: u32| {
        (
            format!("t{number}"),
            witness.task(json!([witness.call(&format!("t{number}")), spend_once("r", 1), { "stdout": 1 }])),
        )
    };
    project.write_toml("w.toml", &in_turn(json!({}), (0..12).map(step).collect()));

    project.limited("ulimit -f 512", "run w.toml --id r --json").refused(&["ledger"]);
    assert_eq!(witness.paths().len(), 0);

    let said = project.limited("ulimit -f 8192", "run w.toml --id r --json").exits(1).stderr;
    assert!(said.contains("the ledger failed") && said.contains("stipend resume r"), "{said}");
    let stopped = project.status("r");
    assert_eq!((&stopped["status"], attempts(&stopped)), (&json!("interrupted"), witness.paths().len() as u64));
    assert!((1..12).contains(&attempts(&stopped)));

    let result = project.resume("r", &["--replay"]).json(0);
    assert_eq!((attempts(&result), witness.paths().len(), output_tokens(&result)), (13, 13, 12));
}

#[test]
fn a_damaged_record_is_an_error_and_runs_nothing() {
    for damage in ["UPDATE runs SET state = '{'", "UPDATE nodes SET state = '[]x'", "UPDATE blobs SET bytes = x'00'"] {
        let project = Project::on_sqlite();
        project.run("r", &flow(json!({}), json!({ "a": task(json!(["trap"])) })), &[]).exits(1);
        Connection::open(project.path("ledger.db")).unwrap().execute_batch(damage).unwrap();
        project.resume("r", &[]).refused(&["damaged"]);
        project.sh("status r").refused(&["damaged"]);
    }
}
