//! The rows of a ledger in SQL, written once for SQLite and PostgreSQL, which have the same tables.

mod hosting;
mod runs;
mod value;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use stipend_workflow::{Account, Digest};

pub(crate) use self::value::{Row, Value, values};
use crate::{Result, RunKey};

/// A smaller blob costs less to send than to ask about.
const SMALL_BLOB_BYTES: usize = 4 << 10;

/// A database inside a transaction. Statements number their parameters `?1`, `?2` and so on.
pub(crate) trait Sql {
    /// Runs a statement, at the latest before the next query.
    fn execute(&mut self, sql: &'static str, params: &[Value<'_>]) -> Result<()>;

    /// Runs an `INSERT` for each of the rows of one run. It may be put after later statements, up to the next query.
    fn insert_all<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        run: RunKey,
        rows: impl Iterator<Item = Result<[Value<'a>; N]>>,
    ) -> Result<()>;

    /// Shows `visit` each row of a query.
    fn query(
        &mut self,
        sql: &'static str,
        params: &[Value<'_>],
        visit: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()>;
}

/// What every commit of a live run asks about it.
#[derive(Clone, Copy, Default)]
struct Head {
    epoch: i64,
    has_mail: bool,
    last_charge: i64,
    last_log: i64,
}

macro_rules! select_heads {
    ($filter:literal) => {
        concat!(
            "SELECT key, epoch, (SELECT count(*) FROM mail WHERE run = key), \
             coalesce((SELECT max(number) FROM charges WHERE run = key), 0), \
             coalesce((SELECT max(number) FROM logs WHERE run = key), 0) FROM runs WHERE ",
            $filter
        )
    };
}
pub(crate) use select_heads;

/// `?1` and the accounts under it. `0` is the character after `/`.
macro_rules! within {
    () => {
        "(account = ?1 OR (account > ?1 || '/' AND account < ?1 || '0'))"
    };
}
use within;

/// One transaction. The jobs that share it read and write the same few rows, which it keeps until its end.
pub(crate) struct Tables<'a, S> {
    sql: &'a mut S,
    heads: HashMap<RunKey, Head>,
    /// Each with whether it has changed.
    accounts: HashMap<String, (Option<Account>, bool)>,
    /// Written in this order, so that two transactions with the same blobs cannot wait for each other.
    blobs: BTreeMap<Digest, Arc<Vec<u8>>>,
}

impl<'a, S: Sql> Tables<'a, S> {
    pub(crate) fn new(sql: &'a mut S) -> Self {
        Self { sql, heads: HashMap::new(), accounts: HashMap::new(), blobs: BTreeMap::new() }
    }

    /// Reads the heads that a [`select_heads`] finds.
    pub(crate) fn load_heads(&mut self, sql: &'static str, filter: Value<'_>) -> Result<()> {
        self.sql.query(sql, &[filter], &mut |row| {
            let (epoch, has_mail) = (row.int(1)?, row.int::<i64>(2)? > 0);
            self.heads.insert(row.int(0)?, Head { epoch, has_mail, last_charge: row.int(3)?, last_log: row.int(4)? });
            Ok(())
        })
    }

    fn head(&mut self, run: RunKey) -> Result<Option<&mut Head>> {
        if !self.heads.contains_key(&run) {
            self.load_heads(select_heads!("key = ?1"), run.into())?;
        }
        Ok(self.heads.get_mut(&run))
    }

    /// Writes what has been kept back. It must come before the commit.
    pub(crate) fn write_kept(&mut self) -> Result<()> {
        self.write_accounts()?;
        for (digest, bytes) in std::mem::take(&mut self.blobs) {
            let ask = "SELECT 1 FROM blobs WHERE digest = ?1";
            if bytes.len() <= SMALL_BLOB_BYTES || self.one(ask, &values![&digest], |_| Ok(()))?.is_none() {
                self.sql.execute(
                    "INSERT INTO blobs VALUES (?1, ?2) ON CONFLICT DO NOTHING",
                    &values![&digest, &bytes[..]],
                )?;
            }
        }
        Ok(())
    }

    fn write_accounts(&mut self) -> Result<()> {
        let put = "INSERT INTO accounts VALUES (?1, ?2) ON CONFLICT (path) DO UPDATE SET state = excluded.state";
        for (path, (account, has_changed)) in &mut self.accounts {
            if std::mem::take(has_changed) {
                self.sql.execute(put, &[path.as_str().into(), Value::json(account)?])?;
            }
        }
        Ok(())
    }

    fn all<T>(
        &mut self,
        sql: &'static str,
        params: &[Value<'_>],
        mut read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.sql.query(sql, params, &mut |row| read(row).map(|value| found.push(value)))?;
        Ok(found)
    }

    fn one<T>(
        &mut self,
        sql: &'static str,
        params: &[Value<'_>],
        read: impl FnMut(&dyn Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.all(sql, params, read)?.pop())
    }
}
