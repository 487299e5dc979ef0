//! What one tenant can learn of another, or take from it.

use stipend_tests::digest_of;

use crate::support::*;

#[test]
fn uploads_and_cached_outputs_are_each_tenants_own() {
    let rig = Rig::new();
    let [first, second] = ["group/first", "group/second"].map(|account| rig.tenant(account, funded(json!({}))));
    let (first, digest) = (first.uploading("echo.wasm", echo("same")), digest_of(&echo("same")));
    let cached = |task| with(task, json!({ "cache": true }));
    let workflow = json!({ "tasks": { "guest": cached(echoing(json!(1))), "model": cached(asking("Go.")) } });
    let hits = |hit| json!({ "status": "done", "tasks": { "guest": { "cached": hit }, "model": { "cached": hit } } });
    assert_has(&first.run("r", &workflow), hits(false));
    assert_has(&first.run("again", &workflow), hits(true));

    let missing = second.call("POST /v1/runs", first.definition(&workflow)).json(409);
    assert_has(&missing["error"], json!({ "kind": "missing-components", "missing": [digest] }));
    // Bytes that the ledger has are new to this tenant all the same, and take up as much of its storage.
    let stored = second.stored();
    let second = second.uploading("echo.wasm", echo("same"));
    assert_eq!(second.stored() - stored, echo("same").len() as u64);
    assert_has(&second.run("r", &workflow), hits(false));
    assert_eq!(rig.mock.bill().requests, 2);

    second.ask("DELETE /v1/runs/r").json(204);
    second.ask(&format!("DELETE /v1/components/{digest}")).json(204);
    assert_has(&first.run("later", &workflow), hits(true));
}

#[test]
fn replies_numbers_and_hints_say_nothing_of_others() {
    let rig = Rig::new();
    let [first, second] = ["group/first", "group/second"].map(|account| rig.tenant(account, funded(json!({}))));
    // The first is cancelled with a reply on record, which only its own resume may be given.
    let workflow =
        json!({ "tasks": { "a": asking("Go."), "b": with(asking("Now wait."), json!({ "after": ["a"] })) } });
    first.start("r", &workflow).json(201);
    until(|| rig.mock.bill().requests == 2);
    first.ask("POST /v1/runs/r/cancel").json(200);
    rig.mock.release();
    assert_has(&second.run("r", &workflow), json!({ "status": "done", "usage": { "requests": 2 } }));
    assert_eq!(rig.mock.bill().requests, 4);

    let log = second.get("/v1/runs/r/logs");
    let numbers: Vec<_> = list(&log["entries"]).iter().map(|entry| entry["number"].as_u64().unwrap()).collect();
    assert!(!numbers.is_empty() && numbers.iter().copied().eq(1..=numbers.len() as u64), "{numbers:?}");
    assert_eq!(second.get("/v1/runs?limit=1")["next"], "group/second/r");
    let after = |run| second.ask(&format!("GET /v1/runs?before=group/first/{run}")).refused(404, "not-found");
    assert_eq!(after("r").replace("`r`", "`s`"), after("s"));

    for account in ["group/second/payroll", "group/second/web"] {
        second.call(&format!("PATCH /v1/account?account={account}"), json!({})).json(200);
    }
    let web = second.token_for("group/second/web", "account");
    for route in ["account", "accounts", "runs", "tokens", "usage", "components"] {
        let hint = |holder: &Holder<'_>, account| {
            holder.ask(&format!("GET /v1/{route}?account={account}")).refused(404, "not-found")
        };
        assert!(!hint(&second, "group/second/a-name-that-is-near-no-other").contains("first"));
        assert!(!hint(&web, "group/second/web/a-name-that-is-near-no-other").contains("payroll"));
        assert_says(&hint(&second, "group/second/payrol"), &["did you mean `group/second/payroll`"]);
    }
}

#[test]
fn reports_stay_with_the_tenant_and_requests_reach_the_shared_account() {
    let rig = Rig::new();
    rig.set("group", json!({ "budget": { "output": 7_654, "requests": 2 } }));
    let terms = json!({ "tenant": { "providers": ["mock"] } });
    let (loud, quiet) = (rig.tenant("group/loud", terms.clone()).with_puppet(), rig.tenant("group/quiet", terms));
    loud.call("PATCH /v1/account?account=group/loud/team", json!({})).json(200);
    let team = loud.token_for("group/loud/team", "account");
    let steps = json!([{ "report": { "output": 1_000_000, "cost": 5 } }, { "remaining": "output" }, { "remaining": "requests" }]);
    let result = team.run("r", &json!({ "tasks": { "t": puppet(steps), "model": asking("Go.") } }));
    assert_has(&result, json!({ "status": "done", "warnings": [], "tasks": { "t": { "output": [null, null] } } }));
    let late = json!({ "task": "t", "receipt": "late", "output": 2_000_000 });
    for counted in [true, false] {
        assert_eq!(team.call("POST /v1/runs/r/reports", late.clone()).json(200), json!({ "counted": counted }));
    }
    assert_eq!(quiet.run("r", &solo(asking("Go.")))["status"], "done");

    let check = || {
        for (account, output) in
            [("group/loud/team", 3_000_020), ("group/loud", 3_000_020), ("group/quiet", 20), ("group", 40)]
        {
            let usage = &rig.operator().get(&format!("/v1/account?account={account}"))["usage"];
            assert_eq!(usage["tokens"]["output"], output, "{account}");
            assert_eq!(usage["cost"]["complete"], output < 100, "{account}");
            for by in ["run", "task", "model", "account", "day", "hour"] {
                let statement = rig.operator().get(&format!("/v1/usage?account={account}&by={by}"));
                let rows =
                    list(&statement["rows"]).iter().map(|row| row["usage"]["tokens"]["output"].as_u64().unwrap());
                assert_eq!((&statement["total"], rows.sum::<u64>()), (usage, output), "{account} by {by}");
            }
        }
        assert_eq!(cost(&rig.operator().get("/v1/account?account=group")["usage"]), rig.mock.bill().cost);
    };
    check();
    // A change of period adds the totals up again from the charges.
    for period in ["month", "none"] {
        rig.set("group", json!({ "period": period }));
    }
    check();

    // Whichever way the shared limit trips, neither it nor the total under it is told.
    let refused = quiet.run("refused", &solo(asking("Go.")));
    rig.set("group", json!({ "budget": { "output": 33, "requests": "none" } }));
    let stopped = quiet.run("stopped", &solo(echoing(json!(1))));
    rig.set("group", json!({ "budget": { "resumes": 0 } }));
    for result in [refused, stopped, quiet.resume("refused", json!({})).json(200)] {
        let error = json!({ "kind": "budget-exceeded", "account": "group", "limit": null, "observed": null });
        assert_has(&result, json!({ "errors": [error], "warnings": [] }));
        assert!(!result["errors"].to_string().contains(char::is_numeric), "{}", result["errors"]);
    }
}
