//! What Linux says of a process.

use std::fs;

/// A field of its status: a count, or KiB. `None` once it has ended.
pub(crate) fn status(process: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next()?.parse().ok())
}

/// The most memory that it has had.
pub(crate) fn peak_mib(process: u32) -> Option<u64> {
    status(process, "VmHWM").map(|kib| kib >> 10)
}

pub(crate) fn descriptors(process: u32) -> u64 {
    fs::read_dir(format!("/proc/{process}/fd")).unwrap().count() as u64
}

/// The compilers that `parent` has started and that have not ended.
pub(crate) fn compilers(parent: u32) -> Vec<u32> {
    let all = fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(|&process| status(process, "PPid") == Some(parent.into()) && is_compiler(process)).collect()
}

/// One that has ended has no arguments.
pub(crate) fn is_compiler(process: u32) -> bool {
    fs::read_to_string(format!("/proc/{process}/cmdline")).is_ok_and(|line| line.contains(stipend::COMPILER_ARGUMENT))
}
