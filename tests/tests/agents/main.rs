//! Agents, decisions, people and native commands, held against the mock's own bill.

mod clis;
mod commands;
mod decisions;
mod dialects;
mod examples;
mod exec;
mod flows;
mod library;
mod llama;
mod people;
mod routing;
mod subagents;
mod support;
mod terminal;
mod tools;
mod transcript;
mod turns;
