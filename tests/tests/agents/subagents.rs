//! Agents as tools.

use serde_json::{Value, json};

use crate::support::*;

/// A subagent on `model`, with the tools `tools` and the keys `keys`.
fn helper(model: &str, tools: Value, keys: Value) -> Value {
    with(json!({ "description": "Helps.", "agent": { "model": format!("mock/{model}"), "tools": tools } }), keys)
}

/// `t`, with the subagent `helper`, which has the tool `work`.
fn family(child: Value, parent: Value) -> Value {
    solo(json!({ "tools": { "helper": helper("sub", json!({ "work": tool(json!({})) }), child) } }), parent)
}

fn delegate(job: &str) -> Value {
    call("helper", json!({ "prompt": job }))
}

/// The subagent calls its tool for ever.
fn tireless() -> Value {
    with(work("more"), json!({ "model": "sub" }))
}

#[test]
fn spending_counts_once_against_a_subagent_each_ancestor_and_the_run() {
    let spending = |model, input: u64, reply| by(model, with(reply, json!({ "input": input, "output": input / 10 })));
    let rig = Rig::new(json!([
        spending("m", 1000, delegate("Ask on.")),
        spending("sub", 100, delegate("Think.")),
        spending("big", 10, say("deep")),
        spending("sub", 200, say("middle")),
        spending("m", 2000, say("top")),
    ]));
    let middle = helper("sub", json!({ "helper": helper("big", json!({}), json!({})) }), json!({}));
    let result = rig.run("r", &solo(json!({ "tools": { "helper": middle } }), json!({})), &[]).json(0);
    let usage =
        |requests: u64, input: u64| json!({ "requests": requests, "tokens": { "input": input, "output": input / 10 } });
    let tools = json!([{ "usage": usage(3, 310), "tools": [{ "usage": usage(1, 10) }] }]);
    assert_has(&result["tasks"]["t"], json!({ "output": "top", "usage": usage(5, 3310), "tools": tools }));
    assert_has(&result["usage"], json!({ "attempts": 1, "tool_calls": 2 }));
    assert_eq!(rig.last_words(), ["Go.", "Ask on.", "Think.", "deep", "middle"]);
    rig.assert_billed(&result);
    assert_eq!(rig.status("r")["tasks"], result["tasks"]);
}

#[test]
fn a_subagent_past_a_limit_of_its_own_is_a_tool_error() {
    for (keys, requests_in_all) in [("budget", 2), ("turn", 4)] {
        let rig = Rig::new(json!([tireless(), delegate("One."), delegate("Two."), say("done alone")]));
        let result = rig.run("r", &family(json!({ keys: { "requests": 2 } }), json!({})), &[]).json(0);
        let tools = json!([{ "usage": { "requests": requests_in_all } }]);
        assert_has(&result, json!({ "errors": [], "tasks": { "t": { "output": "done alone", "tools": tools } } }));
        assert_says(rig.last_words().last().unwrap(), &["Error", "`requests` limit of 2"]);
        rig.assert_billed(&result);
    }
}

#[test]
fn a_subagent_that_exhausts_an_ancestor_ends_that_ancestors_turn() {
    for (key, scope) in [("turn", "turn"), ("budget", "task")] {
        let rig = Rig::new(json!([tireless(), delegate("Dig.")]));
        let result = rig.run("r", &family(json!({}), json!({ key: { "requests": 3 } })), &[]).json(3);
        assert_has(&result, json!({ "errors": [{ "scope": scope, "dimension": "requests", "task": "t" }] }));
        assert_eq!(rig.models_asked(), ["m", "sub", "sub"]);
        rig.assert_billed(&result);
    }
}

#[test]
fn a_grandchild_that_exhausts_its_parent_is_an_error_for_the_grandparent() {
    let rig = Rig::new(json!([
        with(work("more"), json!({ "model": "big" })),
        delegate("On."),
        delegate("Dig."),
        say("done")
    ]));
    let deepest = helper("big", json!({ "work": tool(json!({})) }), json!({}));
    let middle = helper("sub", json!({ "helper": deepest }), json!({ "turn": { "requests": 3 } }));
    let result = rig.run("r", &solo(json!({ "tools": { "helper": middle } }), json!({})), &[]).json(0);
    assert_eq!(rig.models_asked(), ["m", "sub", "big", "big", "m"]);
    rig.assert_billed(&result);
}

#[test]
fn a_subagent_goes_on_where_a_crash_or_a_limit_stopped_it() {
    let rig = Rig::new(json!([delegate("Dig."), work("a"), held(say("lost")), work("b"), say("found"), say("done")]));
    rig.crash_at(rig.launch("r", &family(json!({}), json!({})), &[]), 3);
    rig.resume("r", &["--budget", "requests=4"]).exits(3);
    let result = rig.resume("r", &["--budget", "requests=50"]).json(0);
    assert_eq!(rig.models_asked(), ["m", "sub", "sub", "sub", "sub", "m"]);
    let tools = json!([{ "usage": { "requests": 4, "estimated_requests": 1, "tool_calls": 2 } }]);
    assert_has(
        &result["tasks"]["t"],
        json!({ "output": "done", "usage": { "requests": 6, "tool_calls": 3 }, "tools": tools }),
    );
    rig.assert_covers(&result, 1);
}

#[test]
fn each_call_is_a_new_conversation_after_a_resume_too() {
    let rig = Rig::new(json!([delegate("Roll."), say("3"), delegate("Roll."), say("5"), say("done")]));
    rig.run("r", &family(json!({}), json!({})), &["--budget", "requests=3"]).exits(3);
    rig.assert_billed(&rig.resume("r", &["--budget", "requests=50"]).json(0));
    assert_eq!(rig.models_asked(), ["m", "sub", "m", "sub", "m"]);
    assert_eq!(rig.requests()[1], rig.requests()[3]);
    let messages = rig.requests()[4]["messages"].as_array().unwrap().clone();
    let results: Vec<_> = messages.iter().filter(|message| message["role"] == "tool").map(|m| &m["content"]).collect();
    assert_eq!(results, ["3", "5"]);
}
