//! One guest's run, and the outside world as that guest sees it.

use std::{panic::AssertUnwindSafe, pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use stipend_budget::{Dimension, Report};
use stipend_meter::SendError;
use stipend_sandbox::{Body, Call, Exit, HttpError, Interrupt, Outside, Stopped};
use stipend_workflow::{Launch, MAX_OUTPUT_BYTES, Outcome, Problem, ProblemKind, Reported, Step, Stream, Urgency};

use super::{Session, purse::Replays};

pub(super) struct Attempt {
    pub(super) session: Arc<Session>,
    pub(super) launch: Launch,
    pub(super) interrupt: Interrupt,
    pub(super) replays: Replays,
}

impl Attempt {
    pub(super) fn new(session: &Arc<Session>, launch: Launch, interrupt: Interrupt) -> Arc<Self> {
        Arc::new(Self { session: session.clone(), launch, interrupt, replays: Replays::default() })
    }

    pub(super) async fn run(self: Arc<Self>) {
        // A fault in the host's own code must not leave the run waiting for this attempt.
        let crashed = |_| Outcome::failed(ProblemKind::Trap, "the host failed while it ran this guest");
        let outcome = AssertUnwindSafe(self.call()).catch_unwind().await.unwrap_or_else(crashed);
        let mut live = self.session.live.lock();
        live.interrupts.remove(&self.launch.attempt);
        live.run.finish(self.launch.attempt, outcome, self.session.now());
        // A check may be waiting for its commit, and must be interruptible by then.
        if live.run.is_live(self.launch.attempt) {
            live.interrupts.insert(self.launch.attempt, self.session.sandbox.interrupt());
        }
        self.session.react(live, Urgency::Now);
    }

    async fn call(self: &Arc<Self>) -> Outcome {
        let (session, launch) = (&self.session, &self.launch);
        let (step, Some(prepared)) = (session.plan.step(launch.step), &session.prepared[launch.step]) else {
            return Outcome::failed(ProblemKind::Trap, "its component was not loaded");
        };
        let call = Call {
            input: launch.input.as_str(),
            environment: &prepared.environment,
            timeout: launch.timeout,
            idle: step.idle,
            memory: step.memory,
            max_output: MAX_OUTPUT_BYTES,
            outside: self.clone(),
            interrupt: &self.interrupt,
        };
        outcome(session.sandbox.run(&prepared.program, call).await, step)
    }
}

fn outcome(exit: Exit, step: &Step) -> Outcome {
    let shown = |duration: Duration| Dimension::Time.show(duration.as_millis());
    match exit {
        Exit::Returned(text) => Outcome::returned(&text),
        // A plain program need not know JSON: what is not JSON is a string.
        Exit::Printed(bytes) => match std::str::from_utf8(&bytes) {
            Ok(text) if text.trim().is_empty() => Outcome::returned("null"),
            Ok(text) => Outcome::Output(
                stipend_workflow::Json::parse(text).unwrap_or_else(|_| text.strip_suffix('\n').unwrap_or(text).into()),
            ),
            Err(error) => Outcome::failed(ProblemKind::InvalidOutput, format!("the output is not text: {error}")),
        },
        Exit::Failed(failure) => Outcome::Failed {
            problem: Problem::new(ProblemKind::TaskFailed, failure.message).with_code(failure.code.as_deref()).into(),
            retryable: failure.retryable,
            retry_after: failure.retry_after_ms.unwrap_or(0),
        },
        Exit::Trapped(message) => Outcome::failed(ProblemKind::Trap, message),
        Exit::OutOfMemory => Outcome::failed(
            ProblemKind::Memory,
            format!("the guest needs more than its {} of memory: raise `memory`", bytesize::ByteSize(step.memory)),
        ),
        Exit::OutputTooLarge => Outcome::too_large(),
        Exit::TimedOut => Outcome::failed(
            ProblemKind::Timeout,
            format!("the attempt passed its `timeout` of {}", shown(step.timeout)),
        ),
        Exit::Idle => {
            let idle = shown(step.idle.unwrap_or_default());
            Outcome::failed(
                ProblemKind::Idle,
                format!("the attempt was silent for its `idle` limit of {idle}: call `progress`, or raise it"),
            )
        }
        Exit::Interrupted => Outcome::Interrupted,
    }
}

impl Outside for Attempt {
    fn report(&self, receipt: Option<&str>, report: &Report) -> Result<bool, Stopped> {
        let price =
            |model: &str, tokens| self.session.host.0.gateway.price_report(report.provider.as_deref(), model, tokens);
        match self.session.update(|run| run.report(self.launch.attempt, receipt, report, price)) {
            Reported::Added => Ok(true),
            Reported::Duplicate => Ok(false),
            Reported::Stopped => Err(Stopped),
        }
    }

    fn remaining(&self, dimension: Dimension) -> Option<u64> {
        let left = self.session.update(|run| run.remaining(self.launch.attempt, dimension, self.session.now()));
        left.map(|left| left.try_into().unwrap_or(u64::MAX))
    }

    fn run_id(&self) -> String {
        self.session.claim.row().id.clone()
    }

    fn task_key(&self) -> String {
        self.session.peek(|run| run.task_key(self.launch.attempt).to_owned())
    }

    fn attempt(&self) -> u32 {
        self.session.peek(|run| run.attempt_number(self.launch.attempt))
    }

    fn idempotency_key(&self) -> String {
        self.session.peek(|run| run.idempotency_key(self.launch.attempt))
    }

    fn output_of(&self, task: &str) -> Option<String> {
        self.session.peek(|run| run.output_of(self.launch.attempt, task)).map(|output| output.as_str().to_owned())
    }

    fn feedback(&self) -> Option<String> {
        self.session.peek(|run| run.feedback(self.launch.attempt)).as_deref().map(str::to_owned)
    }

    fn progress(&self, message: &str) {
        self.session.update(|run| run.progress(self.launch.attempt, message));
    }

    fn log(&self, stream: stipend_sandbox::Stream, bytes: &[u8]) {
        let stream = if stream == stipend_sandbox::Stream::Stdout { Stream::Stdout } else { Stream::Stderr };
        self.session.update(|run| run.log(self.launch.attempt, stream, bytes));
    }

    fn used_cpu(&self, time: Duration) {
        self.session.update(|run| run.spend_cpu(self.launch.attempt, time));
    }

    fn is_holding_up(&self) -> bool {
        self.session.peek(|run| run.is_waiting(self.launch.attempt))
    }

    fn send(
        self: Arc<Self>,
        request: http::Request<Bytes>,
    ) -> Pin<Box<dyn Future<Output = Result<http::Response<Body>, HttpError>> + Send>> {
        Box::pin(async move {
            let prepared = self.session.prepared[self.launch.step].as_ref().ok_or(HttpError::HttpRequestDenied)?;
            let response = self.session.host.0.gateway.send(&prepared.grant, self.clone(), request).await;
            // A guest only learns the kind of error, so its author finds the cause in the log.
            let explain = move |error: SendError| {
                self.session.update(|run| {
                    run.log(self.launch.attempt, Stream::Host, format!("a request failed: {error}\n").as_bytes())
                });
                for_guest(&error)
            };
            match response {
                Ok(response) => Ok(response.map(|body| body.map_err(explain).boxed_unsync())),
                Err(error) => Err(explain(error)),
            }
        })
    }
}

fn for_guest(error: &SendError) -> HttpError {
    match error {
        SendError::Denied(_) => HttpError::HttpRequestDenied,
        SendError::AddressProhibited(_) => HttpError::DestinationIpProhibited,
        SendError::Dns(_) => HttpError::DnsError { rcode: None, info_code: None },
        SendError::Connect(_) => HttpError::ConnectionRefused,
        SendError::Tls(_) => HttpError::TlsProtocolError,
        SendError::Timeout => HttpError::HttpResponseTimeout,
        SendError::TooLarge => HttpError::HttpResponseBodySize(None),
        SendError::Broken(_) => HttpError::HttpResponseIncomplete,
    }
}
