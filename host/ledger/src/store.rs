use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use stipend_workflow::{
    Account, Charge, Digest, Json, LogEntry, Mail, RunState, SavedHold, SavedNode, SavedReply, Ticket,
};

use crate::{ChargesOf, LimitChange, Ownership, QueueRow, Result, RunFilter, RunKey, RunRow, Token, Upload};

/// The rows of a store, inside one transaction. A writing one excludes every other in its [`crate::Scope`].
#[allow(missing_docs)]
pub trait Tx: Hosting {
    fn run(&mut self, key: RunKey) -> Result<Option<RunRow>>;
    fn find_run(&mut self, account: &str, id: &str) -> Result<Option<RunRow>>;
    fn latest_run(&mut self, account: &str, workflow: &str, work: Digest) -> Result<Option<RunRow>>;
    fn runs(&mut self, filter: &RunFilter) -> Result<Vec<RunRow>>;
    /// Gives the run its key.
    fn add_run(&mut self, row: &RunRow) -> Result<RunKey>;
    fn put_run(&mut self, row: &RunRow) -> Result<()>;
    fn epoch(&mut self, run: RunKey) -> Result<Option<i64>>;
    fn put_state(&mut self, run: RunKey, state: RunState) -> Result<()>;
    fn release(&mut self, run: RunKey, epoch: i64) -> Result<()>;

    fn nodes(&mut self, run: RunKey) -> Result<Vec<SavedNode>>;
    fn put_nodes(&mut self, run: RunKey, nodes: Vec<SavedNode>) -> Result<()>;
    fn receipts(&mut self, run: RunKey) -> Result<Vec<(Arc<str>, u128)>>;
    fn add_receipts(&mut self, run: RunKey, receipts: Vec<(Arc<str>, u128)>) -> Result<()>;
    fn holds(&mut self, run: RunKey) -> Result<Vec<(Ticket, SavedHold)>>;
    fn put_hold(&mut self, run: RunKey, ticket: Ticket, hold: Option<SavedHold>) -> Result<()>;
    /// Of `account` and those under it.
    fn runs_with_holds(&mut self, account: &str) -> Result<Vec<RunRow>>;

    fn add_charges(&mut self, run: RunKey, at: Timestamp, charges: Vec<Charge>) -> Result<()>;
    /// Shows each charge with its run's account and ID.
    fn charges(&mut self, of: ChargesOf<'_>, during: Range<Timestamp>, visit: &mut ChargeVisitor<'_>) -> Result<()>;

    /// The number and request hash of each of a node's replies, oldest first.
    fn reply_keys(&mut self, run: RunKey, path: &str) -> Result<Vec<(Ticket, Digest)>>;
    fn reply(&mut self, run: RunKey, path: &str, ticket: Ticket) -> Result<Option<SavedReply>>;
    fn add_reply(&mut self, run: RunKey, path: Arc<str>, ticket: Ticket, reply: SavedReply) -> Result<()>;
    fn drop_replies(&mut self, run: RunKey, path: &str) -> Result<()>;

    fn add_logs(&mut self, run: RunKey, at: Timestamp, entries: Vec<LogEntry>) -> Result<()>;
    /// At most `limit` entries numbered above `after`, with their numbers.
    fn logs(&mut self, run: RunKey, after: i64, limit: usize) -> Result<Vec<(i64, Timestamp, LogEntry)>>;

    /// The entries of one conversation, oldest first.
    fn transcript(&mut self, run: RunKey, conversation: &str) -> Result<Vec<Json>>;
    fn add_to_transcript(&mut self, run: RunKey, conversation: Arc<str>, entry: Json) -> Result<()>;

    fn post(&mut self, run: RunKey, mail: &Mail) -> Result<()>;
    fn mail(&mut self, run: RunKey) -> Result<Vec<Mail>>;
    fn clear_mail(&mut self, run: RunKey) -> Result<()>;

    fn blob(&mut self, digest: Digest) -> Result<Option<Arc<Vec<u8>>>>;
    /// Stores a blob unless it is there. It lasts while a run uses it, or it is an upload.
    fn put_blob(&mut self, digest: Digest, bytes: &Arc<Vec<u8>>) -> Result<()>;
    fn use_blobs(&mut self, run: RunKey, digests: &[Digest]) -> Result<()>;

    /// An entry's time and output. A damaged one is a miss.
    fn cached(&mut self, account: &str, key: Digest) -> Result<Option<(Timestamp, Json)>>;
    fn put_cached(&mut self, account: &str, key: Digest, run: RunKey, at: Timestamp, output: Json) -> Result<()>;

    fn account(&mut self, path: &str) -> Result<Option<Account>>;
    /// `within` and those under it, in path order.
    fn accounts(&mut self, within: &str) -> Result<Vec<Account>>;
    fn put_account(&mut self, account: Account) -> Result<()>;
    fn limit_changes(&mut self, account: &str) -> Result<Vec<LimitChange>>;
    fn add_limit_change(&mut self, account: &str, change: &LimitChange) -> Result<()>;

    /// Removes all of a run but its row and its charges.
    fn purge(&mut self, run: RunKey) -> Result<()>;
    /// Removes the blobs that nothing needs, and returns their digests.
    fn drop_unused_blobs(&mut self) -> Result<Vec<Digest>>;
}

/// The rows that only a service has. The empty tenant is the operator.
#[allow(missing_docs)]
pub trait Hosting {
    /// With the hash of its secret.
    fn token(&mut self, id: &str) -> Result<Option<(Token, Digest)>>;
    /// Of `account` and those under it.
    fn tokens(&mut self, account: &str) -> Result<Vec<Token>>;
    fn add_token(&mut self, token: &Token, hash: Digest) -> Result<()>;
    fn drop_token(&mut self, id: &str) -> Result<()>;

    fn upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<Option<Upload>>;
    /// Oldest first.
    fn uploads(&mut self, tenant: &str) -> Result<Vec<Upload>>;
    fn add_upload(&mut self, tenant: &str, upload: &Upload) -> Result<()>;
    fn drop_upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<()>;
    /// Whether a run of `account`, or of one under it, uses the blob.
    fn is_used(&mut self, account: &str, digest: Digest) -> Result<bool>;

    fn queue_row(&mut self, run: RunKey) -> Result<Option<QueueRow>>;
    fn put_queue_row(&mut self, row: &QueueRow) -> Result<()>;
    fn drop_queue_row(&mut self, run: RunKey) -> Result<()>;
    /// How many of a tenant's runs workers have, or how many wait.
    fn queue_length(&mut self, tenant: &str, is_taken: bool) -> Result<u64>;
    fn first_waiting(&mut self, tenant: &str, name: &str) -> Result<Option<QueueRow>>;
    /// Each tenant and queue with a run that waits: of one tenant, or of all.
    fn waiting_queues(&mut self, tenant: Option<&str>) -> Result<Vec<(String, String)>>;
    fn taken_runs(&mut self) -> Result<Vec<Ownership>>;

    /// The first `limit` runs after the key `after` that are not purged.
    fn unpurged(&mut self, after: RunKey, limit: usize) -> Result<Vec<RunRow>>;
}

/// Is shown a charge's account, run ID and time, and the charge.
pub(crate) type ChargeVisitor<'a> = dyn FnMut(&str, &str, Timestamp, &Charge) + 'a;
