//! How much of a server one tenant's requests can take up at once.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use http::header;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Body as _;
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Answer;
use crate::wire::ErrorKind;

const MAX_REQUESTS: usize = 1_024;
/// Of the bodies on their way in or out. More wait.
const MAX_BODY_KIB: u32 = 512 << 10;
/// Of those whose cost grows with a run or a ledger. More wait.
const MAX_READS: usize = 2;
const BODY_TIME: Duration = Duration::from_mins(5);

pub(super) struct Allowance {
    requests: Arc<Semaphore>,
    kibibytes: Arc<Semaphore>,
    reads: Semaphore,
    /// One at a time, so that a tenant cannot take every compiler.
    pub(super) uploads: Semaphore,
}

impl Default for Allowance {
    fn default() -> Self {
        let (requests, kibibytes) = (Semaphore::new(MAX_REQUESTS).into(), Semaphore::new(MAX_BODY_KIB as usize).into());
        Self { requests, kibibytes, reads: Semaphore::new(MAX_READS), uploads: Semaphore::new(1) }
    }
}

/// Bytes that count against an allowance for as long as they are kept.
struct Counted(Vec<u8>, #[allow(dead_code, reason = "it is given back when dropped")] Option<OwnedSemaphorePermit>);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Allowance {
    pub(super) fn admit(&self) -> Answer<OwnedSemaphorePermit> {
        let busy = |_| {
            ErrorKind::Busy
                .because(format_args!("the tenant has {MAX_REQUESTS} requests open: try again when some have ended"))
        };
        self.requests.clone().try_acquire_owned().map_err(busy)
    }

    async fn room(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.kibibytes.clone().acquire_many_owned((bytes >> 10).min(MAX_BODY_KIB as usize) as u32).await.ok()
    }

    /// Reads a request's body of at most `most` bytes, with its part of the allowance.
    pub(super) async fn receive(&self, body: Body, most: usize) -> Answer<(Bytes, Option<OwnedSemaphorePermit>)> {
        let too_large = || {
            ErrorKind::TooLarge
                .because(format_args!("the body is larger than {} KiB, the most that this route takes", most >> 10))
        };
        let size = body.size_hint().exact().map_or(most, |size| size.try_into().unwrap_or(usize::MAX));
        if size > most {
            return Err(too_large());
        }
        let room = self.room(size).await;
        match tokio::time::timeout(BODY_TIME, Limited::new(body, most).collect()).await {
            Ok(Ok(body)) => Ok((body.to_bytes(), room)),
            Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
            _ => Err(ErrorKind::Invalid.because("the body was cut off, or took too long to arrive")),
        }
    }

    /// Does `work` that may take long, in the tenant's turn.
    pub(super) async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let _turn = self.reads.acquire().await;
        work.await
    }

    /// Replies with what `read` gives, as JSON.
    pub(super) async fn reply<T: Serialize>(&self, read: impl Future<Output = Answer<T>>) -> Answer {
        self.in_turn(async { self.json(&read.await?).await }).await
    }

    pub(super) async fn json(&self, value: &impl Serialize) -> Answer {
        let bytes = serde_json::to_vec(value).map_err(|error| ErrorKind::Unavailable.because(error))?;
        Ok(self.send("application/json", bytes).await)
    }

    pub(super) async fn send(&self, content_type: &'static str, bytes: Vec<u8>) -> Response {
        ([(header::CONTENT_TYPE, content_type)], self.counted(bytes).await).into_response()
    }

    pub(super) async fn counted(&self, bytes: Vec<u8>) -> Bytes {
        let room = self.room(bytes.len()).await;
        Bytes::from_owner(Counted(bytes, room))
    }
}
