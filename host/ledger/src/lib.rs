//! The durable record of stipend's runs, charges and accounts.
//!
//! A store ([`Tx`]) only keeps rows, and holds no budget rule. [`Ledger`] gives it transactions,
//! groups those that wait into one commit, and knows which runs have a live owner.

mod accounts;
mod error;
mod ledger;
mod memory;
mod owners;
mod rows;
mod runs;
mod sqlite;
mod store;
mod writer;

pub use accounts::{AccountChange, GroupBy, UsageQuery, UsageRow};
pub use error::LedgerError;
pub use ledger::{Claim, Job, Ledger};
pub use rows::*;
pub use sqlite::FORMAT_VERSION;
pub use store::Tx;

type Result<T> = std::result::Result<T, LedgerError>;

/// A number that no other process will draw. The standard library seeds its hashers from the system.
pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}
