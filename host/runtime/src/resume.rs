//! Going on with a stored run.

use std::sync::Arc;

use jiff::Timestamp;
use stipend_ledger::{Claim, LedgerError, RunRow, Tx};
use stipend_workflow::{Json, Notice, NoticeKind, Plan, Resume, ResumeRefusal, Run, RunStatus, Workflow};

use crate::{
    Budget, Error, Host, RunHandle, RunId, RunResult,
    accounts::known_chain,
    service::{check_load, check_still_uploaded},
    session::Session,
    start::{Blob, keep_blobs},
    tenants::{check_room, check_terms},
};

/// How to resume a run.
#[derive(Clone, Debug, Default)]
pub struct ResumeOptions {
    /// Gives leave to run tasks again that may have had effects outside.
    pub replay: bool,
    /// A `done` task to run again, with its dependents.
    pub redo: Option<String>,
    /// Why it is redone. The task reads it as its `feedback`.
    pub feedback: Option<String>,
    /// Corrected tasks and components. Its budget must be the stored workflow's.
    pub workflow: Option<Workflow>,
    /// The limits to change. The others stay.
    pub budget: Budget,
    /// Reads nothing from the cache.
    pub no_cache: bool,
}

/// Who runs a run that goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Runner {
    ThisProcess,
    /// It is put in the queue.
    Worker,
}

/// A run that this process owns and has not yet resumed.
struct Claimed {
    claim: Claim,
    run: Run,
    input: Json,
    unfinished: Vec<usize>,
    /// It only goes on after a person's reply.
    proceeds: bool,
}

impl Host {
    /// Goes on with a run that is not done, on the same totals. After an error nothing has run, and the
    /// resume is not counted. A run that only waits for a person gives its stored result.
    pub async fn resume(&self, run: impl Into<RunId>, options: ResumeOptions) -> Result<RunHandle, Error> {
        self.go_on(&run.into(), options, false, Runner::ThisProcess).await
    }

    /// With `only_after_reply`, it is never a resume: a run that no reply lets go on gives its stored result.
    pub(crate) async fn go_on(
        &self,
        id: &RunId,
        options: ResumeOptions,
        only_after_reply: bool,
        runner: Runner,
    ) -> Result<RunHandle, Error> {
        let ResumeOptions { replay, redo, feedback, workflow, budget, no_cache } = options;
        let resume = Resume { replay, redo, feedback, budget };
        let corrected = workflow.map(Plan::new).transpose()?;
        let definition = corrected.as_ref().map(|plan| Blob::of(plan.workflow())).transpose()?;

        // The claim comes first, so that nothing changes while the components compile.
        let (wanted, asked) = (id.clone(), resume.clone());
        let claimed = self.write(&id.account, move |host, tx| {
            host.claim_for_resume(tx, &wanted, &asked, corrected, only_after_reply)
        });
        let Claimed { claim, mut run, input, unfinished, proceeds } = match claimed.await? {
            Ok(claimed) => claimed,
            Err(result) => return Ok(RunHandle::ended(result)),
        };
        let ready = match runner {
            Runner::ThisProcess => self.prepare(run.plan(), unfinished).await.map(Some),
            Runner::Worker => self.check_reach(run.plan(), unfinished).map(|()| None),
        };
        let resumed = self.write(&id.account, move |host, tx| {
            let row = claim.row().clone();
            if !claim.stands(tx)? {
                return Err(LedgerError::Fenced.into());
            }
            let accepted = ready.and_then(|ready| {
                let (resume, added) = ((!proceeds).then_some(&resume), definition.as_ref().map_or(0, Blob::len));
                accept(tx, &row, &mut run, resume, added, runner).map(|()| ready)
            });
            let ready = match accepted {
                Ok(ready) => ready,
                Err(error) => {
                    tx.release(row.key, row.epoch)?;
                    return host.past_the_limit(&row, &run, error).map(Err);
                }
            };
            if let Some(definition) = definition {
                keep_blobs(tx, row.key, &mut run, &[&definition])?;
                tx.put_run(&RunRow { definition: Some(definition.0), ..row.clone() })?;
            }
            let Some(ready) = ready else {
                host.enqueue(tx, &row, &mut run, no_cache)?;
                tx.release(row.key, row.epoch)?;
                return Ok(Err(run.result(&row.account)));
            };
            let session = Session::new(host, ready, claim, run, None);
            session.begin(tx, input, !no_cache)?;
            Ok(Ok(session))
        });
        Ok(resumed.await?.map_or_else(RunHandle::ended, |session| RunHandle::live(session.drive())))
    }

    /// Gives the stored result in place of a claim if there is nothing to do.
    fn claim_for_resume(
        &self,
        tx: &mut dyn Tx,
        id: &RunId,
        resume: &Resume,
        corrected: Option<Arc<Plan>>,
        only_after_reply: bool,
    ) -> Result<Result<Claimed, RunResult>, Error> {
        let row = self.find_idle(tx, id)?;
        let mut run = self.recover(tx, &row, |_| ())?.0;
        let changes_nothing = corrected.is_none() && resume.redo.is_none() && resume.budget.is_empty();
        let proceeds = changes_nothing && run.can_proceed(Timestamp::now());
        if !proceeds && (only_after_reply || (changes_nothing && run.status() == RunStatus::Paused)) {
            return Ok(Err(run.result(&row.account)));
        }
        if let Some(plan) = &corrected {
            run.check_correction(plan)?;
        }
        if run.status() == RunStatus::Done && resume.redo.is_none() {
            return match corrected.is_some_and(|plan| plan.workflow() != run.plan().workflow()) {
                true => Err(ResumeRefusal::NothingToCorrect.into()),
                false => Ok(Err(run.result(&row.account))),
            };
        }
        let exposed = run.needing_leave(corrected.as_deref());
        if !exposed.is_empty() && !resume.replay && !proceeds {
            return Err(ResumeRefusal::NeedsLeave(exposed).into());
        }
        let row = id.find(tx)?;
        if let Some(plan) = corrected {
            run = tx.restore(&row, plan, true)?;
        }
        check_terms(run.plan(), &known_chain(tx, &row.account)?, 0)?;
        let (input, unfinished) = (tx.input(&row)?, run.unfinished(resume)?);
        // It is no longer a service's to take over.
        tx.drop_queue_row(row.key)?;
        Ok(Ok(Claimed { claim: self.0.ledger.claim(tx, row, false)?, run, input, unfinished, proceeds }))
    }

    /// A `resumes` limit is a budget's answer and so a result, where every other refusal is an error.
    fn past_the_limit(&self, row: &RunRow, run: &Run, error: Error) -> Result<RunResult, Error> {
        let Error::Resume(ResumeRefusal::Exhausted(problem)) = error else { return Err(error) };
        let (mut result, message) = (run.result(&row.account), problem.message.clone());
        (result.status, result.budget, result.errors, result.warnings) =
            (RunStatus::Failed, row.state.budget.clone(), vec![*problem], Vec::new());
        self.0.notifier.send(
            &RunId::of(row),
            &Notice { kind: NoticeKind::BudgetExceeded, message },
            &result.usage,
            None,
        );
        Ok(result)
    }
}

/// `added` is the size of a corrected definition.
fn accept(
    tx: &mut dyn Tx,
    row: &RunRow,
    run: &mut Run,
    resume: Option<&Resume>,
    added: usize,
    runner: Runner,
) -> Result<(), Error> {
    let accounts = known_chain(tx, &row.account)?;
    let feedback = resume.and_then(|resume| resume.feedback.as_ref());
    check_room(&accounts, added + feedback.map_or(0, String::len))?;
    if runner == Runner::Worker {
        check_load(tx, &accounts)?;
        if added > 0 {
            check_still_uploaded(tx, run.plan(), &accounts)?;
        }
    }
    let budget = resume.iter().fold(row.state.budget.clone(), |budget, resume| budget.overlaid(&resume.budget));
    run.plan().check_covered(&budget, &accounts)?;
    run.set_accounts(accounts);
    match resume {
        Some(resume) => run.resume(resume, Timestamp::now())?,
        None => run.proceed(),
    }
    Ok(())
}
