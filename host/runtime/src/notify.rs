//! Telling the host's owner when a budget needs attention. A delivery that fails changes no outcome.

use std::{process::Stdio, sync::Arc, time::Duration};

use hmac::{Hmac, KeyInit, Mac};
use parking_lot::Mutex;
use reqwest::Url;
use serde::Serialize;
use stipend_workflow::{DefinitionError, Event, Notice, NoticeKind, Run};
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::Semaphore,
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::{RunId, Settings, Usage};

const FLUSH_TIME: Duration = Duration::from_secs(5);
const DELIVERY_TIME: Duration = Duration::from_secs(30);
/// The waits before the second and third try of a post.
const RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];
/// Past this many undelivered events, new ones are dropped.
const MAX_PENDING: u32 = 1024;
const MAX_FAILURES_KEPT: usize = 16;

pub(crate) struct Notifier {
    command: Vec<String>,
    url: Option<Url>,
    /// Only a host that runs something needs it to be set.
    secret: Result<Option<String>, DefinitionError>,
    pending: Arc<Semaphore>,
    failures: Mutex<Vec<String>>,
}

#[derive(Serialize)]
struct Payload<'a> {
    kind: NoticeKind,
    run: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    account: &'a str,
    message: &'a str,
    usage: &'a Usage,
}

impl Notifier {
    pub(crate) fn new(settings: &Settings) -> Result<Self, DefinitionError> {
        let notify = &settings.notify;
        let web = |url: &str| Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = notify
            .url
            .as_deref()
            .map(|url| web(url).ok_or_else(|| settings.fault("notify.url", "must start with https:// or http://")));
        let unset =
            |name| settings.fault("notify.secret_env", format_args!("the variable {name} is not set: export it"));
        let secret = notify.secret_env.as_ref().map(|name| std::env::var(name).map_err(|_| unset(name)));
        let pending = Semaphore::new(MAX_PENDING as usize).into();
        Ok(Self {
            command: notify.command.clone(),
            url: url.transpose()?,
            secret: secret.transpose(),
            pending,
            failures: Mutex::default(),
        })
    }

    pub(crate) fn check_secret(&self) -> Result<(), DefinitionError> {
        self.secret.clone().map(drop)
    }

    /// Delivers an event in the background, once the `previous` delivery is over, so that one run's events
    /// keep their order.
    pub(crate) fn send(
        self: &Arc<Self>,
        run: &RunId,
        notice: &Notice,
        usage: &Usage,
        previous: Option<JoinHandle<()>>,
    ) -> Option<JoinHandle<()>> {
        if notice.kind == NoticeKind::UsageIncomplete || (self.command.is_empty() && self.url.is_none()) {
            return previous;
        }
        let payload =
            Payload { kind: notice.kind, run: &run.id, account: &run.account, message: &notice.message, usage };
        let (Ok(body), Ok(place)) = (serde_json::to_string(&payload), self.pending.clone().try_acquire_owned()) else {
            self.note_failure(format!("more than {MAX_PENDING} events were waiting"));
            return previous;
        };
        let notifier = self.clone();
        Some(tokio::spawn(async move {
            if let Some(previous) = previous {
                let _ = previous.await;
            }
            let both =
                timeout(DELIVERY_TIME, async { tokio::join!(notifier.run_command(&body), notifier.post(&body)) }).await;
            let (command, post) = both.unwrap_or_else(|_| (Err("no answer came in time".to_owned()), Ok(())));
            [command, post].into_iter().filter_map(Result::err).for_each(|failure| notifier.note_failure(failure));
            drop(place);
        }))
    }

    /// Delivers what a run that is not live has to tell.
    pub(crate) fn send_all(self: &Arc<Self>, id: &RunId, run: &mut Run) {
        let mut events = Vec::new();
        run.take_events(&mut events);
        events.iter().fold(None, |previous, event| match event {
            Event::Notice { notice, usage } => self.send(id, notice, usage, previous),
            _ => previous,
        });
    }

    /// Why deliveries have failed since this was last asked.
    pub(crate) fn take_failures(&self) -> Vec<String> {
        std::mem::take(&mut self.failures.lock())
    }

    fn note_failure(&self, cause: String) {
        let mut failures = self.failures.lock();
        if failures.len() < MAX_FAILURES_KEPT && !failures.contains(&cause) {
            failures.push(cause);
        }
    }

    pub(crate) async fn flush(&self) -> Vec<String> {
        if timeout(FLUSH_TIME, self.pending.acquire_many(MAX_PENDING)).await.is_err() {
            self.note_failure(format!("it was still under way after {} s", FLUSH_TIME.as_secs()));
        }
        self.take_failures()
    }

    async fn run_command(&self, body: &str) -> Result<(), String> {
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| format!("cannot start `{program}`: {error}"))?;
        if let Some(mut stdin) = child.stdin.take() {
            // A command need not read its input.
            let _ = stdin.write_all(format!("{body}\n").as_bytes()).await;
        }
        let status = child.wait().await.map_err(|error| error.to_string())?;
        status.success().then_some(()).ok_or_else(|| format!("`{program}` ended with {status}"))
    }

    async fn post(&self, body: &str) -> Result<(), String> {
        let Some(url) = &self.url else { return Ok(()) };
        let client = stipend_meter::http_client_builder()
            .timeout(DELIVERY_TIME / 4)
            .build()
            .map_err(|error| error.to_string())?;
        let (delivery, mut delays) = (format!("{:016x}", stipend_ledger::random()), RETRY_DELAYS.into_iter());
        loop {
            let mut request = client
                .post(url.clone())
                .header("content-type", "application/json")
                .header("stipend-delivery", &delivery);
            if let Some(secret) = self.secret.as_ref().map_err(ToString::to_string)? {
                request =
                    request.header("stipend-signature", signature(secret, jiff::Timestamp::now().as_second(), body)?);
            }
            // A webhook's path is often its secret, so no error repeats it.
            let (cause, may_pass) = match request.body(body.to_owned()).send().await.map(|response| response.status()) {
                Ok(status) if status.is_success() => return Ok(()),
                Ok(status) => (
                    format!("the `url` answered {status}"),
                    status.is_server_error() || matches!(status.as_u16(), 408 | 429),
                ),
                Err(error) => (
                    format!(
                        "{} cannot be reached: {}",
                        url.origin().ascii_serialization(),
                        stipend_meter::root_cause(&error)
                    ),
                    true,
                ),
            };
            sleep(delays.next().filter(|_| may_pass).ok_or(cause)?).await;
        }
    }
}

/// The time is signed too, so that a receiver can refuse an old post that is sent again.
fn signature(secret: &str, second: i64, body: &str) -> Result<String, String> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).map_err(|error| error.to_string())?;
    let tag = mac.chain_update(format!("{second}.{body}")).finalize().into_bytes();
    Ok(tag.iter().fold(format!("t={second},v1="), |text, byte| format!("{text}{byte:02x}")))
}
