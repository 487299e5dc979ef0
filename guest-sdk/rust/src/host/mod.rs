//! The one seam between the SDK and its host: the real one on wasm, the fake one elsewhere.

#[cfg(target_family = "wasm")]
mod component;
#[cfg(not(target_family = "wasm"))]
mod fake;
#[cfg(target_family = "wasm")]
mod wasi_http;

#[cfg(target_family = "wasm")]
pub use component::*;
#[cfg(not(target_family = "wasm"))]
pub(crate) use fake::*;
#[cfg(target_family = "wasm")]
pub(crate) use wasi_http::Exchange;
