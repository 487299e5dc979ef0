//! One tenant's part of the machine.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::{engine::cores, execute::SLICE};

/// Guests that run under one share get, together, as much of a busy processor as those under any other.
pub struct Share {
    size: u32,
    slots: Semaphore,
    /// One place a core in the slow lane's queue, however many guests want one.
    turns: Semaphore,
    /// Nanoseconds used since one of its guests last queued.
    used: AtomicU64,
}

impl Share {
    /// A share for `size` guests at once. More wait.
    pub fn new(size: u32) -> Self {
        Self {
            size: size.max(1),
            slots: Semaphore::new(size.max(1) as usize),
            turns: Semaphore::new(cores()),
            used: 0.into(),
        }
    }

    pub(crate) async fn slots(&self, count: u32) -> Option<SemaphorePermit<'_>> {
        self.slots.acquire_many(count.min(self.size)).await.ok()
    }

    pub(crate) fn spend(&self, time: Duration) {
        self.used.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    /// Many guests that each stay under a slice hog as much as one that does not.
    pub(crate) fn must_queue(&self) -> bool {
        self.used.load(Relaxed) >= SLICE.as_nanos() as u64
    }

    pub(crate) async fn turn(&self) -> Option<SemaphorePermit<'_>> {
        self.used.store(0, Relaxed);
        self.turns.acquire().await.ok()
    }
}
