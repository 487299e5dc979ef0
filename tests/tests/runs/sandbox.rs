//! What keeps guests apart from each other and from the host.

use std::{io::ErrorKind, net::TcpListener};

use serde_json::json;
use stipend_tests::{KEY, Project, until};

use crate::{support::*, tiny};

#[test]
fn every_attempt_is_a_fresh_instance() {
    let project = Project::new();
    let once = "(if (i32.load (i32.const 512)) (then unreachable)) (i32.store (i32.const 512) (i32.const 1))";
    project.write("tiny.wasm", tiny::guest("", once));
    let tasks = json!({ "a": { "component": "tiny.wasm", "each": Vec::from_iter(0..20) } });
    project.run("r", &in_turn(json!({}), tasks), &[]).exits(0);
}

#[test]
fn a_log_is_kept_up_to_a_few_mib_over_all_attempts() {
    let project = Project::new();
    let chatter = json!({ "repeat": { "times": 20_000, "steps": [{ "progress": "{i}" }] } });
    let steps =
        json!([{ "stdout": "first\n" }, { "stdout": 20 }, { "stderr": 20 }, chatter, on_first_attempt(json!("trap"))]);
    let loud = task_with(steps, json!({ "retry": { "attempts": 2, "delay": "1ms" } }));
    let outcome = project.run(
        "r",
        &in_turn(json!({}), json!({ "loud": loud, "next": task(json!([{ "stdout": "heard" }])) })),
        &[],
    );
    assert!(outcome.exits(0).stderr.len() < 1 << 20);
    let log = project.sh("logs r --jsonl").exits(0).stdout;
    assert!((1 << 20..5 << 20).contains(&log.len()), "{} bytes", log.len());
    assert!(["first", "the log is full", "heard"].iter().all(|words| log.contains(words)));
}

#[test]
fn a_guest_sees_no_file_socket_or_variable() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap();
    project.write("private.txt", KEY);
    let steps = json!([
        "env",
        { "read_file": "private.txt" },
        { "read_file": project.path("private.txt") },
        { "connect": address.port() },
        { "http": { "url": format!("http://{address}/") } },
    ]);
    let result = project.run("r", &flow(json!({}), json!({ "a": task(steps) })), &[]).json(0);
    let seen = list(&result["tasks"]["a"]["output"]);
    assert_eq!(seen[0], json!({ "variables": {}, "arguments": [] }));
    assert!(seen[1..].iter().all(|outcome| outcome["error"].is_string()), "{seen:?}");
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn spinning_guests_starve_nobody() {
    let project = Project::new();
    let healthy = json!([{ "repeat": { "times": 5, "steps": [{ "sleep": 1 }, { "compute": 100_000 }] } }]);
    let tasks = json!({
        "spinners": { "component": "puppet.wasm", "each": vec![json!([spend(1), "spin"]); 64] },
        "healthy": task(healthy),
    });
    let running = project.launch_until_spent("r", &with(flow(json!({}), tasks), json!({ "concurrency": 65 })), 64);
    until(|| statuses(&project.status("r")) == "running done");
    project.sh("cancel r").exits(0);
    assert_eq!(statuses(&running.wait().json(130)), "cancelled done");
}

#[test]
#[cfg(target_os = "linux")]
fn without_room_for_the_pool_guests_still_run_within_their_limits() {
    let project = Project::new();
    let run = |fields: &str, first: &str| {
        project.write("tiny.wasm", tiny::guest(fields, first));
        project.write_toml("w.toml", &flow(json!({}), json!({ "a": { "component": "tiny.wasm", "memory": "1MiB" } })));
        project.limited("ulimit -v 16000000", "run w.toml --new --json")
    };
    assert_eq!(output_tokens(&run("", "").json(0)), 5);
    assert_eq!(errors(&run("", "(drop (memory.grow (i32.const 16)))").json(1)), ["memory a"]);
    assert_eq!(errors(&run("", "(drop (i32.load (i32.const 1000000000)))").json(1)), ["trap a"]);
    run(&"(memory 0)".repeat(20), "").refused(&["tiny.wasm", "memories"]);
}
