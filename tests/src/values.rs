//! Writing and checking the JSON that the binary takes and gives.

use serde_json::Value;
use stipend::Money;

/// `table` with the entries of `more`.
pub fn with(mut table: Value, more: Value) -> Value {
    table.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    table
}

/// Asserts that `actual` has all that `expected` has. Tables may have more keys.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    fn has(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(_), Value::Object(part)) => part.iter().all(|(key, value)| has(&actual[key], value)),
            (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| has(a, b)),
            _ => actual == expected,
        }
    }
    assert!(has(actual, &expected), "\nexpected {expected}\n  within {:.5000}", actual.to_string());
}

/// Asserts that `text` has each of `words`.
#[track_caller]
pub fn assert_says(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "`{word}` is not in:\n{text:.5000}");
    }
}

/// The cost in a result's `usage`.
pub fn cost(usage: &Value) -> Money {
    usage["cost"]["usd"].as_str().unwrap().parse().unwrap()
}
