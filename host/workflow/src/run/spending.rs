//! Charging: reports, receipts and time.

use std::{borrow::Cow, time::Duration};

use stipend_budget::{Dimension, InvalidUsage, MAX_RECEIPTS, Money, Report, Tokens, Usage, check_receipt, remaining};

use super::{
    AttemptId, Run, Urgency,
    node::{NodeId, ROOT},
};
use crate::{Account, ChargeSource, Digest, NoticeKind, Problem, ProblemKind};

/// What became of a report.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reported {
    /// It was added to the totals.
    Added,
    /// Its receipt had been recorded before.
    Duplicate,
    /// The attempt has been ended, so the call must not return to the guest.
    Stopped,
}

impl Run {
    /// Counts what a guest reports. `price` gives the cost of a model's tokens.
    pub fn report(
        &mut self,
        attempt: AttemptId,
        receipt: Option<&str>,
        report: &Report,
        price: impl FnOnce(&str, Tokens) -> Option<Money>,
    ) -> Reported {
        let Some(live) = self.attempts.get_mut(&attempt) else { return Reported::Stopped };
        live.reported = true;
        let node = live.node;
        let (added, fault) = self.count_report(node, receipt, report, price);
        let breaches = self.breaches(node);
        if fault.is_some() || !breaches.is_empty() {
            if let Some(fault) = fault {
                self.abort_attempt(attempt, Problem::new(ProblemKind::InvalidUsage, fault.to_string()));
            }
            self.stop_for(breaches);
            self.catch_up();
        }
        match self.nodes[node].attempt == Some(attempt) {
            true if added => Reported::Added,
            true => Reported::Duplicate,
            false => Reported::Stopped,
        }
    }

    /// Counts usage of the node at `path` that became known outside an attempt. Returns whether the
    /// receipt is new, or `None` if the run has no such node.
    pub fn report_late(
        &mut self,
        path: &str,
        receipt: &str,
        report: &Report,
        price: impl FnOnce(&str, Tokens) -> Option<Money>,
    ) -> Option<bool> {
        let node = self.find(path, false)?;
        let reached = |run: &Self| -> Vec<_> {
            run.owners(ROOT).flat_map(|owner| run.scope(owner).stops().map(move |trip| (owner, trip))).collect()
        };
        let before = reached(self);
        let (added, _) = self.count_report(node, Some(receipt), report, price);
        if self.has_begun {
            self.enforce(node);
            self.catch_up();
            return Some(added);
        }
        // There is nothing to stop, but there is something to tell.
        self.warn_of_limits();
        for (owner, trip) in reached(self) {
            if !before.iter().any(|(known, earlier)| (*known, earlier.dimension) == (owner, trip.dimension)) {
                self.notify(NoticeKind::BudgetExceeded, self.reached_in_words(owner, trip));
            }
        }
        Some(added)
    }

    /// Whether `receipt` would be new to the node at `path`, or `None` if the run has no such node.
    pub fn would_take(&mut self, path: &str, receipt: &str) -> Option<Result<bool, InvalidUsage>> {
        let node = self.find(path, false)?;
        Some(self.new_receipt(node, receipt).map(|hash| hash.is_some()))
    }

    fn count_report(
        &mut self,
        node: NodeId,
        receipt: Option<&str>,
        report: &Report,
        price: impl FnOnce(&str, Tokens) -> Option<Money>,
    ) -> (bool, Option<InvalidUsage>) {
        let (usage, fault) = match receipt.map(|receipt| self.new_receipt(node, receipt)).transpose() {
            Err(fault) => (Usage::UNKNOWN, Some(fault)),
            Ok(Some(None)) => return (false, None),
            Ok(receipt) => {
                let (usage, fault) = report.assess(price);
                if let (Some(hash), None | Some(InvalidUsage::CacheLeftOut { .. })) = (receipt.flatten(), &fault) {
                    self.nodes[node].extra_mut().receipts.insert(hash);
                    self.journal.changes.receipts.push((self.nodes[node].path.clone(), hash));
                }
                (usage, fault)
            }
        };
        let model: Cow<'_, str> = match (&report.provider, &report.model) {
            _ if fault.is_some() && usage == Usage::UNKNOWN => "".into(),
            (Some(provider), Some(model)) => [provider, "/", model].concat().into(),
            (_, model) => model.as_deref().unwrap_or_default().into(),
        };
        self.charge(node, &model, ChargeSource::Reported, &usage, Urgency::Soon);
        (true, fault)
    }

    /// The receipt's hash, unless `node` has it already.
    fn new_receipt(&mut self, node: NodeId, receipt: &str) -> Result<Option<u128>, InvalidUsage> {
        check_receipt(receipt)?;
        let (hash, receipts) = (Digest::of(receipt).short(), &self.nodes[node].extra_mut().receipts);
        match receipts.len() {
            _ if receipts.contains(&hash) => Ok(None),
            MAX_RECEIPTS.. => Err(InvalidUsage::TooManyReceipts),
            _ => Ok(Some(hash)),
        }
    }

    /// What is left under the tightest limit over an attempt.
    pub fn remaining(&mut self, attempt: AttemptId, dimension: Dimension, now: u64) -> Option<u128> {
        let node = self.attempts.get(&attempt)?.node;
        self.set_time(now);
        self.count_time(node);
        remaining(self.owners(node).filter(|&owner| !self.is_shared(owner)).map(|owner| self.scope(owner)), dimension)
    }

    /// Counts processor time that a guest has just used.
    pub fn spend_cpu(&mut self, attempt: AttemptId, used: Duration) {
        const NANOS_PER_MILLI: u64 = 1_000_000;
        self.cpu_carry = self.cpu_carry.saturating_add(used.as_nanos().try_into().unwrap_or(u64::MAX));
        if let (NANOS_PER_MILLI.., Some(attempt)) = (self.cpu_carry, self.attempts.get(&attempt)) {
            let (node, usage) = (attempt.node, Usage { cpu: self.cpu_carry / NANOS_PER_MILLI, ..Usage::ZERO });
            self.cpu_carry %= NANOS_PER_MILLI;
            self.charge(node, "", ChargeSource::Host, &usage, self.urgency_of(Dimension::Cpu));
            self.enforce(node);
            self.catch_up();
        }
    }

    /// The one place where totals grow.
    #[inline]
    pub(super) fn charge(&mut self, node: NodeId, model: &str, source: ChargeSource, usage: &Usage, urgency: Urgency) {
        self.journal.raise(urgency);
        self.up(node, |run, node| {
            run.nodes[node].state.usage += usage;
            if node != ROOT && !run.nodes[node].dirty {
                run.touch(node, urgency);
            }
        });
        // A guest can report any amount, and must not use up what other tenants spend from.
        let (source, charged) = match (source, self.tenant) {
            (ChargeSource::Reported, Some(tenant)) => (ChargeSource::Tenant, &mut self.accounts[..=tenant]),
            _ => (source, &mut self.accounts[..]),
        };
        charged.iter_mut().for_each(|account| account.usage += usage);
        self.journal.charge((node != ROOT).then(|| self.nodes[node].order.task), model, source, usage);
    }

    /// Other processes must soon see what counts against an account's limit.
    fn urgency_of(&self, dimension: Dimension) -> Urgency {
        let shared = self.accounts.iter().any(|account| account.budget.limit(dimension).is_some());
        if shared { Urgency::Soon } else { Urgency::Idle }
    }

    /// Brings the time of `node` and all over it up to now. Tasks overlap, so only the run's is a charge.
    pub(super) fn count_time(&mut self, node: NodeId) {
        self.up(node, |run, id| {
            let node = &mut run.nodes[id];
            let time = run.now - std::mem::replace(&mut node.since, run.now);
            if time == 0 || node.running == 0 {
                return;
            }
            if id == ROOT {
                run.charge(
                    ROOT,
                    "",
                    ChargeSource::Host,
                    &Usage { time, ..Usage::ZERO },
                    run.urgency_of(Dimension::Time),
                );
            } else {
                node.state.usage.time = node.state.usage.time.saturating_add(time);
                // Rewriting every sleeping node at each commit is only worth it where a limit needs it.
                if node.budget.is_some() {
                    run.touch(id, Urgency::Idle);
                }
            }
        });
    }

    /// Makes sure of a tick when the tightest `time` limit over `node` runs out.
    pub(super) fn watch_time(&mut self, node: NodeId) {
        if let Some(left @ 1..) = remaining(self.scopes(node), Dimension::Time) {
            let due = self.now.saturating_add(left.try_into().unwrap_or(u64::MAX));
            self.time_runs_out = Some(self.time_runs_out.map_or(due, |earlier| earlier.min(due)));
        }
    }

    /// Takes in the accounts as the ledger has them, nearest first, inside the transaction that will
    /// write them back.
    pub fn set_accounts(&mut self, mut accounts: Vec<Account>) {
        if !accounts.is_empty() {
            self.tenant = accounts.iter().position(|account| account.tenant.is_some());
            let mut unwritten = self.journal.unwritten(|_| true);
            for account in &mut accounts {
                account.usage += &unwritten;
                if let Some(tenant) = &account.tenant {
                    unwritten = self.journal.unwritten(|source| source != ChargeSource::Tenant);
                    self.concurrency = self.concurrency.min(tenant.terms.concurrency.max(1) as usize);
                }
                account.held.release(&self.held_on_disk);
                account.held += self.nodes[ROOT].held();
            }
        }
        // A warning may have been given since the last commit.
        for (account, known) in accounts.iter_mut().zip(&self.accounts) {
            if (&account.budget, account.period) == (&known.budget, known.period) {
                account.warned.extend(known.warned);
            }
        }
        self.accounts = accounts;
    }
}
