//! Giving a run a person's reply.

use jiff::Timestamp;
use stipend_workflow::{Mail, Reply, ReplyRefusal, RunStatus};

use crate::{Error, Host, ResumeOptions, RunHandle, RunId, control::MAIL_POLL, host::definition_of, resume::Runner};

impl Host {
    /// Replies to the [`crate::Question`] with this `number`, and goes on with the run if it was paused.
    /// That is no resume. If another process has the run, it takes the reply, and the handle only gives
    /// where the run stands. The same reply again is harmless.
    pub async fn reply(&self, run: impl Into<RunId>, number: u64, reply: Reply) -> Result<RunHandle, Error> {
        self.reply_for(&run.into(), number, reply, Runner::ThisProcess).await
    }

    pub(crate) async fn reply_for(
        &self,
        id: &RunId,
        number: u64,
        reply: Reply,
        runner: Runner,
    ) -> Result<RunHandle, Error> {
        let (wanted, at) = (id.clone(), Timestamp::now());
        let posted = self.write(&id.account, move |host, tx| {
            let row = wanted.find(tx)?;
            let plan = tx.plan(definition_of(&row)?)?;
            let is_new = tx.restore(&row, plan, false)?.check_reply(number, &reply)?;
            let waiting = tx.mail(row.key)?.into_iter().find_map(|mail| match mail {
                Mail::Reply { number: other, reply, .. } if other == number => Some(reply),
                _ => None,
            });
            match waiting {
                Some(other) if other != reply => return Err(ReplyRefusal::Answered(number).into()),
                None if is_new => tx.post(row.key, &Mail::Reply { number, reply, at })?,
                _ => {}
            }
            host.0.ledger.announce(&row.account);
            Ok(())
        });
        posted.await?;
        self.see_mail_read(id.clone()).await?;
        loop {
            match self.go_on(id, ResumeOptions::default(), true, runner).await {
                Err(Error::Owned(_) | Error::Queued(_)) => match self.status(id).await? {
                    // Its new owner has not begun yet, and may still fail to.
                    result if result.status == RunStatus::Paused => tokio::time::sleep(MAIL_POLL).await,
                    result => return Ok(RunHandle::ended(result)),
                },
                Err(
                    cause @ (Error::Definition(_) | Error::Component { .. } | Error::Busy(_) | Error::StorageFull(_)),
                ) => {
                    return Err(Error::ReplyKept { run: id.clone(), cause: cause.into() });
                }
                handle => return handle,
            }
        }
    }
}
