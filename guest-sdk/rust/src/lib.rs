//! Write stipend tasks in Rust.
