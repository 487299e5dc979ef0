//! Counts one page with OpenAI's `cl100k_base` tokenizer, and reports that as input.

use stipend_guest::{Result, Usage, report_usage, task};

#[derive(serde::Deserialize)]
struct Page {
    path: String,
    text: String,
}

#[derive(serde::Serialize)]
struct Count {
    path: String,
    tokens: u64,
}

#[task]
fn count(page: Page) -> Result<Count> {
    let tokens = tiktoken_rs::cl100k_base()?.count_ordinary(&page.text) as u64;
    report_usage(Usage::tokens(tokens, 0));
    Ok(Count { path: page.path, tokens })
}
