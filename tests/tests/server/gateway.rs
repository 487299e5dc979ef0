//! Any client of a model provider, on an account's token.

use stipend_tests::{KEY, Reply, request};

use crate::support::*;

fn chat(rig: &Rig, token: &str, prompt: &str, more: Value) -> Reply {
    let body = json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": prompt }] });
    rig.server.call(token, "POST /gateway/mock/v1/chat/completions", with(body, more))
}

#[test]
fn each_dialect_is_metered_and_no_secret_is_passed_on_or_kept() {
    let rig = Rig::of(project_with(json!([{ "contains": "Hello", "text": "Hi.", "echo_key": true }])));
    let acme = rig.tenant("acme", funded(json!({ "providers": ["mock", "anthropic", "gemini"] })));
    let token = acme.token_for("", "gateway");
    let (bearer, keyed) = (format!("bearer {}", &*token), format!("&key={}", &*token));
    let messages = json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": "Hello" }] });
    let responses = json!({ "model": "m", "max_output_tokens": 50, "input": "Hello" });
    let contents =
        json!({ "contents": [{ "parts": [{ "text": "Hello" }] }], "generationConfig": { "maxOutputTokens": 50 } });
    for is_streamed in [false, true] {
        let asked = |body: &Value| with(body.clone(), json!({ "stream": is_streamed }));
        let gemini = if is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent?" };
        for (path, header, body) in [
            ("mock/v1/chat/completions".to_owned(), ("authorization", &*bearer), asked(&messages)),
            ("mock/responses".to_owned(), ("api-key", &token), asked(&responses)),
            ("anthropic/v1/messages".to_owned(), ("x-api-key", &token), asked(&messages)),
            (format!("gemini/v1beta/models/m:{gemini}"), ("x-goog-api-key", &token), contents.clone()),
            (format!("gemini/v1beta/models/m:{gemini}{keyed}"), ("accept", "*/*"), contents.clone()),
        ] {
            let reply =
                request("POST", &format!("{}/gateway/{path}", rig.server.url), &[header], body.to_string().into())
                    .unwrap();
            assert_eq!(reply.status, 200, "{path}: {reply:?}");
            assert_eq!(
                reply.headers["content-type"].as_bytes().starts_with(b"text/event-stream"),
                is_streamed,
                "{path}"
            );
            assert!(reply.headers.contains_key("x-echoed-key") && !format!("{reply:?}").contains(KEY), "{reply:?}");
        }
    }
    for (path, status) in
        [("reserved/v1/chat/completions", 403), ("absent/v1/chat/completions", 403), ("mock/v1/files", 400)]
    {
        let reply = token.call(&format!("POST /gateway/{path}?{keyed}"), messages.clone());
        assert_eq!((reply.status, reply.headers["x-should-retry"].as_bytes()), (status, &b"false"[..]), "{path}");
    }
    assert_eq!(chat(&rig, &rig.server.operator, "Hello", json!({})).status, 403);
    for call in rig.mock.calls() {
        assert!(call.key() == Some(KEY) && !format!("{:?} {:?}", call.uri, call.headers).contains(&*token));
    }

    // Its run ends by itself, and the next request opens another.
    let (runs, bill) = (acme.get("/v1/runs")["runs"].take(), rig.mock.bill());
    column(&runs, "run").into_iter().for_each(|id| assert_eq!(acme.ended(id)["status"], "done"));
    let (usage, tokens) =
        (acme.get("/v1/account")["usage"].take(), json!({ "input": bill.input, "output": bill.output }));
    assert_has(&usage, json!({ "requests": 10, "estimated_requests": 0, "tokens": tokens }));
    assert_eq!(cost(&usage), bill.cost);
    assert_eq!(chat(&rig, &acme, "Hello", json!({})).status, 200);
    assert_eq!(list(&acme.get("/v1/runs")["runs"]).len(), list(&runs).len() + 1);

    assert_eq!(acme.run("agent", &solo(asking("Hello")))["status"], "done");
    let files = ["ledger.db", "ledger.db-wal"].map(|name| std::fs::read(rig.project.path(name)).unwrap_or_default());
    let (ledger, log) = (String::from_utf8_lossy(&files.concat()).into_owned(), rig.server.process.printed().concat());
    assert!(log.contains(&token_id(&token)) && (ledger.is_empty() || ledger.contains(&token_id(&token))));
    for secret in [KEY, &token[16..], &acme[16..], &rig.server.operator[16..]] {
        assert!(!ledger.contains(secret) && !log.contains(secret));
    }
}

/// The start of a secret, which names it and is no secret itself.
fn token_id(secret: &str) -> String {
    secret[4..16].to_owned()
}

#[test]
fn sixty_four_clients_at_once_stay_under_the_cap() {
    let rig = Rig::of(project_with(json!([{ "contains": "Go", "input": 10, "output": 40, "delay": "5ms" }])));
    rig.set("group", json!({ "budget": { "cost": "0.02" } }));
    let terms = json!({ "tenant": { "providers": ["mock"] } });
    let tenants = ["group/a", "group/b"].map(|account| rig.tenant(account, terms.clone()));
    let statuses = at_once(64, |number| chat(&rig, &tenants[number % 2], "Go", json!({})).status);
    assert!(statuses.iter().all(|status| [200, 402].contains(status)), "{statuses:?}");
    let spent = || cost(&rig.operator().get("/v1/account?account=group")["usage"]);
    until(|| spent() == rig.mock.bill().cost);
    // A request costs $0.00063 and holds less than $0.005, which is the most that can be left over.
    assert!(("0.015".parse().unwrap()..="0.02".parse().unwrap()).contains(&spent()), "{}", spent());

    // An account that is used up leaves no run behind for each request that it refuses.
    rig.set("group/full", with(terms, json!({ "budget": { "cost": 0 } })));
    let full = rig.operator().token_for("group/full", "account");
    assert_eq!(at_once(8, |_| chat(&rig, &full, "Go", json!({})).status), [402; 8]);
    assert_eq!(full.get("/v1/runs")["runs"], json!([]));
}

#[test]
fn what_goes_wrong_with_one_request_hurts_no_other() {
    let rig = Rig::of(project_with(json!([
        { "contains": "blind", "no_usage": true },
        { "contains": "large", "input": 400_000 },
        { "contains": "failing", "status": 500 },
        { "contains": "endless", "output": 1_000_000 },
    ])));
    let acme = rig.tenant("acme", funded(json!({})));
    let (url, bearer) = (format!("{}/gateway/mock/v1/responses", rig.server.url), format!("Bearer {}", &*acme));
    let body = json!({ "model": "m", "max_output_tokens": 50, "input": "Now wait." }).to_string();
    let patient = std::thread::spawn(move || request("POST", &url, &[("authorization", &bearer)], body.into()));
    until(|| rig.mock.bill().requests == 1);
    for (prompt, more, status) in [
        ("blind", json!({}), 200),
        ("failing", json!({}), 500),
        ("unpriced", json!({ "model": "unknown" }), 400),
        (&*"large ".repeat(70_000), json!({}), 402),
        // It is charged, so it gets no status that a client would try again.
        ("endless", json!({ "max_tokens": null }), 400),
    ] {
        let reply = chat(&rig, &acme, prompt, more);
        assert_eq!(reply.status, status, "{prompt:.20}: {reply:?}");
        assert_eq!(chat(&rig, &acme, "Go", json!({})).status, 200, "after {prompt:.20}");
    }
    assert_has(&acme.get("/v1/runs")["runs"], json!([{ "status": "running" }]));
    rig.mock.release();
    assert_eq!(patient.join().unwrap().unwrap().status, 200);
    // Its bound is lowered to what is left, and the reply that this cuts short is not passed on.
    assert_eq!(chat(&rig, &acme, "endless", json!({ "max_tokens": 1_000_000 })).status, 402);
    assert!(rig.mock.bill().cost <= "1".parse().unwrap());

    rig.set("acme", json!({ "budget": { "cost": 2 } }));
    until(|| chat(&rig, &acme, "Go", json!({})).status == 200);
    rig.set("acme", json!({ "tenant": { "providers": [] } }));
    until(|| chat(&rig, &acme, "unpriced", json!({ "model": "unknown" })).status == 403);
}
