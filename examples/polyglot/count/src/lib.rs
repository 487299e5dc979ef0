//! Counts the words of one sentence.

use std::collections::BTreeMap;

use stipend_guest::{Result, Usage, report_usage, task};

#[task]
fn count(sentence: String) -> Result<BTreeMap<String, u64>> {
    let mut counts = BTreeMap::new();
    for word in sentence.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    report_usage(Usage::tokens(counts.values().sum(), counts.len() as u64));
    Ok(counts)
}
