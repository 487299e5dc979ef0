//! The smallest task on the SDK: it returns its input.

use serde_json::value::RawValue;
use stipend_guest::{Result, task};

#[task]
fn noop(input: Box<RawValue>) -> Result<Box<RawValue>> {
    Ok(input)
}
