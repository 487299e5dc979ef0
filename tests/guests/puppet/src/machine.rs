//! Steps that use the processor, memory and WASI.

use std::{
    env, fs,
    hint::black_box,
    io::{self, Write},
    net::{Ipv4Addr, TcpStream},
    time::SystemTime,
};

use serde::Deserialize;
use stipend_guest::{Value, json};

const MIB: usize = 1 << 20;
const WASM_PAGE: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Print {
    Text(String),
    Mib(usize),
}

impl Print {
    pub(crate) fn to(&self, mut stream: impl Write) -> io::Result<()> {
        match self {
            Self::Text(text) => stream.write_all(text.as_bytes())?,
            Self::Mib(mib) => {
                let lines = format!("{:x<63}\n", "").repeat(MIB / 64);
                (0..*mib).try_for_each(|_| stream.write_all(lines.as_bytes()))?;
            }
        }
        stream.flush()
    }
}

pub(crate) fn compute(rounds: u64) {
    black_box(
        (0..rounds).fold(1u64, |state, round| (state ^ round).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(7)),
    );
}

/// Keeps nothing in linear memory, so it is the host's stack that runs out.
#[inline(never)]
pub(crate) fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { recurse(depth.wrapping_add(1)).rotate_left(1) ^ depth }
}

pub(crate) fn grow(mib: usize) -> bool {
    let pages = mib.saturating_mul(MIB / WASM_PAGE);
    let first = std::arch::wasm32::memory_grow::<0>(pages);
    if first != usize::MAX {
        // SAFETY: these pages have just been added, and the allocator knows nothing of them.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(first * WASM_PAGE).write_bytes(1, pages * WASM_PAGE) };
    }
    first != usize::MAX
}

pub(crate) fn allocate(mib: usize) {
    (0..mib).for_each(|_| std::mem::forget(black_box(vec![1u8; MIB])));
}

pub(crate) fn json_string(mib: usize) -> String {
    let mut text = "x".repeat((mib * MIB).max(2));
    text.replace_range(..1, "\"");
    text.replace_range(text.len() - 1.., "\"");
    text
}

pub(crate) fn open_handles(count: u64) {
    (0..count).for_each(|_| std::mem::forget(wasip2::http::types::Fields::new()));
}

pub(crate) fn environment() -> Value {
    json!({"variables": env::vars().collect::<Value>(), "arguments": env::args().collect::<Value>()})
}

pub(crate) fn read_file(path: &str) -> Value {
    outcome(fs::read_to_string(path))
}

pub(crate) fn connect(port: u16) -> Value {
    outcome(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).map(|_| true))
}

pub(crate) fn random(bytes: u64) -> String {
    wasip2::random::random::get_random_bytes(bytes).iter().take(32).map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn clock() -> Value {
    let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    json!({"wall_ms": wall.as_millis() as u64, "monotonic_ns": wasip2::clocks::monotonic_clock::now()})
}

fn outcome(result: io::Result<impl Into<Value>>) -> Value {
    result.map_or_else(|error| json!({"error": error.to_string()}), |value| json!({"ok": value.into()}))
}
