//! Sums up a log of model replies, in which a reply may appear more than once.

use stipend_guest::{Result, Usage, report_usage_once, task};

#[derive(serde::Deserialize)]
struct Reply {
    id: String,
    text: String,
    usage: Usage,
}

#[derive(serde::Serialize)]
struct Summary {
    read: usize,
    counted: usize,
    last: Option<String>,
}

#[task]
fn summary(mut replies: Vec<Reply>) -> Result<Summary> {
    // The reply's ID is its receipt, so neither a repeat in the log nor a retry of this task counts it again.
    let counted = replies.iter().filter(|reply| report_usage_once(&reply.id, reply.usage.clone())).count();
    Ok(Summary { read: replies.len(), counted, last: replies.pop().map(|reply| reply.text) })
}
