//! Queues, takeovers and drains.

use rustix::process::Signal;
use serde_json::{Value, json};
use stipend_tests::{Project, assert_has, assert_says, cost, until};

use crate::support::*;

#[test]
fn a_queued_task_runs_on_its_own_worker_and_is_charged_once() {
    let cluster = Cluster::new(json!({ "default": { "output": 40 } }), &[]);
    let (metered, on_gpu) =
        (json!([cluster.ask("{i}", 100)]), json!({ "queue": "gpu", "providers": ["mock"], "after": ["first"] }));
    let tasks = json!({
        "first": task(json!([{ "report": { "output": 1, "cost": 0 } }]), json!({})),
        "heavy": task(metered.clone(), on_gpu.clone()),
        "last": task(json!([{ "output_of": "heavy" }]), json!({ "after": ["heavy"] })),
    });
    let usual = cluster.worker(&[]);
    for id in ["r", "cancelled"] {
        cluster.start(id, json!({ "tasks": tasks }));
        until(|| runs_of(&usual).contains(&format!("{id} queued")));
    }
    let waiting =
        json!({ "status": "queued", "tasks": { "first": { "status": "done" }, "heavy": { "status": "waiting" } } });
    assert_has(&cluster.get("/v1/runs/r"), waiting);
    cluster.server.call(&cluster.token, "POST /v1/runs/r/resume", json!({})).refused(409, "conflict");
    cluster.server.call(&cluster.token, "POST /v1/runs/cancelled/cancel", Value::Null).json(200);

    // Upkeep has given the same hint over and over by now, and two workers hear it.
    let special = [(); 2].map(|()| cluster.worker(&["--queue", "gpu"]));
    let result = cluster.ended("r");
    assert_has(
        &result,
        json!({ "status": "done", "resumes": 0, "usage": { "attempts": 3, "requests": 1, "tokens": { "output": 41 } } }),
    );
    assert_eq!((cluster.mock.bill().requests, cost(&result["usage"])), (1, cluster.mock.bill().cost));
    assert_eq!(special.iter().flat_map(runs_of).collect::<Vec<_>>(), ["r queued"]);
    assert_has(
        &cluster.ended("cancelled"),
        json!({ "status": "cancelled", "usage": { "attempts": 1, "requests": 0 } }),
    );

    // The run's cap is one cap on both queues.
    let greedy = json!({ "first": tasks["first"], "heavy": task(json!([{ "repeat": { "steps": metered } }]), on_gpu) });
    cluster.start("capped", json!({ "budget": { "output": 150 }, "tasks": greedy }));
    assert_has(
        &cluster.ended("capped"),
        json!({ "status": "failed", "errors": [{ "kind": "budget-exceeded", "scope": "run" }] }),
    );
    assert_eq!(cluster.mock.bill().output - 40 + 1, 150);
    assert_eq!(cluster.postgres.sql("SELECT count(*) FROM stipend.queue"), "0");
}

#[test]
fn a_dead_workers_run_is_taken_over_with_its_totals_a_bounded_number_of_times() {
    let cluster = Cluster::new(json!({}), &["--takeovers", "2"]);
    let worker = || cluster.worker(&["--takeovers", "2"]);
    let before = json!({ "done": task(json!(1), json!({})), "failed": task(json!(["trap"]), json!({})) });
    let workflow = |attempts, keys| {
        let tasks = stipend_tests::with(before.clone(), json!({ "stuck": task(stall_in(attempts), keys) }));
        json!({ "concurrency": 1, "stop_on_error": false, "tasks": tasks })
    };
    let effects = json!({ "allow": ["https://example.com"] });
    cluster.start("once", workflow(&[1], json!({})));
    cluster.start("always", workflow(&[1, 2, 3], json!({})));
    cluster.start("effects", workflow(&[1], effects.clone()));
    cluster.start("harmless", workflow(&[1], stipend_tests::with(effects, json!({ "idempotent": true }))));
    cluster.start("no-resumes", stipend_tests::with(workflow(&[1], json!({})), json!({ "budget": { "resumes": 0 } })));

    let first = worker();
    ["once", "always", "effects", "harmless", "no-resumes"].into_iter().for_each(|id| cluster.until_stalled(id, 1));
    first.crash();
    let second = worker();
    for id in ["once", "harmless"] {
        // Only the attempt that was cut short runs again.
        let stuck = json!({ "status": "done", "usage": { "attempts": 2, "tokens": { "output": 6 } } });
        assert_has(
            &cluster.ended(id),
            json!({ "status": "failed", "resumes": 1, "usage": { "attempts": 4 }, "tasks": { "stuck": stuck } }),
        );
    }
    let held = cluster.ended("effects");
    assert_has(
        &held,
        json!({ "status": "interrupted", "resumes": 0, "needs_replay": true, "usage": { "attempts": 3 } }),
    );
    assert_says(&held["errors"].to_string(), &["unavailable", "`stuck`", "--replay"]);
    assert_says(&cluster.ended("no-resumes")["errors"].to_string(), &["budget-exceeded", "resumes"]);

    cluster.until_stalled("always", 2);
    second.crash();
    let third = worker();
    cluster.until_stalled("always", 3);
    third.crash();
    let _fourth = worker();
    let given_up = cluster.ended("always");
    assert_has(&given_up, json!({ "status": "interrupted", "resumes": 2, "usage": { "tokens": { "output": 9 } } }));
    assert_says(&given_up["errors"].to_string(), &["keep dying"]);

    let resume =
        |id: &str, body| cluster.server.call(&cluster.token, &format!("POST /v1/runs/{id}/resume?wait=120"), body);
    resume("effects", json!({})).refused(409, "needs-leave");
    assert_eq!(resume("effects", json!({ "replay": true })).json(200)["tasks"]["stuck"]["status"], "done");
    assert_eq!(resume("always", json!({})).json(200)["tasks"]["stuck"]["status"], "done");
}

#[test]
fn a_woken_worker_writes_nothing_and_a_cancel_it_never_read_holds() {
    let cluster = Cluster::new(json!({}), &[]);
    let sleeper = cluster.worker(&[]);
    // On waking, each would report and log at once.
    let chatter = json!({ "repeat": { "steps": [{ "report": { "output": 1, "cost": 0 } }, { "progress": "stalled" }, { "sleep": 20 }] } });
    for id in ["r", "cancelled"] {
        cluster.start(
            id,
            json!({ "tasks": { "a": task(json!([{ "when": { "attempts": [1], "steps": [chatter] } }]), json!({})) } }),
        );
        cluster.until_stalled(id, 1);
    }
    sleeper.signal(Signal::STOP);
    cluster.server.call(&cluster.token, "POST /v1/runs/cancelled/cancel", Value::Null).json(200);
    let _other = cluster.worker(&[]);
    assert_has(&cluster.ended("r"), json!({ "status": "done", "resumes": 1, "usage": { "attempts": 2 } }));
    assert_has(&cluster.ended("cancelled"), json!({ "status": "cancelled", "usage": { "attempts": 1 } }));

    let before = cluster.fingerprint();
    sleeper.signal(Signal::CONT);
    until(|| runs_of(&sleeper).len() == 2);
    assert!(runs_of(&sleeper).iter().all(|run| run.ends_with(" interrupted")));
    assert_eq!(cluster.fingerprint(), before);
}

#[test]
fn sigterm_lets_attempts_end_and_hands_their_runs_back() {
    let cluster = Cluster::new(json!({ "replies": [{ "contains": "slow", "hold_after": 0 }] }), &[]);
    let mut leaving = cluster.worker(&["--drain", "5m"]);
    let effects = json!({ "providers": ["mock"], "allow": ["https://example.com"] });
    let tasks =
        json!({ "a": task(json!([cluster.ask("slow", 50)]), effects), "b": task(json!(2), json!({ "after": ["a"] })) });
    cluster.start("r", json!({ "tasks": tasks }));
    until(|| cluster.mock.bill().requests == 1);
    leaving.signal(Signal::TERM);
    until(|| leaving.printed()[1].contains("draining"));
    cluster.start("later", json!({ "tasks": { "a": task(json!(1), json!({})) } }));
    assert!(!leaving.has_ended());

    cluster.mock.release();
    until(|| leaving.has_ended());
    assert_eq!(runs_of(&leaving), ["r queued"]);
    leaving.wait().exits(0);
    assert_has(
        &cluster.get("/v1/runs/r"),
        json!({ "status": "queued", "tasks": { "a": { "status": "done" }, "b": { "status": "waiting" } } }),
    );

    let impatient = cluster.worker(&["--drain", "100ms"]);
    assert_has(
        &cluster.ended("r"),
        json!({ "status": "done", "resumes": 0, "usage": { "attempts": 2, "estimated_requests": 0 } }),
    );
    cluster.start("stuck", json!({ "tasks": { "a": task(stall_in(&[1]), json!({})) } }));
    cluster.until_stalled("stuck", 1);
    impatient.signal(Signal::TERM);
    impatient.wait().exits(1);
    let _last = cluster.worker(&[]);
    assert_has(&cluster.ended("stuck"), json!({ "status": "done", "resumes": 1 }));
}

#[test]
fn a_tenants_concurrency_holds_over_all_workers_and_a_lost_grant_stops_what_waits() {
    let mut cluster = Cluster::new(json!({}), &[]);
    cluster.project.stipend(&["tenant", "set", "acme", "--concurrency", "2"]).exits(0);
    let _workers = [(); 3].map(|()| cluster.worker(&[]));
    // They find the stream gone, and make it again.
    cluster.nats.restart(true);
    for id in ["a", "b", "c"] {
        cluster.start(id, json!({ "tasks": { "t": task(stall_in(&[1]), json!({})) } }));
    }
    cluster.start("d", json!({ "tasks": { "t": task(json!(1), json!({ "providers": ["mock"] })) } }));
    ["a", "b"].into_iter().for_each(|id| cluster.until_stalled(id, 1));
    assert_eq!(cluster.get("/v1/runs/c?wait=2")["status"], "queued");

    cluster.project.stipend(&["tenant", "set", "acme", "--provider", ""]).exits(0);
    for id in ["a", "b"] {
        cluster.server.call(&cluster.token, &format!("POST /v1/runs/{id}/cancel"), Value::Null).json(200);
        assert_eq!(cluster.ended(id)["status"], "cancelled");
    }
    cluster.until_stalled("c", 1);
    let refused = cluster.ended("d");
    assert_has(
        &refused,
        json!({ "status": "failed", "usage": { "attempts": 0 }, "errors": [{ "kind": "unavailable" }] }),
    );
    assert_says(&refused["errors"].to_string(), &["not granted", "mock"]);
}

#[test]
fn a_server_alone_takes_its_runs_up_again_and_serves_every_queue() {
    let project = Project::on_sqlite();
    let token = project.tenant("acme", &["--worker-queue", "gpu", "--concurrency", "1"]);
    let server = project.serve(&[]);
    let components = server.upload(&token, "puppet");
    for id in ["running", "queued"] {
        let workflow = json!({ "tasks": { "t": task(stall_in(if id == "running" { &[1] } else { &[9] }), json!({ "queue": "gpu" })) } });
        server
            .call(&token, "POST /v1/runs", json!({ "id": id, "workflow": workflow, "components": components }))
            .json(201);
    }
    until(|| server.get(&token, "/v1/runs/running/logs").to_string().contains("stalled"));
    server.process.crash();

    let server = project.serve(&[]);
    assert_has(
        &server.get(&token, "/v1/runs/running?wait=120"),
        json!({ "status": "done", "resumes": 1, "usage": { "tokens": { "output": 6 } } }),
    );
    assert_has(&server.get(&token, "/v1/runs/queued?wait=120"), json!({ "status": "done", "resumes": 0 }));
}

#[test]
fn a_worker_says_what_it_lacks() {
    let project = Project::on_sqlite();
    project.stipend(&["worker"]).refused(&["--nats"]);
    let nowhere = format!("nats://me:hunter2@127.0.0.1:{}", stipend_tests::services::free_port());
    assert!(!project.stipend(&["worker", "--nats", &nowhere]).refused(&["cannot use NATS"]).stderr.contains("hunter2"));
}
