//! Benchmarks of stipend beside its floors.
fn main() {}
