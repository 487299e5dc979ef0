//! Running other people's workflows: accepting them into the ledger's queue, and seeing each to its end.
//!
//! The queue is in the ledger. A [`Hint`] only says where to look, so one that is lost or doubled does no harm.

mod accept;
mod endings;
mod gateway;
mod queue;
mod upkeep;
mod uploads;
mod work;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicBool},
};

use parking_lot::Mutex;
pub use stipend_ledger::Upload;
use tokio::sync::{Semaphore, mpsc};

pub use self::{
    accept::{Accepted, Submitted},
    endings::Ending,
    gateway::GatewayRefusal,
    upkeep::Upkeep,
    work::Place,
};
pub(crate) use self::{
    queue::{Duty, check_load},
    uploads::check_still_uploaded,
};
use crate::{Host, session::Session};

/// How a [`Service`] works.
#[derive(Clone, Debug)]
pub struct ServiceOptions {
    /// The queues whose tasks this process runs. `None` is all of them.
    pub queues: Option<Vec<String>>,
    /// How many runs it has at once.
    pub runs: u32,
    /// How often a run is taken from a dead worker before it waits for a person.
    pub takeovers: u32,
}

/// Says that a tenant may have a run that waits for a worker of a queue.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hint {
    /// The tenant, or for the operator's own runs their top account.
    pub tenant: String,
    /// The queue.
    pub queue: String,
}

/// One process's part in running what tenants send. Cloning is cheap.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    host: Host,
    options: ServiceOptions,
    queues: Option<Arc<[String]>>,
    hints: mpsc::UnboundedSender<Hint>,
    /// A place for each run that this process has.
    room: Arc<Semaphore>,
    /// By their rows' keys and epochs.
    live: Mutex<HashMap<(i64, i64), Arc<Session>>>,
    is_draining: AtomicBool,
    /// Something has been purged since unused blobs were last dropped.
    has_garbage: AtomicBool,
    endings: Arc<endings::Endings>,
    doors: gateway::Doors,
}

impl Service {
    /// Also returns the hints that it gives. Pass each to [`Self::take`], in a process that serves its queue.
    pub fn new(host: Host, options: ServiceOptions) -> (Self, mpsc::UnboundedReceiver<Hint>) {
        let (hints, given) = mpsc::unbounded_channel();
        let (queues, room) = (options.queues.clone().map(Into::into), Semaphore::new(options.runs as usize).into());
        let (live, is_draining, endings, doors) = Default::default();
        let has_garbage = true.into();
        (
            Self(Arc::new(Shared {
                host,
                options,
                queues,
                hints,
                room,
                live,
                is_draining,
                has_garbage,
                endings,
                doors,
            })),
            given,
        )
    }

    /// Its host.
    pub fn host(&self) -> &Host {
        &self.0.host
    }

    /// How many runs this process has now.
    pub fn live_runs(&self) -> usize {
        self.0.live.lock().len()
    }

    fn serves(&self, queue: &str) -> bool {
        self.0.queues.as_ref().is_none_or(|queues| queues.iter().any(|own| own == queue))
    }

    fn hint(&self, queues: impl IntoIterator<Item = (String, String)>) {
        // With nobody to hear it, the next upkeep of any process finds the run.
        queues.into_iter().for_each(|(tenant, queue)| drop(self.0.hints.send(Hint { tenant, queue })));
    }
}
