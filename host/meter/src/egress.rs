//! Requests to origins that are no provider.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, Request, Response, header};
use url::Url;

use crate::{
    Purse, ReplyBody, SendError,
    reply::{Incoming, remove_hop_headers, streamed},
    scrub::Scrubber,
    secret::Key,
};

/// Sends `request` with `keys` in it. The reply is read as the guest reads it.
pub(crate) async fn send(
    client: reqwest::Client,
    keys: &[&Key],
    purse: Arc<dyn Purse>,
    url: Url,
    request: Request<Bytes>,
) -> Result<Response<ReplyBody>, SendError> {
    let (http::request::Parts { method, mut headers, .. }, body) = request.into_parts();
    remove_hop_headers(&mut headers);
    for name in [header::HOST, header::CONTENT_LENGTH, header::EXPECT] {
        headers.remove(name);
    }
    let mut scrubber = Scrubber::default();
    for key in keys {
        headers.insert(key.name.clone(), key.value.clone());
        scrubber.add(&key.scrubber);
        // An echo of the secret could not be found in a compressed reply, nor in part of one.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        headers.remove(header::RANGE);
    }
    if body.is_empty() && !method.is_safe() {
        headers.insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
    }

    let incoming = Incoming::fetch(client.request(method, url).headers(headers).body(body), Some(purse)).await?;
    if !keys.is_empty() {
        incoming.check_readable()?;
    }
    let head = incoming.head(&scrubber);
    let chunks = stream::try_unfold(Some((incoming, scrubber, Vec::new())), |state| async {
        let Some((mut incoming, scrubber, mut held)) = state else { return Ok(None) };
        while let Some(chunk) = incoming.chunk().await? {
            let passed = scrubber.pass(&mut held, chunk);
            if !passed.is_empty() {
                return Ok(Some((passed, Some((incoming, scrubber, held)))));
            }
        }
        Ok((!held.is_empty()).then(|| (held.into(), None)))
    });
    Ok(head.map(|()| streamed(chunks)))
}
