//! Running one guest to its end, one way or another.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::Arc,
    task::Poll,
    time::{Duration, Instant},
};

use bytes::Bytes;
use wasmtime::{Store, Trap, UpdateDeadline, WasmBacktrace};
use wasmtime_wasi::{I32Exit, WasiCtxBuilder, p2::pipe::MemoryInputPipe};

pub use crate::bindings::exports::stipend::task::handler::Failure;
use crate::{
    Interrupt, Outside, Program, Sandbox, Share, Stopped, Stream,
    limiter::OutOfMemory,
    program::Entry,
    state::State,
    stdio::{OutputTooLarge, Printer},
    stopwatch::Stopwatch,
};

/// A guest gives way at the first tick after it has run this long.
pub(crate) const SLICE: Duration = Duration::from_millis(1);

/// One call of a guest.
pub struct Call<'a> {
    /// Its input, as JSON.
    pub input: &'a str,
    /// Its whole environment.
    pub environment: &'a [(String, String)],
    /// The longest it may take, once it has a slot.
    pub timeout: Duration,
    /// Its longest silence.
    pub idle: Option<Duration>,
    /// The bytes of all its memories and tables.
    pub memory: u64,
    /// The bytes of its output.
    pub max_output: usize,
    /// What it can reach.
    pub outside: Arc<dyn Outside>,
    /// What can end it.
    pub interrupt: &'a Interrupt,
    /// Its tenant's part of the machine.
    pub share: Option<&'a Share>,
}

/// How a call ended.
#[derive(Debug)]
pub enum Exit {
    /// A task returned this text.
    Returned(String),
    /// A command succeeded, having printed this.
    Printed(Vec<u8>),
    /// It returned a failure, or exited with one.
    Failed(Failure),
    /// It crashed: why, and what it last printed.
    Trapped(String),
    /// It asked for more memory than it may have.
    OutOfMemory,
    /// Its output is past the limit.
    OutputTooLarge,
    /// Its timeout passed.
    TimedOut,
    /// It was silent for too long.
    Idle,
    /// Its [`Interrupt`] was fired.
    Interrupted,
}

impl Sandbox {
    /// Runs `program` in a fresh instance. Dropping the future ends the guest too.
    pub async fn run(&self, program: &Program, call: Call<'_>) -> Exit {
        let interrupt = call.interrupt;
        let slots = async {
            let own = if let Some(share) = call.share { share.slots(program.slots).await } else { None };
            (own, self.slots.acquire_many(program.slots).await)
        };
        let _slots = tokio::select! {
            biased;
            slots = slots, if !interrupt.has_fired() => slots,
            () = interrupt.fired() => return Exit::Interrupted,
        };
        let began = Instant::now();
        // Boxed, or every future above this one would be kilobytes to copy.
        let mut guest = Box::pin(self.enter(program, &call));
        // The guest is polled first, so one that ends in its first slice never sets a timer.
        tokio::select! {
            biased;
            exit = self.in_slices(guest.as_mut(), &call) => exit.unwrap_or_else(|error| classify(&error, interrupt)),
            () = interrupt.fired() => Exit::Interrupted,
            () = async { tokio::time::sleep(call.timeout.saturating_sub(began.elapsed())).await } => Exit::TimedOut,
            () = interrupt.silence(call.idle, || call.outside.is_holding_up()) => Exit::Idle,
        }
    }

    /// Polls a guest, counts its processor time, and sends it through the slow lane once it hogs.
    async fn in_slices<T>(&self, mut guest: Pin<&mut impl Future<Output = T>>, call: &Call<'_>) -> T {
        let mut place = None;
        loop {
            let slice = poll_fn(|context| {
                if call.interrupt.has_fired() {
                    return Poll::Pending;
                }
                if place.is_none() && call.share.is_some_and(Share::must_queue) {
                    return Poll::Ready(None);
                }
                let watch = Stopwatch::start(call.interrupt.begin_slice());
                let poll = guest.as_mut().poll(context);
                let used = watch.stop();
                call.outside.used_cpu(used);
                call.share.inspect(|share| share.spend(used));
                place = None;
                match poll {
                    Poll::Pending if call.interrupt.take_preempted() => Poll::Ready(None),
                    poll => poll.map(Some),
                }
            });
            if let Some(result) = slice.await {
                return result;
            }
            let turn = if let Some(share) = call.share { share.turn().await } else { None };
            place = Some((turn, self.slow_lane.acquire().await));
            // Only this makes Tokio run its timers and every other task before the next slice.
            tokio::task::yield_now().await;
        }
    }

    /// A store that can be limited and interrupted before anything of the guest has run.
    fn guarded_store(&self, program: &Program, call: &Call<'_>) -> Store<State> {
        let is_command = matches!(program.entry, Entry::Command(_));
        let printer = |stream, capture| Printer {
            stream,
            capture,
            outside: call.outside.clone(),
            interrupt: call.interrupt.clone(),
        };
        let mut wasi = WasiCtxBuilder::new();
        wasi.stdout(printer(Stream::Stdout, is_command.then_some(call.max_output)))
            .stderr(printer(Stream::Stderr, None));
        if is_command {
            wasi.arg("task").stdin(MemoryInputPipe::new(Bytes::copy_from_slice(call.input.as_bytes())));
        }
        let mut store = self.store(call, &mut wasi);
        // Before instantiating, since start functions run then.
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| match &store.data().interrupt {
            interrupt if interrupt.has_fired() => Err(Stopped.into()),
            interrupt if interrupt.preempt_after(SLICE) => Ok(UpdateDeadline::YieldCustom(1, Box::pin(pause()))),
            _ => Ok(UpdateDeadline::Continue(1)),
        });
        store
    }

    async fn enter(&self, program: &Program, call: &Call<'_>) -> wasmtime::Result<Exit> {
        let mut store = self.guarded_store(program, call);
        match &program.entry {
            Entry::Task(task) => {
                let task = task.instantiate_async(&mut store).await?;
                Ok(task
                    .stipend_task_handler()
                    .call_run(&mut store, call.input)
                    .await?
                    .map_or_else(Exit::Failed, Exit::Returned))
            }
            Entry::Command(command) => {
                let command = command.instantiate_async(&mut store).await?;
                let status = match command.wasi_cli_run().call_run(&mut store).await {
                    Ok(result) => result.is_err().into(),
                    Err(error) => error.downcast::<I32Exit>()?.0,
                };
                Ok(match status {
                    0 => Exit::Printed(std::mem::take(&mut call.interrupt.printed().output)),
                    _ => {
                        // WASI 0.2 passes on only whether the status was 0.
                        let message =
                            with_stderr("the program exited with a status other than 0".to_owned(), call.interrupt);
                        Exit::Failed(Failure { message, code: None, retryable: true, retry_after_ms: None })
                    }
                })
            }
        }
    }
}

/// Pending once, with no wake-up: [`Sandbox::in_slices`] decides when the guest goes on.
fn pause() -> impl Future<Output = ()> {
    let mut paused = false;
    poll_fn(move |_| if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending })
}

fn classify(error: &wasmtime::Error, interrupt: &Interrupt) -> Exit {
    let cause = error.root_cause().to_string();
    match error.downcast_ref::<Trap>() {
        _ if error.is::<Stopped>() => Exit::Interrupted,
        _ if error.is::<OutOfMemory>() => Exit::OutOfMemory,
        _ if error.is::<OutputTooLarge>() => Exit::OutputTooLarge,
        // Wasmtime has no public type for this error.
        None if cause.contains("fuel allocated for hostcalls") => Exit::OutputTooLarge,
        _ => {
            let frames = error.downcast_ref::<WasmBacktrace>().map_or(&[][..], WasmBacktrace::frames);
            let message = with_stderr(cause.trim_start_matches("wasm trap: ").chars().take(1000).collect(), interrupt);
            // A guest that said why it stopped has said more than its stack would.
            let names = frames
                .iter()
                .filter(|_| interrupt.printed().stderr_tail.is_empty())
                .filter_map(|frame| frame.func_name());
            Exit::Trapped(names.fold(message, |message, name| format!("{message}\n  in {name:.200}")))
        }
    }
}

fn with_stderr(message: String, interrupt: &Interrupt) -> String {
    match String::from_utf8_lossy(&interrupt.printed().stderr_tail).trim() {
        "" => message,
        tail => format!("{message}, after printing: {tail}"),
    }
}
