//! What a tenant may ask for, and who may change that.

use stipend_mock::Mock;

use crate::support::*;

#[test]
fn a_tenant_cannot_raise_its_own_limits_or_terms() {
    let rig = Rig::new();
    let acme = rig.tenant("group/acme", with(funded(json!({})), json!({ "budget": { "requests": 2 } })));
    let before = acme.get("/v1/account");
    for patch in [json!({ "budget": { "requests": "none" } }), json!({ "period": "day" }), json!({ "tenant": {} })] {
        for account in ["", "group/acme", "group"] {
            acme.call(&format!("PATCH /v1/account?account={account}"), patch.clone()).refused(403, "forbidden");
        }
    }
    for account in ["group/acme/", "group/acme/..", "group/acme/../acme", "group/acme//x", "/group/acme"] {
        acme.call(&format!("PATCH /v1/account?account={account}"), json!({})).refused(400, "invalid");
    }
    let own = "PATCH /v1/account?account=group/acme/team";
    acme.call(own, json!({ "tenant": { "providers": ["reserved"] } })).refused(403, "forbidden");
    for (account, role) in [("", "operator"), ("", "account"), ("group", "account"), ("group/acme/team", "operator")] {
        acme.call(&format!("POST /v1/tokens?account={account}"), json!({ "role": role })).refused(403, "forbidden");
    }
    assert_eq!(acme.get("/v1/account"), before);

    // An account of its own, with no limits and a run that waives them, is still under the operator's.
    let unlimited = json!({ "requests": "none", "cost": "none" });
    acme.call(own, json!({ "budget": unlimited })).json(200);
    let team = acme.token_for("group/acme/team", "account");
    team.call("PATCH /v1/account", json!({ "budget": { "cost": 5 } })).refused(403, "forbidden");
    let batch = with(asking("Go."), json!({ "each": [1, 2, 3, 4] }));
    let result = team.run("r", &with(solo(batch), json!({ "budget": unlimited, "concurrency": 1 })));
    let error = json!({ "kind": "budget-exceeded", "account": "group/acme", "dimension": "requests" });
    assert_has(&result, json!({ "status": "failed", "errors": [error] }));
    assert_has(&team.resume("r", json!({ "budget": { "requests": 99 } })).json(200), json!({ "errors": [error] }));
    assert_eq!(rig.mock.bill().requests, 2);

    // Nor is a tenant made inside one, or around one, where it would have terms of its own.
    for account in ["group/acme/team", "group"] {
        let line = format!("PATCH /v1/account?account={account}");
        assert_says(&rig.operator().call(&line, json!({ "tenant": {} })).refused(400, "invalid"), &["inside"]);
    }
    rig.operator().call("POST /v1/tokens?account=group", json!({})).refused(400, "invalid");
}

#[test]
fn only_the_operator_can_cap_a_tenants_requests_or_waive_the_cap() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", json!({ "tenant": { "providers": ["mock"] } }));
    acme.call("PATCH /v1/account?account=acme/team", json!({ "budget": { "cost": 1 } })).json(200);
    let team = acme.token_for("acme/team", "account");
    let chat = json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": "Go." }] });
    for holder in [&acme, &team] {
        for cost in [json!(1), json!("none")] {
            let workflow = with(solo(asking("Go.")), json!({ "budget": { "cost": cost } }));
            assert_says(&holder.start("r", &workflow).refused(400, "invalid"), &["its operator"]);
        }
        assert_eq!(holder.call("POST /gateway/mock/v1/chat/completions", chat.clone()).status, 403);
    }
    assert_eq!(rig.mock.calls().len(), 0);
    rig.set("acme", json!({ "budget": { "cost": "none" } }));
    assert_eq!(acme.run("r", &solo(asking("Go.")))["status"], "done");
}

/// A workflow for each place that can hold `work`.
fn placements(work: &Value) -> Vec<Value> {
    let agent = |tool: &Value| {
        let tools = json!({ "tool": with(tool.clone(), json!({ "description": "Works." })) });
        json!({ "agent": { "model": "mock/m", "prompt": "Go.", "tools": tools } })
    };
    let race = |last: &Value| {
        let candidates = [with(echoing(json!(1)), json!({ "key": "a" })), with(last.clone(), json!({ "key": "b" }))];
        json!({ "budget": { "attempts": 2 }, "candidates": candidates })
    };
    let batch = with(work.clone(), json!({ "each": [1], "when": "false" }));
    [work.clone(), batch, race(work), agent(work), agent(&agent(work)), race(&agent(work))].map(solo).into()
}

#[test]
fn what_is_not_granted_is_refused_wherever_it_is_named() {
    let ((project, mock), site) = (project_with(json!([])), Mock::start_blocking(Default::default()));
    let login = json!({ "url": site.url(), "header": "authorization", "value_env": "MOCK_KEY" });
    let more = json!({ "credentials": { "tracker": login }, "commands": { "enabled": true },
        "egress": { "private": [site.address().to_string()] } });
    project.write_toml("settings.toml", &with(settings(&mock), more));
    let rig = Rig::of((project, mock));
    let acme = rig.tenant("acme", funded(json!({})));
    acme.run("paused", &solo(with(echoing(json!(1)), json!({ "approval": true }))));
    let is_refused = |workflow: &Value, cause: &str| {
        let corrected = json!({ "corrected": acme.definition(workflow) });
        for reply in [acme.start("r", workflow), acme.resume("paused", corrected)] {
            let message = reply.refused(400, "invalid");
            assert!(message.contains(cause), "{workflow}: {message}");
        }
    };

    let guest = |keys| with(json!({ "component": "echo.wasm" }), keys);
    let router = |own: &str, choice: &str| json!({ "model": own, "models": { "mock/m": "easy", choice: "hard" } });
    let routed = |router| json!({ "agent": { "model": "mock/m", "prompt": "Go.", "router": router } });
    let reach = [
        json!({ "providers": ["mock", "reserved"] }),
        json!({ "credentials": ["tracker"] }),
        json!({ "allow": [site.url()] }),
    ];
    let models = [
        json!({ "agent": { "model": "reserved/m", "prompt": "Go." } }),
        routed(router("reserved/m", "mock/big")),
        routed(router("mock/m", "reserved/m")),
    ];
    let mut ungranted: Vec<Value> = reach.clone().map(guest).iter().chain(&models).flat_map(placements).collect();
    for keys in &reach {
        // Here only the check has it, since the candidate sets its own.
        let bare = guest(json!({ "key": "a", "providers": [], "credentials": [], "allow": [] }));
        let race = json!({ "budget": { "attempts": 1 }, "race": { "check": "echo.wasm" }, "candidates": [bare] });
        ungranted.push(solo(with(race, keys.clone())));
    }
    ungranted.push(solo(json!({ "decision": { "model": "reserved/m", "question": "Go?" } })));
    ungranted.push(solo(guest(json!({ "queue": "gpu" }))));
    ungranted.iter().for_each(|workflow| is_refused(workflow, "has not granted"));
    for keys in [json!({ "memory": "1GiB" }), json!({ "timeout": "11m" })] {
        placements(&guest(keys)).iter().for_each(|workflow| is_refused(workflow, "ceiling"));
    }

    let (file, registry) = (rig.project.path("puppet.wasm"), format!("oci://{}/task:1", site.address()));
    for name in ["puppet.wasm", file.to_str().unwrap(), &registry] {
        let checked = [
            guest(json!({ "loop": { "check": name } })),
            json!({ "race": { "check": name }, "candidates": [guest(json!({ "key": "a" }))] }),
        ];
        for workflow in placements(&json!({ "component": name })).into_iter().chain(checked.map(solo)) {
            is_refused(&workflow, "reads no files or registries");
        }
    }
    is_refused(&solo(guest(json!({ "each_file": "*.toml" }))), "reads no files");
    let command = json!({ "command": ["touch", rig.project.path("ran")] });
    placements(&command).iter().for_each(|workflow| is_refused(workflow, "outside the sandbox"));
    is_refused(&solo(json!({ "gateway": true })), "unknown key");

    // A name that the settings have is refused in the same words as one that they lack.
    for (key, known) in [("providers", "reserved"), ("credentials", "tracker")] {
        let message = |name: &str| acme.start("r", &solo(guest(json!({ key: [name] })))).refused(400, "invalid");
        assert_eq!(message(known).replace(known, "absent"), message("absent"));
    }
    assert_has(&acme.get("/v1/runs")["runs"], json!([{ "run": "paused", "resumes": 0 }]));
    assert_eq!((rig.mock.calls().len(), site.calls().len(), rig.project.path("ran").exists()), (0, 0, false));

    let all = json!({ "providers": ["mock", "reserved"], "credentials": ["tracker"], "origins": [site.url()],
        "worker_queues": ["gpu"] });
    rig.set("acme", json!({ "tenant": all }));
    for (number, workflow) in ungranted.iter().enumerate() {
        acme.start(&format!("granted-{number}"), workflow).json(201);
    }
}

#[test]
fn a_grant_that_is_taken_back_holds_up_a_paused_run() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", funded(json!({})));
    acme.run("r", &solo(with(asking("Go."), json!({ "approval": true }))));
    rig.set("acme", json!({ "tenant": { "providers": [] } }));
    let refusal = acme.call("POST /v1/runs/r/questions/1", json!({ "approve": true })).refused(400, "invalid");
    assert_says(&refusal, &["has not granted", "The reply is kept"]);
    assert_eq!(rig.mock.calls().len(), 0);
    rig.set("acme", json!({ "tenant": { "providers": ["mock"] } }));
    assert_has(&acme.resume("r", json!({})).json(200), json!({ "status": "done", "resumes": 0 }));
}

#[test]
fn revoking_a_token_revokes_all_that_came_from_it() {
    let rig = Rig::new();
    let acme = rig.tenant("acme", json!({}));
    acme.call("PATCH /v1/account?account=acme/team/bot", json!({})).json(200);
    let (team, peer) = (acme.token_for("acme/team", "account"), rig.operator().token_for("acme", "account"));
    let bot = team.token_for("acme/team/bot", "account");
    bot.token_for("", "gateway");
    for (holder, other) in [(&bot, &team), (&team, &acme), (&peer, &acme), (&acme, &rig.operator())] {
        holder.ask(&format!("DELETE /v1/tokens/{}", other.id())).refused(404, "not-found");
    }
    assert_eq!(list(&peer.get("/v1/tokens")).len(), 5);
    acme.ask(&format!("DELETE /v1/tokens/{}", acme.id())).json(204);
    for holder in [&acme, &team, &bot] {
        holder.ask("GET /v1/me").refused(401, "unauthenticated");
    }
    assert_eq!(column(&peer.get("/v1/tokens"), "id"), [peer.id()]);
}
