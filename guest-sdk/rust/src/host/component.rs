//! The real host, through bindings generated from `task.wit`.

use std::io::Write;

pub(crate) use bindings::stipend::task::context::{
    attempt, feedback, idempotency_key, output_of, progress, run_id, task_key,
};
use bindings::{exports::stipend::task::handler, stipend::task::budget};

use crate::{Dimension, Result, Usage};

/// The host puts the last 2 KiB of stderr into a trap's message, and a panic's place has to fit too.
const PANIC_MESSAGE_BYTES: usize = 1500;

#[allow(missing_docs)]
pub mod bindings {
    wit_bindgen::generate!({ path: "src/host/task.wit", world: "task", pub_export_macro: true });
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export {
    ($task:ident) => {
        const _: () = {
            use $crate::__private::bindings::{self, exports::stipend::task::handler};

            struct Task;

            impl handler::Guest for Task {
                fn run(input: String) -> ::std::result::Result<String, handler::Failure> {
                    $crate::__private::serve($task, &input)
                }
            }

    bindings::export!(Task with_types_in bindings);
        };
    };
}

/// Runs one attempt.
pub fn serve(task: fn(&str) -> Result<String>, input: &str) -> Result<String, handler::Failure> {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        eprintln!("panicked at {place}: {}", &message[..message.floor_char_boundary(PANIC_MESSAGE_BYTES)]);
    }));
    let result = task(input);
    // A component never exits, so nothing else would write out an unfinished line.
    let _ = std::io::stdout().flush();
    result.map_err(|failure| handler::Failure {
        message: failure.message,
        code: failure.code,
        retryable: failure.retryable,
        retry_after_ms: failure.retry_after.map(|delay| delay.as_millis().try_into().unwrap_or(u64::MAX)),
    })
}

pub(crate) fn report_usage(usage: Usage) {
    budget::report_usage(&lower(usage));
}

pub(crate) fn report_usage_once(receipt: &str, usage: Usage) -> bool {
    budget::report_usage_once(receipt, &lower(usage))
}

pub(crate) fn remaining(dimension: Dimension) -> Option<u64> {
    budget::remaining(match dimension {
        Dimension::Attempts => budget::Dimension::Attempts,
        Dimension::Requests => budget::Dimension::Requests,
        Dimension::ToolCalls => budget::Dimension::ToolCalls,
        Dimension::Resumes => budget::Dimension::Resumes,
        Dimension::Input => budget::Dimension::Input,
        Dimension::Cached => budget::Dimension::Cached,
        Dimension::CacheWritten => budget::Dimension::CacheWritten,
        Dimension::Output => budget::Dimension::Output,
        Dimension::Tokens => budget::Dimension::Tokens,
        Dimension::Cost => budget::Dimension::Cost,
        Dimension::Time => budget::Dimension::Time,
        Dimension::Cpu => budget::Dimension::Cpu,
    })
}

fn lower(usage: Usage) -> budget::Usage {
    let Usage { input, cached, cache_written, output, provider, model, cost, complete } = usage;
    budget::Usage { input, cached, cache_written, output, provider, model, cost, complete }
}
