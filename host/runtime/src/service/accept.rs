//! Accepting work: starts, resumes and replies. Once accepted, a run is seen to its end by some worker.

use std::collections::BTreeMap;

use stipend_ledger::{LedgerError, Tx};
use stipend_workflow::{Component, Digest, Reply, Workflow, tenant_path};

use super::{
    Duty, Ending, Service, check_load,
    queue::{has_turn, line_of, waiting_row},
};
use crate::{
    Error, ResumeOptions, RunId, RunOptions, RunResult,
    accounts::known_chain,
    resume::Runner,
    session::Session,
    start::{Admitted, Draft},
};

/// A workflow whose components are uploads: the digest of each is the SHA-256 that it was uploaded under.
pub struct Submitted(pub Workflow);

/// A run that is on record.
pub struct Accepted {
    /// False if a run of this ID, definition and input was there, and nothing new started.
    pub is_new: bool,
    /// Names the run, and hears of its end.
    pub ending: Ending,
}

/// The tenant's uploads with these SHA-256 hashes, as blobs.
fn uploaded(tx: &mut dyn Tx, account: &str, hashes: &[Digest]) -> Result<BTreeMap<Digest, Digest>, Error> {
    let chain = known_chain(tx, account)?;
    let (tenant, mut found, mut missing) = (tenant_path(&chain), BTreeMap::new(), Vec::new());
    for &hash in hashes {
        match tx.upload(tenant, &hash.0)? {
            Some(upload) => drop(found.insert(hash, upload.digest)),
            None => missing.push(hash.0),
        }
    }
    if missing.is_empty() { Ok(found) } else { Err(Error::MissingUploads(missing)) }
}

/// A caller that hangs up must not leave a run half accepted.
async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await.map_err(|error| LedgerError::Storage(error.to_string()))?
}

impl Submitted {
    fn hashes(&mut self) -> Vec<Digest> {
        let mut hashes = std::collections::BTreeSet::new();
        self.0.visit_components(&mut |component| hashes.extend([component.digest()]));
        hashes.into_iter().collect()
    }

    fn resolved(mut self, blobs: &BTreeMap<Digest, Digest>) -> Workflow {
        self.0.visit_components(&mut |component| {
            *component = Component::stored(component.name(), blobs[&component.digest()])
        });
        self.0
    }
}

impl Service {
    /// Records a run, and starts it here if there is room. The same ID, definition and input again start nothing.
    pub async fn submit(&self, workflow: Submitted, options: RunOptions) -> Result<Accepted, Error> {
        let service = self.clone();
        to_the_end(async move { service.record(workflow, options).await }).await
    }

    async fn record(&self, mut workflow: Submitted, options: RunOptions) -> Result<Accepted, Error> {
        let (hashes, account) = (workflow.hashes(), options.account.clone());
        let checked = self.host().read(move |tx| {
            let draft = Draft::new(workflow.resolved(&uploaded(tx, &options.account, &hashes)?), options)?;
            // Before the settings are looked at, whose errors would name what the tenant was not granted.
            draft.plan.check_terms(&known_chain(tx, &draft.options.account)?, stipend_meter::origin_covers)?;
            Ok((draft, hashes))
        });
        let (draft, hashes) = checked.await?;
        let tasks = 0..draft.plan.workflow().keys().len();
        self.host().check_reach(&draft.plan, tasks.clone())?;
        let here = tasks.filter(|&task| self.serves(draft.plan.queue(task)));
        let ready = match self.0.queues.as_ref().is_some_and(|queues| queues.is_empty()) {
            true => None,
            false => Some(self.host().prepare(&draft.plan, here).await?).zip(self.try_place()),
        };

        let service = self.clone();
        let recorded = self.host().write(&account, move |host, tx| {
            let (row, mut run) = match draft.admit(host, tx)? {
                Admitted::New(row, run) => (row, *run),
                Admitted::Known(row) if draft.is_same_as(tx, &row)? => {
                    return Ok((Accepted { is_new: false, ending: service.ending(RunId::of(&row)) }, Ok(None)));
                }
                Admitted::Known(row) => return Err(Error::Differs(RunId::of(&row))),
            };
            // They may have been deleted since.
            uploaded(tx, &row.account, &hashes)?;
            let (line, queue) = (line_of(run.accounts()).to_owned(), run.next_queue().to_owned());
            let ready = ready.filter(|_| service.serves(&queue));
            let is_next =
                ready.is_some() && has_turn(tx, run.accounts())? && tx.first_waiting(&line, &queue)?.is_none();
            let accepted = Accepted { is_new: true, ending: service.ending(RunId::of(&row)) };
            let Some((ready, place)) = ready.filter(|_| is_next) else {
                check_load(tx, run.accounts())?;
                let row = stipend_ledger::RunRow { key: tx.add_run(&row)?, ..row };
                draft.keep_blobs(tx, row.key, &mut run)?;
                host.enqueue(tx, &row, &mut run, draft.options.no_cache)?;
                return Ok((accepted, Err((line, queue))));
            };
            let claim = host.0.ledger.claim(tx, row, true)?;
            draft.keep_blobs(tx, claim.row().key, &mut run)?;
            let duty = Duty::take(tx, waiting_row(claim.row(), &run, draft.options.no_cache), &service)?;
            let session = Session::new(host, ready, claim, run, Some(duty));
            session.begin(tx, draft.options.input, !draft.options.no_cache)?;
            Ok((accepted, Ok(Some((session, place)))))
        });
        let (accepted, placement) = recorded.await?;
        match placement {
            Ok(here) => here.into_iter().for_each(|(session, place)| self.supervise(session, place)),
            Err(waiting) => self.hint([waiting]),
        }
        Ok(accepted)
    }

    /// [`crate::Host::resume`], by a worker. `corrected` stands in place of the options' `workflow`.
    pub async fn resume(
        &self,
        run: RunId,
        options: ResumeOptions,
        corrected: Option<Submitted>,
    ) -> Result<RunResult, Error> {
        let service = self.clone();
        to_the_end(async move {
            let account = run.account.clone();
            let resolve = move |tx: &mut dyn Tx| {
                let Some(mut corrected) = corrected else { return Ok(None) };
                let blobs = uploaded(tx, &account, &corrected.hashes())?;
                Ok(Some(corrected.resolved(&blobs)))
            };
            let options = ResumeOptions { workflow: service.host().read(resolve).await?, ..options };
            let result = service.host().go_on(&run, options, false, Runner::Worker).await?.finish().await?;
            service.hint_for(run.account).await.map(|()| result)
        })
        .await
    }

    /// [`crate::Host::reply`], after which a worker goes on with the run.
    pub async fn reply(&self, run: RunId, number: u64, reply: Reply) -> Result<RunResult, Error> {
        let service = self.clone();
        to_the_end(async move {
            let result = service.host().reply_for(&run, number, reply, Runner::Worker).await?.finish().await?;
            service.hint_for(run.account).await.map(|()| result)
        })
        .await
    }

    async fn hint_for(&self, account: String) -> Result<(), Error> {
        let waiting = self.host().read(move |tx| {
            let chain = known_chain(tx, &account)?;
            Ok(tx.waiting_queues(Some(line_of(&chain)))?)
        });
        waiting.await.map(|waiting| self.hint(waiting))
    }
}
