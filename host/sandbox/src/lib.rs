//! The WebAssembly sandbox of stipend.
