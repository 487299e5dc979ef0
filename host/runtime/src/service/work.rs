//! A worker's part: taking runs from the queue, running them, and handing them back.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use stipend_ledger::{Claim, Tx};
use stipend_workflow::{Json, Resume, Run, RunStatus};
use tokio::sync::OwnedSemaphorePermit;

use super::{Duty, Hint, Service, queue::has_turn};
use crate::{Error, Host, RunId, host::definition_of, session::Session, tenants::check_terms};

/// Room for one more run in this process.
pub struct Place(#[allow(dead_code, reason = "it is given back when dropped")] OwnedSemaphorePermit);

struct Taken {
    claim: Claim,
    run: Run,
    input: Json,
    duty: Duty,
}

impl Service {
    /// Waits for room for a run. `None` once this process drains.
    pub async fn place(&self) -> Option<Place> {
        self.0.room.clone().acquire_owned().await.ok().filter(|_| !self.is_draining()).map(Place)
    }

    pub(super) fn try_place(&self) -> Option<Place> {
        self.0.room.clone().try_acquire_owned().ok().filter(|_| !self.is_draining()).map(Place)
    }

    /// Whether [`Self::drain`] has been called.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::SeqCst)
    }

    /// Takes the run that has waited longest where `hint` points, if there is one and its tenant may run
    /// another. Returns once that has started.
    pub async fn take(&self, hint: Hint, place: Place) -> Result<(), Error> {
        let (service, line) = (self.clone(), hint.clone());
        let (taken, has_more) =
            self.host().write(&hint.tenant, move |host, tx| service.claim_next(host, tx, &line)).await?;
        self.hint(has_more.then_some((hint.tenant, hint.queue)));
        let Some(Taken { claim, mut run, input, duty }) = taken.transpose()? else { return Ok(()) };

        let here = run.unfinished(&Resume::default())?.into_iter().filter(|&task| self.serves(run.plan().queue(task)));
        let ready = match check_terms(run.plan(), run.accounts(), 0) {
            Ok(()) => self.host().prepare(run.plan(), here).await,
            Err(refusal) => Err(refusal),
        };
        let account = claim.row().account.clone();
        let begun = self.host().write(&account, move |host, tx| {
            if !claim.stands(tx)? {
                return Ok(None);
            }
            let (row, now) = (claim.row(), Timestamp::now());
            run.set_accounts(tx.account_chain(&row.account, now)?);
            let (ready, read_cache) = match ready {
                Ok(ready) => (ready, !duty.no_cache()),
                Err(refusal @ (Error::Definition(_) | Error::StorageFull(_))) => {
                    run.turn_away(&refusal.to_string());
                    tx.save(row, now, run.take_changes())?;
                    host.0.notifier.send_all(&RunId::of(row), &mut run);
                    duty.follow(tx, &run)?;
                    tx.release(row.key, row.epoch)?;
                    return Ok(Some(Err(duty)));
                }
                // The claim is let go of, and the run is taken over as if this worker had died.
                Err(failure) => return Err(failure),
            };
            run.proceed();
            let session = Session::new(host, ready, claim, run, Some(duty));
            session.begin(tx, input, read_cache)?;
            Ok(Some(Ok(session)))
        });
        match begun.await? {
            Some(Ok(session)) => self.supervise(session, place),
            Some(Err(duty)) => self.hint(duty.waiting.into_inner().unwrap_or_default()),
            None => {}
        }
        Ok(())
    }

    /// Also says whether another could be taken after it.
    fn claim_next(
        &self,
        host: &Host,
        tx: &mut dyn Tx,
        hint: &Hint,
    ) -> Result<(Option<Result<Taken, Error>>, bool), Error> {
        let chain = tx.account_chain(&hint.tenant, Timestamp::now())?;
        let next = |tx: &mut dyn Tx| match tx.first_waiting(&hint.tenant, &hint.queue)? {
            Some(waiting) => has_turn(tx, &chain).map(|has_turn| has_turn.then_some(waiting)),
            None => Ok(None),
        };
        let Some(waiting) = next(tx)?.filter(|_| self.serves(&hint.queue)) else { return Ok((None, false)) };
        // First, so that a run that cannot be read does not block those behind it.
        tx.drop_queue_row(waiting.run)?;
        let taken = tx.run(waiting.run)?.filter(|row| row.state.status == RunStatus::Queued).map(|row| {
            let plan = tx.plan(definition_of(&row)?)?;
            let (mut run, input) = (tx.restore(&row, plan, true)?, tx.input(&row)?);
            run.set_accounts(tx.account_chain(&row.account, Timestamp::now())?);
            let duty = Duty::take(tx, waiting, self)?;
            Ok(Taken { claim: host.0.ledger.claim(tx, row, false)?, run, input, duty })
        });
        match taken {
            Some(Err(failure @ Error::Ledger(stipend_ledger::LedgerError::Storage(_)))) => Err(failure),
            taken => Ok((taken, next(tx)?.is_some())),
        }
    }

    /// Sets a run going, and when it ends passes its turn on.
    pub(super) fn supervise(&self, session: Arc<Session>, place: Place) {
        let service = self.clone();
        session.stop_events();
        let session = session.drive();
        self.0.live.lock().insert(session.name(), session.clone());
        if self.is_draining() {
            session.update(Run::drain);
        }
        tokio::spawn(async move {
            let _ = session.end().await;
            service.0.live.lock().remove(&session.name());
            drop(place);
            service.hint(session.duty().and_then(|duty| duty.waiting.get().cloned()).unwrap_or_default());
            if let Some(listeners) = session.duty().and_then(|duty| duty.listeners.get()) {
                listeners.send_replace(Some(session.final_result().into()));
            }
        });
    }

    /// Takes no more runs, lets the attempts that are running end, and hands their runs back to the queue. Returns
    /// how many were still running after `patience`: those are taken over once this process is gone.
    pub async fn drain(&self, patience: Duration) -> usize {
        self.0.is_draining.store(true, Ordering::SeqCst);
        let live: Vec<Arc<Session>> = self.0.live.lock().values().cloned().collect();
        live.iter().for_each(|session| session.update(Run::drain));
        let _ = tokio::time::timeout(patience, self.0.room.acquire_many(self.0.options.runs)).await;
        self.0.room.close();
        self.live_runs()
    }
}
