//! A session's part in the ledger's transactions.

use std::sync::Arc;

use jiff::Timestamp;
use stipend_ledger::{Job, LedgerError, Scope, Tx};
use stipend_workflow::{Changes, Command, Json, Urgency};

use super::{Live, Session, attempt::Admitted};

impl Session {
    /// Begins the invocation inside the transaction that records it. [`Self::drive`] follows the commit.
    pub(crate) fn begin(&self, tx: &mut dyn Tx, input: Json, read_cache: bool) -> Result<(), LedgerError> {
        let reach = self
            .prepared
            .iter()
            .map(|step| step.as_ref().map(|step| step.grant.describe().join("\n")).unwrap_or_default());
        let mut live = self.live.lock();
        live.run.set_origin(Timestamp::now());
        live.run.begin(input, read_cache, reach.collect());
        drop(live);
        self.apply(tx)
    }

    /// Acts on what a transaction decided. If that is to run one attempt, it is left to the caller.
    pub(super) fn act(self: &Arc<Self>, result: Result<(), LedgerError>) -> Option<Admitted> {
        let mut guard = self.live.lock();
        let live = &mut *guard;
        if let Err(cause) = result {
            self.abort(live, cause);
        }
        // Before the commands, so that a warning is out before anything is spent.
        self.publish(&mut live.events);
        let (mut first, mut others) = (None, Vec::new());
        for command in live.commands.drain(..) {
            match command {
                Command::Answer(ticket, decision) => {
                    // A request that is no longer waiting has taken its ticket back.
                    let _ = live.waiters.remove(&ticket).map(|waiter| waiter.send(decision));
                }
                Command::Launch(launch) => {
                    let attempt = live.interrupts.get(&launch.attempt).cloned().map(|interrupt| (launch, interrupt));
                    if first.is_none() { first = attempt } else { others.extend(attempt) }
                }
            }
        }
        match live.closing.clone() {
            Some(Ok(())) => self.close(Ok(live.run.status())),
            Some(Err(cause)) => self.give_up(cause),
            None => self.react(guard, Urgency::Now),
        }
        // Among several, none is kept back: a guest that hogs this thread would hold up the one spawned last.
        if !others.is_empty() {
            first.take().into_iter().chain(others).for_each(|attempt| self.spawn(attempt));
        }
        first
    }

    fn spawn(self: &Arc<Self>, attempt: Admitted) {
        self.runtime.spawn(self.clone().run_attempts(attempt));
    }

    /// Stops a run whose ledger has failed. To the ledger that is a crash, and can be resumed as one.
    fn abort(&self, live: &mut Live, cause: LedgerError) {
        live.closing = Some(Err(cause));
        live.commands.clear();
        live.events.clear();
        live.waiters.clear();
        live.run.cancel(self.now());
        live.interrupts.values().for_each(|interrupt| interrupt.fire());
    }
}

impl Live {
    /// Time alone is written once it is 2% of the invocation, between 0.1 and 5 s: all that a crash can lose.
    pub(super) fn urgency_worth_writing(&self, now: u64) -> Urgency {
        if now.saturating_sub(self.written) >= (now / 50).clamp(100, 5_000) { Urgency::Idle } else { Urgency::Soon }
    }
}

impl Job for Session {
    fn scope(&self) -> Scope<'_> {
        self.claim.scope()
    }

    fn apply(&self, tx: &mut dyn Tx) -> Result<(), LedgerError> {
        let (row, moment) = (self.claim.row(), Timestamp::now());
        if !self.claim.stands(tx)? {
            self.abort(&mut self.live.lock(), LedgerError::Fenced);
            return Ok(());
        }
        let accounts = tx.account_chain(&row.account, moment)?;
        let mut live = self.live.lock();
        live.queued = false;
        if live.closing.is_some() {
            return Ok(());
        }
        let now = self.now();
        live.run.set_accounts(accounts);
        tx.take_mail(row.key)?.into_iter().for_each(|mail| self.host.deliver(&mut live.run, mail, now));
        live.run.advance(now, |key, max_age| tx.fresh(&row.account, key, moment, max_age))?;
        let mut changes = Changes::default();
        if live.run.urgency() >= live.urgency_worth_writing(now) {
            (changes, live.written) = (live.run.take_changes(), now);
            let Live { run, events, .. } = &mut *live;
            run.take_events(events);
        }
        let Live { run, commands, interrupts, .. } = &mut *live;
        for command in run.take_commands() {
            if let Command::Launch(launch) = &command {
                interrupts.entry(launch.attempt).or_insert_with(|| self.sandbox.interrupt());
            }
            commands.push(command);
        }
        live.fire_interrupts();
        let has_ended = live.run.has_ended();
        live.closing = has_ended.then_some(Ok(()));
        self.duty.iter().try_for_each(|duty| duty.follow(tx, &live.run))?;
        // Guests go on reporting while the rows are written.
        drop(live);

        // What a run spends matters to the others only under a limit.
        if changes.accounts.iter().any(|account| account.budget.limits().next().is_some()) {
            self.host.0.ledger.announce(&row.account);
        }
        tx.save(row, moment, changes)?;
        if has_ended { self.claim.release(tx) } else { Ok(()) }
    }

    fn done(self: Arc<Self>, result: Result<(), LedgerError>) {
        let _context = self.runtime.enter();
        self.act(result).into_iter().for_each(|attempt| self.spawn(attempt));
    }
}
