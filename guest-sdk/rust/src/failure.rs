//! How a task fails.

use std::{error::Error, fmt, time::Duration};

use crate::http;

/// A result whose error defaults to [`Failure`].
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why an attempt failed, and whether and when to try again.
///
/// `?` makes one from any error, `anyhow::Error` and strings included, and keeps the chain of
/// causes. It is retryable, except that an [`http::Error`] decides for itself.
///
/// ```
/// # use std::time::Duration;
/// # use stipend_guest::Failure;
/// let busy = Failure::new("the index is being rebuilt").with_code("busy").with_retry_after(Duration::from_secs(5));
/// let hopeless = Failure::permanent("no such customer");
/// assert!(busy.retryable && !hopeless.retryable);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What went wrong.
    pub message: String,
    /// Your name for this kind of failure, passed on to the result.
    pub code: Option<String>,
    /// False when trying again cannot help.
    pub retryable: bool,
    /// The least time to wait before trying again.
    pub retry_after: Option<Duration>,
}

impl Failure {
    /// A failure that is retried, as far as the workflow's `retry` allows.
    pub fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), code: None, retryable: true, retry_after: None }
    }

    /// A failure that is not retried.
    pub fn permanent(message: impl fmt::Display) -> Self {
        Self { retryable: false, ..Self::new(message) }
    }

    /// Sets [`Self::code`].
    pub fn with_code(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    /// Sets [`Self::retry_after`].
    pub fn with_retry_after(self, delay: Duration) -> Self {
        Self { retry_after: Some(delay), ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `Failure` cannot itself be an `Error`, or this would overlap with the identity conversion.
impl<E: Into<Box<dyn Error>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let causes = || std::iter::successors(Some(&*error), |&cause| cause.source());
        let mut failure = Self::new(&error);
        for cause in causes().skip(1).map(ToString::to_string) {
            if !failure.message.contains(&cause) {
                failure.message = format!("{}: {cause}", failure.message);
            }
        }
        match causes().find_map(|cause| cause.downcast_ref::<http::Error>()) {
            Some(cause) => cause.advise(failure),
            None => failure,
        }
    }
}
