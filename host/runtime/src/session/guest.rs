//! A guest's run, and the outside world as that guest sees it.

use std::{pin::Pin, sync::Arc, time::Duration};

use bytes::Bytes;
use http_body_util::BodyExt;
use stipend_budget::{Dimension, Report};
use stipend_meter::SendError;
use stipend_sandbox::{Body, Call, Exit, HttpError, Outside, Stopped};
use stipend_workflow::{Digest, Json, MAX_OUTPUT_BYTES, Outcome, Problem, ProblemKind, Reported, Stream};

use super::attempt::{Attempt, fell_silent, printed};

impl Attempt {
    pub(super) async fn run_guest(self: &Arc<Self>, input: &Json, timeout: Duration) -> Outcome {
        let (step, prepared, ceiling) = (self.step(), self.prepared(), self.session.ceiling.as_ref());
        let memory = ceiling.map_or(step.memory, |ceiling| step.memory.min(ceiling.memory));
        let call = Call {
            input: input.as_str(),
            environment: &prepared.environment,
            timeout,
            idle: step.idle,
            memory,
            max_output: MAX_OUTPUT_BYTES,
            outside: self.clone(),
            interrupt: &self.interrupt,
            share: ceiling.map(|ceiling| &*ceiling.share),
        };
        match self.session.sandbox.run(prepared.program.as_ref().expect("a component's step has a program"), call).await
        {
            Exit::Returned(text) => Outcome::returned(&text),
            Exit::Printed(bytes) => printed(&bytes),
            Exit::Failed(failure) => Outcome::Failed {
                problem: Problem::new(ProblemKind::TaskFailed, failure.message)
                    .with_code(failure.code.as_deref())
                    .into(),
                retryable: failure.retryable,
                retry_after: failure.retry_after_ms.unwrap_or(0),
            },
            Exit::Trapped(message) => Outcome::failed(ProblemKind::Trap, message),
            Exit::OutOfMemory => Outcome::failed(
                ProblemKind::Memory,
                format!("the guest needs more than its {} of memory: raise `memory`", bytesize::ByteSize(memory)),
            ),
            Exit::OutputTooLarge => Outcome::too_large(),
            Exit::TimedOut => self.timed_out(),
            Exit::Idle => fell_silent(step.idle),
            Exit::Interrupted => Outcome::Interrupted,
        }
    }
}

impl Outside for Attempt {
    fn report(&self, receipt: Option<&str>, report: &Report) -> Result<bool, Stopped> {
        let price =
            |model: &str, tokens| self.session.host.0.gateway.price_report(report.provider.as_deref(), model, tokens);
        match self.session.update(|run| run.report(self.id, receipt, report, price)) {
            Reported::Added => Ok(true),
            Reported::Duplicate => Ok(false),
            Reported::Stopped => Err(Stopped),
        }
    }

    fn remaining(&self, dimension: Dimension) -> Option<u64> {
        let left = self.session.update(|run| run.remaining(self.id, dimension, self.session.now()));
        left.map(|left| left.try_into().unwrap_or(u64::MAX))
    }

    fn run_id(&self) -> String {
        self.session.claim.row().id.clone()
    }

    fn task_key(&self) -> String {
        self.session.peek(|run| run.task_key(self.id).to_owned())
    }

    fn attempt(&self) -> u32 {
        self.session.peek(|run| run.attempt_number(self.id))
    }

    fn idempotency_key(&self) -> String {
        let key = self.session.peek(|run| run.idempotency_key(self.id));
        self.call.as_ref().map_or_else(|| key.clone(), |call| format!("{:.32}", Digest::of_parts([&key, call])))
    }

    fn output_of(&self, task: &str) -> Option<String> {
        self.session.peek(|run| run.output_of(self.id, task)).map(|output| output.as_str().to_owned())
    }

    fn feedback(&self) -> Option<String> {
        self.session.peek(|run| run.feedback(self.id)).as_deref().map(str::to_owned)
    }

    fn progress(&self, message: &str) {
        self.session.update(|run| run.progress(self.id, message));
    }

    fn log(&self, stream: stipend_sandbox::Stream, bytes: &[u8]) {
        let stream = if stream == stipend_sandbox::Stream::Stdout { Stream::Stdout } else { Stream::Stderr };
        self.session.update(|run| run.log(self.id, stream, bytes));
    }

    fn used_cpu(&self, time: Duration) {
        self.session.update(|run| run.spend_cpu(self.id, time));
    }

    fn is_holding_up(&self) -> bool {
        self.session.peek(|run| run.is_waiting(self.id))
    }

    fn send(
        self: Arc<Self>,
        request: http::Request<Bytes>,
    ) -> Pin<Box<dyn Future<Output = Result<http::Response<Body>, HttpError>> + Send>> {
        Box::pin(async move {
            let response = self.forward(request).await;
            // A guest only learns the kind of error, so its author finds the cause in the log.
            let explain = move |error: SendError| {
                let reach = self.prepared().grant.describe();
                let reach = if reach.is_empty() { "nothing".to_owned() } else { reach.join(", ") };
                self.explain(format_args!("a request failed: {error}. The task reaches {reach}"));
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
        SendError::Broken(_) | SendError::Withheld(..) => HttpError::HttpResponseIncomplete,
    }
}
