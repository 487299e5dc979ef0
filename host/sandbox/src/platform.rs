//! All that this crate needs of Unix.

use std::{
    fs, io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::Path,
    time::Duration,
};

use rustix::{
    process::{Resource, Rlimit, geteuid, getrlimit, nice, setrlimit},
    time::{ClockId, clock_gettime},
};
use tokio::process::Command;

/// Running guests come first.
const NICENESS: i32 = 5;

pub(crate) fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(path)
}

/// Whether this user owns it, and no other can write to it.
pub(crate) fn is_private(file: &fs::Metadata) -> bool {
    file.uid() == geteuid().as_raw() && file.mode() & 0o022 == 0
}

/// The processor time that this thread has used.
pub(crate) fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Keeps Ctrl-C from the command, so that it is the host's to answer.
pub(crate) fn shield(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Limits this process and lowers its priority. On Linux it also ends with its parent.
pub(crate) fn confine(memory_bytes: u64, cpu_seconds: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))?;
    for (resource, most) in [(Resource::Data, memory_bytes), (Resource::Cpu, cpu_seconds), (Resource::Core, 0)] {
        let most = Some(getrlimit(resource).current.map_or(most, |inherited| inherited.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let _ = nice(NICENESS);
    Ok(())
}
