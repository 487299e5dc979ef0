//! Waiting for a run to end: by word from this process if it has the run, and otherwise by asking the ledger.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Service;
use crate::{Error, RunId, RunResult};

const LONGEST_POLL: Duration = Duration::from_millis(250);

pub(super) type Listeners = watch::Sender<Option<Arc<RunResult>>>;

#[derive(Default)]
pub(super) struct Endings(Mutex<HashMap<RunId, Listeners>>);

/// Hears of a run's next end in this process.
pub struct Ending {
    run: RunId,
    result: watch::Receiver<Option<Arc<RunResult>>>,
    all: Arc<Endings>,
}

impl Endings {
    pub(super) fn listen(self: &Arc<Self>, run: RunId) -> Ending {
        let result = self.0.lock().entry(run.clone()).or_insert_with(|| watch::Sender::new(None)).subscribe();
        Ending { run, result, all: self.clone() }
    }

    /// Those who are listening now, and not those who come to wait for a later end.
    pub(super) fn listeners(&self, run: &RunId) -> Option<Listeners> {
        self.0.lock().remove(run)
    }
}

impl Ending {
    /// The run.
    pub fn run(&self) -> &RunId {
        &self.run
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        let mut all = self.all.0.lock();
        let is_last =
            |listeners: &Listeners| listeners.receiver_count() == 1 && listeners.subscribe().same_channel(&self.result);
        if all.get(&self.run).is_some_and(is_last) {
            all.remove(&self.run);
        }
    }
}

impl Service {
    /// Listens for the end of a run.
    pub fn ending(&self, run: RunId) -> Ending {
        self.0.endings.listen(run)
    }

    /// Waits up to `patience` for a run that has been seen to be going on to end or pause. Gives its result if that
    /// is at hand, and otherwise it is in the ledger.
    pub async fn wait(&self, mut ending: Ending, patience: Duration) -> Result<Option<Arc<RunResult>>, Error> {
        // Where this process runs every queue, only a run that another has resumed by hand needs asking after.
        let shortest = if self.0.queues.is_none() { LONGEST_POLL } else { Duration::from_millis(5) };
        let began = Instant::now();
        while began.elapsed() < patience && !self.0.is_draining.load(Ordering::Relaxed) {
            let pause =
                (began.elapsed() / 8).clamp(shortest, LONGEST_POLL).min(patience.saturating_sub(began.elapsed()));
            if tokio::time::timeout(pause, ending.result.changed()).await.is_ok() {
                return Ok(ending.result.borrow().clone());
            }
            if !self.host().progress(&ending.run).await?.status.is_active() {
                break;
            }
        }
        Ok(None)
    }
}
