//! What of a reply goes to the guest at once, and what waits for the settlement. No I/O.

use http::StatusCode;

use crate::{
    SendError,
    dialect::Reading,
    scrub::Scrubber,
    sse::{self, Events},
    terms::{Ending, Terms},
};

/// A reply's body as far as it has come. How it was cut into chunks changes nothing.
pub(crate) struct Relay<'a> {
    terms: &'a Terms,
    scrubber: &'a Scrubber,
    events: Events,
    pub(crate) reading: Reading,
    /// What would tell the guest that the answer is complete.
    pub(crate) withheld: Vec<u8>,
}

impl<'a> Relay<'a> {
    pub(crate) fn new(terms: &'a Terms, scrubber: &'a Scrubber) -> Self {
        let reading = Reading::new(terms.route.endpoint);
        Self { terms, scrubber, events: Events::default(), reading, withheld: Vec::new() }
    }

    /// Takes all of a reply that is no stream.
    pub(crate) fn take_whole(&mut self, mut body: Vec<u8>) {
        self.reading.observe(&body);
        self.scrubber.mask(&mut body);
        self.withheld = body;
    }

    /// Takes a stream's next chunk, or `None` at its end, and returns the whole events that may pass.
    /// No secret spans two events, and nothing after the stream's last event is read.
    pub(crate) fn take_chunk(&mut self, chunk: Option<&[u8]>) -> Vec<u8> {
        self.events.push(chunk.unwrap_or_default());
        let mut ready = Vec::new();
        while !self.reading.ended
            && let Some(event) = self.events.next(chunk.is_none())
        {
            if self.reading.observe(&sse::data(event)) && self.terms.hides_usage {
                continue;
            }
            let is_ending = self.reading.ended || self.reading.finished >= self.terms.survey.choices;
            let queue = if is_ending { &mut self.withheld } else { &mut ready };
            let start = queue.len();
            queue.extend_from_slice(event);
            self.scrubber.mask(&mut queue[start..]);
        }
        ready
    }

    /// How a stream has ended, if this is all of it.
    pub(crate) fn stream_ending(&self, status: StatusCode) -> Result<Ending, SendError> {
        match (self.reading.is_whole(), self.reading.failed) {
            (true, failed) if !failed || self.reading.counts().is_some() => Ok(Ending::Whole(status)),
            // The stream has told the guest of its error in the provider's own words.
            (_, true) => Ok(Ending::CutOff(Some(status))),
            _ => Err(SendError::Broken("the stream closed before its last event".to_owned())),
        }
    }
}
