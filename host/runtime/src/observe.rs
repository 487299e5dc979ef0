//! What a host tells of its work, for metrics and traces.

use std::time::Duration;

use crate::{ProblemKind, RunStatus, Usage};

/// Is told of each piece of work as it ends, on the thread that ended it. It must not block.
pub trait Observer: Send + Sync + 'static {
    /// Takes note.
    fn observe(&self, observation: &Observation<'_>);
}

/// A piece of work that has just ended.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Observation<'a> {
    /// The run's account. Empty for none.
    pub account: &'a str,
    /// The run's ID.
    pub run: &'a str,
    /// The same for all of a run, in every process.
    pub trace: u128,
    /// Names this piece.
    pub span: u64,
    /// Names the piece that it is part of.
    pub parent: Option<u64>,
    /// How long it took.
    pub took: Duration,
    /// What it was.
    pub work: Work<'a>,
}

/// The kinds of [`Observation`].
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Work<'a> {
    /// One process's stretch of a run. It is `interrupted` if the ledger failed under it.
    Run { workflow: &'a str, status: RunStatus },
    /// An attempt, or its check.
    Attempt { task: &'a str, failure: Option<ProblemKind>, was_interrupted: bool },
    /// A request to a model. `model` is `provider/model`, `operation` is `chat` or `embeddings`, and `usage` is
    /// `None` if it was charged its hold.
    Request { model: &'a str, operation: &'static str, usage: Option<&'a Usage> },
}
