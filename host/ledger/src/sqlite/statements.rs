//! Running statements on SQLite.

use rusqlite::{
    ToSql, params_from_iter,
    types::{Assign, ValueRef},
};

use super::Sqlite;
use crate::{
    LedgerError, Result, RunKey,
    sql::{Row, Sql, Value},
};

impl Sql for Sqlite {
    fn execute(&mut self, sql: &'static str, params: &[Value<'_>]) -> Result<()> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(params)).map(drop)?)
    }

    fn insert_all<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        _: RunKey,
        rows: impl Iterator<Item = Result<[Value<'a>; N]>>,
    ) -> Result<()> {
        let mut rows = rows.peekable();
        let Some(mut insert) = rows.peek().map(|_| self.connection.prepare_cached(sql)).transpose()? else {
            return Ok(());
        };
        rows.try_for_each(|row| Ok(insert.execute(params_from_iter(row?)).map(drop)?))
    }

    fn query(
        &mut self,
        sql: &'static str,
        params: &[Value<'_>],
        visit: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params_from_iter(params))?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Null => ValueRef::Null,
            Self::Int(number) => ValueRef::Integer(*number),
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
            Self::Bytes(bytes) => ValueRef::Blob(bytes),
            Self::List(_) => return Err(rusqlite::Error::InvalidQuery),
        }
        .to_sql(parameter)
    }
}

impl Row for rusqlite::Row<'_> {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        let damaged = |cause: &dyn std::fmt::Display| LedgerError::Damaged(format!("column {column}: {cause}"));
        Ok(match self.get_ref(column)? {
            ValueRef::Null => Value::Null,
            ValueRef::Integer(number) => Value::Int(number),
            ValueRef::Text(text) => str::from_utf8(text).map_err(|error| damaged(&error))?.into(),
            ValueRef::Blob(bytes) => bytes.into(),
            ValueRef::Real(number) => return Err(damaged(&number)),
        })
    }
}
