use std::path::PathBuf;

use stipend_ledger::{Ledger, LedgerError};

/// Brings the ledger in a file or at a `postgres://` URL to this release's format, and makes it if there is none.
pub async fn migrate(ledger: PathBuf) -> Result<(), LedgerError> {
    apart(move || Ledger::migrate(&ledger)).await
}

/// Copies a SQLite ledger that no process is running anything from into an empty PostgreSQL one, all or
/// nothing. Returns how many runs it had.
pub async fn copy(file: PathBuf, url: PathBuf) -> Result<u64, LedgerError> {
    apart(move || Ledger::copy(&file, &url)).await
}

async fn apart<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LedgerError> + Send + 'static,
) -> Result<T, LedgerError> {
    tokio::task::spawn_blocking(work).await.map_err(|error| LedgerError::Storage(error.to_string()))?
}
