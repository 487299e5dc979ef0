//! SIGINT and SIGTERM.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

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
