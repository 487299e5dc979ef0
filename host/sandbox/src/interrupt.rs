//! The line between a running guest and whoever may have to end it.

use std::{
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::{Duration, Instant},
};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;

use crate::{Sandbox, stdio::Printed, ticker::Ticker};

/// Ends one attempt, from any thread. Cloning is cheap.
#[derive(Clone)]
pub struct Interrupt(Arc<Line>);

struct Line {
    ticker: Arc<Ticker>,
    fired: AtomicBool,
    on_fire: Notify,
    made: Instant,
    /// Only an attempt with an `idle` limit pays for reading the clock at each sign of life.
    tracks_activity: AtomicBool,
    /// Microseconds from `made`.
    active: AtomicU64,
    slice_began: AtomicU64,
    alarms_before_slice: AtomicU64,
    preempted: AtomicBool,
    printed: Mutex<Printed>,
}

impl Sandbox {
    /// A way to end the calls that are given it.
    pub fn interrupt(&self) -> Interrupt {
        Interrupt(Arc::new(Line {
            ticker: self.ticker.clone(),
            fired: false.into(),
            on_fire: Notify::new(),
            made: Instant::now(),
            tracks_activity: false.into(),
            active: 0.into(),
            slice_began: 0.into(),
            alarms_before_slice: 0.into(),
            preempted: false.into(),
            printed: Mutex::default(),
        }))
    }
}

impl Interrupt {
    /// Ends the guest, whether it is computing, waiting in the host or has not started.
    pub fn fire(&self) {
        self.0.fired.store(true, SeqCst);
        self.0.on_fire.notify_waiters();
        self.0.ticker.alarm();
    }

    /// Whether it has been fired.
    pub fn has_fired(&self) -> bool {
        self.0.fired.load(SeqCst)
    }

    /// Returns once it has been fired.
    pub async fn fired(&self) {
        let notified = self.0.on_fire.notified();
        if !self.has_fired() {
            notified.await;
        }
    }

    /// Restarts the idle timer.
    pub fn note_activity(&self) {
        if self.0.tracks_activity.load(Relaxed) {
            self.0.active.store(self.micros(), Relaxed);
        }
    }

    fn micros(&self) -> u64 {
        self.0.made.elapsed().as_micros() as u64
    }

    /// Returns once there has been no activity for `idle`, from now on. While `is_held_up`, the silence is
    /// the host's doing and does not count.
    pub fn silence(&self, idle: Option<Duration>, is_held_up: impl Fn() -> bool) -> impl Future<Output = ()> {
        const HELD_UP_POLL: Duration = Duration::from_millis(50);
        self.0.tracks_activity.store(idle.is_some(), Relaxed);
        self.note_activity();
        async move {
            let Some(idle) = idle else { return std::future::pending().await };
            loop {
                if is_held_up() {
                    self.note_activity();
                }
                let silent_for = Duration::from_micros(self.micros().saturating_sub(self.0.active.load(Relaxed)));
                match idle.checked_sub(silent_for) {
                    Some(left) => tokio::time::sleep(left.min(HELD_UP_POLL.max(idle / 4))).await,
                    None => return,
                }
            }
        }
    }

    /// Returns when it began.
    pub(crate) fn begin_slice(&self) -> Instant {
        let now = Instant::now();
        self.0.ticker.want();
        self.0.alarms_before_slice.store(self.0.ticker.alarms(), Relaxed);
        self.0.slice_began.store((now - self.0.made).as_micros() as u64, Relaxed);
        now
    }

    /// Called on each tick: whether the guest must give way, having run for `slice` or into an alarm.
    pub(crate) fn preempt_after(&self, slice: Duration) -> bool {
        self.0.ticker.want();
        let is_over = self.micros() - self.0.slice_began.load(Relaxed) >= slice.as_micros() as u64
            || self.0.ticker.alarms() != self.0.alarms_before_slice.load(Relaxed);
        self.0.preempted.store(is_over, Relaxed);
        is_over
    }

    pub(crate) fn take_preempted(&self) -> bool {
        self.0.preempted.swap(false, Relaxed)
    }

    pub(crate) fn printed(&self) -> MutexGuard<'_, Printed> {
        self.0.printed.lock()
    }
}
