//! The host's limits hold whatever runtime a guest brings along.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::conformance::usage;
use crate::workshop::{Workshop, single};

in_every_language!(a_timeout_ends_it, a_cancel_ends_it, memory_is_limited, a_report_that_reaches_the_budget_stops_it);

/// Inputs that keep a guest busy, in its own code and in the host, with what it says first.
fn endless() -> [(Value, &'static str); 2] {
    [(json!({ "action": "spin" }), "spinning"), (json!({ "action": "sleep", "ms": 3_600_000 }), "sleeping")]
}

fn a_timeout_ends_it(language: &str) {
    for (input, _) in endless() {
        let run = Workshop::new().run(&single(language, input, json!({ "timeout": "300ms" })), 1);
        assert_eq!(run["errors"][0]["kind"], "timeout");
    }
}

fn a_cancel_ends_it(language: &str) {
    for (input, started) in endless() {
        let workshop = Workshop::new();
        let mut command = workshop.start(&single(language, input, json!({ "timeout": "2m" })));
        let mut child =
            command.args(["--id", "endless"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        let has_started = stderr.by_ref().lines().any(|line| line.unwrap().contains(started));
        workshop.stipend(&["cancel", "endless"]);
        let output = child.wait_with_output().unwrap();
        assert!(has_started);
        assert_eq!(output.status.code(), Some(130));
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!([&run["status"], &run["tasks"]["only"]["status"]], ["cancelled"; 2]);
    }
}

fn memory_is_limited(language: &str) {
    let workshop = Workshop::new();
    let grow = |mib| single(language, json!({ "action": "grow", "mib": mib }), json!({ "memory": "96MiB" }));
    assert_eq!(workshop.run(&grow(16), 0)["tasks"]["only"]["output"], 16);
    assert_eq!(workshop.run(&grow(128), 1)["errors"][0]["kind"], "memory");
}

fn a_report_that_reaches_the_budget_stops_it(language: &str) {
    let receipts = ["a", "b", "c", "d", "e"];
    let input = json!({ "action": "receipts", "receipts": receipts, "usage": usage(json!({ "output": 5 })) });
    let mut workflow = single(language, input, json!({ "retry": { "attempts": 3 } }));
    workflow["budget"] = json!({ "output": 12 });
    let run = Workshop::new().run(&workflow, 3);
    assert_eq!([&run["errors"][0]["kind"], &run["tasks"]["only"]["status"]], ["budget-exceeded", "cancelled"]);
    assert_eq!([&run["usage"]["tokens"]["output"], &run["usage"]["attempts"]], [15, 1]);
}
