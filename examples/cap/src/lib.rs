//! Asks a model, with no thought for the budget.

use stipend_guest::{Result, model::Model, task};

#[task]
fn ask(number: u32) -> Result<String> {
    Ok(Model::openai("mock-1").max_tokens(200).ask(format!("Tell me a fact about the number {number}."))?.text)
}
