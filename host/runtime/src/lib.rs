//! Run WebAssembly tasks under budgets that hold over retries, crashes and resumes.
//!
//! A [`Host`] runs [`Workflow`]s. Each attempt of each [`Task`] is a fresh sandboxed instance, admitted
//! against the task's, the run's and the account's [`Budget`] before it starts and interrupted when one
//! runs out.
//!
//! ```
//! use stipend::{Budget, Component, Event, Host, RunOptions, RunStatus, Task, Workflow};
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! # let bytes = wat::parse_str(r#"(module (memory (export "memory") 1) (func (export "_start") (loop (br 0))))"#)?;
//! let host = Host::in_memory()?;
//! let plugin = Component::new("a tenant's plugin, which never returns", bytes);
//! let workflow = Workflow::new("nightly").budget(Budget::new().attempts(5).output(10_000)).task("work", Task::new(&plugin));
//!
//! let mut run = host.start(workflow, RunOptions::default()).await?;
//! while let Some(event) = run.next_event().await {
//!     if let Event::Started { .. } = event {
//!         run.control().cancel();
//!     }
//! }
//! let result = run.finish().await?;
//! assert_eq!((result.status, result.usage.attempts), (RunStatus::Cancelled, 1));
//! # Ok(()) }
//! ```
//!
//! With [`Host::builder`] and a ledger file, runs outlive the process: see [`Host::resume`] and
//! [`Host::set_account`]. Everything here needs a Tokio runtime with its timers and I/O enabled.

mod accounts;
mod control;
mod error;
mod exec;
mod handle;
mod host;
mod inspect;
mod migrate;
mod notify;
mod observe;
mod people;
mod platform;
mod prepare;
mod purge;
mod recovery;
mod resume;
pub mod service;
mod session;
mod settings;
mod start;
mod tenants;
mod tokens;

pub use accounts::AccountStatus;
pub use error::Error;
pub use exec::{EXEC, Exec};
pub use handle::{RunControl, RunHandle};
pub use host::{Host, HostBuilder, RunId};
pub use inspect::{LogLine, Progress, RunQuery, RunSummary, Spending};
pub use observe::{Observation, Observer, Work};
pub use prepare::Checked;
pub use purge::Purged;
pub use resume::ResumeOptions;
pub use settings::{CommandSettings, NotifySettings, Settings};
pub use start::RunOptions;
pub use stipend_budget::{Budget, Dimension, LimitError, Money, Report, Tokens, Usage, parse_duration};
pub use stipend_ledger::{
    AccountChange, GroupBy, LedgerError, LimitChange, Role, Token, UsageQuery, UsageRow, usage_sheet,
};
pub use stipend_sandbox::{COMPILER_ARGUMENT, Inspection, Kind, LoadError, serve_compiler};
pub use stipend_workflow::{
    Activity, Agent, Amount, Answers, Backoff, CandidateResult, Component, Decider, DefinitionError, Digest, Event,
    Invocation, ItemCounts, Json, JsonError, NativeCommand, Notice, NoticeKind, Period, Pick, Plan, Problem,
    ProblemKind, Question, QuestionKind, Race, Reply, ReplyRefusal, ResumeRefusal, Retry, Router, RunResult, RunStatus,
    ScopeKind, Snapshot, Standing, Stream, Task, TaskOutline, TaskResult, TaskStatus, Tenant, Terms, Tool, ToolResult,
    Turn, Workflow, Worktree, is_account_path, is_within, printable, shortened,
};
pub use tenants::TermsChange;
pub use tokens::{Bearer, NewToken, is_token};

/// Upgrading and moving ledgers.
pub mod ledger {
    pub use stipend_ledger::{FORMAT_VERSION, is_url, without_secrets};

    pub use crate::migrate::{copy, migrate};
}

/// Providers, prices, credentials and egress, for [`Settings`].
pub mod meter {
    pub use stipend_meter::{
        Api, CredentialSettings, EgressSettings, ExtraSettings, PRICES_DATE, PRICES_SOURCE, PriceRow, PriceSettings,
        ProviderSettings, Secret, Server,
    };
}

/// Reading the files that people write, with errors that point into them.
pub mod files {
    pub use stipend_workflow::{
        Attachments, Cell, DEFAULT_QUEUE, InputFormat, MAX_COMPONENT_BYTES, Place, Source, WrittenBudget,
        WrittenDuration, WrittenJson, check_queue_name, parse_size, read_input, read_input_file, write_csv,
    };
}
