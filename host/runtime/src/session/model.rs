//! The host's own requests to models, through the same meter as a guest's.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;
use serde_json::json;
use stipend_agent::{ModelReply, Prompt, decision_prompt, error_message, read_decision, read_reply, request};
use stipend_budget::{Tokens, Usage};
use stipend_meter::SendError;
use stipend_sandbox::Outside;
use stipend_workflow::{Decider, Json, Outcome, Problem, ProblemKind, split_model};

use super::attempt::{Attempt, fell_silent};

/// The waits before a request that may pass next time is sent again. Each try is a request.
pub(super) const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
/// A provider that asks for a longer wait ends the attempt, so that the wait takes no slot.
const LONGEST_WAIT_MS: u64 = 30_000;
/// What the meter holds beside a request's bytes, for a server's template and its words about tools, with some to spare.
const UNSEEN_INPUT: u64 = 2_500;

/// What ends an attempt early.
pub(super) type Ending<T> = Result<T, Outcome>;

impl Attempt {
    /// Asks `model` and reads its reply, trying again after each of `delays` where that may help.
    pub(super) async fn ask_model(
        self: &Arc<Self>,
        model: &str,
        prompt: &Prompt<'_>,
        idle: Option<Duration>,
        delays: &[Duration],
    ) -> Ending<ModelReply> {
        let provider = split_model(model).and_then(|(provider, _)| self.session.host.0.gateway.provider(provider));
        let provider =
            provider.ok_or_else(|| failure(model, "its provider is not in the settings", "provider", None))?;
        let (url, body) = request(&provider, model, prompt);
        let (body, mut delays) = (Bytes::from(body), delays.iter());
        loop {
            let sent = tokio::select! {
                sent = self.post(&url, body.clone()) => sent,
                () = self.interrupt.silence(idle, || self.is_holding_up()) => return Err(fell_silent(idle)),
            };
            let (cause, code, wait) = match sent {
                _ if self.interrupt.has_fired() => return Err(Outcome::Interrupted),
                Ok((status, _, body)) if status.is_success() => {
                    let invalid = |cause| {
                        Outcome::failed(
                            ProblemKind::InvalidOutput,
                            format!("the reply of `{model}` cannot be used: {cause}"),
                        )
                    };
                    let reply = read_reply(provider.api, model, &body).map_err(invalid)?;
                    return reply.unfinished.clone().map_or(Ok(reply), |cause| Err(invalid(cause)));
                }
                Ok((status, headers, body)) => {
                    let may_pass = status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429);
                    (
                        format!("{status}: {}", error_message(&body)),
                        format!("http-{}", status.as_u16()),
                        may_pass.then(|| retry_after(&headers)),
                    )
                }
                Err(error) => (format!("{error} ({})", provider.base_url), "http".to_owned(), Some(0)),
            };
            match (wait, delays.next()) {
                (Some(wait @ ..=LONGEST_WAIT_MS), Some(&delay)) => {
                    tokio::time::sleep(delay.max(Duration::from_millis(wait))).await
                }
                _ => return Err(failure(model, &cause, &code, wait)),
            }
        }
    }

    /// About what must be left for `prompt` to be sent, and answered with `output` tokens.
    pub(super) fn likely_hold(&self, model: &str, prompt: &Prompt<'_>, output: u64) -> Usage {
        let gateway = &self.session.host.0.gateway;
        let hold = split_model(model).and_then(|(provider, name)| {
            let body = request(&gateway.provider(provider)?, model, prompt).1;
            let tokens = Tokens {
                input: (body.len() + 3 * prompt.tool_bytes()) as u64 + UNSEEN_INPUT,
                output,
                ..Tokens::default()
            };
            Some(Usage::of_tokens(tokens, gateway.price_report(Some(provider), name, tokens)))
        });
        hold.unwrap_or_default()
    }

    async fn post(self: &Arc<Self>, url: &str, body: Bytes) -> Result<(StatusCode, HeaderMap, Bytes), SendError> {
        let request = Request::post(url).body(body).map_err(|error| SendError::Denied(error.to_string()))?;
        let (head, body) = self.forward(request).await?.into_parts();
        Ok((head.status, head.headers, body.collect().await?.to_bytes()))
    }

    /// Puts `decider`'s question about `subject`.
    pub(super) async fn ask_decider(
        self: &Arc<Self>,
        decider: &Decider,
        subject: &Json,
        idle: Option<Duration>,
        delays: &[Duration],
    ) -> Ending<serde_json::Value> {
        let reply = self.ask_model(&decider.model, &decision_prompt(decider, subject), idle, delays).await?;
        read_decision(decider, &reply.text).map_err(|cause| Outcome::failed(ProblemKind::InvalidOutput, cause))
    }

    /// A decision task's attempt.
    pub(super) async fn decide(self: &Arc<Self>, decider: &Decider, input: &Json, timeout: Duration) -> Outcome {
        let asked = self.ask_decider(decider, input, self.idle(), &RETRY_DELAYS);
        tokio::select! {
            biased;
            () = self.interrupt.fired() => Outcome::Interrupted,
            answer = asked => answer.map_or_else(|ending| ending, |answer| Outcome::Output(json!({ "answer": answer }).into())),
            () = tokio::time::sleep(timeout) => self.timed_out(),
        }
    }
}

/// `wait` is `None` where trying again cannot help.
fn failure(model: &str, cause: &str, code: &str, wait: Option<u64>) -> Outcome {
    let problem =
        Problem::new(ProblemKind::TaskFailed, format!("a request to `{model}` failed: {cause}")).with_code(Some(code));
    Outcome::Failed { problem: problem.into(), retryable: wait.is_some(), retry_after: wait.unwrap_or(0) }
}

fn retry_after(headers: &HeaderMap) -> u64 {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.trim().parse::<f64>().ok();
    number("retry-after-ms").or_else(|| Some(number("retry-after")? * 1000.0)).map_or(0, |millis| millis as u64)
}
