//! Tidying up after a process that died. Any process may do it, without taking the run over.

use jiff::Timestamp;
use stipend_ledger::{RunRow, Tx};
use stipend_workflow::{Mail, Run, RunStatus};

use crate::{Error, Host, RunId, host::definition_of};

impl Host {
    /// A run's status, with a dead owner taken into account.
    pub(crate) fn status_of(&self, row: &RunRow) -> RunStatus {
        match row.state.status {
            RunStatus::Running if !self.0.ledger.is_owned(row) => RunStatus::Interrupted,
            status => status,
        }
    }

    /// The row of a run that no process has, and no worker is due to take.
    pub(crate) fn find_idle(&self, tx: &mut dyn Tx, id: &RunId) -> Result<RunRow, Error> {
        match id.find(tx)? {
            row if self.0.ledger.is_owned(&row) => Err(Error::Owned(id.clone())),
            row if row.state.status == RunStatus::Queued => Err(Error::Queued(id.clone())),
            row => Ok(row),
        }
    }

    /// Loads a run that has no live owner, charges its open holds, takes in its mail, lets `change` at
    /// it, and saves it.
    pub(crate) fn recover<T>(
        &self,
        tx: &mut dyn Tx,
        row: &RunRow,
        change: impl FnOnce(&mut Run) -> T,
    ) -> Result<(Run, T), Error> {
        let plan = tx.plan(definition_of(row)?)?;
        let (mut run, now) = (tx.restore(row, plan, true)?, Timestamp::now());
        run.set_accounts(tx.account_chain(&row.account, now)?);
        run.recover();
        for mail in tx.take_mail(row.key)? {
            match mail {
                // It was meant for the process that is gone, unless a worker would take that one's place.
                Mail::Cancel if tx.queue_row(row.key)?.is_none() => {}
                Mail::Cancel => run.abandon(),
                mail => self.deliver(&mut run, mail, 0),
            }
        }
        let changed = change(&mut run);
        // Should the owner only have seemed dead, it can now write nothing.
        tx.put_run(&RunRow { owner: None, epoch: row.epoch + 1, ..row.clone() })?;
        tx.save(row, now, run.take_changes())?;
        self.0.ledger.announce(&row.account);
        Ok((run, changed))
    }

    pub(crate) fn deliver(&self, run: &mut Run, mail: Mail, now: u64) {
        match mail {
            Mail::Cancel => run.cancel(now),
            Mail::Reply { number, reply, at } => run.take_reply(number, reply, at),
            Mail::Report { path, receipt, report } => {
                run.report_late(&path, &receipt, &report, |model, tokens| {
                    self.0.gateway.price_report(report.provider.as_deref(), model, tokens)
                });
            }
        }
    }

    /// Charges the holds that dead processes have under the top account of `path`, so that one crash cannot
    /// block an account. The empty path is every account.
    pub(crate) async fn charge_orphaned_holds(&self, path: &str) -> Result<(), Error> {
        let top = stipend_workflow::top_of(path).to_owned();
        let rows = self.read(move |tx| Ok(tx.runs_with_holds(&top)?)).await?;
        for id in rows.iter().filter(|row| !self.0.ledger.is_owned(*row)).map(RunId::of) {
            let account = id.account.clone();
            let charged = self.write(&account, move |host, tx| match id.find(tx)? {
                row if host.0.ledger.is_owned(&row) || tx.holds(row.key)?.is_empty() => Ok(()),
                row => host.recover(tx, &row, |_| ()).map(drop),
            });
            charged.await?;
        }
        Ok(())
    }
}
