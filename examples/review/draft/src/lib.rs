//! Drafts a headline: the first sentence, cut to as many words as the feedback asks for.

use stipend_guest::{Result, feedback, task};

#[task]
fn draft(story: String) -> Result<String> {
    let most_words = feedback().and_then(|feedback| feedback.split(' ').find_map(|word| word.parse().ok()));
    let words = story.split('.').next().unwrap_or_default().split_whitespace();
    Ok(words.take(most_words.unwrap_or(usize::MAX)).collect::<Vec<_>>().join(" "))
}
