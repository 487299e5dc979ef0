//! Copying a SQLite ledger into an empty PostgreSQL one, all or nothing.

use super::{Connection, Postgres, lock_of, schema::number};
use crate::{
    Result,
    sql::{Sql, Value},
    sqlite::Sqlite,
};

/// Copies the columns of one table, in `order`, and returns how many rows it had.
macro_rules! copy {
    ($from:ident, $to:ident, $table:literal, [$first:literal $(, $column:literal)*], $places:literal, $order:literal) => {
        copy_rows::<{ [$first $(, $column)*].len() }>(
            $from,
            concat!("SELECT ", $first, $(", ", $column,)* " FROM ", $table, $order),
            $to,
            concat!("INSERT INTO ", $table, " (", $first, $(", ", $column,)* ") VALUES (", $places, ")"),
        )?
    };
}

/// Returns how many runs there were.
pub(crate) fn copy_from_sqlite(from: &mut Sqlite, store: &mut Postgres) -> Result<u64> {
    let address = store.address.clone();
    let to = store.connection()?;
    to.run_script(&format!("BEGIN; SELECT pg_advisory_xact_lock({})", lock_of(&address, None)))?;
    let rows = "SELECT (SELECT count(*) FROM runs) + (SELECT count(*) FROM accounts) + (SELECT count(*) FROM tokens) + (SELECT count(*) FROM uploads)";
    if number(to, rows, None)? > 0 {
        return Err(address.cannot_open("it is in use, and two ledgers cannot be merged: copy into an empty one"));
    }
    let runs = copy!(
        from,
        to,
        "runs",
        ["key", "account", "id", "workflow", "definition", "input", "epoch", "state", "work"],
        "?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9",
        ""
    );
    copy!(from, to, "nodes", ["run", "path", "state", "output", "large_output"], "?1, ?2, ?3, ?4, ?5", "");
    copy!(from, to, "large_outputs", ["run", "path", "output"], "?1, ?2, ?3", "");
    copy!(
        from,
        to,
        "charges",
        ["run", "number", "at", "task", "model", "source", "usage"],
        "?1, ?2, ?3, ?4, ?5, ?6, ?7",
        ""
    );
    copy!(from, to, "receipts", ["run", "path", "hash"], "?1, ?2, ?3", "");
    copy!(from, to, "holds", ["run", "ticket", "state"], "?1, ?2, ?3", "");
    copy!(
        from,
        to,
        "replies",
        ["run", "path", "ticket", "request", "status", "content_type", "body"],
        "?1, ?2, ?3, ?4, ?5, ?6, ?7",
        ""
    );
    copy!(
        from,
        to,
        "logs",
        ["run", "number", "at", "path", "attempt", "stream", "bytes"],
        "?1, ?2, ?3, ?4, ?5, ?6, ?7",
        ""
    );
    copy!(from, to, "transcripts", ["run", "conversation", "entry"], "?1, ?2, ?3", " ORDER BY number");
    copy!(from, to, "mail", ["run", "state"], "?1, ?2", " ORDER BY number");
    copy!(from, to, "blobs", ["digest", "bytes"], "?1, ?2", "");
    copy!(from, to, "blob_uses", ["run", "digest"], "?1, ?2", "");
    copy!(from, to, "cache", ["account", "key", "run", "at", "checksum", "output"], "?1, ?2, ?3, ?4, ?5, ?6", "");
    copy!(from, to, "accounts", ["path", "state"], "?1, ?2", "");
    copy!(from, to, "limit_changes", ["account", "state"], "?1, ?2", " ORDER BY rowid");
    copy!(from, to, "tokens", ["id", "account", "hash", "state"], "?1, ?2, ?3, ?4", "");
    copy!(from, to, "uploads", ["tenant", "sha256", "digest", "bytes", "at"], "?1, ?2, ?3, ?4, ?5", "");
    copy!(from, to, "queue", ["run", "tenant", "name", "taken", "takeovers", "no_cache"], "?1, ?2, ?3, ?4, ?5, ?6", "");
    to.run_script("SELECT setval(pg_get_serial_sequence('runs', 'key'), max(key)) FROM runs; COMMIT")?;
    Ok(runs)
}

fn copy_rows<const N: usize>(
    from: &mut Sqlite,
    select: &'static str,
    to: &mut Connection,
    insert: &'static str,
) -> Result<u64> {
    let mut count = 0;
    from.query(select, &[], &mut |row| {
        let mut values = [const { Value::Null }; N];
        for (column, value) in values.iter_mut().enumerate() {
            *value = row.value(column)?;
        }
        count += 1;
        // No row is written twice, so each can pass for another run's.
        to.insert_all(insert, count, [Ok(values)].into_iter())
    })?;
    to.send().map(|()| count as u64)
}
