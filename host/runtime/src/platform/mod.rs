//! All that this crate needs of Unix.

mod process;
mod terminal;

pub(crate) use process::{Group, shell_status};
