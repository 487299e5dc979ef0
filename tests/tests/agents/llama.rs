//! An agent and a decision against a real model. `cargo xtask llama` starts the server and runs these.

use serde_json::{Value, json};
use stipend_tests::{
    Project,
    llama::{counters, url},
};

use crate::support::*;

/// Runs `task` as `t`, and holds the ledger against the server's counters.
fn run(api: &str, task: Value) -> Value {
    let project = Project::new();
    let provider = json!({ "api": api, "url": url(), "server": "llama.cpp" });
    let prices = json!({ "smollm2": { "input": 3, "output": 15 } });
    project.write_toml("settings.toml", &json!({ "providers": { "local": provider }, "prices": prices }));
    let before = counters();
    let result: Value = project.run("r", &workflow(json!({ "t": task })), &[]).stdout.parse().unwrap();
    let (after, usage) = (counters(), &result["usage"]);
    let [input, cached, output] = ["input", "cached", "output"].map(|name| usage["tokens"][name].as_u64().unwrap());
    eprintln!(
        "{api}: {input} in ({cached} cached), {output} out: {} {}",
        result["tasks"]["t"]["output"], result["errors"]
    );
    assert!(output > 0, "{result}");
    assert_eq!([input - cached, output], [after[0] - before[0], after[1] - before[1]]);
    assert_has(usage, json!({ "attempts": 1, "estimated_requests": 0, "tokens": { "complete": true } }));
    result
}

#[test]
#[ignore = "needs llama-server"]
fn an_agents_ledger_equals_the_servers_own_counts() {
    let tools = json!({ "echo": tool(json!({ "description": "Repeats its arguments." })) });
    let agent = json!({ "model": "local/smollm2", "prompt": "What is the capital of France?", "max_output": 400, "tools": tools });
    for api in ["openai", "anthropic"] {
        // So small a model may run on to its bound, and that must be counted too.
        let result =
            run(api, json!({ "agent": with(agent.clone(), json!({ "instructions": "Answer in one word." })) }));
        let is_cut = result["errors"].to_string().contains("cut short by `max_output`");
        assert!(result["tasks"]["t"]["output"].is_string() || is_cut, "{result}");
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_decision_is_held_to_its_choices_and_equals_the_servers_own_counts() {
    let decision =
        json!({ "model": "local/smollm2", "question": "What is this about?", "choices": ["weather", "food"] });
    let result = run("openai", json!({ "input": "Heavy rain and wind tomorrow.", "decision": decision }));
    let answer = result["tasks"]["t"]["output"]["answer"].as_str();
    assert!(matches!(answer, Some("weather" | "food")), "{result}");
}
