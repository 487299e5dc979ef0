//! A router's pick before each request.

use serde_json::{Value, json};

use crate::support::*;

fn router(other: &str) -> Value {
    json!({ "router": { "model": "mock/router", "models": { "mock/sub": "easy steps", other: "hard steps" } } })
}

fn pick(model: &str) -> Value {
    by("router", say(&json!({ "answer": model }).to_string()))
}

#[test]
fn the_router_picks_before_each_request_and_the_agents_own_model_is_the_fallback() {
    let rig = Rig::new(json!([
        pick("mock/big"),
        pick("mock/unlisted"),
        by("router", json!({ "status": 500 })),
        by("router", say("the small one")),
        pick("mock/sub"),
        with(work("more"), json!({ "times": 4 })),
    ]));
    let result = rig.run("r", &solo(router("mock/big"), json!({})), &[]).json(0);
    assert_eq!(rig.models_asked().join(" "), "router big router m router m router m router sub");
    assert_has(&result["tasks"]["t"]["usage"], json!({ "attempts": 1, "requests": 10 }));
    rig.assert_billed(&result);
}

#[test]
fn a_subagents_router_counts_once_against_its_turn_its_ancestors_and_the_run() {
    let rig =
        Rig::new(json!([pick("mock/sub"), pick("mock/sub"), call("helper", json!({ "prompt": "Dig." })), work("a")]));
    let helper = agent(router("mock/big"), json!({ "description": "Helps.", "turn": { "requests": 3 } }));
    let result = rig.run("r", &solo(json!({ "tools": { "helper": helper } }), json!({})), &[]).json(0);
    assert_eq!(rig.models_asked().join(" "), "m router sub router m");
    assert_has(&result["tasks"]["t"], json!({ "usage": { "requests": 5 }, "tools": [{ "usage": { "requests": 3 } }] }));
    rig.assert_billed(&result);
}

#[test]
fn a_pick_is_not_paid_for_again_after_a_crash() {
    let rig = Rig::new(json!([pick("mock/big"), held(say("lost"))]));
    rig.crash_at(rig.launch("r", &solo(router("mock/big"), json!({})), &[]), 2);
    let result = rig.resume("r", &[]).json(0);
    assert_eq!(rig.models_asked(), ["router", "big", "big"]);
    rig.assert_covers(&result, 1);
}

#[test]
fn a_conversation_can_move_to_another_api_in_the_middle() {
    let (rig, google) =
        (Rig::new(json!([pick("mock/sub"), pick("google/big"), work("sunny")])), Rig::always(say("done")));
    rig.configure(|settings| {
        settings["providers"]["google"] = json!({ "api": "gemini", "url": google.mock.url(), "key_env": "MOCK_KEY" });
    });
    let result = rig.run("r", &solo(router("google/big"), json!({})), &[]).json(0);
    let contents = json!([
        { "role": "user" },
        { "parts": [{ "functionCall": { "name": "work" }, "thoughtSignature": "skip_thought_signature_validator" }] },
        { "parts": [{ "functionResponse": { "response": { "output": "sunny" } } }] },
    ]);
    assert_has(&google.requests()[0]["contents"], contents);
    assert_eq!(cost(&result["usage"]), rig.mock.bill().cost.saturating_add(google.mock.bill().cost));
}
