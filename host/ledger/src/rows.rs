//! The rows that are the ledger's own. The scheduler's are in `stipend_workflow`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_budget::Budget;
use stipend_workflow::{Digest, Period, RunState};

/// The ledger's own number for a run.
pub type RunKey = i64;

/// Names one open [`crate::Ledger`], for as long as its process lives.
pub type OwnerId = i64;

/// A run, without its nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct RunRow {
    /// Rises with each new run.
    pub key: RunKey,
    /// Empty for none.
    pub account: String,
    /// Unique within the account.
    pub id: String,
    /// Its workflow's name.
    pub workflow: String,
    /// The blob of its definition, or `None` once it is purged.
    pub definition: Option<Digest>,
    /// The blob of its input.
    pub input: Digest,
    /// The same for inputs that mean the same.
    pub work: Digest,
    /// Who last claimed it and has not let go.
    pub owner: Option<OwnerId>,
    /// Rises with each change of owner. A write under an older one is refused.
    pub epoch: i64,
    /// The scheduler's state.
    pub state: RunState,
}

/// Which runs to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    /// Only this account and those under it. Empty for all.
    pub account: String,
    /// At most this many.
    pub limit: usize,
}

/// Which charges to read.
#[derive(Clone, Copy, Debug)]
pub enum ChargesOf<'a> {
    /// One run's.
    Run(RunKey),
    /// Those of an account and all under it. Empty for all.
    Account(&'a str),
}

/// One setting of an account's limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LimitChange {
    /// When.
    pub at: Timestamp,
    /// Its limits from then on.
    pub budget: Budget,
    /// Its period from then on.
    pub period: Option<Period>,
}

/// Whether `account` is `ancestor` or under it. Everything is under the empty path.
pub fn is_within(account: &str, ancestor: &str) -> bool {
    ancestor.is_empty() || account.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
