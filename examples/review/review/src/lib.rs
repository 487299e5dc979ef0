//! Accepts a headline of up to eight words, and scores it by how much it says.

use stipend_guest::{Result, Verdict, task};

const MOST_WORDS: usize = 8;

#[task]
fn review(headline: String) -> Result<Verdict> {
    if headline.split_whitespace().count() > MOST_WORDS {
        return Ok(Verdict::reject(format!("use at most {MOST_WORDS} words")));
    }
    Ok(Verdict::accept().with_score(headline.chars().count() as f64))
}
