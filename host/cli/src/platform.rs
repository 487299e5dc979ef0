//! All that this crate needs of Unix.

use std::io;

use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// SIGINT and SIGTERM.
pub(crate) struct Signals {
    streams: [Signal; 3],
    pub(crate) count: u32,
}

impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        // A write past `ulimit -f` must fail like any other, not kill the process.
        let too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        Ok(Self {
            streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(too_large)?],
            count: 0,
        })
    }

    pub(crate) async fn next(&mut self) {
        let [interrupt, terminate, _] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.count += 1;
    }
}

/// Each loaded component and each open request takes a file descriptor, and the usual soft limit is 1,024.
pub(crate) fn raise_open_file_limit() {
    let limit = getrlimit(Nofile);
    let _ = setrlimit(Nofile, Rlimit { current: limit.maximum, ..limit });
}
