//! Every operation of the OpenAPI document, tried by everyone who has no right to it.

use std::collections::BTreeSet;

use stipend_tests::{Reply, digest_of, request};

use crate::support::*;

const OWNER: &str = "group/acme";
/// In the owner's input, output and token names.
const PRIVATE: &str = "for-acme-alone";
/// All that is served without a token.
const PUBLIC: [&str; 6] = ["alive", "asset", "dashboard", "document", "gatewayProbe", "ready"];

struct Operation {
    id: String,
    method: String,
    path: String,
    is_public: bool,
}

fn operations(rig: &Rig) -> Vec<Operation> {
    let (document, mut all) = (rig.server.get("", "/openapi.json"), Vec::new());
    for (path, methods) in document["paths"].as_object().unwrap() {
        all.extend(methods.as_object().unwrap().iter().map(|(method, about)| Operation {
            id: about["operationId"].as_str().unwrap().to_owned(),
            method: method.to_uppercase(),
            path: path.clone(),
            is_public: about["security"] == json!([]),
        }));
    }
    all
}

/// What a request names.
struct Names {
    run: String,
    component: Vec<u8>,
    token: String,
}

impl Names {
    fn start(&self) -> Value {
        let first = with(echoing(json!(PRIVATE)), json!({ "cache": true }));
        let tasks = json!({ "t": first, "gate": with(echoing(json!(1)), json!({ "approval": PRIVATE })) });
        let components = json!({ "echo.wasm": digest_of(&self.component) });
        json!({ "id": self.run, "workflow": { "tasks": tasks }, "components": components })
    }

    fn url(&self, rig: &Rig, path: &str) -> String {
        let digest = digest_of(&self.component);
        let parts = [("{id}", &*self.run), ("{digest}", &digest), ("{token}", &self.token), ("{number}", "1")];
        let fixed = [("{provider}", "mock"), ("{path}", "v1/chat/completions"), ("{name}", "main.js")];
        let path = parts.into_iter().chain(fixed).fold(path.to_owned(), |path, (part, name)| path.replace(part, name));
        assert!(!path.contains('{'), "{path} names something new");
        format!("{}{path}", rig.server.url)
    }

    /// Sends a request that would succeed for someone with the right to it.
    fn send(&self, rig: &Rig, operation: &Operation, token: Option<&str>, account: &str) -> Reply {
        let body = match (&*operation.id, &*operation.method) {
            ("upload", _) => None,
            ("start", _) => Some(self.start()),
            ("resume", _) => Some(json!({ "redo": "t" })),
            ("reply", _) => Some(json!({ "approve": true })),
            ("report", _) => Some(json!({ "task": "t", "receipt": "r", "cost": "0.01" })),
            ("setAccount", _) => Some(json!({ "budget": { "cost": 9 } })),
            ("createToken", _) => Some(json!({ "role": "account" })),
            ("gateway", _) => {
                Some(json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": "Go." }] }))
            }
            ("cancel", _) | (_, "GET" | "DELETE") => Some(Value::Null),
            (id, _) => panic!("`{id}` is new: give it a body here"),
        };
        let body = match body {
            None => self.component.clone(),
            Some(Value::Null) => Vec::new(),
            Some(body) => body.to_string().into(),
        };
        let wait = if operation.method == "POST" { 300 } else { 0 };
        let url = format!("{}?account={account}&task=t&wait={wait}", self.url(rig, &operation.path));
        let bearer = token.map(|token| format!("Bearer {token}"));
        let headers: Vec<_> = bearer.iter().map(|bearer| ("authorization", &**bearer)).collect();
        request(&operation.method, &url, &headers, body).unwrap()
    }

    /// A reply, without what it only repeats of the request.
    fn gist(&self, reply: &Reply) -> (u16, String) {
        let names = [&self.run, &digest_of(&self.component), &self.token];
        (reply.status, names.into_iter().fold(reply.text.clone(), |text, name| text.replace(name, "NAME")))
    }
}

/// All that the operator can see of the ledger.
fn everything(rig: &Rig, run: &str) -> Vec<Value> {
    let whole = ["accounts", "runs", "tokens", "usage"].map(str::to_owned);
    let owned = ["components".to_owned(), format!("runs/{run}"), format!("runs/{run}/logs")];
    let paths = whole.into_iter().chain(owned.map(|path| format!("{path}?account={OWNER}")));
    paths.map(|path| rig.operator().get(&format!("/v1/{path}"))).collect()
}

#[test]
fn no_route_gives_or_changes_anything_without_the_right_token() {
    let rig = Rig::new();
    let (operator, owner) = (rig.operator(), rig.tenant(OWNER, funded(json!({}))));
    let spare = owner.call("POST /v1/tokens", json!({ "role": "gateway", "name": PRIVATE })).json(201);
    let real = Names { run: "payroll".into(), component: echo("own"), token: spare["id"].as_str().unwrap().into() };
    let ghost = Names { run: "nothing".into(), component: echo("not"), token: "0123456789ab".into() };
    owner.put(real.component.clone()).json(201);
    assert_eq!(owner.call("POST /v1/runs?wait=300", real.start()).json(201)["status"], "paused");

    let (revoked, gateway) = (operator.token_for(OWNER, "account"), owner.token_for(OWNER, "gateway"));
    operator.ask(&format!("DELETE /v1/tokens/{}", revoked.id())).json(204);
    let forged = format!("stp_{}{}", owner.id(), "0".repeat(52));
    let unknown = [None, Some(""), Some("stp_"), Some(&*forged), Some(&*revoked)];
    let others = ["group/acm", "group/acme-corp", "group/acme0", "group/other", "acme", "group/acme/team"]
        .map(|account| (account, rig.set(account, json!({}))))
        .map(|(account, _)| (account, operator.token_for(account, "account")));

    let (public, mut guarded): (Vec<_>, Vec<_>) = operations(&rig).into_iter().partition(|it| it.is_public);
    assert_eq!(public.iter().map(|it| &*it.id).collect::<BTreeSet<_>>(), PUBLIC.into());
    let before = everything(&rig, &real.run);
    for operation in &guarded {
        let id = &*operation.id;
        let is_refused = |token, status| {
            let reply = real.send(&rig, operation, token, OWNER);
            assert_eq!(reply.status, status, "{id} with {token:?}: {reply:?}");
            for account in [OWNER, "group/nobody", "group"] {
                assert_eq!(ghost.send(&rig, operation, token, account).text, reply.text, "{id} in {account}");
            }
        };
        unknown.into_iter().for_each(|token| is_refused(token, 401));
        if id != "gateway" {
            is_refused(Some(&gateway), 403);
        }
        for (account, other) in &others {
            let is_inside = account.starts_with("group/acme/");
            // The accounts of one tenant share its grants and its components.
            if !(is_inside && id == "gateway") {
                is_refused(Some(other), 403);
            }
            // An upload needs the bytes, and is in `privacy`.
            if id == "upload" || (is_inside && ["gateway", "start", "listComponents", "getComponent"].contains(&id)) {
                continue;
            }
            let replies = [&real, &ghost].map(|names| names.send(&rig, operation, Some(other), ""));
            assert_eq!(real.gist(&replies[0]), ghost.gist(&replies[1]), "{id} from {account}");
            let only_lists = operation.method == "GET" && !operation.path.contains('{') && id != "metrics";
            assert_eq!(replies[0].status == 200, only_lists, "{id} from {account}: {:?}", replies[0]);
            let owned = [PRIVATE, &real.run, &real.token, &digest_of(&real.component), &format!("\"{OWNER}\"")];
            assert!(!only_lists || !owned.iter().any(|text| replies[0].text.contains(text)), "{:?}", replies[0]);
        }
    }
    assert_eq!(everything(&rig, &real.run), before);
    assert_eq!(rig.mock.calls().len(), 0);

    // The same requests work for those who may send them.
    let last = ["purge", "deleteComponent"];
    guarded.sort_by_key(|it| (it.id != "reply", last.iter().position(|id| *id == it.id)));
    for operation in &guarded {
        let token = if operation.id == "gateway" { &gateway } else { &operator };
        let reply = real.send(&rig, operation, Some(token), OWNER);
        assert!(reply.status < 300, "{}: {reply:?}", operation.id);
    }
    for operation in &public {
        let reply = real.send(&rig, operation, None, "");
        assert_eq!(reply.status, if operation.id == "gatewayProbe" { 404 } else { 200 }, "{}", operation.id);
        assert_says(reply.headers["content-security-policy"].to_str().unwrap(), &["frame-ancestors 'none'"]);
    }
}

#[test]
fn the_router_and_the_document_have_the_same_routes() {
    let rig = Rig::new();
    let names = Names { run: "r".into(), component: Vec::new(), token: "t".into() };
    // A router cannot list its paths, but names the methods of each when it is sent another.
    let source = std::fs::read_to_string(stipend_tests::root().join("host/server/src/api/mod.rs")).unwrap();
    let mut routed = BTreeSet::new();
    for path in source.split(".route(").skip(1).map(|rest| rest.split('"').nth(1).unwrap().replace("{*", "{")) {
        let reply = request("OPTIONS", &names.url(&rig, &path), &[], Vec::new()).unwrap();
        reply.refused(405, "invalid");
        let methods = reply.headers["allow"].to_str().unwrap().split(',').filter(|method| *method != "HEAD");
        routed.extend(methods.map(|method| format!("{method} {path}")));
    }
    assert_eq!(routed, operations(&rig).iter().map(|it| format!("{} {}", it.method, it.path)).collect());
    rig.operator().ask("GET /v1/nothing").refused(404, "not-found");
}
