//! stipend as a service: the HTTP API and its client, the dashboard, and workers.
//!
//! A [`Node`] is one process of a service. Alone it accepts runs and runs them. With [`Nats`], some accept and
//! others run, and all share one ledger.

mod api;
mod client;
mod dispatch;
mod listen;
mod node;
mod telemetry;
pub mod wire;

pub use client::{Client, ClientError, Update};
pub use dispatch::Nats;
pub use node::{Node, NodeError, NodeOptions};
pub use telemetry::{LogFormat, Telemetry};
