use stipend_guest::{Result, Usage, Value, json, report_usage, task};

#[derive(serde::Deserialize)]
struct Input {
    name: String,
}

#[task]
fn greet(input: Input) -> Result<Value> {
    // Report what you spend yourself. The host counts calls to a configured provider.
    report_usage(Usage::tokens(10, 5));
    Ok(json!({ "greeting": format!("Hello, {}!", input.name) }))
}
