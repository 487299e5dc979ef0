//! The crash campaign: SIGKILL at seeded moments, with a witness that every attempt calls.
//!
//! `STIPEND_KILLS` sets how many, and `STIPEND_SEED` the seed. `cargo xtask crash` runs a long one.

use std::{
    collections::{BTreeMap, BTreeSet},
    thread::sleep,
    time::Duration,
};

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::{support::*, witness::Witness};

const ACCOUNT: [&str; 2] = ["--account", "acme/crash"];
/// The nodes of [`workflow`] that run. Each records one receipt of one input token.
const WORKERS: u64 = 13;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a whole number"))
}

/// Each attempt begins with a visit to `RUN/NODE/ATTEMPT`, and each check with one to that and `/check`.
fn workflow(witness: &Witness, id: &str) -> Value {
    let work = |node: &str, then: Value| {
        let receipt = json!({ "report_once": { "receipt": "work", "usage": { "input": 1, "cost": 1 } } });
        let report = json!({ "report": { "output": 1, "cost": 1_000 } });
        json!([witness.call(&format!("{id}/{node}/{{attempt}}")), receipt, report, { "sleep": 2 }, receipt, then])
    };
    let plain = |node: &str| work(node, json!({ "return": node }));
    let verdict = |node: &str, verdict: Value| json!({ "return": [witness.call(&format!("{id}/{node}/{{attempt}}/check")), { "return": verdict }] });
    let flaky = work("flaky", json!({ "when": { "attempts": [1, 2], "steps": [{ "fail": {} }] } }));
    let accept = json!({ "when": { "feedback": true, "steps": [verdict("loop", json!({ "accept": true }))] } });
    let mut rounds = work("loop", accept);
    rounds.as_array_mut().unwrap().push(verdict("loop", json!({ "accept": false, "feedback": "again" })));
    let candidates = [("a", 1), ("b", 3), ("c", 2)].map(|(key, score)| {
        let node = format!("race.{key}");
        with(task(work(&node, verdict(&node, json!({ "accept": true, "score": score })))), json!({ "key": key }))
    });

    let puppet = json!({ "component": "puppet.wasm" });
    let mut tasks = json!({
        "first": task(plain("first")),
        "flaky": task_with(flaky, json!({ "retry": { "attempts": 3, "delay": "1ms" } })),
        "rows": with(puppet.clone(), json!({ "each": Vec::from_iter((0..5).map(|at| plain(&format!("rows.{at}")))) })),
        "twins": with(puppet, json!({ "each": vec![plain("twins.0"); 3], "cache": true })),
        "loop": task_with(rounds, json!({ "loop": { "check": "puppet.wasm", "rounds": 2 } })),
        "race": { "budget": { "attempts": 999 }, "race": { "check": "puppet.wasm", "pick": "best" }, "candidates": candidates },
        "last": task(plain("last")),
    });
    for (key, task) in tasks.as_object_mut().unwrap() {
        task["allow"] = json!([witness.url()]);
        task["after"] = match key.as_str() {
            "first" => json!([]),
            "last" => json!(["flaky", "rows", "twins", "loop", "race"]),
            _ => json!(["first"]),
        };
    }
    with(flow(json!({ "cost": 1 }), tasks), json!({ "concurrency": 3 }))
}

/// The tasks, elements and candidates that ask for attempts, by the names that they give the witness.
fn leaves(result: &Value) -> BTreeMap<String, &Value> {
    let mut leaves = BTreeMap::new();
    for (key, task) in result["tasks"].as_object().into_iter().flatten() {
        match (task["items"].as_array(), task["candidates"].as_object()) {
            (Some(items), _) => leaves.extend(items.iter().enumerate().map(|(at, item)| (format!("{key}.{at}"), item))),
            (_, Some(candidates)) => leaves.extend(candidates.iter().map(|(name, one)| (format!("{key}.{name}"), one))),
            _ => drop(leaves.insert(key.clone(), task)),
        }
    }
    leaves
}

/// What must hold whenever the ledger is looked at. `finished` has the attempts of each node seen finished.
fn audit(id: &str, result: &Value, visits: &[String], finished: &mut BTreeMap<String, u64>) {
    let (leaves, prefix) = (leaves(result), format!("{id}/"));
    let visits: Vec<&str> = visits.iter().filter_map(|path| path.strip_prefix(&prefix)).collect();
    assert_eq!(visits.len(), BTreeSet::from_iter(&visits).len(), "an admission was lost, and made again: {visits:?}");
    for visit in &visits {
        let [node, attempt, ..] = visit.split('/').collect::<Vec<_>>()[..] else { panic!("{visit}") };
        let recorded = leaves.get(node).map_or(0, |leaf| attempts(leaf));
        assert!(attempt.parse::<u64>().unwrap() <= recorded, "{visit} ran, and is not in the ledger: {result:#}");
    }
    for (node, leaf) in &leaves {
        let is_finished = ["done", "accepted", "winner", "rejected"].contains(&leaf["status"].as_str().unwrap());
        let receipts = leaf["usage"]["tokens"]["input"].as_u64().unwrap();
        assert!(receipts <= 1, "the receipt of {node} was counted twice");
        if is_finished {
            assert_eq!(*finished.entry(node.clone()).or_insert(attempts(leaf)), attempts(leaf), "{node} ran again");
            assert_eq!(receipts, attempts(leaf).min(1), "the result of {node} was written before its report");
        }
        assert!(is_finished || !finished.contains_key(node), "{node} was finished, and is not now");
    }
    // By the witness alone: once a dependent has begun, what it waited for never does again.
    let stage = |visit: &str| ["first/", "last/"].map(|name| visit.starts_with(name));
    assert!(visits.iter().map(|visit| stage(visit)).is_sorted_by_key(|[first, last]| (!first, last)), "{visits:?}");
    if !result.is_null() {
        assert_eq!(sum(list(&result["invocations"])), sum([result]));
        assert_eq!(leaves.values().map(|leaf| attempts(leaf)).sum::<u64>(), attempts(result));
    }
}

#[test]
fn killed_runs_repeat_nothing_and_lose_nothing() {
    let (wanted, seed) = (setting("STIPEND_KILLS", 25), setting("STIPEND_SEED", 1));
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(seed));
    let witness = Witness::of(&project);
    project.sh("account set acme/crash cost=100").exits(0);
    let (mut kills, mut results) = (0, Vec::new());
    while kills < wanted {
        let (id, mut finished, mut result) = (format!("r{}", results.len()), BTreeMap::new(), Value::Null);
        while result["status"] != "done" {
            let seen = witness.paths().len();
            let mut running = match result.is_null() {
                true => project.launch(&id, &workflow(&witness, &id), &ACCOUNT),
                false => project.start(&[&["resume", &id, "--replay"][..], &ACCOUNT].concat()),
            };
            // With no visit to wait for, the kill lands somewhere in starting up or recovering.
            let visits = random.usize(..8);
            while !witness.has_had(seen + visits) && !running.has_ended() {}
            sleep(Duration::from_micros(random.u64(..if visits == 0 { 60_000 } else { 12_000 })));
            let outcome = running.crash();
            assert!(matches!(outcome.code, None | Some(0)), "{outcome:?}");
            kills += u64::from(outcome.code.is_none());

            let status = project.stipend(&[&["status", &id, "--json"][..], &ACCOUNT].concat());
            if !(result.is_null() && status.stderr.contains("no run")) {
                result = status.json(0);
            }
            audit(&id, &result, &witness.paths(), &mut finished);
        }
        assert_eq!(result["usage"]["tokens"]["input"], WORKERS);
        assert_eq!(result["tasks"]["race"]["candidates"]["b"]["status"], "winner");
        assert_eq!(result["tasks"]["rows"]["output"], json!(["rows.0", "rows.1", "rows.2", "rows.3", "rows.4"]));
        results.push(result);
    }

    let charges = project.sh("account usage acme --json").json(0);
    assert_eq!(sum(list(&charges["rows"])), sum(&results));
    for account in list(&project.sh("account list --json").json(0)) {
        assert_eq!(account["usage"], charges["total"]);
    }
    if project.ledger().is_file() {
        assert_eq!(project.count("SELECT integrity_check = 'ok' FROM pragma_integrity_check"), 1);
    }
    let (runs, admitted, visits) = (results.len(), sum(&results)[0], witness.paths().len());
    println!(
        "seed {seed}: {kills} kills over {runs} runs, {admitted} attempts and {visits} visits, and the books balance"
    );
}
