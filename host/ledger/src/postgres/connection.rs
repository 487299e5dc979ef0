//! One connection, used from a blocking thread. Writes wait, and travel with the next query or the commit.

use std::{
    collections::{HashMap, HashSet},
    error::Error,
    mem,
    pin::pin,
};

use bytes::BytesMut;
use futures_util::{
    TryStreamExt,
    future::{MaybeDone, maybe_done, poll_fn},
};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{
    Client, NoTls, Statement,
    types::{FromSql, IsNull, ToSql, Type, to_sql_checked},
};

use super::Address;
use crate::{
    LedgerError, OwnerId, Result, RunKey,
    sql::{Row, Sql, Value},
};

/// More than this is sent without waiting for a query. A message may be at most 1 GiB.
const MAX_UNSENT_BYTES: usize = 16 << 20;

type Column = Vec<Value<'static>>;

pub(crate) struct Connection {
    client: Client,
    /// Runs the connection's task, but only while this thread waits for an answer.
    runtime: OwnRuntime,
    owner: OwnerId,
    /// By their text, and whether they take a list for each parameter.
    prepared: HashMap<(&'static str, bool), Statement>,
    unsent: Vec<(Statement, Vec<Value<'static>>)>,
    /// For each `INSERT`, its rows by column, and the runs that they belong to.
    batches: HashMap<&'static str, (Vec<Column>, HashSet<RunKey>)>,
    unsent_bytes: usize,
}

/// Can be dropped inside another runtime.
struct OwnRuntime(Option<Runtime>);

impl OwnRuntime {
    fn wait<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("it is only taken when dropped").block_on(work)
    }
}

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl Connection {
    pub(super) fn open(address: &Address, owner: OwnerId) -> Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build().map_err(|error| address.cannot_open(error))?;
        let runtime = OwnRuntime(Some(runtime));
        let client = runtime.wait(async {
            Ok::<_, tokio_postgres::Error>(match address.tls.clone() {
                Some(tls) => {
                    address.config.connect(tls).await.map(|(client, task)| (client, drop(tokio::spawn(task))))?.0
                }
                None => address.config.connect(NoTls).await.map(|(client, task)| (client, drop(tokio::spawn(task))))?.0,
            })
        })?;
        let (prepared, unsent, batches) = Default::default();
        let mut connection = Self { client, runtime, owner, prepared, unsent, batches, unsent_bytes: 0 };
        // Plans are made once, perhaps while the tables are still empty, and must not take them to stay so.
        connection.run_script(&format!(
            "SET search_path = \"{}\"; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; \
             SET enable_bitmapscan = off; SET jit = off; SET client_min_messages = error; SET statement_timeout = 0; \
             SET lock_timeout = 0; SET tcp_user_timeout = {}; \
             SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'",
            address.schema,
            address.lease.as_millis()
        ))?;
        Ok(connection)
    }

    /// Runs statements that take no parameters.
    pub(super) fn run_script(&mut self, sql: &str) -> Result<()> {
        self.send()?;
        Ok(self.runtime.wait(self.client.batch_execute(sql))?)
    }

    pub(super) fn commit(&mut self) -> Result<()> {
        // Should a write fail, the server takes this for a rollback.
        self.queue_batches()?;
        self.execute("COMMIT", &[])?;
        self.send()
    }

    fn statement(&mut self, sql: &'static str, takes_lists: bool) -> Result<Statement> {
        if let Some(statement) = self.prepared.get(&(sql, takes_lists)) {
            return Ok(statement.clone());
        }
        // An owner holds the lock of its number for as long as its session lasts.
        let alive =
            format!("CASE WHEN owner = {} OR NOT pg_try_advisory_xact_lock_shared(owner) THEN owner END", self.owner);
        let mut text = sql.replace('?', "$").replace("/* if alive */ owner", &alive);
        if let (true, Some((head, (_, tail)))) =
            (takes_lists, text.split_once("VALUES (").and_then(|(head, rest)| Some((head, rest.split_once(')')?))))
        {
            let one_row = self.statement(sql, false)?;
            let lists = one_row.params().iter().zip(1..).map(|(kind, number)| format!("${number}::{}[]", kind.name()));
            text = format!("{head}SELECT * FROM unnest({}){tail}", lists.collect::<Vec<_>>().join(", "));
        }
        let statement = self.runtime.wait(self.client.prepare(&text))?;
        Ok(self.prepared.entry((sql, takes_lists)).or_insert(statement).clone())
    }

    fn queue_batches(&mut self) -> Result<()> {
        for (sql, (columns, _)) in mem::take(&mut self.batches) {
            let statement = self.statement(sql, true)?;
            self.unsent.push((statement, columns.into_iter().map(Value::List).collect()));
        }
        Ok(())
    }

    /// Sends the waiting writes and then `last`, all before it waits for the first answer.
    fn send_with<T>(&mut self, last: impl AsyncFnOnce(&Client) -> Result<T>) -> Result<T> {
        self.queue_batches()?;
        let (unsent, client) = (mem::take(&mut self.unsent), &self.client);
        self.unsent_bytes = 0;
        self.runtime.wait(async {
            let mut writes: Vec<_> = unsent
                .iter()
                .map(|(statement, params)| Box::pin(maybe_done(client.execute_raw(statement, params))))
                .collect();
            let mut last = pin!(maybe_done(last(client)));
            // A request is sent when it is first polled.
            poll_fn(|context| {
                for write in &mut writes {
                    let _ = write.as_mut().poll(context);
                }
                let _ = last.as_mut().poll(context);
                std::task::Poll::Ready(())
            })
            .await;
            for write in &mut writes {
                write.as_mut().await;
                MaybeDone::take_output(write.as_mut()).transpose()?;
            }
            last.as_mut().await;
            last.take_output().expect("it has been awaited")
        })
    }

    pub(super) fn send(&mut self) -> Result<()> {
        self.send_with(async |_| Ok(()))
    }

    fn send_if_large(&mut self) -> Result<()> {
        if self.unsent_bytes > MAX_UNSENT_BYTES { self.send() } else { Ok(()) }
    }
}

impl Sql for Connection {
    fn execute(&mut self, sql: &'static str, params: &[Value<'_>]) -> Result<()> {
        let statement = self.statement(sql, false)?;
        self.unsent_bytes += params.iter().map(Value::size).sum::<usize>();
        self.unsent.push((statement, params.iter().cloned().map(Value::into_owned).collect()));
        self.send_if_large()
    }

    fn insert_all<'a, const N: usize>(
        &mut self,
        sql: &'static str,
        run: RunKey,
        rows: impl Iterator<Item = Result<[Value<'a>; N]>>,
    ) -> Result<()> {
        // One statement cannot change a row twice.
        if self.batches.get(sql).is_some_and(|(_, runs)| runs.contains(&run)) {
            self.queue_batches()?;
        }
        for row in rows {
            let (columns, runs) = self.batches.entry(sql).or_insert_with(|| (vec![Vec::new(); N], HashSet::new()));
            runs.insert(run);
            for (column, value) in columns.iter_mut().zip(row?) {
                self.unsent_bytes += value.size();
                column.push(value.into_owned());
            }
            self.send_if_large()?;
        }
        Ok(())
    }

    fn query(
        &mut self,
        sql: &'static str,
        params: &[Value<'_>],
        visit: &mut dyn FnMut(&dyn Row) -> Result<()>,
    ) -> Result<()> {
        let statement = self.statement(sql, false)?;
        self.send_with(async |client| {
            let mut rows = pin!(client.query_raw(&statement, params).await?);
            while let Some(row) = rows.try_next().await? {
                visit(&row)?;
            }
            Ok(())
        })
    }
}

type Converted<T> = std::result::Result<T, Box<dyn Error + Sync + Send>>;

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Converted<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(kind, out),
            Self::List(values) => values.to_sql_checked(kind, out),
            // Guests choose the names of models, and a NUL would fail every job of the transaction.
            Self::Text(text) if text.contains('\0') => text.replace('\0', "\u{fffd}").to_sql_checked(kind, out),
            Self::Text(text) => text.to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Converted<Self> {
        Ok(match *kind {
            Type::INT8 => Self::Int(i64::from_sql(kind, raw)?),
            Type::BYTEA => Self::Bytes(raw.into()),
            _ => Self::Text(str::from_utf8(raw)?.into()),
        })
    }

    fn from_sql_null(_: &Type) -> Converted<Self> {
        Ok(Self::Null)
    }

    fn accepts(kind: &Type) -> bool {
        matches!(*kind, Type::INT8 | Type::BYTEA | Type::TEXT)
    }
}

impl Row for tokio_postgres::Row {
    fn value(&self, column: usize) -> Result<Value<'_>> {
        self.try_get(column).map_err(|error| LedgerError::Damaged(error.to_string()))
    }
}
