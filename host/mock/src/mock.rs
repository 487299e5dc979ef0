//! The handle of a running mock.

use std::{io, net::SocketAddr, sync::Arc};

use tokio::sync::oneshot;

use crate::{Bill, Call, Script, provider::Provider, server};

/// A running provider. Dropping it closes its port and its connections.
#[derive(Debug)]
pub struct Mock {
    address: SocketAddr,
    provider: Arc<Provider>,
    _stop: oneshot::Sender<()>,
}

impl Mock {
    /// Serves `script` on a free port, on the current Tokio runtime.
    ///
    /// # Panics
    /// If the machine has no free port on loopback. [`Self::start_on`] returns the error.
    pub async fn start(script: Script) -> Self {
        Self::start_on(0, script).await.expect("the mock needs a free port on loopback")
    }

    /// Serves `script` on `port` of 127.0.0.1, or on a free one for 0.
    pub async fn start_on(port: u16, script: Script) -> io::Result<Self> {
        let (mock, server) = Self::bind(port, script)?;
        tokio::spawn(server);
        Ok(mock)
    }

    /// Serves `script` on a free port from a thread of its own, so the caller needs no runtime and may block.
    ///
    /// # Panics
    /// If the machine has no free port on loopback, or cannot start a thread.
    pub fn start_blocking(script: Script) -> Self {
        let start = || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let (mock, server) = {
                let _context = runtime.enter();
                Self::bind(0, script)?
            };
            std::thread::Builder::new().name("stipend-mock".into()).spawn(move || runtime.block_on(server))?;
            io::Result::Ok(mock)
        };
        start().expect("the mock needs a thread and a free port on loopback")
    }

    fn bind(port: u16, script: Script) -> io::Result<(Self, impl Future<Output = ()>)> {
        let listener = server::listen(port)?;
        let provider = Arc::new(Provider::new(script));
        let (_stop, stop) = oneshot::channel();
        let mock = Self { address: listener.local_addr()?, provider: provider.clone(), _stop };
        Ok((mock, server::serve(listener, provider, stop)))
    }

    /// Its origin, such as `http://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// What it has charged so far.
    pub fn bill(&self) -> Bill {
        *self.provider.bill.borrow()
    }

    /// The latest requests, oldest first: up to 1,024 of them and 64 MiB of bodies.
    pub fn calls(&self) -> Vec<Call> {
        self.provider.calls.lock().to_vec()
    }

    /// Waits until it has charged at least `requests` requests.
    pub async fn billed(&self, requests: u64) {
        // This fails only once the sender is gone, and `self` keeps it.
        let _ = self.provider.bill.subscribe().wait_for(|bill| bill.requests >= requests).await;
    }

    /// Lets replies with [`hold_after`](crate::Reply::hold_after) go on, now and from now on.
    pub fn release(&self) {
        self.provider.released.send_replace(true);
    }
}
