//! The thread that makes running guests look up. An async timer would be starved by the very guests
//! that it must interrupt.

use std::{
    io,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    thread::{self, Thread},
    time::Duration,
};

use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(2);
/// It sleeps after this many ticks in which no guest ran.
const IDLE_TICKS: u32 = 25;

pub(crate) struct Ticker {
    engine: Engine,
    wanted: AtomicBool,
    alarms: AtomicU64,
    thread: OnceLock<Thread>,
}

impl Ticker {
    pub(crate) fn start(engine: &Engine) -> io::Result<Arc<Self>> {
        let ticker =
            Arc::new(Self { engine: engine.clone(), wanted: false.into(), alarms: 0.into(), thread: OnceLock::new() });
        let weak = Arc::downgrade(&ticker);
        let thread = thread::Builder::new().name("stipend-epoch".into()).spawn(move || run(&weak))?;
        ticker.thread.get_or_init(|| thread.thread().clone());
        Ok(ticker)
    }

    /// A guest is about to run, so there must be another tick.
    pub(crate) fn want(&self) {
        if !self.wanted.load(Relaxed) && !self.wanted.swap(true, SeqCst) {
            self.wake();
        }
    }

    /// Makes every running guest look up and give way now, so that the one to be ended gets a thread.
    pub(crate) fn alarm(&self) {
        self.alarms.fetch_add(1, SeqCst);
        self.engine.increment_epoch();
    }

    /// How many alarms there have been.
    pub(crate) fn alarms(&self) -> u64 {
        self.alarms.load(SeqCst)
    }

    fn wake(&self) {
        self.thread.get().into_iter().for_each(Thread::unpark);
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.wake();
    }
}

fn run(ticker: &Weak<Ticker>) {
    let mut idle = 0;
    loop {
        if idle >= IDLE_TICKS {
            thread::park();
        }
        thread::sleep(TICK);
        let Some(ticker) = ticker.upgrade() else { return };
        idle = if ticker.wanted.swap(false, SeqCst) { 0 } else { idle.saturating_add(1) };
        ticker.engine.increment_epoch();
    }
}
