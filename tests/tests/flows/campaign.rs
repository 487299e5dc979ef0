//! Random work against a provider that keeps its own bill. `STIPEND_METER_SEEDS` sets how many seeds.

use std::ops::Range;

use fastrand::Rng;
use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::until;

use crate::support::*;

fn seeds() -> Range<u64> {
    0..std::env::var("STIPEND_METER_SEEDS").map_or(12, |count| count.parse().expect("a number of seeds"))
}

/// A few bursts of requests, of which some are left unread.
fn bursts(rig: &Metered, random: &mut Rng) -> Value {
    let burst = |_| {
        let request = rig.request(&format!("{} {{n}} {{pad}}", random.u32(..)), random.u64(16..300), random.bool());
        let read = random.choice(["count", "count", "count", "first", "headers", "never", "hang_up"]);
        let more =
            json!({ "parallel": random.u8(1..9), "pad": random.usize(..2000), "read": read, "check": random.bool() });
        json!({ "http": with(request, more) })
    };
    (0..3).map(burst).collect()
}

fn workflow(rig: &Metered, random: &mut Rng) -> Value {
    let retried = json!({ "providers": ["mock"], "retry": { "attempts": 3, "delay": "1ms" } });
    let candidates = ["a", "b", "c"].map(|key| puppet(json!({ "key": key, "input": bursts(rig, random) })));
    let elements: Value = (0..6).map(|_| bursts(rig, random)).collect();
    let tasks = json!({
        "one": puppet(with(retried.clone(), json!({ "input": bursts(rig, random) }))),
        "race": { "providers": ["mock"], "budget": { "output": 3000 }, "candidates": candidates },
        "batch": puppet(with(retried, json!({ "each": elements, "max_failures": 6 }))),
    });
    json!({ "stop_on_error": false, "concurrency": random.u8(1..9), "tasks": tasks })
}

/// Returns the ledger's usage, having held it against the bill and the cap.
fn play(seed: u64, faults: Value, kills: u32) -> (Metered, Value) {
    eprintln!("seed {seed}");
    let mut random = Rng::with_seed(seed);
    let script =
        json!({ "default": { "output": random.u64(5..200) }, "faults": with(faults, json!({ "seed": seed })) });
    let rig = Metered::speaking(random.choice(DIALECTS).unwrap(), script);
    let (dimension, cap) = match random.u8(..3) {
        0 => ("output", random.u128(500..15_000)),
        1 => ("tokens", random.u128(5_000..50_000)),
        _ => ("cost", random.u128(20_000_000..300_000_000)),
    };
    let spelled = if dimension == "cost" { Money::from_nanos(cap).to_string() } else { cap.to_string() };
    let limit = format!("{dimension}={spelled}");
    let (of_account, of_run) = if random.bool() { (&*limit, "cost=none") } else { ("cost=none", &*limit) };
    rig.stipend(&["account", "set", "acme", of_account]).exits(0);

    let mut run = rig.launch("r", &workflow(&rig, &mut random), &["--account", "acme", "--budget", of_run]);
    for _ in 0..kills {
        let fatal = rig.mock.bill().requests + random.u64(1..25);
        until(|| run.has_ended() || rig.mock.bill().requests >= fatal);
        run.crash();
        run = rig.start(&["resume", "r", "--account", "acme", "--json"]);
    }
    let outcome = run.wait();
    assert!(matches!(outcome.code, Some(0 | 1 | 3)), "{outcome:?}");
    let usage = serde_json::from_str::<Value>(&outcome.stdout).unwrap()["usage"].take();

    let (bill, count) = (rig.mock.bill(), |name: &str| u128::from(usage["tokens"][name].as_u64().unwrap()));
    let (input, output, spent) = (count("input"), count("output"), cost(&usage));
    assert!(input >= bill.input.into() && output >= bill.output.into() && spent >= bill.cost, "{bill:?} above {usage}");
    let total = match dimension {
        "output" => output,
        "tokens" => input + output,
        _ => spent.nanos(),
    };
    assert!(bill.requests > 0 && total <= cap, "{usage} above {limit}");
    assert_eq!(open_holds(&rig), 0);
    let account = rig.stipend(&["account", "show", "acme", "--json"]).json(0);
    assert_has(&account["usage"], json!({ "tokens": usage["tokens"], "cost": usage["cost"] }));
    (rig, usage)
}

#[test]
fn through_faults_and_kills_the_bill_is_within_the_ledger_and_the_ledger_within_the_cap() {
    let faults = json!({ "error": 0.1, "broken": 0.1, "no_usage": 0.005, "max_delay": "20ms" });
    let estimated = seeds().filter(|&seed| play(seed, faults.clone(), seed as u32 % 4).1["estimated_requests"] != 0);
    assert!(estimated.count() > 0, "the faults were met");
}

#[test]
fn without_faults_the_ledger_is_the_bill() {
    for seed in seeds().step_by(2) {
        let (rig, usage) = play(seed, json!({ "max_delay": "10ms" }), 0);
        rig.assert_exact(&usage);
    }
}

#[test]
fn nearly_all_of_a_cap_of_100_typical_requests_is_spent() {
    for dialect in DIALECTS {
        // 500 tokens in and 200 out are $0.0045.
        let rig = Metered::speaking(dialect, json!({ "default": { "input": 500, "output": 200 } }));
        let request = with(rig.request("{pad}", 1024, false), json!({ "pad": 2000, "read": "count" }));
        let task = json!({ "providers": ["mock"], "each": vec![json!([{ "http": request }]); 150] });
        let workflow = with(under(json!({ "cost": "0.45" }), solo(task)), json!({ "concurrency": 32 }));
        let usage = &rig.run("r", &workflow, &[]).json(3)["usage"];
        rig.assert_exact(usage);
        assert!((427_500_000..=450_000_000).contains(&cost(usage).nanos()), "{dialect}: {usage}");
    }
}
