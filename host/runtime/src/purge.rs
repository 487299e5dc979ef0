//! Removing what runs hold, and keeping what they spent.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use stipend_ledger::{RunFilter, RunRow, Scope, Tx};
use stipend_workflow::RunStatus;

use crate::{Error, Host, RunId, accounts::known_chain};

/// What a purge removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Purged {
    /// The runs of which only totals and charges are left.
    pub runs: Vec<RunId>,
    /// How many components, definitions and inputs no run used any more.
    pub blobs: usize,
}

/// How long ago a run last ran.
pub(crate) fn age_of(row: &RunRow, now: Timestamp) -> Duration {
    let Some(last) = row.state.invocations.last() else { return Duration::ZERO };
    let since = match row.state.rested {
        Some(rested) => now.duration_since(rested),
        None => now.duration_since(last.started) - SignedDuration::from_millis(last.usage.time as i64),
    };
    since.max(SignedDuration::ZERO).unsigned_abs()
}

impl Host {
    /// Removes a run's input, outputs, logs, cache entries and unused components. Its ID, totals and
    /// charges stay, so no budget is refilled.
    pub async fn purge(&self, run: impl Into<RunId>) -> Result<Purged, Error> {
        let id = run.into();
        let purged = self.write(&id.account.clone(), move |host, tx| Ok(host.purge_one(tx, &id)?.then_some(id)));
        self.clear_up(purged.await?.into_iter().collect()).await
    }

    /// Purges the runs of `account` and those under it that last ran more than `age` ago. The empty
    /// account is every run.
    pub async fn purge_older_than(&self, account: &str, age: Duration) -> Result<Purged, Error> {
        let (filter, now) =
            (RunFilter { account: account.to_owned(), limit: usize::MAX, ..RunFilter::default() }, Timestamp::now());
        let purged = self.write_in(Scope::Everything, move |host, tx| {
            known_chain(tx, &filter.account)?;
            let mut runs = Vec::new();
            for id in tx
                .runs(&filter)?
                .iter()
                .filter(|row| row.definition.is_some() && age_of(row, now) >= age)
                .map(RunId::of)
            {
                match host.purge_one(tx, &id) {
                    Err(Error::Owned(_) | Error::Queued(_)) => {}
                    purged => runs.extend(purged?.then_some(id)),
                }
            }
            Ok(runs)
        });
        self.clear_up(purged.await?).await
    }

    /// Returns false if it was purged before.
    pub(crate) fn purge_one(&self, tx: &mut dyn Tx, id: &RunId) -> Result<bool, Error> {
        let mut row = self.find_idle(tx, id)?;
        if row.definition.is_none() {
            return Ok(false);
        }
        if row.state.status == RunStatus::Running || !tx.mail(row.key)?.is_empty() {
            self.recover(tx, &row, |_| ())?;
            row = id.find(tx)?;
        }
        tx.purge(row.key)?;
        tx.drop_queue_row(row.key)?;
        tx.count_stored(&row.account, -(std::mem::take(&mut row.state.stored) as i64))?;
        tx.put_run(&RunRow { definition: None, ..row })?;
        Ok(true)
    }

    async fn clear_up(&self, runs: Vec<RunId>) -> Result<Purged, Error> {
        let blobs = self.drop_unused_blobs().await?;
        if !runs.is_empty() {
            self.0.ledger.compact().await?;
        }
        Ok(Purged { runs, blobs })
    }

    pub(crate) async fn drop_unused_blobs(&self) -> Result<usize, Error> {
        let blobs = self.write_in(Scope::Everything, |_, tx| Ok(tx.drop_unused_blobs()?)).await?;
        blobs.iter().try_for_each(|&digest| self.0.programs.forget(digest)).map(|()| blobs.len())
    }
}
