//! The rows of the SQLite store.

use std::{ops::Range, str::FromStr, sync::Arc};

use jiff::Timestamp;
use rusqlite::{
    OptionalExtension, Params, Row, params,
    types::{FromSqlError, Type},
};
use serde::de::DeserializeOwned;
use serde_json::to_string as json;
use stipend_budget::{Usage, compact};
use stipend_workflow::{
    Account, Charge, Digest, Json, LogEntry, Mail, RunState, SavedHold, SavedNode, SavedReply, Ticket,
};

use super::Sqlite;
use crate::{ChargesOf, LimitChange, Result, RunFilter, RunKey, RunRow, Tx, store::ChargeVisitor};

/// An output up to this size stays on its node's page.
const INLINE_OUTPUT_BYTES: usize = 600;

macro_rules! select_runs {
    ($rest:expr) => {
        concat!("SELECT key, account, id, workflow, definition, input, owner, epoch, state, work FROM runs ", $rest)
    };
}

/// `?1` and the accounts under it. `0` is the character after `/`.
macro_rules! within {
    () => {
        "(account = ?1 OR (account > ?1 || '/' AND account < ?1 || '0'))"
    };
}

macro_rules! select_charges {
    ($filter:expr) => {
        concat!("SELECT account, id, at, task, model, source, usage FROM runs CROSS JOIN charges ON run = key WHERE at >= ?2 AND at < ?3 AND ", $filter)
    };
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Compact(#[serde(with = "compact")] Usage);

fn damaged(column: usize, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
}

fn text<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a str> {
    row.get_ref(column)?.as_str().map_err(|error: FromSqlError| damaged(column, error))
}

fn parsed<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(text(row, column)?).map_err(|error| damaged(column, error))
}

fn named<T: FromStr<Err = String>>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    text(row, column)?.parse().map_err(|error| damaged(column, error))
}

fn moment(row: &Row<'_>, column: usize) -> rusqlite::Result<Timestamp> {
    Timestamp::from_microsecond(row.get(column)?).map_err(|error| damaged(column, error))
}

fn run_row(row: &Row<'_>) -> rusqlite::Result<RunRow> {
    Ok(RunRow {
        key: row.get(0)?,
        account: row.get(1)?,
        id: row.get(2)?,
        workflow: row.get(3)?,
        definition: row.get::<_, Option<[u8; 32]>>(4)?.map(Digest),
        input: Digest(row.get(5)?),
        owner: row.get(6)?,
        epoch: row.get(7)?,
        state: parsed(row, 8)?,
        work: Digest(row.get(9)?),
    })
}

impl Sqlite {
    pub(super) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute(params).map(drop)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_row(params, read).optional()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.connection.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

impl Tx for Sqlite {
    fn run(&mut self, key: RunKey) -> Result<Option<RunRow>> {
        self.one(select_runs!("WHERE key = ?"), [key], run_row)
    }

    fn find_run(&mut self, account: &str, id: &str) -> Result<Option<RunRow>> {
        self.one(select_runs!("WHERE account = ? AND id = ?"), [account, id], run_row)
    }

    fn latest_run(&mut self, account: &str, workflow: &str, work: Digest) -> Result<Option<RunRow>> {
        let sql = select_runs!("WHERE account = ? AND workflow = ? AND work = ? ORDER BY key DESC LIMIT 1");
        self.one(sql, params![account, workflow, work.0], run_row)
    }

    fn runs(&mut self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let sql = match &*filter.account {
            "" => select_runs!("WHERE ?1 = '' ORDER BY key DESC LIMIT ?2"),
            _ => select_runs!(concat!(
                "WHERE key IN (SELECT key FROM runs WHERE ",
                within!(),
                " ORDER BY key DESC LIMIT ?2) ORDER BY key DESC"
            )),
        };
        self.all(sql, params![filter.account, i64::try_from(filter.limit).unwrap_or(-1)], run_row)
    }

    fn add_run(&mut self, row: &RunRow) -> Result<RunKey> {
        let definition = row.definition.map(|digest| digest.0);
        let values = params![
            row.account,
            row.id,
            row.workflow,
            definition,
            row.input.0,
            row.owner,
            row.epoch,
            json(&row.state)?,
            row.work.0
        ];
        self.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)?;
        Ok(self.connection.last_insert_rowid())
    }

    fn put_run(&mut self, row: &RunRow) -> Result<()> {
        let values = params![row.definition.map(|digest| digest.0), row.owner, row.epoch, json(&row.state)?, row.key];
        self.execute("UPDATE runs SET definition = ?, owner = ?, epoch = ?, state = ? WHERE key = ?", values)
    }

    fn epoch(&mut self, run: RunKey) -> Result<Option<i64>> {
        self.one("SELECT epoch FROM runs WHERE key = ?", [run], |row| row.get(0))
    }

    fn put_state(&mut self, run: RunKey, state: RunState) -> Result<()> {
        self.execute("UPDATE runs SET state = ? WHERE key = ?", params![json(&state)?, run])
    }

    fn release(&mut self, run: RunKey, epoch: i64) -> Result<()> {
        self.execute("UPDATE runs SET owner = NULL WHERE key = ? AND epoch = ?", [run, epoch])
    }

    fn nodes(&mut self, run: RunKey) -> Result<Vec<SavedNode>> {
        let sql = "SELECT path, state, coalesce(output, (SELECT output FROM large_outputs WHERE number = large_output)) FROM nodes WHERE run = ?";
        self.all(sql, [run], |row| {
            let output = (row.get_ref(2)?.data_type() != Type::Null).then(|| parsed(row, 2)).transpose()?;
            Ok(SavedNode { path: text(row, 0)?.into(), state: parsed(row, 1)?, output })
        })
    }

    fn put_nodes(&mut self, run: RunKey, nodes: Vec<SavedNode>) -> Result<()> {
        let mut put = self.connection.prepare_cached("INSERT OR REPLACE INTO nodes VALUES (?, ?, ?, ?, ?)")?;
        for SavedNode { path, state, output } in &nodes {
            let (output, large) = match output.as_ref().map(Json::as_str) {
                Some(output) if output.len() > INLINE_OUTPUT_BYTES => {
                    self.execute(
                        "INSERT OR REPLACE INTO large_outputs VALUES (NULL, ?, ?, ?)",
                        params![run, &**path, output],
                    )?;
                    (None, Some(self.connection.last_insert_rowid()))
                }
                output => (output, None),
            };
            put.execute(params![run, &**path, json(state)?, output, large])?;
        }
        Ok(())
    }

    fn receipts(&mut self, run: RunKey) -> Result<Vec<(Arc<str>, u128)>> {
        self.all("SELECT path, hash FROM receipts WHERE run = ?", [run], |row| {
            Ok((text(row, 0)?.into(), u128::from_le_bytes(row.get(1)?)))
        })
    }

    fn add_receipt(&mut self, run: RunKey, path: Arc<str>, hash: u128) -> Result<()> {
        self.execute("INSERT INTO receipts VALUES (?, ?, ?)", params![run, &*path, hash.to_le_bytes()])
    }

    fn holds(&mut self, run: RunKey) -> Result<Vec<(Ticket, SavedHold)>> {
        self.all("SELECT ticket, state FROM holds WHERE run = ?", [run], |row| {
            Ok((row.get::<_, i64>(0)? as Ticket, parsed(row, 1)?))
        })
    }

    fn put_hold(&mut self, run: RunKey, ticket: Ticket, hold: Option<SavedHold>) -> Result<()> {
        match hold {
            Some(hold) => self.execute("INSERT INTO holds VALUES (?, ?, ?)", params![run, ticket as i64, json(&hold)?]),
            None => self.execute("DELETE FROM holds WHERE run = ? AND ticket = ?", [run, ticket as i64]),
        }
    }

    fn runs_with_holds(&mut self) -> Result<Vec<RunKey>> {
        self.all("SELECT DISTINCT run FROM holds", [], |row| row.get(0))
    }

    fn add_charges(&mut self, run: RunKey, at: Timestamp, charges: Vec<Charge>) -> Result<()> {
        let last = self.one("SELECT number FROM charges WHERE run = ? ORDER BY number DESC LIMIT 1", [run], |row| {
            row.get::<_, i64>(0)
        })?;
        let mut add = self.connection.prepare_cached("INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?)")?;
        for (Charge { task, model, source, usage }, number) in charges.into_iter().zip(last.unwrap_or(0) + 1..) {
            add.execute(params![
                run,
                number,
                at.as_microsecond(),
                &*task,
                &*model,
                source.name(),
                json(&Compact(usage))?
            ])?;
        }
        Ok(())
    }

    fn charges(&mut self, of: ChargesOf<'_>, during: Range<Timestamp>, visit: &mut ChargeVisitor<'_>) -> Result<()> {
        let (sql, subject): (_, &dyn rusqlite::ToSql) = match &of {
            ChargesOf::Run(run) => (select_charges!("key = ?1"), run),
            ChargesOf::Account("") => (select_charges!("?1"), &true),
            ChargesOf::Account(path) => (select_charges!(within!()), path),
        };
        let read = self.all(sql, params![subject, during.start.as_microsecond(), during.end.as_microsecond()], |row| {
            let Compact(usage) = parsed(row, 6)?;
            let charge =
                Charge { task: text(row, 3)?.into(), model: text(row, 4)?.into(), source: named(row, 5)?, usage };
            visit(text(row, 0)?, text(row, 1)?, moment(row, 2)?, &charge);
            Ok(())
        });
        read.map(drop)
    }

    fn reply_keys(&mut self, run: RunKey, path: &str) -> Result<Vec<(Ticket, Digest)>> {
        let sql = "SELECT ticket, request FROM replies WHERE run = ? AND path = ? ORDER BY ticket";
        self.all(sql, params![run, path], |row| Ok((row.get::<_, i64>(0)? as Ticket, Digest(row.get(1)?))))
    }

    fn reply(&mut self, run: RunKey, path: &str, ticket: Ticket) -> Result<Option<SavedReply>> {
        let sql = "SELECT request, status, content_type, body FROM replies WHERE run = ? AND path = ? AND ticket = ?";
        self.one(sql, params![run, path, ticket as i64], |row| {
            Ok(SavedReply {
                key: Digest(row.get(0)?),
                status: row.get(1)?,
                content_type: row.get(2)?,
                body: row.get(3)?,
            })
        })
    }

    fn add_reply(&mut self, run: RunKey, path: Arc<str>, ticket: Ticket, reply: SavedReply) -> Result<()> {
        let values = params![run, &*path, ticket as i64, reply.key.0, reply.status, reply.content_type, reply.body];
        self.execute("INSERT INTO replies VALUES (?, ?, ?, ?, ?, ?, ?)", values)
    }

    fn drop_replies(&mut self, run: RunKey, path: &str) -> Result<()> {
        self.execute("DELETE FROM replies WHERE run = ? AND path = ?", params![run, path])
    }

    fn add_log(&mut self, run: RunKey, at: Timestamp, entry: LogEntry) -> Result<()> {
        let values = params![run, at.as_microsecond(), &*entry.path, entry.attempt, entry.stream.name(), entry.bytes];
        self.execute("INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
    }

    fn logs(&mut self, run: RunKey, after: i64, limit: usize) -> Result<Vec<(i64, Timestamp, LogEntry)>> {
        let sql = "SELECT number, at, path, attempt, stream, bytes FROM logs WHERE run = ? AND number > ? ORDER BY number LIMIT ?";
        self.all(sql, [run, after, limit.try_into().unwrap_or(-1)], |row| {
            let entry = LogEntry {
                path: text(row, 2)?.into(),
                attempt: row.get(3)?,
                stream: named(row, 4)?,
                bytes: row.get(5)?,
            };
            Ok((row.get(0)?, moment(row, 1)?, entry))
        })
    }

    fn transcript(&mut self, run: RunKey, conversation: &str) -> Result<Vec<Json>> {
        let sql = "SELECT entry FROM transcripts WHERE run = ? AND conversation = ? ORDER BY number";
        self.all(sql, params![run, conversation], |row| parsed(row, 0))
    }

    fn add_to_transcript(&mut self, run: RunKey, conversation: Arc<str>, entry: Json) -> Result<()> {
        self.execute("INSERT INTO transcripts VALUES (NULL, ?, ?, ?)", params![run, &*conversation, entry.as_str()])
    }

    fn post(&mut self, run: RunKey, mail: &Mail) -> Result<()> {
        self.execute("INSERT INTO mail VALUES (NULL, ?, ?)", params![run, json(mail)?])
    }

    fn mail(&mut self, run: RunKey) -> Result<Vec<Mail>> {
        self.all("SELECT state FROM mail WHERE run = ? ORDER BY number", [run], |row| parsed(row, 0))
    }

    fn clear_mail(&mut self, run: RunKey) -> Result<()> {
        self.execute("DELETE FROM mail WHERE run = ?", [run])
    }

    fn blob(&mut self, digest: Digest) -> Result<Option<Arc<Vec<u8>>>> {
        self.one("SELECT bytes FROM blobs WHERE digest = ?", [digest.0], |row| row.get(0).map(Arc::new))
    }

    fn keep_blob(&mut self, run: RunKey, digest: Digest, bytes: &Arc<Vec<u8>>) -> Result<()> {
        // Asked first, since binding the bytes copies them.
        if self.one("SELECT 1 FROM blobs WHERE digest = ?", [digest.0], |_| Ok(()))?.is_none() {
            self.execute("INSERT INTO blobs VALUES (?, ?)", params![digest.0, **bytes])?;
        }
        self.execute("INSERT OR IGNORE INTO blob_uses VALUES (?, ?)", params![run, digest.0])
    }

    fn cached(&mut self, account: &str, key: Digest) -> Result<Option<(Timestamp, Json)>> {
        let entry = self.one(
            "SELECT at, checksum, output FROM cache WHERE account = ? AND key = ?",
            params![account, key.0],
            |row| {
                let output = parsed::<Json>(row, 2)
                    .ok()
                    .filter(|output| row.get(1).is_ok_and(|sum| Digest(sum) == Digest::of(output.as_str())));
                Ok(moment(row, 0).ok().zip(output))
            },
        );
        Ok(entry?.flatten())
    }

    fn put_cached(&mut self, account: &str, key: Digest, run: RunKey, at: Timestamp, output: Json) -> Result<()> {
        let values = params![account, key.0, run, at.as_microsecond(), Digest::of(output.as_str()).0, output.as_str()];
        self.execute("INSERT OR REPLACE INTO cache VALUES (?, ?, ?, ?, ?, ?)", values)
    }

    fn account(&mut self, path: &str) -> Result<Option<Account>> {
        self.one("SELECT state FROM accounts WHERE path = ?", [path], |row| parsed(row, 0))
    }

    fn accounts(&mut self) -> Result<Vec<Account>> {
        self.all("SELECT state FROM accounts ORDER BY path", [], |row| parsed(row, 0))
    }

    fn put_account(&mut self, account: &Account) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO accounts VALUES (?, ?)", [&account.path, &json(account)?])
    }

    fn limit_changes(&mut self, account: &str) -> Result<Vec<LimitChange>> {
        self.all("SELECT state FROM limit_changes WHERE account = ? ORDER BY rowid", [account], |row| parsed(row, 0))
    }

    fn add_limit_change(&mut self, account: &str, change: &LimitChange) -> Result<()> {
        self.execute("INSERT INTO limit_changes VALUES (?, ?)", [account, &json(change)?])
    }

    fn purge(&mut self, run: RunKey) -> Result<()> {
        let tables =
            ["nodes", "large_outputs", "receipts", "replies", "logs", "transcripts", "mail", "blob_uses", "cache"];
        tables.iter().try_for_each(|table| self.execute(&format!("DELETE FROM {table} WHERE run = ?"), [run]))
    }

    fn drop_unused_blobs(&mut self) -> Result<Vec<Digest>> {
        self.all("DELETE FROM blobs WHERE digest NOT IN (SELECT digest FROM blob_uses) RETURNING digest", [], |row| {
            row.get(0).map(Digest)
        })
    }
}
