use std::{fmt, io, time::Duration};

use super::MOST_BYTES;
use crate::Failure;

/// Why a request or a model call failed. `?` turns it into a [`Failure`] that is retried only if that can help.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The request cannot be sent as it is. Code `http-invalid`, not retried.
    Invalid(String),
    /// The task may not reach this origin. Code `http-denied`, not retried.
    Denied(String),
    /// No response came, or it broke off. Code `http-connection`, retried.
    Connection(String),
    /// The status was not a success. Code `http-` and the status.
    Status {
        /// The status.
        status: u16,
        /// The message of a JSON error, or else the start of the body.
        message: String,
        /// True for 408, 409, 429 and 5xx, unless `x-should-retry` says otherwise.
        retryable: bool,
        /// From `retry-after-ms`, or `retry-after` in seconds.
        retry_after: Option<Duration>,
    },
    /// The body is not what was expected. Code `http-body`, retried.
    Body(String),
    /// A body or an event is larger than 64 MiB. Code `http-too-large`, not retried.
    TooLarge,
}

impl Error {
    pub(super) fn broken(cause: io::Error) -> Self {
        Self::Connection(format!("the response broke off: {cause}"))
    }

    /// Gives `failure` this error's code and its advice on retrying.
    pub(crate) fn advise(&self, failure: Failure) -> Failure {
        let (code, retryable, retry_after) = match *self {
            Self::Invalid(_) => ("invalid".into(), false, None),
            Self::Denied(_) => ("denied".into(), false, None),
            Self::Connection(_) => ("connection".into(), true, None),
            Self::Status { status, retryable, retry_after, .. } => (status.to_string(), retryable, retry_after),
            Self::Body(_) => ("body".into(), true, None),
            Self::TooLarge => ("too-large".into(), false, None),
        };
        Failure { code: Some(format!("http-{code}")), retryable, retry_after, ..failure }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(message) | Self::Connection(message) | Self::Body(message) => f.write_str(message),
            Self::Denied(origin) => {
                write!(f, "the task may not reach {origin}: grant it with `providers`, `credentials` or `allow`")
            }
            Self::Status { status, message, .. } => write!(f, "status {status}: {message}"),
            Self::TooLarge => {
                write!(f, "the response is larger than {} MiB: take it in pieces with `Read`", MOST_BYTES >> 20)
            }
        }
    }
}

impl std::error::Error for Error {}
