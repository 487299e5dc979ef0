//! Counts this process's fsyncs. SQLite is linked statically, so it calls these functions in place
//! of the C library's.

use std::{
    ffi::c_int,
    os::fd::BorrowedFd,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

static COUNT: AtomicU64 = AtomicU64::new(0);

/// How many fsyncs any thread made during `work`.
pub(crate) fn during<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let before = COUNT.load(Relaxed);
    let value = work();
    ((COUNT.load(Relaxed) - before) as f64, value)
}

/// On Linux rustix makes the system call itself, so `sync` does not come back here.
fn counted(descriptor: c_int, sync: impl FnOnce(BorrowedFd<'_>) -> rustix::io::Result<()>) -> c_int {
    COUNT.fetch_add(1, Relaxed);
    // SAFETY: whoever syncs a file keeps it open for the call.
    sync(unsafe { BorrowedFd::borrow_raw(descriptor) }).map_or(-1, |()| 0)
}

// SAFETY: it has the signature and the effect of the function that it replaces, `errno` aside.
#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    counted(descriptor, |file| rustix::fs::fsync(file))
}

// SAFETY: as for `fsync`.
#[unsafe(no_mangle)]
extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    counted(descriptor, |file| rustix::fs::fdatasync(file))
}
