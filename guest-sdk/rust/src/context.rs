//! Where a task stands in its run.

use serde::de::DeserializeOwned;

use crate::{Failure, Result, entry::from_json, host};

/// The ID of the run.
pub fn run_id() -> String {
    host::run_id()
}

/// This task's key in the workflow.
pub fn task_key() -> String {
    host::task_key()
}

/// Counts from 1, and keeps rising over retries, rounds and resumes.
pub fn attempt() -> u32 {
    host::attempt()
}

/// The same on every retry and replay of this piece of work, and on no other.
pub fn idempotency_key() -> String {
    host::idempotency_key()
}

/// The output of a task named in this task's `after`.
///
/// A missing or unfit output is a failure that is not retried. Ask for an `Option` to allow a missing one.
///
/// ```
/// # use stipend_guest::{output_of, testing::FakeHost};
/// # FakeHost::new().with_output_of("count", [3, 4]);
/// let counts: Vec<u64> = output_of("count")?;
/// # assert_eq!(counts, [3, 4]);
/// # stipend_guest::Result::<()>::Ok(())
/// ```
pub fn output_of<T: DeserializeOwned>(task: &str) -> Result<T> {
    let output = host::output_of(task);
    from_json(output.as_deref().unwrap_or("null").as_bytes()).map_err(|problem| {
        Failure::permanent(match output {
            Some(_) => format!("the output of `{task}` {problem}"),
            None => format!("there is no output of `{task}`: name it in this task's `after`"),
        })
    })
}

/// Why the previous round of a loop was rejected, or why the task is being redone.
pub fn feedback() -> Option<String> {
    host::feedback()
}

/// Shows `message` to whoever watches the run, and resets the idle timer.
pub fn progress(message: impl AsRef<str>) {
    host::progress(message.as_ref());
}
