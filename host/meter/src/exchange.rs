//! A request to a provider, from its hold to its settlement.
//!
//! This runs as a task of its own, so that nothing a guest does or fails to do keeps a hold open.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::stream;
use http::{Extensions, Response, StatusCode, header};
use reqwest::RequestBuilder;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::{
    Hold, Purse, ReplayKey, ReplyBody, SendError, Settlement, StoredReply,
    relay::Relay,
    reply::{Incoming, streamed},
    scrub::Scrubber,
    terms::{Ending, Terms},
};

/// They speak of the host's account, or keep state with it.
const PRIVATE_HEADERS: [&str; 5] =
    ["set-cookie", "openai-organization", "openai-project", "anthropic-organization-id", "anthropic-workspace-id"];
/// How long to wait for a body's end after its last event, so that the connection can be used again.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) struct Exchange {
    pub(crate) terms: Terms,
    pub(crate) purse: Arc<dyn Purse>,
    pub(crate) replay_key: ReplayKey,
}

/// What the guest is sent. The channel has no bound of its own, since the reply has one.
enum Piece {
    Head(Response<()>),
    Chunk(Bytes),
    End(Result<(), SendError>),
}

/// A reply as far as it has come.
struct Progress<'a> {
    guest: UnboundedSender<Piece>,
    relay: Relay<'a>,
    status: Option<StatusCode>,
    content_type: String,
    /// A plain reply's head, which waits for the settlement with all of its body.
    head: Option<Response<()>>,
    passed: Vec<Bytes>,
}

impl Exchange {
    /// `kept` is dropped once the request is settled. With it, a sender can count its open requests.
    pub(crate) async fn start(
        self,
        request: RequestBuilder,
        hold: Box<dyn Hold>,
        kept: Extensions,
    ) -> Result<Response<ReplyBody>, SendError> {
        let (guest, mut pieces) = unbounded_channel();
        tokio::spawn(self.run(request, hold, kept, guest));
        let shut_down = || SendError::Broken("the host is shutting down".to_owned());
        let head = match pieces.recv().await {
            Some(Piece::Head(head)) => head,
            Some(Piece::End(Err(error))) => return Err(error),
            _ => return Err(shut_down()),
        };
        let chunks = stream::try_unfold(pieces, move |mut pieces| async move {
            match pieces.recv().await {
                Some(Piece::Chunk(chunk)) => Ok(Some((chunk, pieces))),
                Some(Piece::End(end)) => end.map(|()| None),
                _ => Err(shut_down()),
            }
        });
        Ok(head.map(|()| streamed(chunks)))
    }

    async fn run(self, request: RequestBuilder, hold: Box<dyn Hold>, kept: Extensions, guest: UnboundedSender<Piece>) {
        let no_key = Scrubber::default();
        let scrubber = self.terms.route.provider.key.iter().flatten().next().map_or(&no_key, |key| &key.scrubber);
        let mut progress = Progress {
            guest: guest.clone(),
            relay: Relay::new(&self.terms, scrubber),
            status: None,
            content_type: String::new(),
            head: None,
            passed: Vec::new(),
        };
        let drained = async {
            guest.closed().await;
            tokio::time::sleep(self.terms.route.provider.drain).await;
        };
        let received = tokio::select! {
            received = self.receive(request, scrubber, &mut progress) => received,
            () = drained => Err(SendError::Broken("the guest has gone".to_owned())),
        };
        let (ending, end, incoming) = match received {
            Ok((ending, incoming)) => (ending, Ok(()), Some(incoming)),
            Err(error @ (SendError::Broken(_) | SendError::TooLarge)) => {
                (Ending::CutOff(progress.status), Err(error), None)
            }
            Err(error) => (Ending::NeverSent, Err(error), None),
        };
        self.conclude(hold, progress, ending, end);
        drop(kept);
        if let Some(mut incoming) = incoming {
            let _ = tokio::time::timeout(LINGER, incoming.read_to_end()).await;
        }
    }

    async fn receive(
        &self,
        request: RequestBuilder,
        scrubber: &Scrubber,
        progress: &mut Progress<'_>,
    ) -> Result<(Ending, Incoming), SendError> {
        let mut incoming = Incoming::fetch(request, Some(self.purse.clone())).await?;
        let (status, mut head) = (incoming.status(), incoming.head(scrubber));
        progress.status = Some(status);
        incoming.check_readable()?;
        for name in PRIVATE_HEADERS {
            head.headers_mut().remove(name);
        }
        let content_type = head.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        progress.content_type = content_type.unwrap_or_default().to_owned();

        if !(status.is_success() && progress.content_type.to_ascii_lowercase().starts_with("text/event-stream")) {
            progress.relay.take_whole(incoming.read_to_end().await?);
            progress.head = Some(head);
            return Ok((Ending::Whole(status), incoming));
        }
        head.headers_mut().remove(header::CONTENT_LENGTH);
        progress.send(Piece::Head(head));
        loop {
            let chunk = incoming.chunk().await?;
            let ready = Bytes::from(progress.relay.take_chunk(chunk.as_deref()));
            if !ready.is_empty() {
                progress.passed.push(ready.clone());
                progress.send(Piece::Chunk(ready));
            }
            if chunk.is_none() || progress.relay.reading.ended {
                return Ok((progress.relay.stream_ending(status)?, incoming));
            }
        }
    }

    /// Settles, and only then lets the guest see the end.
    fn conclude(&self, hold: Box<dyn Hold>, mut progress: Progress<'_>, ending: Ending, end: Result<(), SendError>) {
        let last = Bytes::from(std::mem::take(&mut progress.relay.withheld));
        let hit_bound = self.terms.hit_bound(&progress.relay.reading);
        let hit_default = hit_bound && self.terms.bound_is_default;
        let reply = match ending {
            Ending::Whole(status) if status.is_success() && !progress.relay.reading.failed && !hit_default => {
                progress.passed.push(last.clone());
                let body = if progress.passed.len() == 1 { last.clone() } else { progress.passed.concat().into() };
                let content_type = std::mem::take(&mut progress.content_type);
                Some((self.replay_key, StoredReply { status: status.as_u16(), content_type, body }))
            }
            _ => None,
        };
        let spent = self.terms.spent(ending, &progress.relay.reading);
        let goes_on = hold.settle(Settlement { spent, hit_bound, reply });
        if goes_on && hit_default && !progress.guest.is_closed() {
            self.purse.refuse(self.terms.default_bound_message());
        }
        if !goes_on || hit_default {
            let withheld = match goes_on {
                true => SendError::Withheld(StatusCode::BAD_REQUEST, self.terms.default_bound_message()),
                false => SendError::Withheld(StatusCode::PAYMENT_REQUIRED, "the budget has no room for it".to_owned()),
            };
            return progress.send(Piece::End(Err(withheld)));
        }
        if let Some(head) = progress.head.take() {
            progress.send(Piece::Head(head));
        }
        if !last.is_empty() {
            progress.send(Piece::Chunk(last));
        }
        progress.send(Piece::End(end));
    }
}

impl Progress<'_> {
    fn send(&self, piece: Piece) {
        // A guest that has gone changes nothing: the reply is read for its usage.
        let _ = self.guest.send(piece);
    }
}
