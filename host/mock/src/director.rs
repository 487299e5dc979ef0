//! Picks the reply for each request.

use crate::{Reply, Script, question::Question};

const FAULT_STATUSES: [u16; 7] = [400, 408, 429, 500, 503, 504, 529];

/// How far a script has been played.
#[derive(Debug)]
pub(crate) struct Director {
    played: u64,
    uses_left: Vec<u64>,
    random: fastrand::Rng,
}

impl Director {
    pub(crate) fn new(script: &Script) -> Self {
        let uses = |reply: &Reply| {
            reply.times.unwrap_or(if reply.model.is_some() || reply.contains.is_some() { u64::MAX } else { 1 })
        };
        Self {
            played: 0,
            uses_left: script.replies.iter().map(uses).collect(),
            random: fastrand::Rng::with_seed(script.faults.seed),
        }
    }

    /// The reply that `question` would get, without using it up.
    pub(crate) fn peek<'s>(&self, script: &'s Script, question: &Question) -> &'s Reply {
        self.find(script, question).map_or(&script.default, |index| &script.replies[index])
    }

    /// Uses up the reply for `question`, and lays the script's faults over it. Also numbers the request.
    pub(crate) fn take(&mut self, script: &Script, question: &Question) -> (u64, Reply) {
        let mut reply = self.peek(script, question).clone();
        if let Some(index) = self.find(script, question) {
            self.uses_left[index] -= 1;
        }

        let faults = &script.faults;
        reply.delay += faults.max_delay.mul_f64(self.random.f64());
        let roll = self.random.f64();
        if roll < faults.error {
            reply.status = self.random.choice(FAULT_STATUSES);
        } else if roll < faults.error + faults.broken {
            reply.break_after = Some(self.random.usize(..8));
        } else if roll < faults.error + faults.broken + faults.no_usage {
            reply.no_usage = true;
        }
        self.played += 1;
        (self.played, reply)
    }

    fn find(&self, script: &Script, question: &Question) -> Option<usize> {
        script.replies.iter().zip(&self.uses_left).position(|(reply, &uses_left)| {
            uses_left > 0
                && reply.model.as_ref().is_none_or(|model| *model == question.model)
                && reply.contains.as_ref().is_none_or(|text| question.last_message.contains(text))
        })
    }
}
