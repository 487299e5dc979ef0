//! Making and upgrading the tables.

use super::{Address, Connection, lock_of};
use crate::{
    FORMAT_VERSION, LedgerError, Result,
    sql::{Sql, values},
};

/// Each brings a ledger to the format beside it, which is numbered as SQLite's is. A released one never changes.
const MIGRATIONS: [(u32, &str); 2] = [(2, include_str!("runs.sql")), (3, include_str!("hosting.sql"))];
const _: () = assert!(MIGRATIONS[MIGRATIONS.len() - 1].0 == FORMAT_VERSION, "PostgreSQL needs the new format too");

pub(super) fn prepare(connection: &mut Connection, address: &Address, may_upgrade: bool) -> Result<()> {
    match format(connection, address)? {
        FORMAT_VERSION => return Ok(()),
        found @ 1.. if !may_upgrade => return Err(LedgerError::Older { path: address.path(), found }),
        _ => {}
    }
    connection.run_script(&format!("BEGIN; SELECT pg_advisory_xact_lock({})", lock_of(address, None)))?;
    let found = format(connection, address)?;
    if found == 0 {
        // Asking for one that exists would take a privilege that its user need not have.
        if number(connection, "SELECT count(*) FROM pg_namespace WHERE nspname = ?1::text", Some(address))? == 0 {
            connection.run_script(&format!("CREATE SCHEMA \"{}\"", address.schema))?;
        }
        connection.run_script("CREATE TABLE stipend_format AS SELECT 0::bigint AS version")?;
    }
    for (_, migration) in MIGRATIONS.into_iter().filter(|&(format, _)| format > found) {
        connection.run_script(migration)?;
    }
    connection.run_script(&format!("UPDATE stipend_format SET version = {FORMAT_VERSION}; COMMIT"))
}

/// The schema's format: 0 if it is missing or empty.
fn format(connection: &mut Connection, address: &Address) -> Result<u32> {
    let tables = "SELECT CASE WHEN bool_or(tablename = 'stipend_format') THEN -1 ELSE count(*) END FROM pg_tables WHERE schemaname = ?1::text";
    match number(connection, tables, Some(address))? {
        0 => Ok(0),
        1.. => Err(LedgerError::Foreign(address.path().join(&address.schema))),
        _ => match number(connection, "SELECT version FROM stipend_format", None)? as u32 {
            known @ ..=FORMAT_VERSION => Ok(known),
            found => Err(LedgerError::Newer { path: address.path(), found }),
        },
    }
}

/// The one number that a query gives, about the schema of `address` if it takes one.
pub(super) fn number(connection: &mut Connection, sql: &'static str, address: Option<&Address>) -> Result<i64> {
    let (mut found, schema) = (0, address.map(|address| values![&address.schema]));
    connection
        .query(sql, schema.as_ref().map_or(&[], |schema| schema), &mut |row| row.int(0).map(|number| found = number))?;
    Ok(found)
}
