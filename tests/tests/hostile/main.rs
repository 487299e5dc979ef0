//! Hostile guests through every interface, each limit at its edge, and the soak.
//!
//! The ignored tests take gigabytes or minutes: `cargo xtask soak` runs them.
#![cfg(target_os = "linux")]

mod cases;
mod compiling;
mod forge;
mod interfaces;
mod limits;
mod process;
mod site;
mod soak;
mod stage;
