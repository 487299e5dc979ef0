//! Tidying up after a process that died. Any process may do it, without taking the run over.

use jiff::Timestamp;
use stipend_ledger::{RunRow, Tx};
use stipend_workflow::{Mail, Run, RunStatus};

use crate::{Error, Host, host::definition_of};

impl Host {
    /// A run's status, with a dead owner taken into account.
    pub(crate) fn status_of(&self, row: &RunRow) -> RunStatus {
        match row.state.status {
            RunStatus::Running if !self.0.ledger.is_owned(row) => RunStatus::Interrupted,
            status => status,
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
        // A cancel was meant for the process that is gone.
        tx.take_mail(row.key)?
            .into_iter()
            .filter(|mail| *mail != Mail::Cancel)
            .for_each(|mail| self.deliver(&mut run, mail, 0));
        let changed = change(&mut run);
        if run.status() != row.state.status {
            // Should the owner only have seemed dead, it can now write nothing.
            tx.put_run(&RunRow { owner: None, epoch: row.epoch + 1, ..row.clone() })?;
        }
        tx.save(row, now, run.take_changes())?;
        self.0.ledger.announce();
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

    /// Charges the holds of every dead process, so that one crash cannot block an account.
    pub(crate) async fn charge_orphaned_holds(&self) -> Result<(), Error> {
        fn orphans(host: &Host, tx: &mut dyn Tx) -> Result<Vec<RunRow>, Error> {
            let rows = tx
                .runs_with_holds()?
                .into_iter()
                .filter_map(|key| tx.run(key).transpose())
                .collect::<Result<Vec<_>, _>>()?;
            Ok(rows.into_iter().filter(|row| !host.0.ledger.is_owned(row)).collect())
        }
        let host = self.clone();
        if self.read(move |tx| orphans(&host, tx)).await?.is_empty() {
            return Ok(());
        }
        self.write(|host, tx| orphans(host, tx)?.iter().try_for_each(|row| host.recover(tx, row, |_| ()).map(drop)))
            .await
    }
}
