//! Requests to providers: waiting, holding and settling.

use std::{collections::HashSet, sync::Arc};

use stipend_budget::{Dimension, Fit, Quote, Shortfall, Trip, Usage, fit};

use super::{
    AttemptId, Command, Run, Urgency,
    limits::Owner,
    node::{NodeId, ROOT},
};
use crate::{ChargeSource, NoticeKind, SavedHold, SavedReply, Ticket};

/// The longest that a reply waits for a commit to share. Until then, a crash would have it paid for again.
const REPLY_WRITE_MS: u64 = 2;

/// The answer to a request for a hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    /// It is held. Send it with this bound on its output, then settle it.
    Granted(u64),
    /// Count its input more tightly, and ask again.
    Recount,
    /// Do not send it.
    Refused,
}

/// What a request is charged in place of its hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Billed {
    /// It was never sent.
    Nothing,
    /// What its reply counted, which may be no tokens at all.
    Usage(Usage),
    /// Its whole hold, since it was cut off.
    Hold,
    /// Its whole hold, and usage is incomplete, since a whole reply counted nothing.
    HoldBlind,
}

pub(super) struct Ask {
    attempt: AttemptId,
    node: NodeId,
    quote: Quote,
    model: Arc<str>,
}

pub(super) struct OpenHold {
    /// `None` if its process died.
    pub(super) attempt: Option<AttemptId>,
    pub(super) node: NodeId,
    pub(super) saved: SavedHold,
    /// The limit that lowered its bound, and what it had asked for.
    pub(super) clamp: Option<(Owner, Shortfall)>,
}

impl Run {
    /// Whether a token limit and a cost limit cover an attempt.
    pub fn caps(&self, attempt: AttemptId) -> (bool, bool) {
        let scopes = self.scopes(self.attempts.get(&attempt).map_or(ROOT, |attempt| attempt.node));
        (
            scopes.clone().any(|scope| scope.budget.limits_tokens()),
            { scopes }.any(|scope| scope.budget.limit(Dimension::Cost).is_some()),
        )
    }

    /// Asks for a hold. A [`Command::Answer`] follows, unless the attempt is over.
    pub fn ask(&mut self, attempt: AttemptId, quote: Quote, model: &str) -> Option<Ticket> {
        let node = self.attempts.get(&attempt).filter(|live| live.parked.is_none() && self.is_live(attempt))?.node;
        self.note_routed(attempt);
        self.state.tickets += 1;
        self.asks.insert(self.state.tickets, Ask { attempt, node, quote, model: model.into() });
        self.journal.raise(Urgency::Now);
        Some(self.state.tickets)
    }

    /// Takes back a request that was never sent, whether or not it has its hold yet.
    pub fn withdraw(&mut self, ticket: Ticket, now: u64) {
        if self.asks.remove(&ticket).is_some() {
            self.journal.raise(Urgency::Now);
        }
        self.settle(ticket, Billed::Nothing, false, None, now);
    }

    /// Whether an attempt has a request that waits for other holds, which is not idleness.
    pub fn is_waiting(&self, attempt: AttemptId) -> bool {
        self.asks.values().any(|ask| ask.attempt == attempt)
    }

    /// Whether some request may be waiting for the holds of another run.
    pub fn waits_for_others(&self) -> bool {
        !self.asks.is_empty() && self.accounts.iter().any(|account| account.held != *self.nodes[ROOT].held())
    }

    pub(super) fn withdraw_asks(&mut self, attempt: AttemptId) {
        for (ticket, _) in self.asks.extract_if(.., |_, ask| ask.attempt == attempt) {
            self.journal.commands.push(Command::Answer(ticket, Decision::Refused));
        }
    }

    /// Whether a reply with a lowered bound is still out, which may yet void the attempt's outcome.
    pub fn has_clamped_hold(&self, attempt: AttemptId) -> bool {
        self.holds.values().any(|hold| hold.attempt == Some(attempt) && hold.clamp.is_some())
    }

    /// Oldest first: no request passes an older one that waits on a budget they share.
    pub(super) fn decide_requests(&mut self) {
        let mut blocked = HashSet::new();
        let mut from = 0;
        while let Some((&ticket, &Ask { node, quote, .. })) = self.asks.range(from..).next() {
            from = ticket + 1;
            if self.owners(node).any(|owner| blocked.contains(&owner))
                || !self.may_begin_spending(node, &quote.worst_case(quote.bound))
            {
                continue;
            }
            let owner = |run: &Self, position: usize| run.owners(node).nth(position).unwrap_or(Owner::Node(ROOT));
            match fit(&quote, self.scopes(node)) {
                Fit::Wait(position) => match owner(self, position) {
                    Owner::Node(ROOT) | Owner::Account(_) => return,
                    task => drop(blocked.insert(task)),
                },
                Fit::Whole => self.grant(ticket, quote.bound, None),
                Fit::Clamp(bound, shortfall) => {
                    self.grant(ticket, bound, Some((owner(self, shortfall.scope), shortfall)))
                }
                Fit::Recount => {
                    self.asks.remove(&ticket);
                    self.journal.commands.push(Command::Answer(ticket, Decision::Recount));
                }
                Fit::Refuse(shortfall) if self.is_gateway(node) => {
                    self.asks.remove(&ticket);
                    self.journal.commands.push(Command::Answer(ticket, Decision::Refused));
                    let refusal = self.refusal(
                        owner(self, shortfall.scope),
                        node,
                        shortfall.trip,
                        "the request needs room in the budget",
                    );
                    self.warn(NoticeKind::BudgetExceeded, |_| refusal.message.clone());
                    self.last_refusal = Some(refusal.message);
                }
                Fit::Refuse(shortfall) => self.refuse_request(node, owner(self, shortfall.scope), shortfall, ""),
            }
        }
    }

    /// Why a gateway last turned a request away.
    pub fn last_refusal(&self) -> Option<&str> {
        self.last_refusal.as_deref()
    }

    fn is_gateway(&self, node: NodeId) -> bool {
        node != ROOT && self.task_of(node).gateway
    }

    fn refuse_request(&mut self, node: NodeId, owner: Owner, shortfall: Shortfall, more: &str) {
        let dimension = shortfall.trip.dimension;
        let path = self.name(node);
        let asked = match dimension {
            Dimension::Requests => format!("task `{path}` asked to send a request"),
            _ => format!("task `{path}` asked for a request of up to {}{more}", dimension.show(shortfall.asked)),
        };
        let trip = Trip { observed: self.scope(owner).spent.get(dimension), ..shortfall.trip };
        self.refuse(owner, node, trip, &asked);
    }

    fn grant(&mut self, ticket: Ticket, bound: u64, clamp: Option<(Owner, Shortfall)>) {
        let Some(Ask { attempt, node, quote, model }) = self.asks.remove(&ticket) else { return };
        let saved = SavedHold { path: self.nodes[node].path.clone(), model, worst: quote.worst_case(bound) };
        self.accounts.iter_mut().for_each(|account| account.held += &saved.worst);
        self.journal.changes.holds.push((ticket, Some(saved.clone())));
        self.journal.commands.push(Command::Answer(ticket, Decision::Granted(bound)));
        self.journal.raise(Urgency::Now);
        self.open_hold(ticket, OpenHold { attempt: Some(attempt), node, saved, clamp });
    }

    pub(super) fn open_hold(&mut self, ticket: Ticket, hold: OpenHold) {
        self.up(hold.node, |run, node| {
            if run.nodes[node].budget.is_some() {
                run.nodes[node].extra_mut().held += &hold.saved.worst;
            }
        });
        self.holds.insert(ticket, hold);
    }

    /// Replaces a hold with what was spent. `hit_bound` says that the reply stopped at its output bound.
    /// Returns whether the attempt that asked goes on.
    pub fn settle(
        &mut self,
        ticket: Ticket,
        billed: Billed,
        hit_bound: bool,
        reply: Option<SavedReply>,
        now: u64,
    ) -> bool {
        let Some(hold) = self.holds.remove(&ticket) else { return false };
        self.set_time(now);
        let spent = self.close_hold(ticket, &hold, billed);
        let (node, live) = (hold.node, hold.attempt.filter(|&attempt| self.is_live(attempt)));
        let cut_by = hold.clamp.filter(|_| hit_bound || spent.output >= hold.saved.worst.output.max(1));
        if self.is_gateway(node) {
            self.enforce(node);
            self.catch_up();
            return cut_by.is_none();
        }
        // After an attempt has ended by itself, `in_attempt` is false or belongs to the next one.
        let home = self.home(node);
        let is_kept = live.is_some() || (self.nodes[home].state.in_attempt && self.nodes[home].attempt.is_none());
        if let (Some(reply), true, None) = (reply, is_kept, cut_by) {
            self.nodes[home].more_mut().has_replies = true;
            self.journal.write_by.get_or_insert(self.now + REPLY_WRITE_MS);
            self.journal.changes.replies.push((self.nodes[home].path.clone(), Some((ticket, reply))));
        }
        let breaches = self.breaches(node);
        if let (Some((owner, shortfall)), Some(_), true) = (cut_by, live, breaches.is_empty()) {
            self.refuse_request(node, owner, shortfall, " (sent with a lower bound, its reply was cut short)");
        }
        self.stop_for(breaches);
        if let Some(attempt) = live.filter(|&attempt| !self.has_clamped_hold(attempt))
            && let Some(outcome) = self.attempts.get_mut(&attempt).and_then(|attempt| attempt.parked.take())
        {
            self.finish(attempt, outcome, now);
        }
        self.catch_up();
        live.is_some_and(|attempt| self.is_live(attempt))
    }

    /// Charges every open hold whole, as when nobody will be there to read the replies.
    pub fn charge_open_holds(&mut self) {
        while let Some((ticket, hold)) = self.holds.pop_first() {
            self.close_hold(ticket, &hold, Billed::Hold);
        }
    }

    fn close_hold(&mut self, ticket: Ticket, hold: &OpenHold, billed: Billed) -> Usage {
        let worst = &hold.saved.worst;
        self.up(hold.node, |run, node| run.nodes[node].extra.iter_mut().for_each(|extra| extra.held.release(worst)));
        self.accounts.iter_mut().for_each(|account| account.held.release(worst));
        self.journal.changes.holds.push((ticket, None));
        // A settlement shares the next commit, unless something is waiting for it.
        let urgency = if self.asks.is_empty() && self.nodes[ROOT].open > 0 { Urgency::Soon } else { Urgency::Now };
        self.journal.raise(urgency);
        let (source, spent) = match billed {
            Billed::Nothing => return Usage::ZERO,
            Billed::Usage(usage) => (ChargeSource::Metered, Usage { requests: 1, ..usage }),
            Billed::Hold => (ChargeSource::Estimated, worst.as_estimate()),
            Billed::HoldBlind => (
                ChargeSource::Estimated,
                Usage { tokens_incomplete: true, cost_incomplete: true, ..worst.as_estimate() },
            ),
        };
        self.charge(hold.node, &hold.saved.model, source, &spent, urgency);
        spent
    }

    /// Its attempt has ended by itself, so the next one asks the provider anew.
    pub(super) fn drop_replies(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        if node.more().has_replies {
            node.more_mut().has_replies = false;
            let replies = &mut self.journal.changes.replies;
            replies.retain(|(path, reply)| reply.is_none() || *path != node.path);
            replies.push((node.path.clone(), None));
        }
    }
}
