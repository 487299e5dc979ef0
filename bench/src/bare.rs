//! The floors: wasmtime and SQLite with nothing of stipend around them.

use std::{path::Path, sync::Arc, time::Instant};

use anyhow::{Result, anyhow, ensure};
use rusqlite::Connection;
use tokio::sync::Notify;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig, Store,
    component::{Component, HasSelf, Linker, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtxView, WasiHttpView};

use self::bindings::{
    Task, TaskPre,
    stipend::task::{budget, context},
};
use crate::{fsyncs, rig::timed};

mod bindings {
    wasmtime::component::bindgen!({ path: "wit", world: "task", exports: { default: async } });
}

/// A linked guest on an engine with wasmtime's fastest settings that can still interrupt it.
#[derive(Clone)]
pub(crate) struct Guest {
    task: TaskPre<State>,
    /// Told when an instance calls `progress`.
    pub(crate) progressed: Arc<Notify>,
}

impl Guest {
    pub(crate) fn load(file: &Path) -> Result<Self> {
        Ok(Self { task: Self::link(file).map_err(plain)?, progressed: Arc::default() })
    }

    fn link(file: &Path) -> wasmtime::Result<TaskPre<State>> {
        let mut pool = PoolingAllocationConfig::new();
        pool.table_elements(200_000).max_core_instance_size(8 << 20);
        pool.linear_memory_keep_resident(2 << 20).table_keep_resident(256 << 10).pagemap_scan(Enabled::Auto);
        let mut config = Config::new();
        config.epoch_interruption(true).allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
        Task::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        TaskPre::new(linker.instantiate_pre(&Component::from_file(&engine, file)?)?)
    }

    /// Calls a fresh instance, and returns its output with the output tokens that it reported.
    pub(crate) async fn call(&self, input: &str) -> Result<(String, u64)> {
        let (wasi, table, progressed) = (WasiCtx::builder().build(), ResourceTable::new(), self.progressed.clone());
        let mut store = Store::new(self.task.engine(), State { wasi, table, progressed, reported: 0 });
        store.set_epoch_deadline(1);
        let task = self.task.instantiate_async(&mut store).await.map_err(plain)?;
        let output = task.stipend_task_handler().call_run(&mut store, input).await.map_err(plain)?;
        Ok((output.map_err(|failure| anyhow!(failure.message))?, store.data().reported))
    }

    /// The seconds of each of `count` calls that must return `output`.
    pub(crate) async fn repeat(self, count: usize, input: &str, output: &str) -> Result<f64> {
        let began = Instant::now();
        for _ in 0..count {
            ensure!(self.call(input).await?.0 == output, "the bare guest returned something else");
        }
        Ok(began.elapsed().as_secs_f64() / count as f64)
    }

    /// Makes every running instance trap.
    pub(crate) fn interrupt(&self) {
        self.task.engine().increment_epoch();
    }
}

fn plain(error: wasmtime::Error) -> anyhow::Error {
    anyhow!("{error:#}")
}

struct State {
    wasi: WasiCtx,
    table: ResourceTable,
    progressed: Arc<Notify>,
    reported: u64,
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        unreachable!("the puppet imports `wasi:http`, but no floor tells it to send a request")
    }
}

impl budget::Host for State {
    fn report_usage(&mut self, usage: budget::Usage) {
        self.reported += usage.output;
    }

    fn report_usage_once(&mut self, _: String, usage: budget::Usage) -> bool {
        self.report_usage(usage);
        true
    }

    fn remaining(&mut self, _: budget::Dimension) -> Option<u64> {
        None
    }
}

impl context::Host for State {
    fn run_id(&mut self) -> String {
        String::new()
    }

    fn task_key(&mut self) -> String {
        String::new()
    }

    fn attempt(&mut self) -> u32 {
        1
    }

    fn idempotency_key(&mut self) -> String {
        String::new()
    }

    fn output_of(&mut self, _: String) -> Option<String> {
        None
    }

    fn feedback(&mut self) -> Option<String> {
        None
    }

    fn progress(&mut self, _: String) {
        self.progressed.notify_one();
    }
}

/// A database with the ledger's pragmas and one table.
pub(crate) struct Database(Connection);

impl Database {
    pub(crate) fn create(file: &Path) -> Result<Self> {
        let connection = Connection::open(file)?;
        connection.execute_batch(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = FAST;
             PRAGMA journal_size_limit = 16777216; PRAGMA journal_mode = WAL;
             CREATE TABLE rows (number INTEGER PRIMARY KEY, state TEXT NOT NULL) STRICT",
        )?;
        Ok(Self(connection))
    }

    /// The seconds and the fsyncs of each of `count` commits of one small row.
    pub(crate) fn commit(&self, count: usize) -> Result<(f64, f64)> {
        let mut insert = self.0.prepare("INSERT INTO rows VALUES (NULL, 'done')")?;
        let commits = || (0..count).try_for_each(|_| insert.execute([]).map(drop));
        let (fsyncs, (seconds, inserted)) = fsyncs::during(|| timed(commits));
        inserted?;
        ensure!(fsyncs >= count as f64, "only {fsyncs} fsyncs were counted for {count} commits");
        Ok((seconds / count as f64, fsyncs / count as f64))
    }
}
