//! The PostgreSQL store.
//!
//! A writing transaction locks the top accounts of its jobs, in one order, so that those of different
//! accounts run side by side. A process is alive while its session holds the lock of its owner number, and
//! the server ends a session that has been silent for the lease.

mod address;
mod connection;
mod copy;
mod schema;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::{Duration, Instant},
};

use stipend_workflow::{Digest, lineage, top_of};

pub use self::address::{is_url, without_secrets};
use self::connection::Connection;
pub(crate) use self::{address::Address, copy::copy_from_sqlite};
use crate::{
    Job, LedgerError, OwnerId, Result, Scope, Tx,
    ledger::Board,
    sql::{Sql, Tables, Value, select_heads, values},
    writer::Backend,
};

/// How long a write waits for a server that is restarting.
const PATIENCE: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_millis(200);
/// How long a reader may think between two statements, while it keeps old rows from being cleared.
const READER_SILENCE: &str = "SET idle_in_transaction_session_timeout = '5min'";

pub(crate) fn cause_of(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// The number of the lock on the whole ledger, or with `top` on that account and all under it.
fn lock_of(address: &Address, top: Option<&str>) -> i64 {
    Digest::of_parts([&*address.schema].into_iter().chain(top)).short() as i64
}

/// A connection that only reads, made when it is needed.
pub(crate) struct Reader {
    address: Arc<Address>,
    owner: OwnerId,
    connection: Option<Connection>,
}

impl Reader {
    pub(crate) fn new(address: Arc<Address>, owner: OwnerId) -> Self {
        Self { address, owner, connection: None }
    }

    pub(crate) fn read<T, E: From<LedgerError>>(
        &mut self,
        work: impl FnOnce(&mut dyn Tx) -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        // One that has been idle may have been cut off meanwhile.
        let mut connection =
            match self.connection.take().and_then(|mut kept| kept.run_script(BEGIN).is_ok().then_some(kept)) {
                Some(connection) => connection,
                None => {
                    let mut fresh = Connection::open(&self.address, self.owner)?;
                    fresh.run_script(READER_SILENCE).and_then(|()| fresh.run_script(BEGIN)).map(|()| fresh)?
                }
            };
        let result = work(&mut Tables::new(&mut connection));
        self.connection = connection.run_script("ROLLBACK").is_ok().then_some(connection);
        result
    }
}

/// The connection that writes, and whose session shows that this process lives.
pub(crate) struct Postgres {
    address: Arc<Address>,
    board: Arc<Board>,
    connection: Option<Connection>,
    last_contact: Instant,
    /// The version of each limited account that a live run of this process is under.
    versions: HashMap<String, String>,
}

impl Postgres {
    /// Connects, and makes the tables if there are none. Older ones are only upgraded if `may_upgrade`.
    pub(crate) fn open(address: Arc<Address>, board: Arc<Board>, may_upgrade: bool) -> Result<Self> {
        let mut store =
            Self { address, board, connection: None, last_contact: Instant::now(), versions: HashMap::new() };
        let address = store.address.clone();
        let prepared = store.connection().and_then(|connection| schema::prepare(connection, &address, may_upgrade));
        prepared.map(|()| store).map_err(|error| match error {
            LedgerError::Storage(cause) => address.cannot_open(cause),
            other => other,
        })
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        self.last_contact = Instant::now();
        let connection = match self.connection.take() {
            Some(connection) => connection,
            None => {
                let (owner, lease) = (self.board.owner, self.address.lease.as_millis());
                let mut fresh = Connection::open(&self.address, owner)?;
                fresh.run_script(&format!(
                    "SET idle_session_timeout = {lease}; SET idle_in_transaction_session_timeout = {lease}; \
                     SELECT pg_advisory_lock({owner})"
                ))?;
                // Anything may have happened to this process's runs while it was away.
                self.board.news.announce_all();
                fresh
            }
        };
        Ok(self.connection.insert(connection))
    }

    /// Tries `jobs` once. An error with `false` came before any of them was touched.
    fn try_write(&mut self, jobs: &[Arc<dyn Job>]) -> std::result::Result<(), (LedgerError, bool)> {
        let (mut tops, mut runs, mut is_whole) = (BTreeSet::new(), Vec::new(), false);
        for scope in jobs.iter().map(|job| job.scope()) {
            match scope {
                Scope::Everything => is_whole = true,
                Scope::Account(path) | Scope::Run(path, _) => drop(tops.insert(top_of(path))),
            }
            runs.extend(if let Scope::Run(_, key) = scope { Some(Value::Int(key)) } else { None });
        }
        let locks: BTreeSet<i64> = tops.into_iter().map(|top| lock_of(&self.address, Some(top))).collect();
        let (whole, locks) = (lock_of(&self.address, None), Value::List(locks.into_iter().map(Value::Int).collect()));
        let untouched = |error| (error, false);
        let connection = self.connection().map_err(untouched)?;
        let lock_whole =
            if is_whole { "SELECT pg_advisory_xact_lock(?1)" } else { "SELECT pg_advisory_xact_lock_shared(?1)" };
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED", &[]).map_err(untouched)?;
        connection.execute(lock_whole, &values![whole]).map_err(untouched)?;
        connection
            .execute("SELECT pg_advisory_xact_lock(lock) FROM unnest(?1::bigint[]) lock", &[locks])
            .map_err(untouched)?;
        let mut tables = Tables::new(connection);
        tables.load_heads(select_heads!("key = ANY(?1)"), Value::List(runs)).map_err(untouched)?;
        let applied = jobs.iter().try_for_each(|job| job.apply(&mut tables)).and_then(|()| tables.write_kept());
        applied.and_then(|()| connection.commit()).map_err(|error| (error, true))
    }

    /// Finds the live runs of this process that have mail, or an account with a limit that has changed.
    fn poll(&mut self) -> Result<()> {
        let (board, mut known) = (self.board.clone(), std::mem::take(&mut self.versions));
        let (runs, paths) = {
            let claims = board.claims.lock();
            let paths: BTreeSet<&str> = claims.values().flat_map(|account| lineage(account)).collect();
            let paths = paths.into_iter().map(|path| Value::from(path).into_owned()).collect();
            (Value::List(claims.keys().map(|&(run, _)| Value::Int(run)).collect()), Value::List(paths))
        };
        let sql = "SELECT account, NULL FROM mail JOIN runs ON key = run WHERE run = ANY(?1) UNION ALL \
                   SELECT path, xmin::text FROM accounts WHERE path = ANY(?2) AND state::json ->> 'budget' <> '{}'";
        let mut versions = HashMap::new();
        self.connection()?.query(sql, &[runs, paths], &mut |row| {
            let (path, version) = (row.text(0)?, row.optional(1, |row, at| Ok(row.text(at)?.into_owned()))?);
            if version.is_none() || known.remove(&*path) != version {
                board.news.announce(&path);
            }
            versions.extend(version.map(|version| (path.into_owned(), version)));
            Ok(())
        })?;
        self.versions = versions;
        Ok(())
    }
}

impl Backend for Postgres {
    fn write(&mut self, jobs: &[Arc<dyn Job>]) -> Result<()> {
        let began = Instant::now();
        loop {
            let Err((error, is_spoilt)) = self.try_write(jobs) else { return Ok(()) };
            // Closing rolls back, and tells the others at once that these runs may need taking over.
            self.connection = None;
            std::thread::sleep(RETRY_DELAY);
            if is_spoilt || began.elapsed() > PATIENCE {
                return Err(error);
            }
        }
    }

    /// PostgreSQL reuses the space by itself.
    fn compact(&mut self) -> Result<()> {
        Ok(())
    }

    fn look(&mut self) {
        let pause = match self.connection {
            None => RETRY_DELAY,
            Some(_) if self.board.claims.lock().is_empty() => self.address.lease / 4,
            Some(_) => Duration::ZERO,
        };
        if self.last_contact.elapsed() >= pause && self.poll().is_err() {
            self.connection = None;
        }
    }
}
