//! Runs from start to end, through the real binary and through the library: scheduling, budgets, the
//! sandbox and the ledger.

mod accounts;
mod budgets;
mod commands;
mod crash;
mod formats;
mod incomplete;
mod ledger;
mod library;
mod manage;
mod notify;
mod owners;
mod programs;
mod resume;
mod sandbox;
mod scheduling;
mod support;
mod tiny;
mod witness;
