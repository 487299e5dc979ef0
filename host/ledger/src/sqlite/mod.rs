//! The SQLite store: opening, migrating and transactions.

mod statements;

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use rusqlite::{Connection, ErrorCode, OpenFlags, config::DbConfig};

use crate::{
    Job, LedgerError, OwnerId, Result, Tx,
    ledger::Board,
    owners::Owners,
    platform::{create_private_folder, make_private, private_file},
    sql::{Sql, Tables},
    writer::Backend,
};

/// Each brings a ledger from the format of its position to the next. A released one never changes.
const MIGRATIONS: [&str; 3] =
    [include_str!("format-1.sql"), include_str!("format-2.sql"), include_str!("format-3.sql")];
/// The format of the ledgers that this release writes.
pub const FORMAT_VERSION: u32 = MIGRATIONS.len() as u32;
/// "STIP", in the file's header.
const APPLICATION_ID: u32 = 0x5354_4950;
/// Only other programs make SQLite wait, since stipend's writers take turns by a file lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

/// Beside a slower commit, waking another thread for it costs nothing worth blocking an async thread for.
const QUICK_COMMIT: Duration = Duration::from_millis(1);

pub(crate) struct Sqlite {
    connection: Connection,
}

/// A connection that may write.
pub(crate) struct Writable {
    sqlite: Sqlite,
    board: Arc<Board>,
    /// The data version that it last saw.
    seen: Option<i64>,
    /// About how long its recent commits took.
    pace: Duration,
    /// The kernel queues the processes that wait for this lock. SQLite's own only lets them poll, and
    /// a busy process then starves the others.
    turn: File,
}

impl Sqlite {
    pub(crate) fn connect(path: &Path) -> Result<Self> {
        let connection =
            Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(128);
        Ok(Self { connection })
    }

    /// A number that changes when another connection commits.
    fn data_version(&self) -> Result<i64> {
        Ok(self.connection.prepare_cached("PRAGMA data_version")?.query_one([], |row| row.get(0))?)
    }

    /// Everyone who has claimed a run and not let go.
    pub(crate) fn owners(&mut self) -> Result<Vec<OwnerId>> {
        let mut owners = Vec::new();
        let sql = "SELECT DISTINCT owner FROM runs WHERE owner IS NOT NULL";
        self.query(sql, &[], &mut |row| row.int(0).map(|owner| owners.push(owner))).map(|()| owners)
    }

    pub(crate) fn read<T, E: From<LedgerError>>(
        &mut self,
        work: impl FnOnce(&mut dyn Tx) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.transact("BEGIN", |sqlite| work(&mut Tables::new(sqlite)))
    }

    fn transact<T, E: From<LedgerError>>(
        &mut self,
        begin: &'static str,
        work: impl FnOnce(&mut Self) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        self.execute(begin, &[])?;
        let result = work(self).and_then(|value| Ok(self.execute("COMMIT", &[]).map(|()| value)?));
        if !self.connection.is_autocommit() {
            // The first error is the one to tell.
            let _ = self.execute("ROLLBACK", &[]);
        }
        result
    }

    /// The file's format: 0 if it is empty.
    fn format(&self, path: &Path) -> Result<u32> {
        let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        match self.connection.query_one(header, [], |row| <(i64, i64, i64)>::try_from(row)) {
            Ok((0, 0, 0)) => Ok(0),
            Ok((id, found @ 1.., _)) if id == i64::from(APPLICATION_ID) => match found as u32 {
                known @ ..=FORMAT_VERSION => Ok(known),
                found => Err(LedgerError::Newer { path: path.to_owned(), found }),
            },
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => Err(cannot_open(path, &error)),
            _ => Err(LedgerError::Foreign(path.to_owned())),
        }
    }
}

fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

fn cannot_open(path: &Path, cause: &dyn std::error::Error) -> LedgerError {
    LedgerError::Open { path: path.to_owned(), cause: cause.to_string() }
}

impl Writable {
    /// Opens a ledger, making it or migrating it if need be. Also returns its real path and its owners.
    pub(crate) fn open(given: &Path, board: Arc<Board>) -> Result<(Self, (PathBuf, Owners))> {
        let io = |error: std::io::Error| cannot_open(given, &error);
        create_private_folder(given.parent().unwrap_or(Path::new(""))).map_err(io)?;
        // Only if it is missing: closing any handle to the file would drop this process's SQLite locks.
        if !given.exists() {
            private_file().append(true).create(true).open(given).map_err(io)?;
        }
        let path = given.canonicalize().map_err(io)?;
        // SQLite takes a device, or a file of one byte, for an empty file.
        if path.metadata().map(|about| !about.is_file() || about.len() == 1).map_err(io)? {
            return Err(LedgerError::Foreign(given.to_owned()));
        }
        let sqlite = Sqlite::connect(&path).map_err(|error| cannot_open(given, &error))?;
        let format = sqlite.format(given).inspect_err(|_| {
            // Closing would fold a log that another program left into its file.
            let has_log = beside(&path, "-wal").metadata().is_ok_and(|log| log.len() > 0);
            let _ = sqlite.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log);
        })?;

        let locks = beside(&path, "-locks");
        create_private_folder(&locks).map_err(io)?;
        let turn = private_file().append(true).create(true).open(locks.join("turn")).map_err(io)?;
        let mut writable = Self { seen: sqlite.data_version().ok(), sqlite, board, turn, pace: QUICK_COMMIT };
        writable.sqlite.connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST; PRAGMA journal_size_limit = 16777216")?;
        if format < FORMAT_VERSION {
            writable.migrate(given)?;
        }
        Ok((writable, (path, Owners::new(locks))))
    }

    fn migrate(&mut self, path: &Path) -> Result<()> {
        self.in_turn(|sqlite| {
            if sqlite.format(path)? == 0 {
                make_private(path).map_err(|error| cannot_open(path, &error))?;
                sqlite.connection.execute_batch("PRAGMA journal_mode = WAL")?;
            }
            sqlite.transact("BEGIN IMMEDIATE", |sqlite| {
                let pending = &MIGRATIONS[sqlite.format(path)? as usize..];
                pending.iter().try_for_each(|migration| sqlite.connection.execute_batch(migration))?;
                Ok(sqlite.connection.execute_batch(&format!(
                    "PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION}"
                ))?)
            })
        })
    }

    /// Does `work` while no other process writes.
    pub(crate) fn in_turn<T>(&mut self, work: impl FnOnce(&mut Sqlite) -> Result<T>) -> Result<T> {
        self.turn.lock().map_err(LedgerError::storage)?;
        let result = work(&mut self.sqlite);
        self.turn.unlock().map_err(LedgerError::storage)?;
        result
    }

    /// `None`, and nothing is done, if commits are slow or another process is writing.
    pub(crate) fn write_if_quick(&mut self, job: &dyn Job) -> Option<Result<()>> {
        (self.pace < QUICK_COMMIT && self.turn.try_lock().is_ok()).then(|| self.commit([job].into_iter()))
    }

    /// This process must have its turn, which this ends.
    fn commit<'a>(&mut self, mut jobs: impl Iterator<Item = &'a dyn Job>) -> Result<()> {
        let began = Instant::now();
        let result = self.sqlite.transact("BEGIN IMMEDIATE", |sqlite| {
            let mut tables = Tables::new(sqlite);
            let apply = || jobs.try_for_each(|job| job.apply(&mut tables)).and_then(|()| tables.write_kept());
            // This outlives a thread that panics, and would keep every other process from its turn.
            catch_unwind(AssertUnwindSafe(apply)).unwrap_or_else(|_| Err(LedgerError::storage("a write panicked")))
        });
        self.pace = (self.pace * 7 + began.elapsed()) / 8;
        self.turn.unlock().map_err(LedgerError::storage).and(result)
    }
}

impl Backend for Writable {
    fn write(&mut self, jobs: &[Arc<dyn Job>]) -> Result<()> {
        self.turn.lock().map_err(LedgerError::storage)?;
        self.commit(jobs.iter().map(|job| &**job))
    }

    /// Rewrites the file, so that what was purged is gone from the disk too.
    fn compact(&mut self) -> Result<()> {
        self.in_turn(|sqlite| Ok(sqlite.connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")?))
    }

    fn look(&mut self) {
        let version = self.sqlite.data_version().ok();
        if std::mem::replace(&mut self.seen, version) != version {
            self.board.news.announce_all();
        }
    }
}
