//! The stipend command.
fn main() {}
