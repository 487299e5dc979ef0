//! The SDK, natively, against its fake host.

mod http;
mod model;
mod task;
