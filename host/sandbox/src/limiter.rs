//! One allowance for all of a guest's memories and tables, where wasmtime's own limits are for each.

use wasmtime::{ResourceLimiter, Result};

use crate::engine::{MAX_INSTANCES, MAX_MEMORIES, MAX_TABLE_ELEMENTS, MAX_TABLES};

/// The guest asked for more than it may have. It traps, because few guests survive a failed
/// allocation, and their own crash would hide the cause.
#[derive(Debug, thiserror::Error)]
#[error("out of memory")]
pub(crate) struct OutOfMemory;

pub(crate) struct Limiter {
    pub(crate) left: usize,
}

impl Limiter {
    /// Growth that then fails is not given back: wasmtime also reports failures that it never asked about.
    fn take(&mut self, bytes: usize, within_own_maximum: bool) -> Result<bool> {
        let left = self.left.checked_sub(bytes).ok_or(OutOfMemory)?;
        if within_own_maximum {
            self.left = left;
        }
        Ok(within_own_maximum)
    }
}

impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        self.take(desired.saturating_sub(current), maximum.is_none_or(|maximum| desired <= maximum))
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> Result<bool> {
        let bytes = desired.saturating_sub(current).saturating_mul(size_of::<usize>());
        self.take(bytes, desired <= maximum.unwrap_or(usize::MAX).min(MAX_TABLE_ELEMENTS))
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES as usize
    }

    fn tables(&self) -> usize {
        MAX_TABLES as usize
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES as usize
    }
}
