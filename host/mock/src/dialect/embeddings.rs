//! OpenAI embeddings.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::with;
use crate::{
    answer::Answer,
    question::{Invalid, Question, number},
};

const MOST_INPUTS: usize = 2048;
const DEFAULT_DIMENSIONS: u64 = 8;

pub(super) fn read(body: &Value) -> Result<Question, Invalid> {
    number(&body["dimensions"], "dimensions", 1..=3072)?;
    if inputs(body).len() > MOST_INPUTS {
        return Err(format!("`input` may have at most {MOST_INPUTS} elements"));
    }
    let mut question = Question::new(body, &body["input"], &[])?;
    let token_ids: usize = inputs(body).iter().filter_map(Value::as_array).map(Vec::len).sum();
    question.prompt_tokens = question.prompt_tokens.max(token_ids as u64);
    Ok(Question { stream: false, bound: Some(0), ..question })
}

pub(super) fn whole(answer: &Answer, body: &Value) -> Value {
    let dimensions = body["dimensions"].as_u64().unwrap_or(DEFAULT_DIMENSIONS);
    let entry = |(index, input)| {
        let vector = unit_vector(input, dimensions);
        let embedding = if body["encoding_format"] == "base64" {
            json!(BASE64_STANDARD.encode(vector.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>()))
        } else {
            json!(vector)
        };
        json!({"object": "embedding", "index": index, "embedding": embedding})
    };
    let data: Value = inputs(body).iter().enumerate().map(entry).collect();
    let usage = answer.usage().map(|counts| json!({"prompt_tokens": counts.input, "total_tokens": counts.input}));
    with(json!({"object": "list", "model": answer.question.model, "data": data}), "usage", usage)
}

/// A text or a list of token numbers is one input. Any other list is several.
fn inputs(body: &Value) -> &[Value] {
    match &body["input"] {
        Value::Array(list) if !list.first().is_some_and(Value::is_number) => list,
        one => std::slice::from_ref(one),
    }
}

/// Equal inputs get equal vectors.
fn unit_vector(input: &Value, dimensions: u64) -> Vec<f32> {
    let seed = input.to_string().bytes().fold(0u64, |seed, byte| seed.wrapping_mul(257).wrapping_add(byte.into()));
    let mut random = fastrand::Rng::with_seed(seed);
    let vector: Vec<f32> = (0..dimensions).map(|_| random.f32() - 0.5).collect();
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
    vector.into_iter().map(|x| x / length).collect()
}
