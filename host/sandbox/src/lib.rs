//! The WebAssembly sandbox of stipend: it compiles, caches, limits and interrupts guests.
//!
//! A [`Sandbox`] loads a [`Program`] once and runs it any number of times, each in a fresh instance
//! that can reach nothing but its [`Outside`].

#[allow(missing_docs, reason = "the generated `Failure` is documented in the WIT")]
mod bindings;
mod cache;
mod compiler;
mod engine;
mod execute;
mod http;
mod interrupt;
mod limiter;
mod outside;
mod platform;
mod program;
mod request_line;
mod share;
mod state;
mod stdio;
mod stopwatch;
mod ticker;

pub use compiler::{COMPILER_ARGUMENT, serve_compiler};
pub use engine::{Sandbox, SandboxError, SandboxOptions};
pub use execute::{Call, Exit, Failure};
pub use interrupt::Interrupt;
pub use outside::{Body, HttpError, Outside, Stopped, Stream};
pub use program::{Inspection, Kind, LoadError, Program};
pub use share::Share;
