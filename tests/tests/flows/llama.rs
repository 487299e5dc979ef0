//! The `summarize` example against a real model. `cargo xtask llama` starts the server and runs these.

use std::fs;

use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::{
    Outcome, Project,
    llama::{counters, url},
    root,
};

use crate::support::*;

const DOCUMENTS: [&str; 2] = ["examples/cap/README.md", "examples/resume/README.md"];
const DIALECTS: [&str; 3] = ["openai", "responses", "anthropic"];

/// Summarizes each document, and holds the ledger against the server's counters.
fn summarize(dialect: &str, stream: bool, bound: u64, limit: &str, code: i32) -> Value {
    let (project, provider) = (Project::new(), json!({ "url": url(), "server": "llama.cpp" }));
    let prices = json!({ "smollm2": { "input": 3, "output": 15 } });
    project.write_toml(
        "settings.toml",
        &json!({ "providers": { "openai": provider, "anthropic": provider }, "prices": prices }),
    );
    project.add_guest("summarize");
    let inputs = DOCUMENTS.map(|path| {
        let text = fs::read_to_string(root().join(path)).unwrap();
        json!({ "text": text, "model": "smollm2", "dialect": dialect, "stream": stream, "max_tokens": bound })
    });
    let task = json!({ "component": "summarize.wasm", "providers": ["openai", "anthropic"], "each": inputs });
    let before = counters();
    let result = Outcome::json(project.run("r", &solo(task), &["--budget", limit]), code);
    let (after, usage) = (counters(), &result["usage"]);
    let [input, cached, output] = ["input", "cached", "output"].map(|name| usage["tokens"][name].as_u64().unwrap());
    eprintln!("{dialect}, stream={stream}, {limit}: {input} in ({cached} cached), {output} out, ${}", cost(usage));
    assert_eq!([input - cached, output], [after[0] - before[0], after[1] - before[1]]);
    assert_has(usage, json!({ "estimated_requests": 0, "tokens": { "complete": true } }));
    result
}

#[test]
#[ignore = "needs llama-server"]
fn the_ledger_equals_the_servers_own_counts() {
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        let result = summarize(dialect, stream, 16, "cost=1", 0);
        for item in result["tasks"]["t"]["items"].as_array().unwrap() {
            let (seen, summary) = (&item["output"]["usage"], item["output"]["summary"].as_str().unwrap());
            assert_has(&item["usage"]["tokens"], json!({ "input": seen["input"], "output": seen["output"] }));
            assert!(summary.split(' ').count() > 3, "{summary}");
            eprintln!("  {summary:?}");
        }
    }
}

#[test]
#[ignore = "needs llama-server"]
fn a_cap_is_never_passed() {
    for (dialect, stream) in DIALECTS.into_iter().flat_map(|dialect| [(dialect, false), (dialect, true)]) {
        let output = summarize(dialect, stream, 500, "output=17", 3)["usage"]["tokens"]["output"].as_u64().unwrap();
        assert!((1..=17).contains(&output));
    }
    // Far below the prompts' bytes, so these are sent only after the server has counted them.
    for dialect in ["openai", "anthropic"] {
        let spent = cost(&summarize(dialect, true, 500, "cost=0.0016", 3)["usage"]);
        assert!(spent > Money::ZERO && spent <= Money::from_nanos(1_600_000));
    }
}
