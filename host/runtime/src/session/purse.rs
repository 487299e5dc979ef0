//! An attempt's budget, as the meter sees it.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Instant,
};

use futures_util::future::BoxFuture;
use stipend_budget::{Quote, Usage};
use stipend_ledger::{LedgerError, random};
use stipend_meter::{Answer, Caps, Hold, Purse, ReplayKey, Settlement, Spent, StoredReply};
use stipend_workflow::{Billed, Code, Decision, Digest, Problem, ProblemKind, SavedReply, Ticket, Urgency};
use tokio::sync::Mutex;

use super::{Session, attempt::Attempt};
use crate::Work;

/// The replies that earlier attempts paid for and this one has not used, by request. They are listed
/// before this attempt's first request is sent, so its own are never among them.
pub(super) struct Replays {
    path: Arc<str>,
    unused: Mutex<Option<HashMap<Digest, VecDeque<Ticket>>>>,
}

impl Replays {
    pub(super) fn of(path: Arc<str>) -> Self {
        Self { path, unused: Mutex::default() }
    }
}

/// A request with a ticket. However it is dropped, the ticket is closed.
struct Request {
    session: Arc<Session>,
    ticket: Ticket,
    state: State,
    /// If the host has an observer: the attempt's span, the model, the operation, and when it was asked for.
    observed: Option<(u64, String, &'static str, Instant)>,
}

enum State {
    Unsent,
    Sent,
    Settled,
}

impl Drop for Request {
    fn drop(&mut self) {
        let (session, ticket) = (&self.session, self.ticket);
        match self.state {
            State::Unsent => {
                let mut live = session.live.lock();
                live.waiters.remove(&ticket);
                live.run.withdraw(ticket, session.now());
                session.react(live, Urgency::Now);
            }
            State::Sent => drop(session.update(|run| run.settle(ticket, Billed::Hold, false, None, session.now()))),
            State::Settled => {}
        }
    }
}

impl Hold for Request {
    fn settle(mut self: Box<Self>, Settlement { spent, hit_bound, reply }: Settlement) -> bool {
        self.state = State::Settled;
        let billed = match spent {
            Spent::Counted(tokens, cost) => Billed::Usage(Usage::of_tokens(tokens, cost)),
            Spent::Free => Billed::Usage(Usage::ZERO),
            Spent::CutOff => Billed::Hold,
            Spent::NoUsage => Billed::HoldBlind,
        };
        if let Some((parent, model, operation, began)) = &self.observed {
            let usage = if let Billed::Usage(usage) = &billed { Some(usage) } else { None };
            self.session.observe(random(), Some(*parent), *began, Work::Request { model, operation, usage });
        }
        let reply = reply.map(|(key, StoredReply { status, content_type, body })| SavedReply {
            key: Digest(key),
            status,
            content_type,
            body: body.into(),
        });
        self.session.update(|run| run.settle(self.ticket, billed, hit_bound, reply, self.session.now()))
    }
}

impl Attempt {
    async fn stored_reply(&self, replays: &Replays, key: Digest) -> Result<Option<SavedReply>, LedgerError> {
        let (ledger, run) = (&self.session.host.0.ledger, self.session.claim.row().key);
        let (path, mut replays) = (replays.path.clone(), replays.unused.lock().await);
        if replays.is_none() {
            let (path, mut by_request) = (path.clone(), HashMap::<_, VecDeque<_>>::new());
            for (ticket, key) in ledger.read(move |tx| tx.reply_keys(run, &path)).await? {
                by_request.entry(key).or_default().push_back(ticket);
            }
            *replays = Some(by_request);
        }
        match replays.as_mut().and_then(|by_request| by_request.get_mut(&key)?.pop_front()) {
            Some(ticket) => ledger.read(move |tx| tx.reply(run, &path, ticket)).await,
            None => Ok(None),
        }
    }
}

impl Purse for Attempt {
    fn caps(&self) -> Caps {
        let (tokens, cost) = self.session.peek(|run| run.caps(self.id));
        Caps { tokens, cost }
    }

    fn replay(&self, key: ReplayKey) -> BoxFuture<'_, Option<StoredReply>> {
        Box::pin(async move {
            // A reply that cannot be read back is asked for again, under the same cap.
            let SavedReply { status, content_type, body, .. } =
                self.stored_reply(self.replays.as_ref()?, Digest(key)).await.ok()??;
            self.session.update(|run| run.note_routed(self.id));
            Some(StoredReply { status, content_type, body: body.into() })
        })
    }

    fn hold<'a>(&'a self, quote: Quote, label: &'a str) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let Some((ticket, decision)) = self.session.ask(|run| run.ask(self.id, quote, label)) else {
                return Answer::Refused;
            };
            let operation = if quote.bound == 0 { "embeddings" } else { "chat" };
            let observed =
                self.session.host.0.observer.as_ref().map(|_| (self.span, label.to_owned(), operation, Instant::now()));
            let mut request = Request { session: self.session.clone(), ticket, state: State::Unsent, observed };
            let decision = decision.await;
            self.interrupt.note_activity();
            match decision {
                Ok(Decision::Granted(bound)) if !self.interrupt.has_fired() => {
                    request.state = State::Sent;
                    Answer::Granted(bound, Box::new(request))
                }
                Ok(Decision::Recount) => Answer::Recount,
                _ => Answer::Refused,
            }
        })
    }

    fn refuse(&self, message: String) {
        // Agent programs probe for features and do without, and show the refusal themselves.
        match self.step().code {
            Code::Command(..) => self.explain(message),
            Code::Gateway => {}
            _ => self.session.update(|run| run.abort(self.id, Problem::new(ProblemKind::RequestRefused, message))),
        }
    }

    fn shortfall(&self) -> Option<String> {
        self.session.peek(|run| run.last_refusal().map(str::to_owned))
    }

    fn heard(&self) {
        self.interrupt.note_activity();
    }
}
