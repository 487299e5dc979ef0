//! The one engine, its pool and its linker.

use std::{num::NonZero, path::PathBuf, sync::Arc, thread};

use tokio::sync::Semaphore;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig,
    component::{HasSelf, Linker},
};

use crate::{bindings::Task, cache::Cache, request_line, state::State, ticker::Ticker};

/// What one component may be made of. Python's take one memory, three tables and twenty instances.
pub(crate) const MAX_MEMORIES: u32 = 16;
pub(crate) const MAX_TABLES: u32 = 64;
pub(crate) const MAX_INSTANCES: u32 = 512;
pub(crate) const MAX_TABLE_ELEMENTS: usize = 200_000;
/// A slot of the pool is a memory, a stack and this many tables.
pub(crate) const TABLES_PER_SLOT: u32 = 4;

/// More components wait to be compiled. Each may take gigabytes, and uses every core.
const MAX_COMPILERS: usize = 2;

pub(crate) fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// How a [`Sandbox`] is set up.
#[derive(Clone, Debug)]
pub struct SandboxOptions {
    /// Where compiled code is kept between processes.
    pub cache: Option<PathBuf>,
    /// A program that calls [`crate::serve_compiler`], to compile in a process with limits. Without one,
    /// this process compiles.
    pub compiler: Option<PathBuf>,
    /// How many guests can be alive at once. More wait their turn. Each slot reserves 4 GiB of
    /// address space, and no memory until it is used.
    pub slots: u32,
}

impl Default for SandboxOptions {
    fn default() -> Self {
        Self { cache: None, compiler: None, slots: 1024 }
    }
}

/// Why there can be no sandbox on this machine.
#[derive(Debug, thiserror::Error)]
#[error("cannot set up the sandbox: {0}")]
pub struct SandboxError(String);

/// Compiles and runs guests.
pub struct Sandbox {
    pub(crate) engine: Engine,
    pub(crate) linker: Linker<State>,
    pub(crate) cache: Option<Cache>,
    pub(crate) compiler: Option<PathBuf>,
    pub(crate) ticker: Arc<Ticker>,
    pub(crate) slots: Semaphore,
    /// A guest that has used up a time slice needs a place here for its next one. With one place a
    /// core, any number of spinning guests keep the others waiting for one slice at most.
    pub(crate) slow_lane: Semaphore,
    pub(crate) compilers: Semaphore,
    pooled: bool,
}

impl Sandbox {
    /// Reserves the pool. Where address space is limited it allocates each instance on demand instead,
    /// which is slower and as safe.
    pub fn new(options: SandboxOptions) -> Result<Self, SandboxError> {
        let failed = |error: wasmtime::Error| SandboxError(format!("{error:#}"));
        let slots = options.slots.max(MAX_MEMORIES);
        let pool = Engine::new(&pooled(slots));
        let (pooled, engine) = (pool.is_ok(), pool.or_else(|_| Engine::new(&on_demand())).map_err(failed)?);
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker).map_err(failed)?;
        wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker).map_err(failed)?;
        request_line::bound(&mut linker).map_err(failed)?;
        Task::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state).map_err(failed)?;
        Ok(Self {
            cache: options.cache.map(|folder| Cache::new(folder, &engine)),
            compiler: options.compiler,
            ticker: Ticker::start(&engine).map_err(|error| SandboxError(error.to_string()))?,
            slots: Semaphore::new(slots as usize),
            slow_lane: Semaphore::new(cores()),
            compilers: Semaphore::new(MAX_COMPILERS),
            engine,
            linker,
            pooled,
        })
    }

    /// Whether instances come from the pool.
    pub(crate) fn is_pooled(&self) -> bool {
        self.pooled
    }
}

/// Threads, garbage collection and the asynchronous component model are not even compiled in.
fn common() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_memory64(false).wasm_backtrace_max_frames(NonZero::new(12));
    config
}

/// The compiler's settings of a sandbox, without the reservation of its pool.
pub(crate) fn for_compiling(is_pooled: bool) -> Config {
    if is_pooled { common() } else { on_demand() }
}

fn pooled(slots: u32) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots).total_memories(slots).total_stacks(slots);
    pool.total_tables(slots.saturating_mul(TABLES_PER_SLOT)).total_core_instances(slots.saturating_mul(MAX_INSTANCES));
    pool.max_memories_per_component(MAX_MEMORIES).max_memories_per_module(MAX_MEMORIES);
    pool.max_tables_per_component(MAX_TABLES).max_tables_per_module(MAX_TABLES).table_elements(MAX_TABLE_ELEMENTS);
    pool.max_core_instances_per_component(MAX_INSTANCES)
        .max_core_instance_size(8 << 20)
        .max_component_instance_size(16 << 20);
    // Resetting the few pages that a guest touched is cheaper than faulting them in again.
    pool.linear_memory_keep_resident(2 << 20).table_keep_resident(256 << 10).pagemap_scan(Enabled::Auto);
    let mut config = common();
    config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
    config
}

fn on_demand() -> Config {
    let mut config = common();
    config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    config
}
