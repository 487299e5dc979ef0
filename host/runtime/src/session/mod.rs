//! One live run: the scheduler behind a lock, joined to the ledger, the sandbox and the meter.
//!
//! Whoever has news for the scheduler takes the lock and tells it. If that leaves something to admit,
//! the session queues itself for the ledger's next commit, decides inside that transaction, and acts
//! on its decisions once they are on disk.

mod agent;
mod attempt;
mod commit;
mod door;
mod driver;
mod guest;
mod model;
mod native;
mod part;
mod purse;
mod watch;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Instant,
};

use parking_lot::{Mutex, MutexGuard};
use stipend_ledger::{Claim, LedgerError};
use stipend_sandbox::{Interrupt, Sandbox};
use stipend_workflow::{AttemptId, Command, Decision, Event, Plan, Run, Ticket, Urgency};
use tokio::{
    runtime::Handle,
    sync::{Notify, oneshot},
};

pub(crate) use self::door::Door;
use self::watch::Watch;
use crate::{
    Host, RunId,
    prepare::{Prepared, Ready},
    service::Duty,
    tenants::Ceiling,
};

pub(crate) struct Session {
    host: Host,
    sandbox: Arc<Sandbox>,
    runtime: Handle,
    claim: Claim,
    plan: Arc<Plan>,
    /// By step.
    prepared: Vec<Option<Arc<Prepared>>>,
    ceiling: Option<Ceiling>,
    duty: Option<Duty>,
    began: Instant,
    live: Mutex<Live>,
    wake_driver: Notify,
    watch: Watch,
}

struct Live {
    run: Run,
    interrupts: BTreeMap<AttemptId, Interrupt>,
    waiters: HashMap<Ticket, oneshot::Sender<Decision>>,
    /// A commit has been asked for and has not begun.
    queued: bool,
    /// Decided in a transaction that is not yet on disk.
    commands: Vec<Command>,
    events: Vec<Event>,
    /// When the driver wakes next, and when the run was last written.
    driver_due: u64,
    written: u64,
    /// Set by the last transaction, and final once that is on disk.
    closing: Option<Result<(), LedgerError>>,
}

impl Session {
    /// `run` must have its accounts.
    pub(crate) fn new(host: &Host, ready: Ready, claim: Claim, mut run: Run, duty: Option<Duty>) -> Arc<Self> {
        let (plan, ceiling) = (run.plan().clone(), host.0.shares.ceiling(run.accounts()));
        duty.iter().filter_map(|duty| duty.queues.clone()).for_each(|queues| run.serve(queues));
        let live = Live {
            run,
            interrupts: BTreeMap::new(),
            waiters: HashMap::new(),
            queued: false,
            commands: Vec::new(),
            events: Vec::new(),
            driver_due: 0,
            written: 0,
            closing: None,
        };
        let (host, began, wake_driver, watch) = (host.clone(), Instant::now(), Notify::new(), Watch::default());
        let (Ready { sandbox, steps: prepared }, runtime, live) = (ready, Handle::current(), live.into());
        Arc::new(Self { host, sandbox, runtime, claim, plan, prepared, ceiling, duty, began, live, wake_driver, watch })
    }

    /// Tells it from every other, of this run too.
    pub(crate) fn name(&self) -> (i64, i64) {
        (self.claim.row().key, self.claim.row().epoch)
    }

    pub(crate) fn duty(&self) -> Option<&Duty> {
        self.duty.as_ref()
    }

    /// Whether the ledger has failed under it.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(self.live.lock().closing, Some(Err(_)))
    }

    pub(crate) fn id(&self) -> RunId {
        RunId::of(self.claim.row())
    }

    /// The scheduler's clock.
    pub(crate) fn now(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }

    pub(crate) fn peek<T>(&self, look: impl FnOnce(&Run) -> T) -> T {
        look(&self.live.lock().run)
    }

    /// Tells the scheduler something, and does what follows from it.
    pub(crate) fn update<T>(self: &Arc<Self>, tell: impl FnOnce(&mut Run) -> T) -> T {
        let mut live = self.live.lock();
        let answer = tell(&mut live.run);
        self.react(live, Urgency::Now);
        answer
    }

    /// Asks the scheduler for something that it grants in a commit. `None` if the attempt is over.
    fn ask(
        self: &Arc<Self>,
        ask: impl FnOnce(&mut Run) -> Option<Ticket>,
    ) -> Option<(Ticket, oneshot::Receiver<Decision>)> {
        let (mut live, (waiter, decision)) = (self.live.lock(), oneshot::channel());
        let ticket = ask(&mut live.run)?;
        live.waiters.insert(ticket, waiter);
        self.react(live, Urgency::Now);
        Some((ticket, decision))
    }

    /// Interrupts what has been ended, and asks for a commit if the run's changes are `urgent` enough.
    fn react(self: &Arc<Self>, live: MutexGuard<'_, Live>, urgent: Urgency) {
        if self.needs_commit(live, urgent) {
            self.host.0.ledger.submit(self.clone());
        }
    }

    /// All of [`Self::react`] but the commit, which is the caller's to see to if this returns true.
    fn needs_commit(&self, mut live: MutexGuard<'_, Live>, urgent: Urgency) -> bool {
        live.fire_interrupts();
        if live.run.next_deadline().is_some_and(|deadline| deadline < live.driver_due) {
            live.driver_due = 0;
            self.wake_driver.notify_one();
        }
        let is_needed = live.run.urgency() >= urgent && !live.queued && live.closing.is_none();
        live.queued |= is_needed;
        is_needed
    }
}

impl Live {
    fn fire_interrupts(&mut self) {
        while let Some(attempt) = self.run.next_interrupt() {
            self.interrupts.get(&attempt).into_iter().for_each(Interrupt::fire);
        }
    }
}
