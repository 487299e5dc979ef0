//! The ownership of runs.

use std::sync::{
    Arc, Weak,
    atomic::{AtomicBool, Ordering},
};

use crate::{
    Job, Ledger, LedgerError, Ownership, Result, RunKey, RunRow, Scope, Tx,
    ledger::{Shared, Store},
};

impl Ledger {
    /// Whether a live process owns the run.
    pub fn is_owned(&self, run: impl Into<Ownership>) -> bool {
        let (Ownership { key, owner, epoch }, Shared { board, store, .. }) = (run.into(), &*self.0);
        match (owner, store) {
            (Some(owner), _) if owner == board.owner => board.claims.lock().contains_key(&(key, epoch)),
            (Some(owner), Store::Sqlite { owners, .. }) => owners.is_alive(owner),
            // It reads a dead owner as none.
            (Some(_), Store::Postgres { .. }) => true,
            _ => false,
        }
    }

    /// Makes this process the owner of a run that has none, adding its row if it `is_new`. The claim
    /// lasts until the value returned is dropped.
    pub fn claim(&self, tx: &mut dyn Tx, mut row: RunRow, is_new: bool) -> Result<Claim> {
        let board = &self.0.board;
        if let Store::Sqlite { owners, .. } = &self.0.store {
            owners.announce(board.owner).map_err(LedgerError::storage)?;
        }
        (row.owner, row.epoch) = (Some(board.owner), row.epoch + 1);
        match is_new {
            true => row.key = tx.add_run(&row)?,
            false => tx.put_run(&row)?,
        }
        board.claims.lock().insert((row.key, row.epoch), row.account.clone());
        Ok(Claim { ledger: self.clone(), row, released: false.into() })
    }
}

/// The ownership of one run.
pub struct Claim {
    ledger: Ledger,
    row: RunRow,
    released: AtomicBool,
}

impl Claim {
    /// The run's row as it was claimed.
    pub fn row(&self) -> &RunRow {
        &self.row
    }

    /// What the run's own commits write.
    pub fn scope(&self) -> Scope<'_> {
        Scope::Run(&self.row.account, self.row.key)
    }

    /// Whether nobody has taken the run over since.
    pub fn stands(&self, tx: &mut dyn Tx) -> Result<bool> {
        Ok(tx.epoch(self.row.key)? == Some(self.row.epoch))
    }

    /// Lets go of the run when `tx` commits. Should that fail, [`Self::give_up`] must follow.
    pub fn release(&self, tx: &mut dyn Tx) -> Result<()> {
        self.released.store(true, Ordering::Relaxed);
        tx.release(self.row.key, self.row.epoch)
    }

    /// Lets go of a run that did not end in order, so that it can be resumed while this process lives.
    pub async fn give_up(&self) {
        self.released.store(true, Ordering::Relaxed);
        self.let_go_later();
        // Jobs are done in order.
        let _ = self.ledger.write(self.scope(), |_| Ok(())).await;
    }

    fn let_go_later(&self) {
        let RunRow { key, epoch, account, .. } = &self.row;
        self.ledger.0.board.claims.lock().remove(&(*key, *epoch));
        // In memory, this may be inside a transaction, and there is nobody else to tell.
        if !matches!(self.ledger.0.store, Store::Memory(_)) {
            let ledger = Arc::downgrade(&self.ledger.0);
            self.ledger.submit(Arc::new(Release { ledger, account: account.clone(), key: *key }));
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        match *self.released.get_mut() {
            true => drop(self.ledger.0.board.claims.lock().remove(&(self.row.key, self.row.epoch))),
            // Its start was abandoned. Other processes would wait for as long as this one lives.
            false => self.let_go_later(),
        }
    }
}

/// Takes this process's name off a run that it no longer has.
struct Release {
    ledger: Weak<Shared>,
    account: String,
    key: RunKey,
}

impl Job for Release {
    fn scope(&self) -> Scope<'_> {
        Scope::Account(&self.account)
    }

    fn apply(&self, tx: &mut dyn Tx) -> Result<()> {
        // A start that was rolled back may have left its key to another run.
        let (Some(ledger), Some(row)) = (self.ledger.upgrade().map(Ledger), tx.run(self.key)?) else { return Ok(()) };
        let is_left = row.owner == Some(ledger.0.board.owner) && !ledger.is_owned(&row);
        if is_left { tx.release(row.key, row.epoch) } else { Ok(()) }
    }

    /// A server that is down comes back, and would then show the run as this process's for good.
    fn done(self: Arc<Self>, result: Result<()>) {
        let ledger =
            self.ledger.upgrade().map(Ledger).filter(|ledger| matches!(ledger.0.store, Store::Postgres { .. }));
        if let (Err(_), Some(ledger)) = (result, ledger) {
            ledger.submit(self);
        }
    }
}
