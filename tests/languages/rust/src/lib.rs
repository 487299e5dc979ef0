//! The conformance guest of `../README.md`.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::thread::sleep;
use std::time::Duration;

use stipend_guest::{self as stipend, Dimension, Failure, Result, Usage, Value, http, json};

#[derive(serde::Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
enum Action {
    Echo { value: Value },
    Report { usage: Usage },
    Receipts { receipts: Vec<String>, usage: Usage },
    Remaining { dimensions: Vec<Dimension> },
    Context,
    OutputOf { task: String },
    Feedback,
    Progress { message: String, times: u32, ms: u64 },
    Fail { message: String, code: Option<String>, retryable: bool, retry_after_ms: Option<u64> },
    Crash { message: String },
    Http { method: String, url: String, headers: BTreeMap<String, String>, body: String },
    Overlap { urls: Vec<String> },
    Random,
    Spin,
    Sleep { ms: u64 },
    Grow { mib: usize },
}

#[stipend::task]
fn act(action: Action) -> Result<Value> {
    Ok(match action {
        Action::Echo { value } => value,
        Action::Report { usage } => stipend::report_usage(usage).into(),
        Action::Receipts { receipts, usage } => {
            receipts.iter().map(|receipt| stipend::report_usage_once(receipt, usage.clone())).collect()
        }
        Action::Remaining { dimensions } => dimensions.into_iter().map(stipend::remaining).collect(),
        Action::Context => json!({
            "run_id": stipend::run_id(),
            "task_key": stipend::task_key(),
            "attempt": stipend::attempt(),
            "idempotency_key": stipend::idempotency_key(),
        }),
        Action::OutputOf { task } => stipend::output_of(&task).unwrap_or_default(),
        Action::Feedback => stipend::feedback().into(),
        Action::Progress { message, times, ms } => {
            for _ in 0..times {
                stipend::progress(&message);
                sleep(Duration::from_millis(ms));
            }
            Value::Null
        }
        Action::Fail { message, code, retryable, retry_after_ms } => {
            return Err(Failure { message, code, retryable, retry_after: retry_after_ms.map(Duration::from_millis) });
        }
        Action::Crash { message } => explode(&message),
        Action::Http { method, url, headers, body } => {
            let request = http::Request { method, url, headers: headers.into_iter().collect(), body: body.into() };
            send(request).unwrap_or_else(|error| json!({ "error": error.to_string() }))
        }
        Action::Overlap { urls } => {
            let started = urls.into_iter().map(|url| http::get(url).start()).collect::<Result<Vec<_>, _>>()?;
            started.into_iter().map(|pending| pending.wait()?.text()).collect::<Result<_, _>>()?
        }
        Action::Random => RandomState::new().hash_one(()).to_string().into(),
        Action::Spin => {
            stipend::progress("spinning");
            loop {
                black_box(());
            }
        }
        Action::Sleep { ms } => {
            stipend::progress("sleeping");
            sleep(Duration::from_millis(ms)).into()
        }
        Action::Grow { mib } => black_box(vec![vec![1_u8; 1 << 20]; mib]).len().into(),
    })
}

#[inline(never)]
fn explode(message: &str) -> ! {
    panic!("{message}")
}

fn send(request: http::Request) -> Result<Value, http::Error> {
    let reply = request.send()?;
    Ok(json!({ "status": reply.status, "content_type": reply.header("content-type"), "body": reply.text()? }))
}
