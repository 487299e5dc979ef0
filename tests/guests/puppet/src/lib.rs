//! A guest that does what its input says.
//!
//! The input is a list of steps, such as `[{ report = { input = 10 } }, "context", { sleep = 50 }]`.
//! Unless a step ends the attempt, the output is the list of what the steps *saw*, in order.
//!
//! Any other input is returned as it is. A list whose first element is a step, and a later one not,
//! fails with the code `invalid-input`. As the check of a loop or race, the puppet runs the output of
//! the task: let that return `[{ return = { accept = true } }]`.
//!
//! | Step | Does | Sees |
//! |---|---|---|
//! | `{ report = USAGE }` | any of `input`, `cached`, `cache_written`, `output`, `provider`, `model`, `cost` (billionths), `complete` | |
//! | `{ report_once = { receipt = "r", usage = USAGE } }` | | whether it was added |
//! | `{ remaining = "output" }` | any limit, spelled as in a budget | a number or null |
//! | `"context"` | | `{ run_id, task_key, attempt, idempotency_key, feedback }` |
//! | `{ output_of = "task" }` | | the output or null |
//! | `{ progress = "text" }` | | |
//! | `{ when = { attempts = [1, 2], feedback = true, steps = […] } }` | runs `steps` if each given condition holds | what they see |
//! | `{ repeat = { times = 3, steps = […] } }` | for ever without `times` | what they see |
//! | `{ sleep = 50 }` | waits in the host, in milliseconds | |
//! | `{ compute = 1000 }` | so many rounds of arithmetic | |
//! | `"spin"`, `"recurse"` | loops or recurses for ever | |
//! | `{ grow = 64 }` | `memory.grow` by so many MiB, and touches them | whether it grew |
//! | `{ allocate = 64 }` | the same through the allocator, which traps if refused | |
//! | `{ stdout = "text" }`, `{ stderr = "text" }` | prints text, with no newline added; for a number, so many MiB | |
//! | `{ handles = 1000 }` | opens so many host resources and keeps them | |
//! | `"env"` | | `{ variables, arguments }` |
//! | `{ read_file = "path" }` | | `{ ok = text }` or `{ error }` |
//! | `{ connect = 8080 }` | opens a socket to that port of 127.0.0.1 | `{ ok = true }` or `{ error }` |
//! | `{ random = 16 }` | asks for so many random bytes | the first 32 in hex |
//! | `"clock"` | | `{ wall_ms, monotonic_ns }` |
//! | `{ http = REQUEST }` | see below | `{ status, headers, body, bytes }`, with `error` and `code` if it failed |
//! | `"trap"`, `{ panic = "text" }`, `{ exit = 1 }` | ends the attempt | |
//! | `{ fail = { message, code, retryable, retry_after_ms } }` | ends it; all optional, retryable by default | |
//! | `{ return = VALUE }` | ends it with that output | |
//! | `{ return_raw = "text" }` | ends it with that text, JSON or not | |
//! | `{ return_mib = 8 }` | ends it with a JSON string, so many MiB in all | |
//!
//! | Key of a `REQUEST` | Meaning | Default |
//! |---|---|---|
//! | `url`, `headers` | a text and a table | |
//! | `body` | a text as it is, anything else as JSON with its `content-type` | none |
//! | `method` | | `POST` with a body, else `GET` |
//! | `pad` | `{pad}` in the body becomes so many bytes of words | 0 |
//! | `parallel` | starts so many before reading any, and sees a list | one, not in a list |
//! | `read` | `all`; `count` (all, without keeping `body`); `first` (hangs up after one chunk); `headers` (leaves the body unread and open); `never` (leaves the request open, sees null); `hang_up` (at once, sees null) | `all` |
//! | `check` | fails the attempt, as the SDK would, on an error or a status other than 2xx | false |
//!
//! In a receipt, a progress message, and a request's URL and body, `{i}` is the round of the innermost
//! `repeat`, from 0, and `{attempt}` the attempt. In a request, `{n}` is its number under `parallel`.

mod machine;
mod request;
mod step;

use serde::Deserialize;
use stipend_guest::{__private::decode, Result, Value};

use crate::step::{Stage, Step};

// Not `#[task]`, which would not let it return text that is not JSON.
stipend_guest::__export!(run);

fn run(input: &str) -> Result<String> {
    if !starts_with_a_step(input) {
        return Ok(input.to_owned());
    }
    let mut stage = Stage::default();
    match stage.play(&decode::<Vec<Step>>(input)?, 0)? {
        Some(output) => Ok(output),
        None => Ok(Value::from(stage.seen).to_string()),
    }
}

fn starts_with_a_step(input: &str) -> bool {
    let list: Vec<Value> = serde_json::from_str(input).unwrap_or_default();
    // A misspelled first step would otherwise pass without a trace.
    list.first().is_some_and(|first| Step::deserialize(first).inspect_err(|why| eprintln!("echoing: {why}")).is_ok())
}
