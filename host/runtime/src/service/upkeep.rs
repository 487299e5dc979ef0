//! What any process of a service does now and then: taking over from the dead, and clearing old runs out.

use std::{
    collections::BTreeSet,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use stipend_ledger::{QueueRow, RunKey, RunRow, Tx};
use stipend_workflow::RunStatus;

use super::Service;
use crate::{Error, Host, RunId, purge::age_of};

/// Dropping unused blobs stops every other write for a moment.
const GARBAGE_INTERVAL: Duration = Duration::from_mins(1);
/// How long a run that was not ready to be purged is passed over.
const RESCAN_INTERVAL: Duration = Duration::from_hours(1);
const PURGED_AT_ONCE: usize = 256;

/// One process's rounds of clearing out.
pub struct Upkeep {
    service: Service,
    keep: Option<Duration>,
    /// The last run that was looked at for its age, and when that began from the first.
    scanned: (RunKey, Instant),
    collected: Instant,
}

impl Upkeep {
    /// With `keep`, runs are purged once they have ended that long ago.
    pub fn new(service: Service, keep: Option<Duration>) -> Self {
        Self { service, keep, scanned: (-1, Instant::now()), collected: Instant::now() }
    }

    /// Purges the runs that are old enough, and drops the blobs that nothing needs.
    pub async fn tidy(&mut self) -> Result<(), Error> {
        if self.scanned.1.elapsed() > RESCAN_INTERVAL {
            self.scanned = (-1, Instant::now());
        }
        while let Some(keep) = self.keep
            && self.purge_some(keep).await?
        {}
        if self.collected.elapsed() > GARBAGE_INTERVAL && self.service.0.has_garbage.swap(false, Ordering::Relaxed) {
            self.collected = Instant::now();
            self.service.host().drop_unused_blobs().await?;
        }
        Ok(())
    }

    /// Returns whether there may be more.
    async fn purge_some(&mut self, keep: Duration) -> Result<bool, Error> {
        let (after, now) = (self.scanned.0, Timestamp::now());
        let rows = self.service.host().read(move |tx| Ok(tx.unpurged(after, PURGED_AT_ONCE)?)).await?;
        let began_long_ago = |row: &&RunRow| {
            row.state.invocations.first().is_none_or(|first| now.duration_since(first.started).unsigned_abs() >= keep)
        };
        // One that has ended since is waited for, unless that would hold the others up for long.
        let is_decided = |row: &&RunRow| {
            let left = keep.saturating_sub(age_of(row, now));
            left.is_zero() || left > GARBAGE_INTERVAL || row.state.usage.time >= GARBAGE_INTERVAL.as_millis() as u64
        };
        let passed: Vec<&RunRow> = rows.iter().take_while(|row| began_long_ago(row) && is_decided(row)).collect();
        let has_ended =
            |row: &&&RunRow| matches!(row.state.status, RunStatus::Done | RunStatus::Failed | RunStatus::Cancelled);
        let old = passed.iter().filter(has_ended).filter(|row| age_of(row, now) >= keep);
        try_join_all(old.map(async |row| match self.service.purge(RunId::of(row)).await {
            Err(Error::Owned(_) | Error::Queued(_)) => Ok(()),
            purged => purged,
        }))
        .await?;
        self.scanned.0 = passed.last().map_or(after, |row| row.key);
        Ok(passed.len() == PURGED_AT_ONCE)
    }
}

impl Service {
    /// Takes over the runs whose workers have died, and gives a hint for every run that waits. Returns those runs,
    /// each with the status that it now has.
    pub async fn rescue(&self) -> Result<Vec<(RunId, RunStatus)>, Error> {
        let (host, most) = (self.host(), self.0.options.takeovers);
        let ledger = host.0.ledger.clone();
        let orphans = host.read(move |tx| {
            let dead = tx.taken_runs()?.into_iter().filter(|&run| !ledger.is_owned(run));
            Ok(dead.filter_map(|run| tx.run(run.key).transpose()).collect::<Result<Vec<_>, _>>()?)
        });
        let orphans = orphans.await?;
        let rescues = orphans.iter().map(|row| {
            let id = RunId::of(row);
            host.write(&row.account, move |host, tx| Ok(take_over(host, tx, &id, most)?.map(|status| (id, status))))
        });
        let rescued = try_join_all(rescues).await?;
        self.hint(host.read(|tx| Ok(tx.waiting_queues(None)?)).await?);
        host.charge_orphaned_holds("").await?;
        Ok(rescued.into_iter().flatten().collect())
    }

    /// How many runs wait for a worker, in the whole ledger.
    pub async fn waiting_runs(&self) -> Result<u64, Error> {
        let count = |tx: &mut dyn Tx| {
            let tenants: BTreeSet<String> = tx.waiting_queues(None)?.into_iter().map(|(tenant, _)| tenant).collect();
            Ok(tenants.iter().map(|tenant| tx.queue_length(tenant, false)).sum::<Result<_, _>>()?)
        };
        self.host().read(count).await
    }

    /// [`Host::purge`], but what no run uses any more is only dropped by a later [`Upkeep::tidy`].
    pub async fn purge(&self, run: RunId) -> Result<(), Error> {
        self.host().write(&run.account.clone(), move |host, tx| host.purge_one(tx, &run).map(drop)).await?;
        self.0.has_garbage.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// `None` if someone else has seen to it.
fn take_over(host: &Host, tx: &mut dyn Tx, id: &RunId, most: u32) -> Result<Option<RunStatus>, Error> {
    let row = id.find(tx)?;
    let Some(taken) = tx.queue_row(row.key)?.filter(|queued| queued.is_taken && !host.0.ledger.is_owned(&row)) else {
        return Ok(None);
    };
    let may_try = taken.takeovers < most;
    let recovered = host.recover(tx, &row, |run| match run.status() {
        RunStatus::Interrupted => run.take_over(may_try, Timestamp::now()),
        RunStatus::Queued if !may_try => {
            run.turn_away("its workers keep dying before it begins: see their logs, then resume it")
        }
        _ => {}
    });
    tx.drop_queue_row(row.key)?;
    let (mut run, ()) = recovered?;
    if run.status() == RunStatus::Queued {
        let (name, takeovers) = (run.next_queue().to_owned(), taken.takeovers + 1);
        tx.put_queue_row(&QueueRow { name, is_taken: false, takeovers, ..taken })?;
    }
    host.0.notifier.send_all(id, &mut run);
    Ok(Some(run.status()))
}
