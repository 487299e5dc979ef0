//! The rules of a stipend budget, free of I/O.
//!
//! A [`Budget`] is a table of limits and a [`Usage`] is what has been spent against one. Work sits
//! under a chain of [`Scope`]s (its task, its run, its accounts) and must fit all of them.

mod budget;
mod dimension;
mod hold;
mod money;
mod report;
mod rules;
mod text;
mod usage;

pub use budget::{Budget, LimitError};
pub use dimension::{Dimension, DimensionSet};
pub use hold::{Fit, Quote, Rates, Shortfall, fit};
pub use money::{Money, MoneyError};
pub use report::{InvalidUsage, MAX_COUNT, MAX_NAME_BYTES, MAX_RECEIPT_BYTES, MAX_RECEIPTS, Report, check_receipt};
pub use rules::{Blindness, Scope, Trip, blindness, remaining};
pub use text::{DurationError, near_miss, parse_duration};
pub use usage::{Tokens, Usage, compact};
