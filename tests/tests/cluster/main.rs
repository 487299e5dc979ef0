//! PostgreSQL, NATS and workers: real servers on loopback, which each test starts and breaks for itself.

mod chaos;
mod postgres;
mod support;
mod workers;
