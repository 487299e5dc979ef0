//! The official SDKs against a real model. `cargo xtask llama` starts the server and runs these.

use serde_json::json;
use stipend_tests::llama::{counters, url};

use crate::workshop::{Workshop, component};

fn the_ledger_equals_the_servers_counts(language: &str) {
    let workshop = Workshop::new();
    let provider = json!({ "url": url(), "server": "llama.cpp" });
    workshop.write_toml("settings.toml", &json!({ "providers": { "openai": provider, "anthropic": provider } }));
    let component = component(&format!("tests/languages/{language}-sdks"));
    for (sdk, stream) in [("openai", false), ("openai", true), ("anthropic", false), ("anthropic", true)] {
        let prompt = format!("Name a city in France, for a {language} programmer who uses {sdk}.");
        let input = json!({ "sdk": sdk, "model": "smollm2", "prompt": prompt, "stream": stream, "max_tokens": 16 });
        let ask = json!({ "component": component, "providers": [sdk], "input": input });
        let before = counters();
        let run = workshop.run(&json!({ "budget": { "output": 100 }, "tasks": { "ask": ask } }), 0);
        let (after, usage, answer) = (counters(), &run["usage"], &run["tasks"]["ask"]["output"]);
        let [input, cached, output] = ["input", "cached", "output"].map(|name| usage["tokens"][name].as_u64().unwrap());
        let case = format!("{language}, {sdk}, stream={stream}: {input} in ({cached} cached), {output} out, {answer}");
        eprintln!("{case}");
        assert_eq!([input - cached, output], [after[0] - before[0], after[1] - before[1]], "{case}");
        assert_eq!([&usage["requests"], &usage["estimated_requests"]], [1, 0], "{case}");
        assert!(output > 0 && !answer.as_str().unwrap().is_empty(), "{case}");
    }
}

#[test]
#[ignore = "needs llama-server"]
fn python_is_metered_as_llama_counts() {
    the_ledger_equals_the_servers_counts("python");
}

#[test]
#[ignore = "needs llama-server"]
fn ts_is_metered_as_llama_counts() {
    the_ledger_equals_the_servers_counts("ts");
}
