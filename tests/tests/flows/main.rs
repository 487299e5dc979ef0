//! Metering, control flow, data and the commands around them, through the real binary and real guests.

mod batches;
mod cache;
mod campaign;
mod commands;
mod data;
mod egress;
mod examples;
mod expressions;
mod holds;
mod library;
mod llama;
mod loops;
mod programs;
mod races;
mod refusals;
mod replays;
mod reports;
mod schema;
mod settling;
mod support;
