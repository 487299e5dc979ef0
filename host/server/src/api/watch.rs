//! A run as server-sent events. They are read off the ledger, so any server can show any worker's run.

use std::{
    convert::Infallible,
    time::{Duration, Instant},
};

use axum::{body::Body, response::IntoResponse};
use bytes::Bytes;
use http::{HeaderMap, header};
use serde::Serialize;
use stipend::{Error, Progress, RunId};

use super::{
    Answer,
    caller::{Caller, Query, Segments},
    runs::View,
};
use crate::wire::ErrorKind;

const SHORTEST_POLL: Duration = Duration::from_millis(2);
const LONGEST_POLL: Duration = Duration::from_millis(250);
/// Proxies drop a connection that is silent for long.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

struct Watch {
    caller: Caller,
    run: RunId,
    view: View,
    shown: Option<Progress>,
    last_entry: i64,
    began: Instant,
    has_ended: bool,
}

/// JSON has no line break of its own, so a guest's text cannot begin another event.
fn write_event(out: &mut Vec<u8>, head: &str, data: &impl Serialize) -> Answer<()> {
    out.extend(format!("{head}\ndata: ").as_bytes());
    serde_json::to_writer(&mut *out, data).map_err(|error| ErrorKind::Unavailable.because(error))?;
    out.extend(b"\n\n");
    Ok(())
}

impl Watch {
    /// The events since it last looked.
    async fn look(&mut self) -> Answer<Bytes> {
        self.caller.check_again().await?;
        let (host, allowance, mut out) = (self.caller.api.host(), self.caller.allowance(), Vec::new());
        let look = async {
            let progress = host.progress(&self.run).await?;
            let entries = match host.logs(&self.run, self.last_entry).await {
                Err(Error::Purged(_)) => Vec::new(),
                page => page?.0,
            };
            if self.shown.as_ref() != Some(&progress) {
                write_event(&mut out, "event: progress", &progress)?;
            }
            for entry in &entries {
                write_event(&mut out, &format!("event: log\nid: {}", entry.number), entry)?;
                self.last_entry = entry.number;
            }
            self.has_ended = entries.is_empty() && !progress.status.is_active();
            if self.has_ended {
                write_event(&mut out, "event: result", &self.view.of(host.status(&self.run).await?))?;
            }
            self.shown = Some(progress);
            Ok(allowance.counted(out).await)
        };
        allowance.in_turn(look).await
    }

    /// `None` ends the stream. Without a `result` before that, the client asks again.
    async fn next(&mut self) -> Option<Bytes> {
        let (since, mut is_behind) =
            (Instant::now(), self.last_entry > 0 && self.shown.as_ref().is_some_and(|shown| !shown.status.is_active()));
        while !self.has_ended && !self.caller.api.service.is_draining() {
            if !std::mem::take(&mut is_behind) {
                tokio::time::sleep((self.began.elapsed() / 8).clamp(SHORTEST_POLL, LONGEST_POLL)).await;
            }
            match self.look().await.ok()? {
                events if !events.is_empty() => return Some(events),
                _ if since.elapsed() > KEEP_ALIVE => return Some(Bytes::from_static(b":\n\n")),
                _ => {}
            }
        }
        None
    }
}

pub(super) async fn events(
    caller: Caller,
    Segments(id): Segments<String>,
    Query(view): Query<View>,
    headers: HeaderMap,
) -> Answer {
    let last_entry =
        headers.get("last-event-id").map(|value| value.to_str().ok().and_then(|text| text.parse::<u32>().ok()));
    let last_entry = last_entry
        .unwrap_or(Some(0))
        .ok_or_else(|| ErrorKind::Invalid.because("`Last-Event-ID` is a log entry's number"))?;
    let mut watch = Watch {
        run: caller.run(id),
        caller,
        view,
        shown: None,
        last_entry: last_entry.into(),
        began: Instant::now(),
        has_ended: false,
    };
    let first = Some(watch.look().await?);
    let events = futures_util::stream::unfold((watch, first), async |(mut watch, first)| {
        let events = if first.is_some() { first } else { watch.next().await };
        Some((Ok::<_, Infallible>(events?), (watch, None)))
    });
    let headers =
        [(header::CONTENT_TYPE, "text/event-stream"), (header::HeaderName::from_static("x-accel-buffering"), "no")];
    Ok((headers, Body::from_stream(events)).into_response())
}
