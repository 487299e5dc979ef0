//! `wasi:http`: bounding what a guest has in flight, and handing each whole request to the outside.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::BytesMut;
use http_body_util::BodyExt;
use tokio::sync::Semaphore;
use wasmtime_wasi_http::{RequestOptions, WasiHttpHooks};

use crate::{Body, Call, HttpError, Interrupt, Outside};

/// More wait for one of these to end.
const MAX_OPEN_REQUESTS: usize = 64;
const MAX_REQUEST_BYTES: usize = 32 << 20;
/// Of all the requests that have no answer yet.
const MAX_UNANSWERED_BYTES: usize = 128 << 20;
/// Each request handle can buffer two of these before it is sent.
const CHUNK_BYTES: usize = 16 << 10;

type Completion = Box<dyn Future<Output = Result<(), HttpError>> + Send>;

pub(crate) struct Egress {
    outside: Arc<dyn Outside>,
    interrupt: Interrupt,
    /// Made for the first request, since most guests send none.
    in_flight: Option<(Arc<Semaphore>, Arc<AtomicUsize>)>,
}

impl Egress {
    pub(crate) fn new(call: &Call<'_>) -> Self {
        Self { outside: call.outside.clone(), interrupt: call.interrupt.clone(), in_flight: None }
    }
}

/// One request's part of a guest's unanswered bytes.
struct Share {
    total: Arc<AtomicUsize>,
    own: usize,
}

impl Share {
    fn grow(&mut self, bytes: usize) -> Result<(), HttpError> {
        self.own += bytes;
        let is_over =
            self.total.fetch_add(bytes, Relaxed) + bytes > MAX_UNANSWERED_BYTES || self.own > MAX_REQUEST_BYTES;
        if is_over { Err(HttpError::HttpRequestBodySize(Some(self.own as u64))) } else { Ok(()) }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.total.fetch_sub(self.own, Relaxed);
    }
}

impl WasiHttpHooks for Egress {
    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        CHUNK_BYTES
    }

    fn send_request(
        &mut self,
        request: http::Request<Body>,
        _: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(http::Response<Body>, Completion), HttpError>> + Send> {
        let (open, total) =
            self.in_flight.get_or_insert_with(|| (Semaphore::new(MAX_OPEN_REQUESTS).into(), Arc::default())).clone();
        let (outside, interrupt) = (self.outside.clone(), self.interrupt.clone());
        Box::new(async move {
            let (mut head, mut body) = request.into_parts();
            let (mut bytes, mut share) = (BytesMut::new(), Share { total, own: 0 });
            while let Some(frame) = body.frame().await {
                if let Ok(chunk) = frame?.into_data() {
                    share.grow(chunk.len())?;
                    bytes.extend_from_slice(&chunk);
                }
            }
            let place = Arc::new(open.acquire_owned().await.map_err(|_| HttpError::ConnectionLimitReached)?);
            // The outside keeps these for as long as it reads on, so hanging up makes no room for more.
            let share = Arc::new(share);
            head.extensions.insert((place.clone(), share.clone()));
            let response = outside.send(http::Request::from_parts(head, bytes.freeze())).await?;
            interrupt.note_activity();
            // The place is taken for as long as the body can hold a reply.
            let response = response.map(|body| {
                let body = body.map_frame(move |frame| {
                    let _place = &place;
                    interrupt.note_activity();
                    frame
                });
                body.boxed_unsync()
            });
            Ok((response, Box::new(async { Ok(()) }) as Completion))
        })
    }
}
