//! Replies as they come from a server and as they go to a guest.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use http::{HeaderMap, Response, StatusCode, header};
use http_body::Frame;
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};

use crate::{MAX_REPLY_BYTES, Purse, SendError, client::classify, scrub::Scrubber};

/// The body of a reply, which yields its chunks as they arrive.
pub type ReplyBody = UnsyncBoxBody<Bytes, SendError>;

pub(crate) fn whole(body: Bytes) -> ReplyBody {
    Full::new(body).map_err(|never| match never {}).boxed_unsync()
}

pub(crate) fn streamed(chunks: impl Stream<Item = Result<Bytes, SendError>> + Send + 'static) -> ReplyBody {
    StreamBody::new(futures_util::StreamExt::fuse(chunks).map_ok(Frame::data)).boxed_unsync()
}

/// A server's reply, of which at most [`MAX_REPLY_BYTES`] are read.
pub(crate) struct Incoming {
    response: reqwest::Response,
    listener: Option<Arc<dyn Purse>>,
    bytes_read: usize,
}

impl Incoming {
    /// `listener` is told whenever bytes arrive.
    pub(crate) async fn fetch(
        request: reqwest::RequestBuilder,
        listener: Option<Arc<dyn Purse>>,
    ) -> Result<Self, SendError> {
        let response = request.send().await.map_err(classify)?;
        listener.iter().for_each(|purse| purse.heard());
        Ok(Self { response, listener, bytes_read: 0 })
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// Neither usage nor an echoed secret could be found in a compressed reply.
    pub(crate) fn check_readable(&self) -> Result<(), SendError> {
        if is_encoded(self.response.headers()) {
            return Err(SendError::Broken("it is compressed, though it was asked not to be".to_owned()));
        }
        Ok(())
    }

    /// The status and headers for the guest.
    pub(crate) fn head(&self, scrubber: &Scrubber) -> Response<()> {
        let mut head = Response::new(());
        *head.status_mut() = self.status();
        *head.headers_mut() = scrubber.mask_headers(self.response.headers());
        remove_hop_headers(head.headers_mut());
        head
    }

    pub(crate) async fn chunk(&mut self) -> Result<Option<Bytes>, SendError> {
        let Some(chunk) = self.response.chunk().await.map_err(classify)? else { return Ok(None) };
        self.listener.iter().for_each(|purse| purse.heard());
        self.bytes_read += chunk.len();
        if self.bytes_read > MAX_REPLY_BYTES { Err(SendError::TooLarge) } else { Ok(Some(chunk)) }
    }

    pub(crate) async fn read_to_end(&mut self) -> Result<Vec<u8>, SendError> {
        let mut body = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }
}

/// Takes out what concerns one connection alone.
pub(crate) fn remove_hop_headers(headers: &mut HeaderMap) {
    let names = ["connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"];
    for name in names.into_iter().chain(["te", "trailer", "transfer-encoding", "upgrade", "http2-settings"]) {
        headers.remove(name);
    }
}

pub(crate) fn is_encoded(headers: &HeaderMap) -> bool {
    headers.get_all(header::CONTENT_ENCODING).iter().any(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"identity"))
}
