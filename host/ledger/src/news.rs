//! Counters by which live runs learn that the ledger has something for them, without asking it.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use stipend_workflow::top_of;

const TOPICS: usize = 256;

pub(crate) struct News {
    all: AtomicU64,
    /// By the hash of a top account. Two that share one only look more often than they need to.
    topics: [AtomicU64; TOPICS],
}

impl Default for News {
    fn default() -> Self {
        Self { all: AtomicU64::new(0), topics: [const { AtomicU64::new(0) }; TOPICS] }
    }
}

impl News {
    fn topic(&self, account: &str) -> &AtomicU64 {
        &self.topics[BuildHasherDefault::<DefaultHasher>::new().hash_one(top_of(account)) as usize % TOPICS]
    }

    pub(crate) fn latest(&self, account: &str) -> u64 {
        self.all.load(Relaxed).wrapping_add(self.topic(account).load(Relaxed))
    }

    pub(crate) fn announce(&self, account: &str) {
        self.topic(account).fetch_add(1, Relaxed);
    }

    pub(crate) fn announce_all(&self) {
        self.all.fetch_add(1, Relaxed);
    }
}
