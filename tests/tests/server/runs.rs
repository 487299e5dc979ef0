//! Uploading, starting, listing, replying and exporting through the API.

use stipend_tests::digest_of;

use crate::support::*;

#[test]
fn only_a_fit_component_under_its_own_digest_is_stored() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", json!({}));
    let before = (acme.get("/v1/components"), acme.stored());
    let elsewhere = rig.server.send(&acme, &format!("PUT /v1/components/{}", digest_of(b"other")), echo("new"));
    assert_says(&elsewhere.refused(400, "invalid"), &[&digest_of(&echo("new"))]);
    assert_says(&acme.put(b"text".into()).refused(400, "invalid"), &["not WebAssembly"]);
    assert_says(&acme.put(wat::parse_str("(component)").unwrap()).refused(400, "invalid"), &["exports neither"]);
    acme.ask("GET /v1/components/sha256:abc").refused(400, "invalid");
    acme.put(echo("")).json(200);
    assert_eq!((acme.get("/v1/components"), acme.stored()), before);

    let statuses = at_once(4, |_| acme.put(echo("new")).status);
    assert_eq!((statuses.iter().sum::<u16>(), acme.stored()), (801, before.1 + echo("new").len() as u64));
    let text = format!("\u{feff}[tasks.t]\r\ncomponent = \"{}\"\r\ninput = 7\r\n", digest_of(&echo("new")));
    assert_eq!(acme.run("r", &json!(text))["tasks"]["t"]["output"], 7);
    assert_says(&acme.start("s", &json!("[tasks.t]\ncomponnt = 1")).refused(400, "invalid"), &[":2:1", "`component`"]);
}

#[test]
fn one_id_starts_one_run_however_often_it_is_sent() {
    let rig = Rig::new();
    let (acme, workflow) = (rig.tenant("acme", funded(json!({}))), solo(asking("Now wait.")));
    let statuses = at_once(16, |_| acme.start("r", &workflow).status);
    assert_eq!([201, 200].map(|status| statuses.iter().filter(|&&other| other == status).count()), [1, 15]);
    rig.mock.release();
    let start = with(acme.definition(&workflow), json!({ "id": "r" }));
    let result = acme.call("POST /v1/runs?wait=300", start.clone()).json(200);
    assert_has(&result, json!({ "status": "done", "usage": { "attempts": 1 } }));
    assert_eq!(result, acme.status("r"));
    acme.call("POST /v1/runs", with(start, json!({ "input": 1 }))).refused(409, "conflict");
    acme.start("r", &solo(asking("Other."))).refused(409, "conflict");
    acme.ask("DELETE /v1/runs/r").json(204);
    acme.start("r", &workflow).refused(409, "conflict");
    assert_eq!(rig.mock.bill().requests, 1);

    // Without an ID, work that has spent and is not done gets a second budget only if that is asked for.
    let capped = with(acme.definition(&workflow), json!({ "budget": { "output": 20 } }));
    assert_eq!(
        acme.call("POST /v1/runs?wait=300", with(capped.clone(), json!({ "new": true }))).json(201)["status"],
        "failed"
    );
    assert_says(&acme.call("POST /v1/runs", capped.clone()).refused(409, "conflict"), &["resume"]);
    acme.call("POST /v1/runs", with(capped, json!({ "new": true }))).json(201);
}

#[test]
fn pages_hold_each_run_once_while_more_start() {
    let rig = Rig::new();
    let (acme, quick) = (rig.tenant("acme", json!({})), solo(echoing(json!(1))));
    acme.call("PATCH /v1/account?account=acme/team", json!({})).json(200);
    let (team, mut random) = (acme.token_for("acme/team", "account"), fastrand::Rng::with_seed(8));
    let mut newest_first: Vec<String> = Vec::new();
    for round in 0..5 {
        let (mut seen, mut before) = (Vec::new(), String::new());
        let expected = newest_first.clone();
        loop {
            let page = acme.get(&format!("/v1/runs?limit={}{before}", random.usize(1..5)));
            seen.extend(column(&page["runs"], "run").into_iter().map(str::to_owned));
            newest_first.insert(0, format!("r{}", newest_first.len()));
            (if random.bool() { &acme } else { &team }).run(&newest_first[0], &quick);
            let Some(next) = page["next"].as_str() else { break };
            before = format!("&before={next}");
        }
        assert_eq!(seen, expected, "round {round}");
    }
    assert!(column(&team.get("/v1/runs")["runs"], "account").iter().all(|account| *account == "acme/team"));
    assert_eq!(acme.get("/v1/runs?status=failed"), json!({ "runs": [], "next": null }));
    for query in ["limit=0", "limit=1001", "status=gone"] {
        acme.ask(&format!("GET /v1/runs?{query}")).refused(400, "invalid");
    }
}

#[test]
fn a_run_goes_on_after_each_answer_approval_and_rejection() {
    let question = json!({ "tool_calls": [{ "name": "ask_person", "arguments": { "question": "Which?" } }] });
    let rig = Rig::of(project_with(json!([question, { "contains": "the second", "text": "Noted." }])));
    let acme = rig.tenant("acme", funded(json!({})));
    let gated = |after| with(echoing(json!(1)), json!({ "approval": true, "after": [after] }));
    let agent = json!({ "agent": { "model": "mock/m", "prompt": "Go.", "interactive": true } });
    let paused = acme.run("r", &json!({ "tasks": { "a": agent, "b": gated("a"), "c": gated("b") } }));
    assert_has(&paused, json!({ "status": "paused", "questions": [{ "number": 1, "text": "Which?" }] }));

    let reply = |number: u64, body| acme.call(&format!("POST /v1/runs/r/questions/{number}?wait=300"), body);
    reply(2, json!({ "approve": true })).refused(404, "not-found");
    for body in [json!({}), json!({ "approve": true }), json!({ "answer": "a", "approve": true }), json!(["a"])] {
        reply(1, body).refused(400, "invalid");
    }
    for _ in 0..2 {
        let result = reply(1, json!({ "answer": "the second" })).json(200);
        assert_has(&result, json!({ "tasks": { "a": { "output": "Noted." } }, "questions": [{ "number": 2 }] }));
    }
    reply(1, json!({ "answer": "the first" })).refused(409, "conflict");
    for result in at_once(4, |_| reply(2, json!({ "approve": true })).json(200)) {
        assert_has(
            &result,
            json!({ "tasks": { "b": { "usage": { "attempts": 1 } } }, "questions": [{ "number": 3 }] }),
        );
    }
    let result = reply(3, json!({ "approve": false, "reason": "Not today" })).json(200);
    assert_has(&result, json!({ "status": "failed", "resumes": 0, "errors": [{ "kind": "rejected" }] }));
    assert_says(result["errors"][0]["message"].as_str().unwrap(), &["Not today"]);

    assert_has(&acme.resume("r", json!({})).json(200), json!({ "resumes": 1, "questions": [{ "number": 4 }] }));
    assert_eq!(acme.ask("POST /v1/runs/r/cancel").json(200)["was"], "paused");
    reply(4, json!({ "approve": true })).refused(409, "conflict");
    assert_eq!((acme.status("r")["status"].as_str(), rig.mock.bill().requests), (Some("cancelled"), 2));
}

#[test]
fn the_usage_sheet_holds_no_formula() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", json!({}));
    acme.run("r", &json!({ "tasks": { "=1+1": echoing(json!(1)) } }));
    for model in ["@SUM(A1)", " -2+3", "a,\"b\"\n=1"] {
        let report = json!({ "task": "=1+1", "receipt": model, "model": model, "output": 5, "cost": "0.25" });
        acme.call("POST /v1/runs/r/reports", report).json(200);
    }
    let sheet = |query: &str| {
        let reply = acme.ask(&format!("GET /v1/usage?format=csv&{query}"));
        assert_eq!((reply.status, reply.headers["content-type"].as_bytes()), (200, &b"text/csv; charset=utf-8"[..]));
        reply.text
    };
    assert_says(&sheet("by=task"), &["task,attempts,", "\n'=1+1,1,0,0,0,0,15,", ",0.75,true,true\n"]);
    assert_says(&sheet("by=model"), &["\n'@SUM(A1),", "\n' -2+3,", "\n\"a,\"\"b\"\"\n=1\","]);
    for (query, lines) in
        [("until=2001-01-01T00:00:00Z", 1), ("since=0001-01-01T00:00:00Z&until=9999-01-01T00:00:00Z", 2)]
    {
        assert_eq!(sheet(query).lines().count(), lines, "{query}");
    }
}
