//! What only a PostgreSQL ledger has. The other suites run on one too: see `cargo xtask test`.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::{Value, json};
use stipend_tests::{Project, assert_has, assert_says, root, services::Postgres, until};

use crate::support::{stall_in, task};

fn until_stalled(project: &Project, id: &str) {
    until(|| project.stipend(&["logs", id]).stdout.contains("stalled"));
}

#[test]
fn tls_is_verified_and_no_error_shows_the_password() {
    let folder = tempfile::tempdir_in("/var/tmp").unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let file = |name: &str| folder.path().join(name);
    let [own, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let rules = "hostssl all app 127.0.0.1/32 scram-sha-256\nhost all stipend 127.0.0.1/32 trust\n";
    for (name, text) in [
        ("own.pem", own.cert.pem()),
        ("other.pem", other.cert.pem()),
        ("key.pem", own.signing_key.serialize_pem()),
        ("hba", rules.into()),
    ] {
        fs::write(file(name), text).unwrap();
    }
    fs::set_permissions(file("key.pem"), fs::Permissions::from_mode(0o600)).unwrap();
    Postgres::own(&file("key.pem"));
    let [certificate, key, rules, other] =
        ["own.pem", "key.pem", "hba", "other.pem"].map(|name| file(name).display().to_string());
    let postgres = Postgres::start_with(
        false,
        &format!("ssl = on\nssl_cert_file = '{certificate}'\nssl_key_file = '{key}'\nhba_file = '{rules}'"),
    );
    // A user who may only use the schema that it was given.
    postgres.sql("CREATE ROLE app LOGIN PASSWORD 'hunter2@'; CREATE SCHEMA stipend AUTHORIZATION app");

    let url = postgres.database().replace("stipend@", "app:hunter2%40@");
    let project = Project::on(format!("{url}?sslmode=verify-full&sslrootcert={certificate}"));
    let failing = json!({ "tasks": { "a": task(json!(["trap"]), json!({})) } });
    let said = project.run("r", &failing, &["--ledger", project.ledger().to_str().unwrap()]).exits(1).stderr;
    assert!(said.contains("stipend resume r") && !said.contains("hunter2"), "{said}");
    for (wrong, cause) in [
        (format!("{url}?sslmode=require&sslrootcert={other}"), "certificate"),
        (format!("{url}?sslmode=require"), "certificate"),
        (format!("{}?sslrootcert={certificate}", url.replace("127.0.0.1", "localhost")), "certificate"),
        (format!("{url}?sslmode=disable"), "no encryption"),
        (format!("{}?sslrootcert={certificate}", url.replace("%40@", "@")), "password"),
    ] {
        assert!(
            !project
                .stipend(&["list", "--ledger", &wrong])
                .refused(&["cannot open the ledger", cause])
                .stderr
                .contains("hunter2")
        );
    }
}

#[test]
fn only_migrate_upgrades_a_database_and_nothing_touches_a_foreign_or_newer_one() {
    let postgres = Postgres::start(false);
    let older = fs::read_to_string(root().join("host/ledger/src/postgres/runs.sql")).unwrap();
    postgres.sql(&format!("CREATE SCHEMA older; SET search_path = older; {older} CREATE TABLE stipend_format AS SELECT 2::bigint AS version"));
    let project = Project::on(postgres.url("older"));
    project.stipend(&["list"]).refused(&["format 2", "stipend migrate"]);
    project.stipend(&["migrate"]).exits(0);
    project.tenant("acme", &[]);

    postgres.sql(
        "UPDATE older.stipend_format SET version = 999; CREATE SCHEMA theirs; CREATE TABLE theirs.runs (miles int)",
    );
    for command in ["list", "migrate"] {
        project.stipend(&[command]).refused(&["newer"]);
        project.stipend(&[command, "--ledger", &postgres.url("theirs")]).refused(&["not a stipend ledger"]);
    }
    assert_eq!(postgres.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'theirs'"), "1");

    let fresh = Project::on(postgres.url("fresh"));
    let rivals: Vec<_> = (0..8).map(|number| fresh.start(&["account", "set", &format!("acme/{number}")])).collect();
    rivals.into_iter().for_each(|rival| drop(rival.wait().exits(0)));
    assert_eq!(fresh.stipend(&["account", "list", "--json"]).json(0).as_array().unwrap().len(), 9);
}

#[test]
fn a_sqlite_ledger_is_copied_whole_or_not_at_all() {
    let (postgres, project) = (Postgres::start(false), Project::on_sqlite());
    fs::copy(root().join("tests/fixtures/ledger-format-1.db"), project.ledger()).unwrap();
    let token = project.tenant("guest", &[]);
    let server = project.serve(&[]);
    server.upload(&token, "puppet");
    drop(server);
    let tasks = json!({ "large": task(json!([{ "return_mib": 1 }]), json!({ "cache": true })), "stuck": task(stall_in(&[1]), json!({ "after": ["large"] })) });
    let running = project.launch("live", &json!({ "tasks": tasks }), &[]);
    until_stalled(&project, "live");

    let url = postgres.url("copied");
    let copy = || project.stipend(&["migrate", "--from", "ledger.db", "--ledger", &url]);
    copy().refused(&["live process"]);
    running.crash();
    assert_says(&copy().exits(0).stdout, &["Copied 4 runs"]);
    copy().refused(&["empty"]);
    let file = rusqlite::Connection::open(project.ledger()).unwrap();
    let mut tables = file.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'").unwrap();
    for table in tables.query_map([], |row| row.get::<_, String>(0)).unwrap().map(Result::unwrap) {
        let rows: i64 = file.query_one(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap();
        assert_eq!(postgres.sql(&format!("SELECT count(*) FROM copied.{table}")), rows.to_string(), "{table}");
    }

    let there = |line: &str| project.stipend(&line.split(' ').chain(["--ledger", &url]).collect::<Vec<_>>());
    for line in [
        "list --json",
        "account list --json",
        "account usage acme --by task --json",
        "token list --json",
        "status live --json",
        "logs broken --jsonl",
        "status done --account acme/search --json",
    ] {
        assert_eq!(
            there(line).exits(0).stdout,
            project.stipend(&line.split(' ').collect::<Vec<_>>()).exits(0).stdout,
            "{line}"
        );
    }
    assert_has(&there("resume live --json").json(0), json!({ "usage": { "attempts": 3, "tokens": { "output": 6 } } }));
    assert_eq!(
        there("resume stopped --account acme/search --budget output=none --json").json(0)["usage"]["tokens"]["output"],
        15
    );
    project.write_toml("again.toml", &json!({ "tasks": { "large": tasks["large"] } }));
    assert_eq!(there("run again.toml --json").json(0)["tasks"]["large"]["cached"], true);
}

#[test]
fn a_silent_owner_loses_its_run_after_the_lease_and_a_restart_alone_takes_nothing() {
    let postgres = Postgres::start(false);
    let project = Project::on(format!("{}&lease=2s", postgres.url("stipend")));
    let mut running = project.launch("r", &json!({ "tasks": { "a": task(stall_in(&[1]), json!({})) } }), &[]);
    until_stalled(&project, "r");

    // Whether the restart caught it in a commit decides if it goes on, and either way the run is not stuck.
    postgres.crash();
    postgres.resume();
    until(|| running.has_ended() || project.status("r")["status"] == "running");
    let was_cut_off = running.has_ended();
    if !was_cut_off {
        running.signal(Signal::STOP);
    }
    until(|| project.status("r")["status"] == "interrupted");
    let result = project.resume("r", &[]).json(0);
    if !was_cut_off {
        running.signal(Signal::CONT);
    }
    running.wait().exits(1);
    assert_eq!(project.status("r"), result);
}

#[test]
fn text_that_postgresql_cannot_hold_fails_nothing() {
    let postgres = Postgres::start(false);
    let project = Project::on(postgres.url("stipend"));
    let steps = json!([{ "report": { "output": 1, "model": "a\0b" } }, { "stdout": "\0" }, { "progress": "\0" }, { "return": "\0" }]);
    assert_eq!(
        project.run("r", &json!({ "tasks": { "a": task(steps, json!({})) } }), &[]).json(0)["tasks"]["a"]["output"],
        "\0"
    );
    let server = project.serve(&[]);
    for line in
        ["GET /v1/runs/%00", "POST /v1/runs/%00/cancel", "DELETE /v1/tokens/%00", "GET /v1/runs/r/output?task=%00"]
    {
        server.call(&server.operator, line, Value::Null).refused(404, "not-found");
    }
}
