use stipend_budget::InvalidUsage;
use stipend_ledger::LedgerError;
use stipend_sandbox::{LoadError, SandboxError};
use stipend_workflow::{DefinitionError, Digest, ReplyRefusal, ResumeRefusal, RunStatus};

use crate::RunId;

/// Why the host did not do what it was asked. A task that fails or a budget that trips is no error, but
/// part of a [`crate::RunResult`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Error {
    /// The workflow, its input or the settings cannot be used.
    #[error(transparent)]
    Definition(#[from] DefinitionError),
    #[error(transparent)]
    Ledger(#[from] LedgerError),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
    #[error("`{name}` {cause}")]
    Component { name: String, cause: LoadError },
    #[error(transparent)]
    Resume(#[from] ResumeRefusal),
    #[error(transparent)]
    Reply(#[from] ReplyRefusal),
    #[error(transparent)]
    Usage(#[from] InvalidUsage),
    #[error("{0:?} cannot be a run's ID: use 1 to 128 letters, digits and `-_.@:+`, starting with a letter or digit")]
    BadId(String),
    #[error(
        "{0:?} cannot be an account: use up to 8 names, each of 1 to 128 letters, digits and `-_.@:+`, with `/` between, like acme/search"
    )]
    BadAccount(String),
    #[error("there is no account `{path}` ({hint}). Make it with `stipend account set {path} LIMIT=VALUE`")]
    UnknownAccount { path: String, hint: String },
    #[error("there is no run `{}`{}: `stipend list` shows the runs, and one under an account needs its --account", .0.id, .0.in_account())]
    UnknownRun(RunId),
    #[error("run `{}` has no task `{task}`: {hint}", run.id)]
    UnknownTask { run: RunId, task: String, hint: String },
    #[error(
        "run `{}` already exists{}, and is {status}: go on with `stipend resume {run}{}`, or choose another --id",
        run.id,
        if *status == RunStatus::Done { " with another definition or input" } else { "" },
        if *status == RunStatus::Done { " --redo TASK" } else { "" }
    )]
    Exists { run: RunId, status: RunStatus },
    #[error(
        "run `{}` of this workflow and input has spent tokens or money, and its status is {status}: go on with `stipend resume {run}`, \
         or start on a fresh budget with --new",
        run.id
    )]
    Unfinished { run: RunId, status: RunStatus },
    #[error("run `{}` of this workflow and input spent tokens or money, was not done, and is purged: start on a fresh budget with --new", .0.id)]
    UnfinishedAndPurged(RunId),
    #[error("run `{}` is running in a live process: wait for it, or end it with `stipend cancel {}`", .0.id, .0)]
    Owned(RunId),
    #[error("run `{}` is queued for a worker: wait for it, or end it with `stipend cancel {}`", .0.id, .0)]
    Queued(RunId),
    #[error("run `{}` already exists, with another definition or input: choose another ID, or go on with `stipend resume {}`", .0.id, .0)]
    Differs(RunId),
    #[error("there is no token `{0:.64}`: `stipend token list` shows them")]
    UnknownToken(String),
    /// The SHA-256 of each component that the tenant has not uploaded.
    #[error("no component is uploaded as sha256:{}: upload it first", .0.iter().map(|&hash| Digest(hash).to_string()).collect::<Vec<_>>().join(" or sha256:"))]
    MissingUploads(Vec<[u8; 32]>),
    #[error("runs use this component: purge them first")]
    UploadInUse,
    /// Terms, a token or an upload that cannot be.
    #[error("{0}")]
    Invalid(String),
    /// A tenant has as many runs as it may.
    #[error("{0}")]
    Busy(String),
    #[error("{0}")]
    StorageFull(String),
    #[error("run `{}` was purged, and only its totals are left: start another run", .0.id)]
    Purged(RunId),
    /// The reply is on record, and the run could not go on.
    #[error("{cause}\nThe reply is kept: put that right, then `stipend resume {run}`")]
    ReplyKept { run: RunId, cause: Box<Error> },
    /// The run stopped because the ledger failed under it.
    #[error("{cause}. Run `{}` stopped before anything unrecorded started: put that right, then `stipend resume {run}`", run.id)]
    Aborted { run: RunId, cause: LedgerError },
}
