//! Agents under `each`, `loop`, a race and the cache.

use serde_json::{Value, json};

use crate::support::*;

fn on(text: &str, reply: Value) -> Value {
    with(reply, json!({ "contains": text, "times": 1 }))
}

#[test]
fn each_element_has_its_own_conversation_and_turn_through_a_crash() {
    let rig = Rig::new(json!([
        on("ant", work("six legs")),
        on("bee", work("two wings")),
        on("six legs", say("walks")),
        on("two wings", held(say("lost"))),
        on("two wings", say("flies")),
    ]));
    let workflow = solo(json!({}), json!({ "each": ["ant", "bee"], "turn": { "requests": 9 } }));
    rig.crash_at(rig.launch("r", &with(workflow, json!({ "concurrency": 1 })), &[]), 4);
    let result = rig.resume("r", &[]).json(0);
    let item = |attempts: u64, requests: u64| json!({ "usage": { "attempts": attempts, "requests": requests, "tool_calls": 1 } });
    assert_has(&result["tasks"]["t"], json!({ "output": ["walks", "flies"], "items": [item(1, 2), item(2, 3)] }));
    rig.assert_covers(&result, 1);
}

#[test]
fn many_agents_at_once_share_one_cap() {
    let rig = Rig::always(with(work("more"), json!({ "output": 100 })));
    let workflow = solo(json!({ "max_output": 200 }), json!({ "each": (0..8).collect::<Value>() }));
    let result = rig.run("r", &workflow, &["--budget", "cost=0.1"]).json(3);
    assert!(rig.mock.bill().requests > 8 && rig.mock.bill().cost <= "0.1".parse().unwrap());
    rig.assert_billed(&result);
}

#[test]
fn a_loops_feedback_continues_the_conversation() {
    let draft = |verdict: Value| say(&json!([{ "return": verdict }]).to_string());
    let rig =
        Rig::new(json!([draft(json!({ "accept": false, "feedback": "Shorter." })), draft(json!({ "accept": true }))]));
    let workflow =
        solo(json!({ "schema": { "type": "array" } }), json!({ "loop": { "check": "puppet.wasm", "rounds": 3 } }));
    let result = rig.run("r", &workflow, &[]).json(0);
    assert_has(&result["usage"], json!({ "attempts": 2, "requests": 2 }));
    assert_has(
        &rig.requests()[1]["messages"],
        json!([{}, { "content": "Go." }, { "role": "assistant" }, { "content": "Shorter." }]),
    );
    rig.assert_billed(&result);
}

#[test]
fn a_races_loser_is_interrupted_and_still_paid_for() {
    let rig = Rig::new(json!([by("m", call("work", json!(["spin"]))), by("big", held(say("won")))]));
    let candidates = [("slow", "mock/m"), ("fast", "mock/big")]
        .map(|(key, model)| agent(json!({ "model": model }), json!({ "key": key })));
    let task = json!({ "budget": { "attempts": 2 }, "race": {}, "candidates": candidates });
    let running = rig.launch("r", &workflow(json!({ "t": task })), &[]);
    stipend_tests::until(|| rig.status("r")["usage"]["tool_calls"] == 1);
    rig.mock.release();
    let result = running.wait().json(0);
    let candidates =
        json!({ "slow": { "status": "cancelled", "usage": { "requests": 1 } }, "fast": { "status": "winner" } });
    assert_has(&result["tasks"]["t"], json!({ "output": "won", "candidates": candidates }));
    rig.assert_billed(&result);
}

#[test]
fn a_cached_answer_is_free_until_the_agent_or_a_tool_changes() {
    let rig = Rig::always(say("done"));
    let cached = |id: &str, own: Value| {
        rig.run(id, &solo(own, json!({ "cache": true })), &[]).json(0)["tasks"]["t"]["cached"] == true
    };
    assert!(!cached("first", json!({})) && cached("same", json!({})));
    assert!(!cached("instructed", json!({ "instructions": "Be brief." })));
    rig.add_guest("noop");
    assert!(!cached("retooled", json!({ "tools": { "work": tool(json!({ "component": "noop.wasm" })) } })));
    assert_eq!(rig.mock.bill().requests, 3);
}
