//! Errors, as the API gives them.

use axum::{
    Json,
    response::{IntoResponse, Response},
};
use http::{HeaderValue, StatusCode, header};
use stipend::{Error, ReplyRefusal, ResumeRefusal};

use crate::wire::{ErrorKind, Failure, Refusal, Sha256};

impl ErrorKind {
    pub(crate) fn because(self, cause: impl ToString) -> Refusal {
        Refusal { kind: self, message: cause.to_string(), missing: Vec::new() }
    }

    pub(super) fn status(self) -> StatusCode {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden | Self::StorageFull => StatusCode::FORBIDDEN,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::Invalid => StatusCode::BAD_REQUEST,
            Self::Conflict | Self::MissingComponents | Self::NeedsLeave => StatusCode::CONFLICT,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

fn kind_of(error: &Error) -> ErrorKind {
    use Error::*;
    match error {
        UnknownAccount { .. }
        | UnknownRun(_)
        | UnknownTask { .. }
        | UnknownToken(_)
        | Reply(ReplyRefusal::Unknown(_)) => ErrorKind::NotFound,
        Resume(ResumeRefusal::NeedsLeave(_)) => ErrorKind::NeedsLeave,
        Exists { .. } | Differs(_) | Unfinished { .. } | UnfinishedAndPurged(_) | Owned(_) | Queued(_) | Purged(_) => {
            ErrorKind::Conflict
        }
        UploadInUse | Reply(ReplyRefusal::Answered(_) | ReplyRefusal::Closed(_)) => ErrorKind::Conflict,
        MissingUploads(_) => ErrorKind::MissingComponents,
        Busy(_) => ErrorKind::Busy,
        StorageFull(_) => ErrorKind::StorageFull,
        Ledger(_) | Sandbox(_) | Aborted { .. } => ErrorKind::Unavailable,
        ReplyKept { cause, .. } => kind_of(cause),
        _ => ErrorKind::Invalid,
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match (kind_of(&error), &error) {
            // Its cause may name the operator's machines.
            (kind @ ErrorKind::Unavailable, _) => {
                tracing::error!(cause = error.to_string(), "a request failed");
                kind.because("the server cannot do this now, and its log says why: try again")
            }
            (kind, Error::MissingUploads(hashes)) => {
                Self { missing: hashes.iter().copied().map(Sha256).collect(), ..kind.because(&error) }
            }
            (kind, _) => kind.because(error),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.kind {
            ErrorKind::Unauthenticated => Some((header::WWW_AUTHENTICATE, "Bearer")),
            ErrorKind::Busy | ErrorKind::Unavailable => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        let mut response = (self.kind.status(), Json(Failure { error: self })).into_response();
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
