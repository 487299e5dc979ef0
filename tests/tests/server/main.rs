//! `stipend serve` as its tenants and its operator see it: the API, the command line against it, the gateway and
//! telemetry.

mod ceilings;
mod cli;
mod events;
mod gateway;
mod privacy;
mod routes;
mod runs;
mod support;
mod telemetry;
mod terms;
