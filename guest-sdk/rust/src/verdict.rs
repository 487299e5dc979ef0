//! What a check returns.

use serde::{Deserialize, Serialize};

/// The output of the `check` of a loop or a race.
///
/// ```
/// use stipend_guest::{Result, Verdict, json, task};
///
/// #[task]
/// fn review(draft: String) -> Result<Verdict> {
///     Ok(if draft.len() <= 80 { Verdict::accept() } else { Verdict::reject("keep it to 80 characters") })
/// }
/// assert_eq!(json!(Verdict::accept().with_score(0.5)), json!({"accept": true, "score": 0.5}));
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Whether the output is good enough.
    pub accept: bool,
    /// What the next round gets from [`feedback`](crate::feedback).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedback: Option<String>,
    /// In a race with `pick = "best"`, the highest wins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}

impl Verdict {
    /// The output is good enough.
    pub fn accept() -> Self {
        Self { accept: true, feedback: None, score: None }
    }

    /// The output is not good enough, and `feedback` says why.
    pub fn reject(feedback: impl Into<String>) -> Self {
        Self { accept: false, feedback: Some(feedback.into()), score: None }
    }

    /// Sets [`Self::score`].
    pub fn with_score(self, score: f64) -> Self {
        Self { score: Some(score), ..self }
    }
}
