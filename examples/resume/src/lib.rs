//! Stands in for writing one chapter, at 100 output tokens.

use stipend_guest::{Result, Usage, report_usage_once, task};

#[task]
fn chapter(number: u32) -> Result<String> {
    // The chapter that reaches the limit is stopped here. Its receipt keeps the resume from counting it again.
    report_usage_once("chapter", Usage::tokens(20, 100));
    Ok(format!("Chapter {number}"))
}
