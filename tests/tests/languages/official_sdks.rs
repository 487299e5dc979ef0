//! The OpenAI and Anthropic libraries inside a guest, metered by the host.

use serde_json::{Value, json};
use stipend_mock::{Mock, Reply, Script};
use stipend_tests::KEY;

use crate::workshop::{Workshop, component, result};

in_languages!([python, ts]: plain_and_streamed_calls_are_metered, a_budget_ends_their_calls);

const SDKS: [&str; 2] = ["openai", "anthropic"];

/// Runs the guest once for each of `inputs`, one at a time, with `mock` as the provider `sdk`.
fn run(language: &str, sdk: &str, mock: &Mock, inputs: &[Value], budget: Value, code: i32) -> Value {
    let workshop = Workshop::new();
    let provider = json!({ "api": sdk, "url": mock.url(), "key_env": "MOCK_KEY" });
    workshop.write_toml("settings.toml", &json!({ "providers": { sdk: provider } }));
    let component = component(&format!("tests/languages/{language}-sdks"));
    let ask = json!({ "component": component, "providers": [sdk], "each": inputs });
    result(&mut workshop.start(&json!({ "concurrency": 1, "budget": budget, "tasks": { "ask": ask } })), code)
}

fn provider() -> Mock {
    Mock::start_blocking(Script::always(Reply::text("Paris, naturellement ✓").tokens(12, 7)).key(KEY))
}

fn question(sdk: &str, stream: bool, asynchronous: bool) -> Value {
    json!({ "sdk": sdk, "model": "m", "prompt": "Capital?", "stream": stream, "async": asynchronous })
}

fn plain_and_streamed_calls_are_metered(language: &str) {
    for sdk in SDKS {
        let mock = provider();
        let ways = [(false, false), (true, false), (false, true), (true, true)];
        let inputs = ways.map(|(stream, asynchronous)| question(sdk, stream, asynchronous));
        let run = run(language, sdk, &mock, &inputs, json!({ "output": 1000 }), 0);
        assert_eq!(run["tasks"]["ask"]["output"], json!(vec!["Paris, naturellement ✓"; 4]), "{sdk}");
        let (usage, bill) = (&run["usage"], mock.bill());
        assert_eq!([bill.requests, bill.input, bill.output], [4, 48, 28], "{sdk}");
        assert_eq!([&usage["requests"], &usage["tokens"]["input"], &usage["tokens"]["output"]], [4, 48, 28], "{sdk}");
        let streamed: Vec<_> = mock.calls().iter().map(|call| call.json()["stream"] == true).collect();
        assert_eq!(streamed, ways.map(|(stream, _)| stream), "{sdk}");
    }
}

fn a_budget_ends_their_calls(language: &str) {
    for sdk in SDKS {
        let mock = provider();
        let run = run(language, sdk, &mock, &vec![question(sdk, true, false); 5], json!({ "output": 17 }), 3);
        assert_eq!(run["errors"][0]["kind"], "budget-exceeded", "{sdk}");
        assert_eq!([mock.bill().requests, mock.bill().output], [3, 17], "{sdk}");
    }
}
