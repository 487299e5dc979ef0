//! What the host keeps for one instance, and the bounds on what a guest can make it allocate.

use std::sync::Arc;

use wasmtime::{Store, component::ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::{Call, Interrupt, Outside, Sandbox, http::Egress, limiter::Limiter};

/// Of streams, requests, header sets and the like. Times [`MAX_HEADER_BYTES`], this is 128 MiB.
const MAX_HANDLES: usize = 4096;
const MAX_HEADER_BYTES: usize = 32 << 10;
const MAX_RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct State {
    pub(crate) outside: Arc<dyn Outside>,
    pub(crate) interrupt: Interrupt,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    egress: Egress,
    table: ResourceTable,
    limiter: Limiter,
}

impl Sandbox {
    /// `wasi` has no files, sockets or host environment, because nothing here gives it any.
    pub(crate) fn store(&self, call: &Call<'_>, wasi: &mut WasiCtxBuilder) -> Store<State> {
        wasi.allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(MAX_RANDOM_BYTES)
            .envs(call.environment);
        let (mut http, mut table) = (WasiHttpCtx::new(), ResourceTable::new());
        http.set_field_size_limit(MAX_HEADER_BYTES);
        table.set_max_capacity(MAX_HANDLES);
        let state = State {
            outside: call.outside.clone(),
            interrupt: call.interrupt.clone(),
            wasi: wasi.build(),
            http,
            egress: Egress::new(call),
            table,
            limiter: Limiter { left: call.memory.try_into().unwrap_or(usize::MAX) },
        };
        let mut store = Store::new(&self.engine, state);
        store.limiter(|state| &mut state.limiter);
        // The largest output, and room for the record around it.
        store.set_hostcall_fuel(call.max_output + (1 << 20));
        store.set_max_component_handles(4 * MAX_HANDLES);
        store
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.egress }
    }
}
