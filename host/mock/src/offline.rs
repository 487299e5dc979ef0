//! One request, answered with no socket.

use crate::{Bill, Call, Script, provider::Provider};

/// What a new mock makes of one request.
#[derive(Clone, Debug)]
pub struct Played {
    /// The reply's `content-type`.
    pub content_type: &'static str,
    /// The reply's body, whole.
    pub body: Vec<u8>,
    /// What it charged.
    pub bill: Bill,
}

impl Script {
    /// Answers and bills `call` at once. Delays, chunks and breaks are left out.
    pub fn play(self, call: &Call) -> Played {
        let provider = Provider::new(self);
        let (payload, _) = provider.respond(call);
        let bill = *provider.bill.borrow();
        Played { content_type: payload.content_type, body: payload.chunks.concat(), bill }
    }
}
