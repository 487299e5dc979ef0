use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use stipend_budget::{Dimension, Report};
pub use wasmtime_wasi_http::{Error as HttpError, WasiBody as Body};

/// All that one guest can reach outside its sandbox.
pub trait Outside: Send + Sync + 'static {
    /// Counts usage, and returns whether it was added.
    fn report(&self, receipt: Option<&str>, report: &Report) -> Result<bool, Stopped>;
    /// What is left under the tightest limit.
    fn remaining(&self, dimension: Dimension) -> Option<u64>;
    /// The run's ID.
    fn run_id(&self) -> String;
    /// The task's key.
    fn task_key(&self) -> String;
    /// The attempt's number.
    fn attempt(&self) -> u32;
    /// The name of this piece of work.
    fn idempotency_key(&self) -> String;
    /// A dependency's output.
    fn output_of(&self, task: &str) -> Option<String>;
    /// Why the work was sent back.
    fn feedback(&self) -> Option<String>;
    /// Takes a progress message.
    fn progress(&self, message: &str);
    /// Takes what the guest printed.
    fn log(&self, stream: Stream, bytes: &[u8]);
    /// Is told of processor time after each stretch that the guest runs.
    fn used_cpu(&self, time: Duration);
    /// Whether the guest's silence is the host's doing, which is not idleness.
    fn is_holding_up(&self) -> bool;
    /// Sends a request. The future is dropped if the guest loses interest.
    fn send(
        self: Arc<Self>,
        request: http::Request<Bytes>,
    ) -> Pin<Box<dyn Future<Output = Result<http::Response<Body>, HttpError>> + Send>>;
}

/// The attempt is over, so the call does not return to the guest.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the attempt was stopped")]
pub struct Stopped;

/// Where a guest printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    /// Standard output.
    Stdout,
    /// Standard error.
    Stderr,
}
