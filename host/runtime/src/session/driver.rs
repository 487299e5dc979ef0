//! The clock of a live run: backoffs, time limits, the writing of reports, and other processes' news.

use std::{sync::Arc, time::Duration};

use stipend_ledger::{Job, LedgerError};
use stipend_workflow::Urgency;

use super::Session;

/// Well inside the 100 ms in which a report must be on disk.
const TICK_MS: u64 = 25;
/// How often a request that waits for another run's holds asks whether that run is still alive.
const ORPHAN_CHECK_MS: u64 = 200;

impl Session {
    /// Sets going a run whose first transaction is on disk.
    pub(crate) fn drive(self: Arc<Self>) -> Arc<Self> {
        self.clone().done(Ok(()));
        self.runtime.spawn(self.clone().keep_time());
        self
    }

    async fn keep_time(self: Arc<Self>) {
        let (mut news, mut orphan_check) = (None, ORPHAN_CHECK_MS);
        loop {
            let due = {
                let mut live = self.live.lock();
                if live.closing.is_some() {
                    return;
                }
                live.driver_due = live.run.next_deadline().unwrap_or(u64::MAX).min(self.now() + TICK_MS);
                self.began + Duration::from_millis(live.driver_due)
            };
            if tokio::time::timeout_at(due.into(), self.wake_driver.notified()).await.is_ok() {
                continue;
            }
            let (now, latest) = (self.now(), Some(self.host.0.ledger.news(&self.claim.row().account)));
            let waits_for_others = {
                let mut live = self.live.lock();
                live.run.tick(now);
                let urgent = if std::mem::replace(&mut news, latest) == latest {
                    live.urgency_worth_writing(now)
                } else {
                    Urgency::None
                };
                let waits = live.run.waits_for_others();
                self.react(live, urgent);
                waits
            };
            if waits_for_others && now >= orphan_check {
                orphan_check = now + ORPHAN_CHECK_MS;
                let (host, account) = (self.host.clone(), self.claim.row().account.clone());
                // A ledger that fails here fails this run's own next commit too.
                self.runtime.spawn(async move { drop(host.charge_orphaned_holds(&account).await) });
            }
        }
    }

    /// Lets go of a run whose ledger has failed, and only then says so, so that a resume finds it free.
    pub(super) fn give_up(self: &Arc<Self>, cause: LedgerError) {
        let session = self.clone();
        self.runtime.spawn(async move {
            // If even this cannot be written, other processes see the run as free when this one ends.
            session.claim.give_up().await;
            session.close(Err(cause));
        });
    }
}
