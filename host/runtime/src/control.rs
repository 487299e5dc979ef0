//! Acting on a stored run from any process: cancelling, and reporting late.

use std::time::Duration;

use stipend_budget::{Report, check_receipt, near_miss};
use stipend_workflow::{Mail, Plan, Run, RunStatus};

use crate::{Error, Host, RunId, host::definition_of, tenants::check_room};

pub(crate) const MAIL_POLL: Duration = Duration::from_millis(10);
/// How long a cancel waits for the run to end. Reading open replies can take its owner longer.
const CANCEL_WAIT: Duration = Duration::from_secs(1);

pub(crate) fn unknown_task(run: &RunId, plan: &Plan, task: &str) -> Error {
    Error::UnknownTask { run: run.clone(), task: task.to_owned(), hint: near_miss(task, plan.workflow().keys()) }
}

impl Host {
    /// Cancels a run, whichever process has it, and returns the status that it had. A live run sees the
    /// request within about 50 ms, and this waits up to a second for it to end. One that has ended is left as it is.
    pub async fn cancel(&self, run: impl Into<RunId>) -> Result<RunStatus, Error> {
        let id = run.into();
        let status = self.ask_to_cancel(id.clone()).await?;
        if status == RunStatus::Running {
            tokio::time::timeout(CANCEL_WAIT, self.see_released(id)).await.unwrap_or(Ok(()))?;
        }
        Ok(status)
    }

    async fn see_released(&self, id: RunId) -> Result<(), Error> {
        loop {
            let id = id.clone();
            if !self.0.ledger.is_owned(&self.read(move |tx| id.find(tx)).await?) {
                return Ok(());
            }
            tokio::time::sleep(MAIL_POLL).await;
        }
    }

    async fn ask_to_cancel(&self, id: RunId) -> Result<RunStatus, Error> {
        self.write(&id.account.clone(), move |host, tx| {
            let row = id.find(tx)?;
            if host.0.ledger.is_owned(&row) {
                tx.post(row.key, &Mail::Cancel)?;
                host.0.ledger.announce(&row.account);
                return Ok(RunStatus::Running);
            }
            let status = host.status_of(&row);
            if matches!(status, RunStatus::Interrupted | RunStatus::Paused | RunStatus::Queued)
                && row.definition.is_some()
            {
                host.recover(tx, &row, Run::abandon)?;
                tx.drop_queue_row(row.key)?;
            }
            Ok(status)
        })
        .await
    }

    /// Counts usage that only became known after `task` had ended, against the run and its accounts.
    /// `task` may be an element, like `rows[3]`. Returns false, and counts nothing, if the task has
    /// recorded `receipt` before.
    pub async fn report(
        &self,
        run: impl Into<RunId>,
        task: &str,
        receipt: &str,
        report: Report,
    ) -> Result<bool, Error> {
        check_receipt(receipt)?;
        report.assess(|_, _| None).1.map_or(Ok(()), Err)?;
        let (id, path, receipt) = (run.into(), task.to_owned(), receipt.to_owned());
        let account = id.account.clone();
        let posted = self.write(&account, move |host, tx| {
            let row = id.find(tx)?;
            let plan = tx.plan(definition_of(&row)?)?;
            let taken = tx.restore(&row, plan.clone(), true)?.would_take(&path, &receipt);
            let is_uncounted = taken.ok_or_else(|| unknown_task(&id, &plan, &path))??;
            let is_same = |mail: &Mail| match mail {
                Mail::Report { path: other, receipt: known, .. } => (other, known) == (&path, &receipt),
                _ => false,
            };
            let is_new = is_uncounted && !tx.mail(row.key)?.iter().any(is_same);
            if is_new {
                check_room(&tx.account_chain(&row.account, jiff::Timestamp::now())?, 0)?;
                tx.post(row.key, &Mail::Report { path, receipt, report })?;
                host.0.ledger.announce(&row.account);
            }
            Ok((id, is_new))
        });
        let (id, is_new) = posted.await?;
        self.see_mail_read(id).await?;
        Ok(is_new)
    }

    /// Waits for a run's owner to read its mail, or reads it in a missing owner's place.
    pub(crate) async fn see_mail_read(&self, id: RunId) -> Result<(), Error> {
        loop {
            let wanted = id.clone();
            let read = self.write(&id.account, move |host, tx| match wanted.find(tx)? {
                row if tx.mail(row.key)?.is_empty() => Ok(true),
                row if host.0.ledger.is_owned(&row) => Ok(false),
                row => {
                    host.0.notifier.send_all(&wanted, &mut host.recover(tx, &row, |_| ())?.0);
                    Ok(true)
                }
            });
            if read.await? {
                return Ok(());
            }
            tokio::time::sleep(MAIL_POLL).await;
        }
    }
}
