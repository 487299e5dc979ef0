//! Limits that take gigabytes or minutes to reach.

use std::{fs, io::Read};

use stipend::{Component, Host, RunOptions, Task, Workflow};
use stipend_tests::{binary, digest_of, until, with};

use super::{server::padded, *};
use crate::stage::{begin_request, upload};

#[test]
#[ignore = "takes gigabytes"]
fn of_files() {
    let stage = Stage::new().with_echo();
    let workflow = "[tasks.t]\ncomponent = 'echo.wasm'\n";
    stage.write("echo.toml", workflow);
    let file = |n: usize| {
        stage.write("long.toml", format!("{workflow}#{}", letters(n - workflow.len() - 1)));
        succeeded(stage.stipend(&["check", "long.toml"]))
    };
    let input = |n| {
        stage.write("input.json", padded(json!(1), n));
        succeeded(stage.stipend(&["run", "echo.toml", "--new", "--json", "--input", "input.json"]))
    };
    let each_file = |bytes: usize, each: usize| {
        let _ = fs::remove_dir_all(stage.path("texts"));
        for (number, text) in letters(bytes).as_bytes().chunks(each).enumerate() {
            stage.write(&format!("texts/{number}"), text);
        }
        stage.checks(json!({ "tasks": { "t": echo(json!({ "each_file": "texts/*" })) } }))
    };
    let embedded = |n| {
        let workflow = Workflow::new("w").task("t", Task::new(&Component::new("large", forge::of_size(n))));
        let checked =
            async { Host::builder().compiler(binary()).build()?.check(workflow, &RunOptions::default()).await };
        tokio::runtime::Runtime::new().unwrap().block_on(checked).map(drop).map_err(|refusal| refusal.to_string())
    };
    check(&[
        ("a component's file", 256 * MIB, "256 MiB", &|n| stage.runs_forged(forge::of_size(n))),
        ("a component in the library", 256 * MIB, "256 MiB", &embedded),
        ("a workflow file", 128 * MIB, "128 MiB", &file),
        ("an input", 512 * MIB, "512 MiB", &input),
        ("a file of `each_file`", 16 * MIB, "16 MiB", &|n| each_file(n, n)),
        ("all files of `each_file`", 256 * MIB, "256 MiB", &|n| each_file(n, 16 * MIB)),
    ]);
}

#[test]
#[ignore = "takes gigabytes"]
fn of_counts() {
    let stage = Stage::new().with_echo();
    let checks = |text: String| {
        stage.write("wide.toml", text);
        succeeded(stage.stipend(&["check", "wide.toml"]))
    };
    check(&[
        ("elements", 1_000_000, "1000000", &|n| {
            checks(format!("[tasks.t]\ncomponent = 'echo.wasm'\neach = [{}]", "0,".repeat(n)))
        }),
        ("tasks", 1_000_000, "1000000", &|n| {
            checks(names(n).map(|key| format!("[tasks.{key}]\ncomponent = 'echo.wasm'\n")).collect())
        }),
    ]);
}

#[test]
#[ignore = "takes gigabytes"]
fn of_outputs_and_logs() {
    let stage = Stage::new();
    // Without `--json`, so that the outputs are not printed.
    let batch = |n: usize, step: Value| {
        let (id, task) =
            (format!("r{}", fastrand::u64(..)), json!({ "component": "puppet.wasm", "each": vec![json!([step]); n] }));
        stage.write_toml("w.toml", &json!({ "concurrency": 1, "tasks": { "t": task } }));
        (stage.stipend(&["run", "w.toml", "--id", &id]), id)
    };
    let outputs = |n| match batch(n, json!({ "return_mib": 64 })).0 {
        outcome if outcome.code == Some(0) => Ok(()),
        outcome => Err(outcome.stdout + &outcome.stderr),
    };
    let hits = json!({ "component": "puppet.wasm", "cache": true, "each": vec![json!([{ "return_mib": 64 }]); 33] });
    stage.write_toml("hits.toml", &json!({ "tasks": { "t": hits } }));
    let outcome = stage.stipend(&["run", "hits.toml"]).exits(1);
    assert!((outcome.stdout + &outcome.stderr).contains("2 GiB"), "outputs from the cache count too");
    let output = |n: usize| {
        let quote = |at: usize| format!("(i32.store8 (i32.const {}) (i32.const 34))", 65_536 + at);
        let returned = format!("(local.set $text {}) (local.set $length (i32.const {n}))", forge::TEXT);
        stage.runs_forged(forge::doing(&[forge::filled(n), quote(0), quote(n - 1), returned].concat()))
    };
    // Its entries count too, so the last MiB does not fit whole.
    let log = |elements: usize, mib: usize| {
        let log = stage.stipend(&["logs", &batch(elements, json!({ "stdout": mib })).1, "--jsonl"]).exits(0).stdout;
        if log.contains("the log is full") { Err("full".to_owned()) } else { Ok(()) }
    };
    check(&[
        ("an output", 64 * MIB, "invalid-output", &output),
        ("whole MiB in a task's log", 3, "full", &|n| log(1, n)),
        ("whole MiB in a run's log", 255, "full", &|n| log(n, 1)),
        ("outputs of 64 MiB", 32, "2 GiB", &outputs),
    ]);
}

#[test]
#[ignore = "takes minutes"]
fn of_a_tenant() {
    let stage = Stage::new();
    // A cache of its own, for a thousand components.
    let mut serve = stage.command(&["serve", "--listen", "127.0.0.1:0"]);
    serve.env("STIPEND_CACHE", stage.path("cache"));
    let (token, server) = (stage.tenant("acme", &[]), stipend_tests::Served::start(&stage, serve));
    let sound = forge::doing("");
    upload(&server, &token, &sound).json(201);
    let text = format!("[tasks.t]\ncomponent = '{}'\n#", digest_of(&sound));
    let start = |workflow: String| json!({ "workflow": workflow, "new": true });
    let send = |body: Vec<u8>| match request_or_reset(&server, &token, body) {
        Some(reply) => accepted(reply),
        None => Err("413, or the connection was reset".to_owned()),
    };
    let workflow =
        |n: usize| send(start(text.clone() + &letters(n - json!(text).to_string().len())).to_string().into());
    check(&[
        ("a body with a workflow", 64 * MIB, "413", &|n| send(padded(start(text.clone()), n))),
        ("the workflow in it", 16 * MIB, "16 MiB", &workflow),
    ]);

    // The tenant has one of each already.
    let filled_by =
        |add: &dyn Fn(usize) -> Reply| (1..=1_000).find_map(|n| Some((n, accepted(add(n)).err()?))).unwrap();
    for (what, (most, said)) in [
        ("tokens", filled_by(&|_| server.call(&token, "POST /v1/tokens", json!({ "role": "gateway" })))),
        ("accounts", filled_by(&|n| server.call(&token, &format!("PATCH /v1/account?account=acme/{n}"), json!({})))),
        ("components", filled_by(&|n| upload(&server, &token, &forge::of_size(8 * KIB + n)))),
    ] {
        assert!(most == 1_000 && said.contains(&format!("1000 {what}")), "{most} {what}: {said}");
    }
}

/// A server that refuses a body may close the connection before the client has read why.
fn request_or_reset(server: &stipend_tests::Served, token: &str, body: Vec<u8>) -> Option<Reply> {
    let url = format!("{}/v1/runs?wait=300", server.url);
    stipend_tests::request("POST", &url, &[("authorization", &format!("Bearer {token}"))], body)
}

#[test]
#[ignore = "takes more open files than a shell usually has"]
fn of_open_requests() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
    setrlimit(Nofile, Rlimit { current: getrlimit(Nofile).maximum, ..getrlimit(Nofile) }).unwrap();
    let stage = Stage::new();
    let (token, neighbour, server) = (stage.tenant("acme", &[]), stage.tenant("neighbour", &[]), stage.serve(&[]));
    // The server asks for the body once it has admitted the request.
    let open = || {
        let mut stream = begin_request(&server, &format!("{token}\r\nexpect: 100-continue"), "POST /v1/tokens", b"", 2);
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
    };
    let admitted: Vec<_> = (0..1_024).map(|_| open()).collect();
    assert!(admitted.iter().all(|(status, _)| status == "100"));
    assert_eq!(open().0, "429");
    server.get(&neighbour, "/v1/me");
    drop(admitted);
    until(|| open().0 == "100");
}

#[test]
#[ignore = "takes gigabytes"]
fn of_unanswered_requests() {
    let stage = Stage::new();
    let unanswered = |n| {
        let large = stage.fetch("/silent", json!({ "body": "{pad}", "pad": 32 * MIB, "read": "never" }));
        let last = stage.fetch("/bytes/1", json!({ "body": "{pad}", "pad": n - 112 * MIB }));
        let half = stage.fetch("/silent", json!({ "body": "{pad}", "pad": 16 * MIB, "read": "never" }));
        let steps = json!([large, large, large, half, last]);
        stage.runs(with(puppet(steps), json!({ "allow": [stage.site()] })))
    };
    check(&[("unanswered bodies", 128 * MIB, "task-failed", &unanswered)]);
}
