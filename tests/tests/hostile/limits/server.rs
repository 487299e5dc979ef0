//! Limits of the API, and a tenant's ceilings.

use stipend_tests::{digest_of, request, with};

use super::*;
use crate::stage::upload;

/// `object` with spaces after it, of so many bytes in all.
pub(super) fn padded(object: Value, bytes: usize) -> Vec<u8> {
    let mut text = object.to_string().into_bytes();
    text.resize(bytes, b' ');
    text
}

#[test]
fn of_the_api() {
    let (stage, sound) = (Stage::new(), forge::doing(""));
    let (token, server) = (stage.tenant("acme", &["--memory", "1MiB", "--time", "100s"]), stage.serve(&[]));
    upload(&server, &token, &sound).json(201);
    let call = |line: &str, body| accepted(server.call(&token, line, body));
    let start = |keys| {
        let task = with(json!({ "component": digest_of(&sound) }), keys);
        call("POST /v1/runs?wait=300", json!({ "workflow": { "tasks": { "t": task } }, "new": true }))
    };
    let grants = |n| {
        let terms = json!({ "tenant": { "worker_queues": Value::from_iter(names(n)) } });
        accepted(server.call(&server.operator, "PATCH /v1/account?account=acme", terms))
    };
    let head = |kib: usize| {
        let reply = request("GET", &format!("{}/healthz", server.url), &[("x-long", &letters(kib * KIB))], Vec::new());
        reply.map_or(Err("431, or the connection was reset".to_owned()), accepted)
    };
    check(&[
        ("a small body", MIB, "413", &|n| {
            accepted(server.send(&token, "POST /v1/tokens", padded(json!({ "role": "gateway" }), n)))
        }),
        ("a head, in whole KiB", 63, "431", &head),
        ("a page of runs", 1_000, "1 to 1000", &|n| call(&format!("GET /v1/runs?limit={n}"), Value::Null)),
        ("a token's name", 200, "200 bytes", &|n| {
            call("POST /v1/tokens", json!({ "role": "gateway", "name": letters(n) }))
        }),
        ("grants", 256, "256 grants", &grants),
        ("a tenant's memory", MIB, "ceiling", &|n| start(json!({ "memory": format!("{n}B") }))),
        ("a tenant's time", 100_000, "ceiling", &|n| start(json!({ "timeout": format!("{n}ms") }))),
    ]);
}

#[test]
fn of_a_tenants_runs_and_storage() {
    let (stage, endless) = (Stage::new(), forge::doing("(loop (br 0))"));
    let server = stage.serve(&[]);
    let runs = |n| {
        let token = stage.tenant(&format!("runs-{n}"), &["--concurrency", "1", "--queue", "2"]);
        upload(&server, &token, &endless).json(201);
        let body = json!({ "workflow": { "tasks": { "t": { "component": digest_of(&endless) } } }, "new": true });
        (0..n).try_for_each(|_| accepted(server.call(&token, "POST /v1/runs", body.clone())))
    };
    let storage = |n| {
        let token = stage.tenant(&format!("storage-{n}"), &["--storage", "16KiB"]);
        accepted(upload(&server, &token, &forge::of_size(n)))
    };
    check(&[("storage", 16 * KIB, "storage-full", &storage), ("runs", 3, "429", &runs)]);
}

#[test]
fn a_flood_of_charges_fills_its_tenants_storage() {
    let stage = Stage::new();
    let (token, server) = (stage.tenant("acme", &["--storage", "2MiB"]), stage.serve(&[]));
    let reports =
        Value::from_iter(names(100).map(|name| json!({ "report": { "output": 1, "model": name + &letters(500) } })));
    let task = puppet(json!([{ "repeat": { "steps": reports } }]));
    let body = json!({ "workflow": { "tasks": { "t": task } }, "components": server.upload(&token, "puppet") });
    assert_eq!(server.call(&token, "POST /v1/runs?wait=300", body).json(201)["errors"][0]["kind"], "storage");
}
