//! Makes a headline of a sentence, by keeping its first words of some length.

use stipend_guest::{Result, task};

#[derive(serde::Deserialize)]
struct Input {
    sentence: String,
    words: usize,
    #[serde(default)]
    least_letters: usize,
}

#[task]
fn shorten(input: Input) -> Result<String> {
    let kept = input.sentence.split_whitespace().filter(|word| word.chars().count() >= input.least_letters);
    Ok(kept.take(input.words).collect::<Vec<_>>().join(" "))
}
