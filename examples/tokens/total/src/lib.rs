//! Adds up the counts.

use stipend_guest::{Result, Value, json, output_of, task};

#[derive(serde::Deserialize)]
struct Count {
    path: String,
    tokens: u64,
}

#[task]
fn total() -> Result<Value> {
    let counts: Vec<Count> = output_of("count")?;
    Ok(json!({
        "pages": counts.len(),
        "tokens": counts.iter().map(|count| count.tokens).sum::<u64>(),
        "longest": counts.iter().max_by_key(|count| count.tokens).map(|count| &count.path),
    }))
}
