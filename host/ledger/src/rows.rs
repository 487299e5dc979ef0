//! The rows that are the ledger's own. The scheduler's are in `stipend_workflow`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_budget::Budget;
use stipend_workflow::{Digest, Period, RunState, RunStatus};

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
    /// Only those that are stored with this status.
    pub status: Option<RunStatus>,
    /// Only those older than this run.
    pub before: Option<RunKey>,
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

/// Who has a run.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Ownership {
    pub key: RunKey,
    pub owner: Option<OwnerId>,
    pub epoch: i64,
}

impl From<&RunRow> for Ownership {
    fn from(row: &RunRow) -> Self {
        Self { key: row.key, owner: row.owner, epoch: row.epoch }
    }
}

/// A run that a service has accepted and not yet seen to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueRow {
    /// The run.
    pub run: RunKey,
    /// Its tenant. Empty for the operator's own runs.
    pub tenant: String,
    /// The queue whose worker has it, or should.
    pub name: String,
    /// A worker has claimed it.
    pub is_taken: bool,
    /// How often it was taken from a dead worker.
    pub takeovers: u32,
    /// It reads nothing from the cache.
    pub no_cache: bool,
}

/// A component that a tenant has uploaded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upload {
    /// What the tenant calls it.
    pub sha256: [u8; 32],
    /// Its blob.
    pub digest: Digest,
    /// Its size.
    pub bytes: u64,
    /// When it came.
    pub at: Timestamp,
}

/// What a secret gives leave to do. The ledger has only the secret's hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// Names it, and is the first part of its secret.
    pub id: String,
    /// Where it acts. Empty for an operator's.
    pub account: String,
    /// What it may do there.
    pub role: Role,
    /// For people.
    pub name: String,
    /// When it was made.
    pub created: Timestamp,
    /// The account's token that made it, and that it is revoked with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maker: Option<String>,
}

/// The kinds of [`Token`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// May do anything.
    Operator,
    /// Acts in its account and those under it.
    #[default]
    Account,
    /// Only sends requests to models.
    Gateway,
}
