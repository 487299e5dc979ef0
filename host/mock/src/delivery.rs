//! Sends a body at the pace, and with the accidents, that its reply asks for.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderName, HeaderValue, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use tokio::sync::watch;

use crate::{Reply, dialect::Payload};

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

/// An error, here or from the body, makes the server drop the connection.
pub(crate) async fn deliver(
    payload: Payload,
    reply: Reply,
    released: watch::Receiver<bool>,
) -> io::Result<Response<Body>> {
    pause(reply.delay).await;
    accident(reply.hold_after == Some(0), reply.break_after == Some(0), released.clone()).await?;

    let head = Response::builder().status(reply.status.unwrap_or(200)).header(CONTENT_TYPE, payload.content_type);
    let mut response = head.body(body(payload.chunks, &reply, released)).map_err(io::Error::other)?;
    for (name, value) in reply.headers {
        let name = HeaderName::try_from(name).map_err(io::Error::other)?;
        response.headers_mut().insert(name, HeaderValue::try_from(value).map_err(io::Error::other)?);
    }
    Ok(response)
}

fn body(mut chunks: Vec<Bytes>, reply: &Reply, released: watch::Receiver<bool>) -> Body {
    let &Reply { gap, break_after, hold_after, .. } = reply;
    if let Some(size) = reply.chunk_bytes {
        chunks = chunks.concat().chunks(size.get()).map(Bytes::copy_from_slice).collect();
    }
    if let [whole] = &mut chunks[..] {
        if gap.is_zero() && break_after.is_none() && hold_after.is_none() {
            return Full::new(whole.clone()).map_err(|never| match never {}).boxed_unsync();
        }
        let second_half = whole.split_off(whole.len() / 2);
        chunks.push(second_half);
    }

    let last = chunks.len().saturating_sub(1);
    let frames = stream::iter(chunks).enumerate().then(move |(sent, chunk)| {
        let is_here = |place: Option<usize>| place.is_some_and(|place| place.min(last) == sent);
        let accident = accident(is_here(hold_after), is_here(break_after), released.clone());
        async move {
            if sent > 0 {
                pause(gap).await;
            }
            accident.await.map(|()| Frame::data(chunk))
        }
    });
    StreamBody::new(frames).boxed_unsync()
}

async fn accident(holds: bool, breaks: bool, mut released: watch::Receiver<bool>) -> io::Result<()> {
    if holds {
        released.wait_for(|released| *released).await.map_err(io::Error::other)?;
    }
    if breaks {
        // Lets the server flush the earlier chunks, which an error would discard.
        tokio::task::yield_now().await;
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    Ok(())
}

/// Even a sleep of zero would wait for the timer's next millisecond.
async fn pause(duration: Duration) {
    if !duration.is_zero() {
        tokio::time::sleep(duration).await;
    }
}
