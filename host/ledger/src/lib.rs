//! The durable record of stipend's runs, charges and accounts.
//!
//! A store ([`Tx`]) only keeps rows, and holds no budget rule. [`Ledger`] gives it transactions,
//! groups those that wait into one commit, and knows which runs have a live owner.

mod accounts;
mod claim;
mod error;
mod job;
mod ledger;
mod memory;
mod news;
mod owners;
mod platform;
mod postgres;
mod rows;
mod runs;
mod sql;
mod sqlite;
mod store;
mod writer;

pub use accounts::{AccountChange, GroupBy, UsageQuery, UsageRow, usage_sheet};
pub use claim::Claim;
pub use error::LedgerError;
pub use job::{Job, Scope};
pub use ledger::Ledger;
pub use postgres::{is_url, without_secrets};
pub use rows::*;
pub use sqlite::FORMAT_VERSION;
pub use store::{Hosting, Tx};

type Result<T> = std::result::Result<T, LedgerError>;

/// A number that no other process will draw. The standard library seeds its hashers from the system.
pub fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}
