//! Write stipend tasks in Rust.
//!
//! ```
//! use stipend_guest::{Result, Usage, report_usage, task};
//!
//! #[derive(serde::Deserialize)]
//! struct Input {
//!     name: String,
//! }
//!
//! #[task]
//! fn greet(input: Input) -> Result<String> {
//!     report_usage(Usage::tokens(10, 5));
//!     Ok(format!("Hello, {}!", input.name))
//! }
//! # assert_eq!(greet(Input { name: "you".into() }).unwrap(), "Hello, you!");
//! ```
//!
//! Built as a `cdylib` for `wasm32-wasip2`, that is a whole component. On any other target the same
//! code runs against the fake host in `testing`. [`model`] asks a model, and [`http`] reaches
//! anything else that the task is granted.

mod budget;
mod context;
mod entry;
mod failure;
mod host;
pub mod http;
pub mod model;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod verdict;

pub use budget::{Dimension, Usage, remaining, report_usage, report_usage_once};
pub use context::{attempt, feedback, idempotency_key, output_of, progress, run_id, task_key};
pub use failure::{Failure, Result};
pub use serde_json::{Value, json};
/// The function takes any `Deserialize` type, or nothing, and returns a `Result` of any `Serialize`
/// type. It stays an ordinary function that tests can call.
///
/// Input that does not fit is a failure with the code `invalid-input`, which is not retried. A
/// panic is a trap, with the panic's message and place.
///
/// ```
/// #[stipend_guest::task]
/// fn parse(text: String) -> Result<u32, std::num::ParseIntError> {
///     text.parse()
/// }
/// ```
///
/// ```compile_fail,E0277
/// #[stipend_guest::task]
/// fn double(number: u32) -> u32 {
///     number * 2
/// }
/// ```
pub use stipend_guest_macros::task;
pub use verdict::Verdict;

/// What the `task` attribute expands to.
#[doc(hidden)]
pub mod __private {
    pub use crate::entry::{Outcome, decode};
    #[cfg(target_family = "wasm")]
    pub use crate::host::{bindings, serve};
}

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Manual;
