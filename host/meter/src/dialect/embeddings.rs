//! OpenAI's embeddings, which have no output to bound.

use serde_json::Value;
use stipend_budget::Tokens;

use super::{Counts, Prompt, Survey, reading::count};
use crate::json::{fields, items};

/// The texts and token IDs of a request, which may be one input or a list of them.
fn inputs(body: &Value) -> impl Iterator<Item = &Value> {
    items(&body["input"]).iter().flat_map(items)
}

pub(super) fn survey(body: &Value, survey: &mut Survey) {
    (survey.bound, survey.min_bound) = (Some(0), 0);
    fields(body)
        .for_each(|(key, _)| survey.read_other(key, &["model input encoding_format dimensions user input_type"]));
    if !inputs(body).all(|input| input.is_string() || input.is_number()) {
        survey.cannot_bound("multimodal_input");
    }
}

pub(super) fn prompt(body: &Value) -> Prompt {
    let texts = inputs(body).filter_map(Value::as_str).map(str::to_owned).collect();
    Prompt { texts, media: Vec::new(), left_out: inputs(body).count() as u64 }
}

pub(super) fn counts(usage: &Value) -> Option<Counts> {
    let input = count(&usage["prompt_tokens"]).or_else(|| count(&usage["total_tokens"]))?;
    Some(Counts { tokens: Tokens { input, ..Tokens::default() }, ..Counts::default() })
}
