//! A run's row in the ledger's queue, from its acceptance to its end.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use stipend_ledger::{LedgerError, QueueRow, RunRow, Tx};
use stipend_workflow::{Account, Run, RunStatus, tenant_of};

use super::{
    Service,
    endings::{Endings, Listeners},
};
use crate::{Error, Host, RunId};

/// Whose line the runs under `chain` wait in: their tenant's, or else their top account's.
pub(super) fn line_of(chain: &[Account]) -> &str {
    tenant_of(chain).map(|(path, _)| path).or(chain.last().map(|top| &*top.path)).unwrap_or_default()
}

/// Whether the tenant in `chain` may have another run running.
pub(super) fn has_turn(tx: &mut dyn Tx, chain: &[Account]) -> Result<bool, LedgerError> {
    let Some((path, tenant)) = tenant_of(chain) else { return Ok(true) };
    Ok(tx.queue_length(path, true)? < tenant.terms.concurrency.into())
}

/// Refuses another run of a tenant that has as many as it may, running and waiting.
pub(crate) fn check_load(tx: &mut dyn Tx, chain: &[Account]) -> Result<(), Error> {
    let Some((path, tenant)) = tenant_of(chain) else { return Ok(()) };
    let most = u64::from(tenant.terms.concurrency) + u64::from(tenant.terms.queue);
    if tx.queue_length(path, true)? + tx.queue_length(path, false)? < most {
        return Ok(());
    }
    Err(Error::Busy(format!(
        "the tenant has {most} runs running or queued, which is its ceiling: try again when some have ended"
    )))
}

pub(super) fn waiting_row(row: &RunRow, run: &Run, no_cache: bool) -> QueueRow {
    let (tenant, name) = (line_of(run.accounts()).to_owned(), run.next_queue().to_owned());
    QueueRow { run: row.key, tenant, name, is_taken: false, takeovers: 0, no_cache }
}

impl Host {
    /// Saves a run that has not begun, and leaves it to a worker.
    pub(crate) fn enqueue(
        &self,
        tx: &mut dyn Tx,
        row: &RunRow,
        run: &mut Run,
        no_cache: bool,
    ) -> Result<(), LedgerError> {
        run.enqueue();
        tx.save(row, Timestamp::now(), run.take_changes())?;
        self.0.notifier.send_all(&RunId::of(row), run);
        tx.put_queue_row(&waiting_row(row, run, no_cache))
    }
}

/// What a worker owes the queue for a run that it has taken.
pub(crate) struct Duty {
    row: QueueRow,
    /// The queues that the worker serves. `None` is all.
    pub(crate) queues: Option<Arc<[String]>>,
    /// Where the tenant had runs waiting when this one let go of its turn.
    pub(super) waiting: OnceLock<Vec<(String, String)>>,
    endings: Arc<Endings>,
    /// Who was waiting for the run when it ended.
    pub(super) listeners: OnceLock<Listeners>,
}

impl Duty {
    pub(super) fn take(tx: &mut dyn Tx, row: QueueRow, service: &Service) -> Result<Self, LedgerError> {
        let row = QueueRow { is_taken: true, ..row };
        let (queues, endings) = (service.0.queues.clone(), service.0.endings.clone());
        tx.put_queue_row(&row).map(|()| Self {
            row,
            queues,
            waiting: OnceLock::new(),
            endings,
            listeners: OnceLock::new(),
        })
    }

    /// Must come before the next transaction, which could resume the run.
    pub(crate) fn note_end(&self, run: &RunId) {
        self.endings.listeners(run).into_iter().for_each(|listeners| drop(self.listeners.set(listeners)));
    }

    pub(super) fn no_cache(&self) -> bool {
        self.row.no_cache
    }

    /// Brings the run's row in the queue in line with `run`, in the transaction that saves it.
    pub(crate) fn follow(&self, tx: &mut dyn Tx, run: &Run) -> Result<(), LedgerError> {
        match run.status() {
            // Should this worker die while the run winds down, nobody is to take it over.
            RunStatus::Running if run.is_cancelled() => return tx.drop_queue_row(self.row.run),
            RunStatus::Running => return Ok(()),
            RunStatus::Queued => {
                tx.put_queue_row(&QueueRow { name: run.next_queue().to_owned(), is_taken: false, ..self.row.clone() })?;
            }
            _ => tx.drop_queue_row(self.row.run)?,
        }
        let _ = self.waiting.set(tx.waiting_queues(Some(&self.row.tenant))?);
        Ok(())
    }
}
