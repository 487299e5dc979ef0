use std::path::PathBuf;

use crate::FORMAT_VERSION;

/// Why the ledger cannot be read or written.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LedgerError {
    #[error("cannot open the ledger `{}`: {cause}. Name another with --ledger", path.display())]
    Open { path: PathBuf, cause: String },
    #[error("`{}` is not a stipend ledger, and was left as it is: name another with --ledger", .0.display())]
    Foreign(PathBuf),
    #[error(
        "the ledger `{}` has format {found}, from a newer stipend, and this one reads up to {FORMAT_VERSION}: upgrade stipend",
        path.display()
    )]
    Newer { path: PathBuf, found: u32 },
    #[error(
        "the ledger `{}` has format {found}, and this stipend needs {FORMAT_VERSION}: stop the older ones, and run `stipend migrate`",
        path.display()
    )]
    Older { path: PathBuf, found: u32 },
    /// A full disk, a failed write or a lock that was never given up.
    #[error("the ledger failed: {0}")]
    Storage(String),
    #[error("the ledger holds a damaged record ({0}): restore it from a backup")]
    Damaged(String),
    /// Another process has taken the run over.
    #[error("another process now owns this run, so this one has stopped")]
    Fenced,
}

impl LedgerError {
    pub(crate) fn storage(cause: impl ToString) -> Self {
        Self::Storage(cause.to_string())
    }
}

impl From<rusqlite::Error> for LedgerError {
    fn from(error: rusqlite::Error) -> Self {
        Self::storage(error)
    }
}

impl From<tokio_postgres::Error> for LedgerError {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Storage(crate::postgres::cause_of(&error))
    }
}

impl From<serde_json::Error> for LedgerError {
    fn from(error: serde_json::Error) -> Self {
        Self::Damaged(error.to_string())
    }
}
