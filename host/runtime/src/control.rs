//! Acting on a stored run from any process: cancelling, reporting late and purging.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use stipend_budget::{Report, check_receipt, near_miss};
use stipend_ledger::{RunFilter, RunRow, Tx};
use stipend_workflow::{Event, Mail, Plan, Run, RunStatus};

use crate::{Error, Host, RunId, accounts::known_chain, host::definition_of};

pub(crate) const MAIL_POLL: Duration = Duration::from_millis(10);
/// How long a cancel waits for the run to end. Reading open replies can take its owner longer.
const CANCEL_WAIT: Duration = Duration::from_secs(1);

/// What a purge removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Purged {
    /// The runs of which only totals and charges are left.
    pub runs: Vec<RunId>,
    /// How many components, definitions and inputs no run used any more.
    pub blobs: usize,
}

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
        self.write(move |host, tx| {
            let row = id.find(tx)?;
            if host.0.ledger.is_owned(&row) {
                tx.post(row.key, &Mail::Cancel)?;
                host.0.ledger.announce();
                return Ok(RunStatus::Running);
            }
            let status = host.status_of(&row);
            if matches!(status, RunStatus::Interrupted | RunStatus::Paused) && row.definition.is_some() {
                host.recover(tx, &row, Run::abandon)?;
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
        let posted = self.write(move |host, tx| {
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
                tx.post(row.key, &Mail::Report { path, receipt, report })?;
                host.0.ledger.announce();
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
            let (wanted, mut events) = (id.clone(), Vec::new());
            let read = self.write(move |host, tx| match wanted.find(tx)? {
                row if tx.mail(row.key)?.is_empty() => Ok(Some(events)),
                row if host.0.ledger.is_owned(&row) => Ok(None),
                row => {
                    host.recover(tx, &row, |_| ())?.0.take_events(&mut events);
                    Ok(Some(events))
                }
            });
            if let Some(events) = read.await? {
                events.iter().fold(None, |previous, event| match event {
                    Event::Notice { notice, usage } => self.0.notifier.send(&id, notice, usage, previous),
                    _ => previous,
                });
                return Ok(());
            }
            tokio::time::sleep(MAIL_POLL).await;
        }
    }

    /// Removes a run's input, outputs, logs, cache entries and unused components. Its ID, totals and
    /// charges stay, so no budget is refilled.
    pub async fn purge(&self, run: impl Into<RunId>) -> Result<Purged, Error> {
        let id = run.into();
        self.purge_rows(move |host, tx| match id.find(tx)? {
            row if host.0.ledger.is_owned(&row) => Err(Error::Owned(id)),
            row => Ok(vec![row]),
        })
        .await
    }

    /// Purges the runs of `account` and those under it that last ran more than `age` ago. The empty
    /// account is every run.
    pub async fn purge_older_than(&self, account: &str, age: Duration) -> Result<Purged, Error> {
        let (filter, now) = (RunFilter { account: account.to_owned(), limit: usize::MAX }, Timestamp::now());
        let is_old = move |row: &RunRow| {
            let since = |last: &stipend_workflow::SavedInvocation| {
                now.duration_since(last.started) - SignedDuration::from_millis(last.usage.time as i64)
            };
            row.state.invocations.last().is_some_and(|last| since(last).max(SignedDuration::ZERO).unsigned_abs() >= age)
        };
        self.purge_rows(move |host, tx| {
            known_chain(tx, &filter.account)?;
            Ok(tx.runs(&filter)?.into_iter().filter(|row| is_old(row) && !host.0.ledger.is_owned(row)).collect())
        })
        .await
    }

    async fn purge_rows(
        &self,
        choose: impl FnOnce(&Host, &mut dyn Tx) -> Result<Vec<RunRow>, Error> + Send + 'static,
    ) -> Result<Purged, Error> {
        let purged = self.write(|host, tx| {
            let mut runs = Vec::new();
            for row in choose(host, tx)?.into_iter().filter(|row| row.definition.is_some()) {
                if row.state.status == RunStatus::Running || !tx.mail(row.key)?.is_empty() {
                    host.recover(tx, &row, |_| ())?;
                }
                let (id, key) = (RunId::of(&row), row.key);
                let recovered = id.find(tx)?;
                tx.purge(key)?;
                tx.put_run(&RunRow { definition: None, ..recovered })?;
                runs.push(id);
            }
            Ok((runs, tx.drop_unused_blobs()?))
        });
        let (runs, blobs) = purged.await?;
        blobs.iter().try_for_each(|&digest| self.0.programs.forget(digest))?;
        if !runs.is_empty() {
            self.0.ledger.compact().await?;
        }
        Ok(Purged { runs, blobs: blobs.len() })
    }
}
