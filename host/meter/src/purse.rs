//! How the meter reaches a budget. The runtime implements these traits, once for each attempt.

use bytes::Bytes;
use futures_util::future::BoxFuture;
use stipend_budget::{Money, Quote, Tokens};

/// Which kinds of limit cover an attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caps {
    /// Some count of tokens is limited, so a request must have a worst case.
    pub tokens: bool,
    /// Cost is limited, so a request must have a worst case and a price.
    pub cost: bool,
}

/// A hash of a request's provider, path and body, as the guest sent them.
pub type ReplayKey = [u8; 32];

/// A whole, successful reply, with every secret already taken out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredReply {
    /// Its status, in the 200s.
    pub status: u16,
    /// Its `content-type`.
    pub content_type: String,
    /// Its body as the guest got it.
    pub body: Bytes,
}

/// The budget of one attempt.
pub trait Purse: Send + Sync + 'static {
    /// Which kinds of limit cover it now.
    fn caps(&self) -> Caps;

    /// A reply that an interrupted attempt already paid for. Each is given out once.
    fn replay(&self, key: ReplayKey) -> BoxFuture<'_, Option<StoredReply>>;

    /// Holds a request's worst case, waiting for other holds if need be, and returns once the hold
    /// is on disk. Dropping the future withdraws the request at no charge. `label` is
    /// `provider/model`.
    fn hold<'a>(&'a self, quote: Quote, label: &'a str) -> BoxFuture<'a, Answer>;

    /// Fails the task with `request-refused`. `message` says why, and how to allow the request.
    fn refuse(&self, message: String);

    /// Which limit a refused request did not fit, for a client that has no result to read that in.
    fn shortfall(&self) -> Option<String> {
        None
    }

    /// Bytes of a reply have arrived, so the attempt is not idle.
    fn heard(&self);
}

/// A budget's answer to a quote.
pub enum Answer {
    /// Send the request with this bound on each choice, which may be below the quote's.
    Granted(u64, Box<dyn Hold>),
    /// The request does not fit as quoted. Ask again with `input_is_loose` false, and a tighter
    /// input if one can be had.
    Recount,
    /// Do not send it. The attempt is already being ended.
    Refused,
}

/// An open hold. Dropped without a settlement, it is charged whole.
pub trait Hold: Send + 'static {
    /// Replaces the hold with what was spent. Returns false if that ended the attempt, which must
    /// then not see the end of the reply.
    fn settle(self: Box<Self>, settlement: Settlement) -> bool;
}

/// How a request ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settlement {
    /// What it is charged.
    pub spent: Spent,
    /// The reply says that it stopped at the output bound.
    pub hit_bound: bool,
    /// The reply, if it was whole and successful.
    pub reply: Option<(ReplayKey, StoredReply)>,
}

/// What a request is charged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spent {
    /// The provider's own counts, and their cost if the model has a price.
    Counted(Tokens, Option<Money>),
    /// Nothing but the request: it never arrived, or was turned away.
    Free,
    /// Its whole hold: the reply was cut off or timed out.
    CutOff,
    /// Its whole hold, and usage is incomplete: a whole reply had no usage in it.
    NoUsage,
}
