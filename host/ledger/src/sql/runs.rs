//! The rows of runs and accounts.

use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use stipend_budget::{Usage, compact};
use stipend_workflow::{
    Account, Charge, Digest, Json, LogEntry, Mail, RunState, SavedHold, SavedNode, SavedReply, Ticket,
};

use super::{Head, Row, Sql, Tables, Value, values, within};
use crate::{ChargesOf, LedgerError, LimitChange, Result, RunFilter, RunKey, RunRow, Tx, store::ChargeVisitor};

/// An output up to this size stays on its node's page. SQLite reads the whole of a row to compare its key.
const INLINE_OUTPUT_BYTES: usize = 600;

macro_rules! select_runs {
    ($($rest:expr),*) => {
        concat!("SELECT key, account, id, workflow, definition, input, /* if alive */ owner, epoch, state, work FROM runs ", $($rest),*)
    };
}

pub(super) use select_runs;

/// The runs before the key `?2` whose state is like `?3`, newest first, at most `?4`.
macro_rules! page {
    () => {
        " AND key < ?2 AND (?3 = '' OR state LIKE ?3) ORDER BY key DESC LIMIT ?4"
    };
}

macro_rules! select_charges {
    ($filter:expr) => {
        concat!("SELECT account, id, at, task, model, source, usage FROM runs CROSS JOIN charges WHERE run = key AND at >= ?2 AND at < ?3 AND ", $filter)
    };
}

#[derive(serde::Serialize, serde::Deserialize)]
struct Compact(#[serde(with = "compact")] Usage);

pub(super) fn run_row(row: &dyn Row) -> Result<RunRow> {
    Ok(RunRow {
        key: row.int(0)?,
        account: row.text(1)?.into(),
        id: row.text(2)?.into(),
        workflow: row.text(3)?.into(),
        definition: row.optional(4, <dyn Row>::digest)?,
        input: row.digest(5)?,
        owner: row.optional(6, <dyn Row>::int)?,
        epoch: row.int(7)?,
        state: row.parsed(8)?,
        work: row.digest(9)?,
    })
}

impl<S: Sql> Tables<'_, S> {
    /// Takes the numbers of the next `count` charges or log entries of a run.
    fn numbers(&mut self, run: RunKey, last: fn(&mut Head) -> &mut i64, count: usize) -> Result<Range<i64>> {
        let last = last(self.head(run)?.ok_or_else(|| LedgerError::Damaged(format!("there is no run {run}")))?);
        let first = std::mem::replace(last, *last + count as i64) + 1;
        Ok(first..*last + 1)
    }
}

impl<S: Sql> Tx for Tables<'_, S> {
    fn run(&mut self, key: RunKey) -> Result<Option<RunRow>> {
        self.one(select_runs!("WHERE key = ?1"), &values![key], run_row)
    }

    fn find_run(&mut self, account: &str, id: &str) -> Result<Option<RunRow>> {
        self.one(select_runs!("WHERE account = ?1 AND id = ?2"), &values![account, id], run_row)
    }

    fn latest_run(&mut self, account: &str, workflow: &str, work: Digest) -> Result<Option<RunRow>> {
        let sql = select_runs!("WHERE account = ?1 AND workflow = ?2 AND work = ?3 ORDER BY key DESC LIMIT 1");
        self.one(sql, &values![account, workflow, &work], run_row)
    }

    fn runs(&mut self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let state = filter.status.map(|status| format!(r#"{{"status":"{status}"%"#)).unwrap_or_default();
        let (before, limit) = (filter.before.unwrap_or(RunKey::MAX), filter.limit as u64);
        let page = |account| values![account, before, &state, limit];
        if filter.account.is_empty() {
            return self.all(select_runs!("WHERE ?1 = ''", page!()), &page(""), run_row);
        }
        // One index walk for each account, since one over them all would have to sort every run.
        let (accounts, mut keys) = (self.accounts(&filter.account)?, Vec::<RunKey>::new());
        for account in &accounts {
            let sql = concat!("SELECT key FROM runs WHERE account = ?1", page!());
            keys.extend(self.all(sql, &page(&account.path), |row| row.int::<RunKey>(0))?);
        }
        keys.sort_unstable_by_key(|&key| std::cmp::Reverse(key));
        keys.into_iter().take(filter.limit).filter_map(|key| self.run(key).transpose()).collect()
    }

    fn add_run(&mut self, row: &RunRow) -> Result<RunKey> {
        let RunRow { account, id, workflow, definition, input, owner, epoch, state, work, .. } = row;
        let sql = "INSERT INTO runs (account, id, workflow, definition, input, owner, epoch, state, work) \
                   VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9) RETURNING key";
        let params =
            values![account, id, workflow, definition.as_ref(), input, *owner, *epoch, Value::json(state)?, work];
        let key = self.one(sql, &params, |row| row.int(0))?;
        let key = key.ok_or_else(|| LedgerError::Storage("a new run got no key".to_owned()))?;
        self.heads.insert(key, Head { epoch: *epoch, ..Head::default() });
        Ok(key)
    }

    fn put_run(&mut self, row: &RunRow) -> Result<()> {
        self.heads.entry(row.key).and_modify(|head| head.epoch = row.epoch);
        let params = values![row.definition.as_ref(), row.owner, row.epoch, Value::json(&row.state)?, row.key];
        self.sql.execute("UPDATE runs SET definition = ?1, owner = ?2, epoch = ?3, state = ?4 WHERE key = ?5", &params)
    }

    fn epoch(&mut self, run: RunKey) -> Result<Option<i64>> {
        Ok(self.head(run)?.map(|head| head.epoch))
    }

    fn put_state(&mut self, run: RunKey, state: RunState) -> Result<()> {
        self.sql.execute("UPDATE runs SET state = ?1 WHERE key = ?2", &values![Value::json(&state)?, run])
    }

    fn release(&mut self, run: RunKey, epoch: i64) -> Result<()> {
        self.sql.execute("UPDATE runs SET owner = NULL WHERE key = ?1 AND epoch = ?2", &values![run, epoch])
    }

    fn nodes(&mut self, run: RunKey) -> Result<Vec<SavedNode>> {
        let sql = "SELECT path, state, CASE WHEN large_output IS NULL THEN output ELSE \
                   (SELECT large.output FROM large_outputs large WHERE large.run = ?1 AND large.path = nodes.path) END \
                   FROM nodes WHERE run = ?1";
        self.all(sql, &values![run], |row| {
            Ok(SavedNode {
                path: row.text(0)?.into(),
                state: row.parsed(1)?,
                output: row.optional(2, <dyn Row>::parsed)?,
            })
        })
    }

    fn put_nodes(&mut self, run: RunKey, nodes: Vec<SavedNode>) -> Result<()> {
        let is_large = |output: &&Json| output.as_str().len() > INLINE_OUTPUT_BYTES;
        for (node, output) in nodes.iter().filter_map(|node| Some((node, node.output.as_ref().filter(is_large)?))) {
            let sql = "INSERT INTO large_outputs (run, path, output) VALUES (?1, ?2, ?3) \
                       ON CONFLICT (run, path) DO UPDATE SET output = excluded.output";
            self.sql.execute(sql, &values![run, &*node.path, output.as_str()])?;
        }
        let rows = nodes.iter().map(|SavedNode { path, state, output }| {
            let large = output.as_ref().filter(is_large).map(|_| 1_i64);
            Ok(values![
                run,
                &**path,
                Value::json(state)?,
                output.as_ref().filter(|_| large.is_none()).map(Json::as_str),
                large
            ])
        });
        let sql = "INSERT INTO nodes VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (run, path) \
                   DO UPDATE SET state = excluded.state, output = excluded.output, large_output = excluded.large_output";
        self.sql.insert_all(sql, run, rows)
    }

    fn receipts(&mut self, run: RunKey) -> Result<Vec<(Arc<str>, u128)>> {
        self.all("SELECT path, hash FROM receipts WHERE run = ?1", &values![run], |row| {
            Ok((row.text(0)?.into(), u128::from_le_bytes(row.array(1)?)))
        })
    }

    fn add_receipts(&mut self, run: RunKey, receipts: Vec<(Arc<str>, u128)>) -> Result<()> {
        let hash = |hash: u128| Value::Bytes(hash.to_le_bytes().to_vec().into());
        let rows = receipts.iter().map(|(path, receipt)| Ok(values![run, &**path, hash(*receipt)]));
        self.sql.insert_all("INSERT INTO receipts VALUES (?1, ?2, ?3)", run, rows)
    }

    fn holds(&mut self, run: RunKey) -> Result<Vec<(Ticket, SavedHold)>> {
        self.all("SELECT ticket, state FROM holds WHERE run = ?1", &values![run], |row| {
            Ok((row.int(0)?, row.parsed(1)?))
        })
    }

    fn put_hold(&mut self, run: RunKey, ticket: Ticket, hold: Option<SavedHold>) -> Result<()> {
        match hold {
            Some(hold) => {
                self.sql.execute("INSERT INTO holds VALUES (?1, ?2, ?3)", &values![run, ticket, Value::json(&hold)?])
            }
            None => self.sql.execute("DELETE FROM holds WHERE run = ?1 AND ticket = ?2", &values![run, ticket]),
        }
    }

    fn runs_with_holds(&mut self, account: &str) -> Result<Vec<RunRow>> {
        let sql = select_runs!("WHERE key IN (SELECT run FROM holds) AND (?1 = '' OR ", within!(), ")");
        self.all(sql, &values![account], run_row)
    }

    fn add_charges(&mut self, run: RunKey, at: Timestamp, charges: Vec<Charge>) -> Result<()> {
        let numbers = self.numbers(run, |head| &mut head.last_charge, charges.len())?;
        let rows = charges.iter().zip(numbers).map(|(Charge { task, model, source, usage }, number)| {
            Ok(values![run, number, at, &**task, &**model, source.name(), Value::json(&Compact(*usage))?])
        });
        self.sql.insert_all("INSERT INTO charges VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", run, rows)
    }

    fn charges(&mut self, of: ChargesOf<'_>, during: Range<Timestamp>, visit: &mut ChargeVisitor<'_>) -> Result<()> {
        let (sql, subject) = match of {
            ChargesOf::Run(run) => (select_charges!("key = ?1"), Value::from(run)),
            ChargesOf::Account(path @ "") => (select_charges!("?1 = ''"), path.into()),
            ChargesOf::Account(path) => (select_charges!(within!()), path.into()),
        };
        self.sql.query(sql, &values![subject, during.start, during.end], &mut |row| {
            let Compact(usage) = row.parsed(6)?;
            let charge = Charge { task: row.text(3)?.into(), model: row.text(4)?.into(), source: row.named(5)?, usage };
            visit(&row.text(0)?, &row.text(1)?, row.moment(2)?, &charge);
            Ok(())
        })
    }

    fn reply_keys(&mut self, run: RunKey, path: &str) -> Result<Vec<(Ticket, Digest)>> {
        let sql = "SELECT ticket, request FROM replies WHERE run = ?1 AND path = ?2 ORDER BY ticket";
        self.all(sql, &values![run, path], |row| Ok((row.int(0)?, row.digest(1)?)))
    }

    fn reply(&mut self, run: RunKey, path: &str, ticket: Ticket) -> Result<Option<SavedReply>> {
        let sql =
            "SELECT request, status, content_type, body FROM replies WHERE run = ?1 AND path = ?2 AND ticket = ?3";
        self.one(sql, &values![run, path, ticket], |row| {
            let (content_type, body) = (row.text(2)?.into(), row.bytes(3)?.into());
            Ok(SavedReply { key: row.digest(0)?, status: row.int(1)?, content_type, body })
        })
    }

    fn add_reply(&mut self, run: RunKey, path: Arc<str>, ticket: Ticket, reply: SavedReply) -> Result<()> {
        let params =
            values![run, &*path, ticket, &reply.key, i64::from(reply.status), &reply.content_type, &reply.body[..]];
        self.sql.execute("INSERT INTO replies VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", &params)
    }

    fn drop_replies(&mut self, run: RunKey, path: &str) -> Result<()> {
        self.sql.execute("DELETE FROM replies WHERE run = ?1 AND path = ?2", &values![run, path])
    }

    fn add_logs(&mut self, run: RunKey, at: Timestamp, entries: Vec<LogEntry>) -> Result<()> {
        let numbers = self.numbers(run, |head| &mut head.last_log, entries.len())?;
        let rows = entries.iter().zip(numbers).map(|(LogEntry { path, attempt, stream, bytes }, number)| {
            Ok(values![run, number, at, &**path, i64::from(*attempt), stream.name(), &bytes[..]])
        });
        self.sql.insert_all("INSERT INTO logs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)", run, rows)
    }

    fn logs(&mut self, run: RunKey, after: i64, limit: usize) -> Result<Vec<(i64, Timestamp, LogEntry)>> {
        let sql = "SELECT number, at, path, attempt, stream, bytes FROM logs WHERE run = ?1 AND number > ?2 ORDER BY number LIMIT ?3";
        self.all(sql, &values![run, after, limit as u64], |row| {
            let (path, bytes) = (row.text(2)?.into(), row.bytes(5)?.into());
            Ok((row.int(0)?, row.moment(1)?, LogEntry { path, attempt: row.int(3)?, stream: row.named(4)?, bytes }))
        })
    }

    fn transcript(&mut self, run: RunKey, conversation: &str) -> Result<Vec<Json>> {
        let sql = "SELECT entry FROM transcripts WHERE run = ?1 AND conversation = ?2 ORDER BY number";
        self.all(sql, &values![run, conversation], |row| row.parsed(0))
    }

    fn add_to_transcript(&mut self, run: RunKey, conversation: Arc<str>, entry: Json) -> Result<()> {
        let sql = "INSERT INTO transcripts (run, conversation, entry) VALUES (?1, ?2, ?3)";
        self.sql.execute(sql, &values![run, &*conversation, entry.as_str()])
    }

    fn post(&mut self, run: RunKey, mail: &Mail) -> Result<()> {
        self.heads.entry(run).and_modify(|head| head.has_mail = true);
        self.sql.execute("INSERT INTO mail (run, state) VALUES (?1, ?2)", &values![run, Value::json(mail)?])
    }

    fn mail(&mut self, run: RunKey) -> Result<Vec<Mail>> {
        match self.head(run)? {
            Some(Head { has_mail: true, .. }) => {
                self.all("SELECT state FROM mail WHERE run = ?1 ORDER BY number", &values![run], |row| row.parsed(0))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn clear_mail(&mut self, run: RunKey) -> Result<()> {
        self.sql.execute("DELETE FROM mail WHERE run = ?1", &values![run])
    }

    fn blob(&mut self, digest: Digest) -> Result<Option<Arc<Vec<u8>>>> {
        if let Some(bytes) = self.blobs.get(&digest) {
            return Ok(Some(bytes.clone()));
        }
        self.one("SELECT bytes FROM blobs WHERE digest = ?1", &values![&digest], |row| {
            Ok(Arc::new(row.bytes(0)?.into()))
        })
    }

    fn put_blob(&mut self, digest: Digest, bytes: &Arc<Vec<u8>>) -> Result<()> {
        self.blobs.insert(digest, bytes.clone());
        Ok(())
    }

    fn use_blobs(&mut self, run: RunKey, digests: &[Digest]) -> Result<()> {
        let rows = digests.iter().map(|digest| Ok(values![run, digest]));
        self.sql.insert_all("INSERT INTO blob_uses VALUES (?1, ?2) ON CONFLICT DO NOTHING", run, rows)
    }

    fn cached(&mut self, account: &str, key: Digest) -> Result<Option<(Timestamp, Json)>> {
        let sql = "SELECT at, checksum, output FROM cache WHERE account = ?1 AND key = ?2";
        let entry = self.one(sql, &values![account, &key], |row| {
            let is_intact = |output: &Json| row.digest(1).is_ok_and(|sum| sum == Digest::of(output.as_str()));
            Ok(row.moment(0).ok().zip(row.parsed(2).ok().filter(is_intact)))
        });
        Ok(entry?.flatten())
    }

    fn put_cached(&mut self, account: &str, key: Digest, run: RunKey, at: Timestamp, output: Json) -> Result<()> {
        let sql = "INSERT INTO cache VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (account, key) \
                   DO UPDATE SET run = excluded.run, at = excluded.at, checksum = excluded.checksum, output = excluded.output";
        self.sql.execute(sql, &values![account, &key, run, at, &Digest::of(output.as_str()), output.as_str()])
    }

    fn account(&mut self, path: &str) -> Result<Option<Account>> {
        if let Some((known, _)) = self.accounts.get(path) {
            return Ok(known.clone());
        }
        let account = self.one("SELECT state FROM accounts WHERE path = ?1", &values![path], |row| row.parsed(0))?;
        self.accounts.insert(path.to_owned(), (account.clone(), false));
        Ok(account)
    }

    fn accounts(&mut self, within: &str) -> Result<Vec<Account>> {
        self.write_accounts()?;
        let sql = match within {
            "" => "SELECT state FROM accounts WHERE ?1 = '' ORDER BY path",
            _ => concat!(
                "SELECT state FROM (SELECT path AS account, state FROM accounts) known WHERE ",
                within!(),
                " ORDER BY account"
            ),
        };
        self.all(sql, &values![within], |row| row.parsed(0))
    }

    fn put_account(&mut self, account: Account) -> Result<()> {
        self.accounts.insert(account.path.clone(), (Some(account), true));
        Ok(())
    }

    fn limit_changes(&mut self, account: &str) -> Result<Vec<LimitChange>> {
        self.all("SELECT state FROM limit_changes WHERE account = ?1 ORDER BY rowid", &values![account], |row| {
            row.parsed(0)
        })
    }

    fn add_limit_change(&mut self, account: &str, change: &LimitChange) -> Result<()> {
        self.sql.execute(
            "INSERT INTO limit_changes (account, state) VALUES (?1, ?2)",
            &values![account, Value::json(change)?],
        )
    }

    fn purge(&mut self, run: RunKey) -> Result<()> {
        macro_rules! delete_from {
            ($($table:literal),*) => { [$(concat!("DELETE FROM ", $table, " WHERE run = ?1")),*] };
        }
        // A query, so that no row of the run is still on its way.
        self.run(run)?;
        delete_from!(
            "nodes",
            "large_outputs",
            "receipts",
            "replies",
            "logs",
            "transcripts",
            "mail",
            "blob_uses",
            "cache"
        )
        .into_iter()
        .try_for_each(|sql| self.sql.execute(sql, &values![run]))
    }

    fn drop_unused_blobs(&mut self) -> Result<Vec<Digest>> {
        self.write_kept()?;
        let sql = "DELETE FROM blobs WHERE digest IN \
                   (SELECT digest FROM blobs EXCEPT SELECT digest FROM blob_uses EXCEPT SELECT digest FROM uploads) RETURNING digest";
        self.all(sql, &[], |row| row.digest(0))
    }
}
