//! A tenant's ceilings on memory, time, concurrency, queue and storage.

use stipend_tests::digest_of;

use crate::support::*;

#[test]
fn a_guest_is_held_to_the_ceilings_that_its_workflow_does_not_mention() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", funded(json!({ "memory": 32 << 20, "concurrency": 2 }))).with_puppet();
    let grows = puppet(json!([{ "grow": 8 }, { "allocate": 64 }]));
    for (id, task) in [("default", grows.clone()), ("named", with(grows, json!({ "memory": "256MiB" })))] {
        assert_has(&acme.run(id, &solo(task)), json!({ "errors": [{ "kind": "memory" }] }));
    }
    assert_eq!(acme.run("fits", &solo(puppet(json!([{ "grow": 8 }]))))["tasks"]["t"]["output"], json!([true]));

    let batch = json!({ "component": "puppet.wasm", "each": vec![json!([hang()]); 5] });
    acme.start("wide", &with(solo(batch), json!({ "concurrency": 64 }))).json(201);
    until(|| acme.status("wide")["usage"]["attempts"] != 0);
    acme.ask("POST /v1/runs/wide/cancel").json(200);
    assert_has(&acme.ended("wide"), json!({ "status": "cancelled", "usage": { "attempts": 2 } }));

    rig.set("acme", json!({ "tenant": { "time": 50 } }));
    let tasks =
        json!({ "sleeps": puppet(json!([hang()])), "spins": puppet(json!(["spin"])), "asks": asking("Now wait.") });
    let result = acme.run("slow", &json!({ "stop_on_error": false, "tasks": tasks }));
    assert_eq!(column(&result["errors"], "kind"), ["timeout"; 3]);
    assert!(column(&result["errors"], "message").iter().all(|message| message.contains("50ms")), "{result}");
}

#[test]
fn runs_past_the_concurrency_wait_and_those_past_the_queue_are_refused() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", funded(json!({ "concurrency": 2, "queue": 3 })));
    acme.call("PATCH /v1/account?account=acme/team", json!({})).json(200);
    let (team, slow) = (acme.token_for("acme/team", "account"), solo(asking("Now wait.")));
    acme.run("done", &solo(echoing(json!(1))));
    let replies = at_once(12, |number| acme.start(&format!("r{number}"), &slow));
    let refused: Vec<_> = replies.iter().filter(|reply| reply.status != 201).collect();
    assert_eq!(refused.len(), 7);
    for reply in refused {
        reply.refused(429, "busy");
        assert!(reply.headers.contains_key("retry-after"));
    }
    team.start("r", &slow).refused(429, "busy");
    acme.resume("done", json!({ "redo": "t" })).refused(429, "busy");
    assert_eq!(rig.tenant("other", json!({})).run("r", &solo(echoing(json!(1))))["status"], "done");

    let having = |status| {
        let page = acme.get(&format!("/v1/runs?status={status}"));
        column(&page["runs"], "run").into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    until(|| rig.mock.bill().requests == 2);
    let (running, queued) = (having("running"), having("queued"));
    assert_eq!((running.len(), queued.len()), (2, 3));
    // Asking again for a run that is on record needs no place.
    acme.start(&queued[0], &slow).json(200);
    for id in [&running[0], &queued[0]] {
        acme.ask(&format!("DELETE /v1/runs/{id}")).refused(409, "conflict");
        acme.resume(id, json!({})).refused(409, "conflict");
    }

    assert_eq!(acme.ask(&format!("POST /v1/runs/{}/cancel", queued[0])).json(200)["was"], "queued");
    assert_has(&acme.status(&queued[0]), json!({ "status": "cancelled", "usage": { "attempts": 0 } }));
    assert_eq!(team.start("r", &slow).json(201)["status"], "queued");
    assert_eq!(acme.ask(&format!("POST /v1/runs/{}/cancel", running[0])).json(200)["was"], "running");
    assert_eq!(acme.ended(&running[0])["status"], "cancelled");
    // The list is newest first, and the oldest gets the place.
    until(|| rig.mock.bill().requests == 3);
    assert_eq!(acme.status(&queued[2])["status"], "running");

    rig.mock.release();
    for result in [acme.ended(&running[1]), acme.ended(&queued[1]), acme.ended(&queued[2]), team.ended("r")] {
        assert_eq!(result["status"], "done");
    }
    assert_has(&acme.resume(&queued[0], json!({})).json(200), json!({ "status": "done", "resumes": 1 }));
}

#[test]
fn storage_counts_all_that_a_run_keeps_once_and_a_purge_gives_it_back() {
    const LARGE: u64 = 50_000;
    let rig = Rig::new();
    let acme = rig.tenant("acme", with(funded(json!({})), json!({ "period": "month" }))).with_puppet();
    let (empty, text) = (acme.stored(), "x".repeat(LARGE as usize));
    let sizes = list(&acme.get("/v1/components")).iter().map(|upload| upload["bytes"].as_u64().unwrap()).sum::<u64>();
    assert_eq!(empty, sizes);
    let adds = |copies: u64, what: &str, work: &dyn Fn()| {
        let before = acme.stored();
        work();
        assert_eq!((acme.stored() - before) / LARGE, copies, "{what}");
    };
    let run = |id: &str, task: Value| {
        let start = with(acme.definition(&solo(task)), json!({ "id": id, "input": text }));
        drop(acme.call("POST /v1/runs?wait=300", start).json(201));
    };
    let copy = |keys| with(json!({ "component": "echo.wasm", "input_from": "input" }), keys);
    adds(2, "input and output", &|| run("output", copy(json!({}))));
    adds(0, "late reports", &|| {
        for receipt in ["a", "b", "c"] {
            acme.call("POST /v1/runs/output/reports", json!({ "task": "t", "receipt": receipt, "output": 1 }))
                .json(200);
        }
    });
    acme.run("redone", &solo(echoing(json!(1))));
    adds(1, "feedback", &|| drop(acme.resume("redone", json!({ "redo": "t", "feedback": text })).json(200)));
    adds(3, "a cache entry", &|| run("cached", copy(json!({ "cache": true }))));
    adds(2, "a question", &|| run("asks", copy(json!({ "approval": true }))));
    adds(2, "a log", &|| run("logs", json!({ "component": "puppet.wasm", "input_from": "[{'stdout': input}]" })));
    adds(2, "the names in reports", &|| {
        let reports = (0..100).map(|number| json!({ "report": { "cost": 1, "model": format!("{number:0>500}") } }));
        acme.run("reports", &solo(puppet(reports.collect())));
    });
    adds(2, "a draft whose check is cancelled", &|| {
        let draft = json!([{ "progress": "checking" }, hang(), { "return": text }]);
        acme.start("draft", &solo(with(echoing(draft), json!({ "loop": { "check": "puppet.wasm" } })))).json(201);
        until(|| acme.status("draft")["tasks"]["t"]["progress"] == "checking");
        acme.ask("POST /v1/runs/draft/cancel").json(200);
        acme.ended("draft");
    });

    let (usage, echo_line) =
        (acme.get("/v1/account")["usage"].take(), format!("DELETE /v1/components/{}", digest_of(&echo(""))));
    acme.ask(&echo_line).refused(409, "conflict");
    for id in ["output", "output", "redone", "cached", "asks", "logs", "reports", "draft"] {
        acme.ask(&format!("DELETE /v1/runs/{id}")).json(204);
    }
    assert_has(&acme.get("/v1/account"), json!({ "usage": usage, "tenant": { "stored": empty } }));
    assert_eq!(acme.status("output")["purged"], true);
    acme.ask("GET /v1/runs/output/output?task=t").refused(409, "conflict");

    // With room for a little, a run that prints without end is stopped, and nothing more is taken in.
    rig.set("acme", json!({ "tenant": { "storage": empty + LARGE } }));
    acme.start("large", &solo(echoing(json!(text)))).refused(403, "storage-full");
    acme.put(echo(&text)).refused(403, "storage-full");
    acme.run("small", &solo(echoing(json!(1))));
    acme.resume("small", json!({ "redo": "t", "feedback": text })).refused(403, "storage-full");
    let flood = acme.run("flood", &solo(puppet(json!([{ "stdout": 1 }, hang()]))));
    assert_has(&flood, json!({ "status": "failed", "errors": [{ "kind": "storage" }] }));
    acme.start("more", &solo(echoing(json!(1)))).refused(403, "storage-full");
    acme.resume("flood", json!({})).refused(403, "storage-full");
    acme.call("POST /v1/runs/small/reports", json!({ "task": "t", "receipt": "r" })).refused(403, "storage-full");
    acme.call("PATCH /v1/account?account=acme/team", json!({})).refused(403, "storage-full");
    for line in ["DELETE /v1/runs/flood", "DELETE /v1/runs/small", &echo_line] {
        acme.ask(line).json(204);
    }
    assert_eq!(acme.stored(), empty - echo("").len() as u64);
}
