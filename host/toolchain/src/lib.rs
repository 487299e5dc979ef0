//! Takes a stipend task from an empty folder to a published component, in Rust, Python,
//! JavaScript, TypeScript, Go or C.
//!
//! A *project* is a folder with a `task.toml` that names its [`Language`]. [`scaffold`] writes one,
//! [`build`] makes its `task.wasm`, and [`is_stale`] tells when that is out of date. The SDKs are
//! part of this crate and are written to the project's `.stipend` folder.
//!
//! [`push`] and [`pull`] move components to and from OCI registries.

mod assets;
mod bindings;
mod build;
mod error;
mod files;
mod job;
mod languages;
mod mentions;
mod project;
mod registry;
mod scaffold;
mod sources;
mod stamp;

pub use build::{Built, build, is_stale};
pub use error::Error;
pub use languages::Language;
pub use registry::{Pulled, pull, push};
pub use scaffold::scaffold;
