//! Three workers under one account's cap, while everything that can fail does. `STIPEND_CHAOS_SEEDS` sets how
//! many seeds.

use std::{collections::BTreeMap, thread::sleep, time::Duration};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::{cost, request, until};

use crate::support::*;

const CAP: &str = "1.20";

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    /// For longer than the lease.
    Pause,
    Drain,
    Nats,
    Postgres,
}

fn workflow(cluster: &Cluster, random: &mut Rng) -> Value {
    let mut steps =
        || json!([cluster.ask(&random.u64(..).to_string(), random.u64(50..400)), { "sleep": random.u64(..150) }]);
    let (elements, last) = ((0..3).map(|_| steps()).collect::<Value>(), steps());
    let allow = if random.u8(..4) == 0 { json!(["https://example.com"]) } else { json!([]) };
    let batch = json!({ "component": "puppet.wasm", "each": elements, "providers": ["mock"], "allow": allow });
    let queue = if random.bool() { "gpu" } else { "default" };
    json!({ "tasks": { "batch": batch, "last": task(last, json!({ "providers": ["mock"], "after": ["batch"], "queue": queue })) } })
}

/// Starts a run as a careful client does: the same ID again, until it is told that the run is on record.
fn accept(cluster: &Cluster, id: &str, random: &mut Rng) {
    let (url, bearer) = (format!("{}/v1/runs", cluster.server.url), format!("Bearer {}", cluster.token));
    let body = cluster.body(id, workflow(cluster, random)).to_string();
    until(|| {
        let reply =
            request("POST", &url, &[("authorization", &bearer)], body.clone().into()).expect("the server stays up");
        assert!(matches!(reply.status, 200 | 201 | 503), "{reply:?}");
        reply.status != 503
    });
}

fn play(seed: u64) {
    use Fault::*;
    let mut random = Rng::with_seed(seed);
    let faults = json!({ "seed": seed, "error": 0.03, "broken": 0.03, "max_delay": "150ms" });
    let mut cluster = Cluster::new(json!({ "default": { "output": 200 }, "faults": faults }), &[]);
    cluster.project.stipend(&["account", "set", "acme", &format!("cost={CAP}")]).exits(0);
    let worker = |cluster: &Cluster| cluster.worker(&["--queue", "default", "--queue", "gpu", "--runs", "4"]);
    let mut workers = [(); 3].map(|()| worker(&cluster));

    let (mut plan, mut ids) = (vec![Kill, Kill, Kill, Pause, Pause, Drain, Nats, Nats, Postgres, Postgres], Vec::new());
    random.shuffle(&mut plan);
    let mut more_runs = |cluster: &Cluster, random: &mut Rng, count| {
        for _ in 0..count {
            ids.push(format!("r{}", ids.len()));
            accept(cluster, &ids[ids.len() - 1], random);
        }
    };
    for fault in plan {
        let billed = cluster.mock.bill().requests;
        more_runs(&cluster, &mut random, 8);
        // With requests in the air, unless the cap has ended that.
        until(|| {
            cluster.mock.bill().requests > billed + 3
                || cluster.postgres.sql("SELECT count(*) FROM stipend.queue") == "0"
        });
        let victim = &mut workers[random.usize(..3)];
        match fault {
            Kill => drop(std::mem::replace(victim, worker(&cluster)).crash()),
            Pause => {
                victim.signal(Signal::STOP);
                sleep(Duration::from_secs(4));
                victim.signal(Signal::CONT);
            }
            Drain => {
                victim.signal(Signal::TERM);
                std::mem::replace(victim, worker(&cluster)).wait();
            }
            Nats => cluster.nats.restart(random.bool()),
            Postgres => {
                cluster.postgres.crash();
                cluster.postgres.resume();
            }
        }
    }
    // Far more than what is left of the cap.
    more_runs(&cluster, &mut random, 60);
    until(|| {
        cluster.postgres.sql("SELECT (SELECT count(*) FROM stipend.queue) + (SELECT count(*) FROM stipend.holds)")
            == "0"
    });

    assert!(!workers.iter_mut().any(|worker| worker.has_ended()));

    let (mut endings, mut spent, mut takeovers) = (BTreeMap::<String, u32>::new(), Money::ZERO, 0);
    for result in ids.iter().map(|id| cluster.get(&format!("/v1/runs/{id}"))) {
        let ending = format!(
            "{} {}",
            result["status"].as_str().unwrap(),
            result["errors"][0]["kind"].as_str().unwrap_or_default()
        );
        assert!(["done ", "failed budget-exceeded", "interrupted unavailable"].contains(&&*ending), "{result}");
        *endings.entry(ending).or_default() += 1;
        (spent, takeovers) =
            (spent.saturating_add(cost(&result["usage"])), takeovers + result["resumes"].as_u64().unwrap());
    }
    let (account, bill) = (cluster.get("/v1/account"), cluster.mock.bill());
    println!("seed {seed}: {endings:?}, {takeovers} takeovers; bill {} <= ledger {spent} <= cap {CAP}", bill.cost);
    assert!(bill.cost <= spent && spent <= CAP.parse().unwrap());
    assert_eq!((cost(&account["usage"]), cost(&account["held"])), (spent, Money::ZERO));
    assert_eq!(cluster.get("/v1/usage")["total"], account["usage"]);
    assert!(
        takeovers > 0 && endings.contains_key("done ") && endings.contains_key("failed budget-exceeded"),
        "it met what it is about"
    );
}

#[test]
fn through_kills_pauses_and_restarts_every_run_ends_and_the_bill_is_within_the_ledger_and_the_cap() {
    (0..std::env::var("STIPEND_CHAOS_SEEDS").map_or(1, |count| count.parse().unwrap())).for_each(play);
}
