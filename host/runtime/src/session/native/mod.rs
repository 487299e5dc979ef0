//! A native command's attempt: metered through a gateway, and not sandboxed.

mod gateway;
mod worktree;

use std::{
    ffi::OsString,
    io,
    path::Path,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::Deserialize;
use stipend_budget::{Money, Report, Tokens};
use stipend_sandbox::Outside;
use stipend_workflow::{Json, MAX_OUTPUT_BYTES, NativeCommand, Outcome, Part, Problem, ProblemKind, Stream, read_text};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    task::JoinSet,
    time::timeout,
};

use self::gateway::Gateway;
use super::attempt::{Attempt, fell_silent, printed};
use crate::platform::{Group, shell_status};

/// How long a command that got a 402 has to say so and exit by itself.
const REFUSAL_GRACE: Duration = Duration::from_secs(5);
/// How long to read on from pipes that something outside the process group still holds open.
const PIPE_GRACE: Duration = Duration::from_secs(1);
const MAX_COUNTERS_BYTES: u64 = 1 << 20;
const TAIL_BYTES: usize = 2 << 10;
/// Other names under which the usual agents look for a real key.
const OTHER_KEYS: [&str; 4] = ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY", "GOOGLE_API_KEY"];

/// One object of the file in which a command leaves what it spent outside the gateway.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Counters {
    input: u64,
    output: u64,
    #[serde(default)]
    cached: u64,
    #[serde(default)]
    cache_written: u64,
    cost: Option<Money>,
    model: Option<String>,
    provider: Option<String>,
}

#[derive(Default)]
struct Captured {
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Attempt {
    pub(super) async fn run_command(
        self: &Arc<Self>,
        command: &NativeCommand,
        input: &Json,
        time: Duration,
    ) -> Outcome {
        let ran = match self.enter(Part::Turn, self.step, None) {
            Some(turn) => match self.try_command(&turn.0, command, input, time).await {
                Ok(outcome) => {
                    let outcome = turn.watch(async { outcome }).await;
                    Ok(turn.leave(outcome))
                }
                Err(error) => Err(error),
            },
            None => Err(io::ErrorKind::Interrupted.into()),
        };
        ran.unwrap_or_else(|error| {
            // Nothing ran, so nothing is unknown.
            let _ = self.report(None, &Report::default());
            let place = match command.worktree {
                Some(_) => "at the top of a worktree".to_owned(),
                None => format!("in {}", command.folder.display()),
            };
            let message = format!("cannot run `{}` {place}: {error}", command.arguments.join(" "));
            let problem = Problem::new(ProblemKind::TaskFailed, message);
            let code = if error.kind() == io::ErrorKind::NotFound { "127" } else { "126" };
            Outcome::Failed { problem: problem.with_code(Some(code)).into(), retryable: false, retry_after: 0 }
        })
    }

    /// Its requests and output belong to `turn`, which is interrupted whenever this attempt is.
    async fn try_command(
        self: &Arc<Self>,
        turn: &Arc<Self>,
        command: &NativeCommand,
        input: &Json,
        time: Duration,
    ) -> io::Result<Outcome> {
        let home = std::path::absolute(&command.folder)?;
        let checkout = match &command.worktree {
            Some(worktree) => Some(self.check_out(&home, worktree).await?),
            None => None,
        };
        let folder = checkout.as_ref().map_or(&home, |checkout| &checkout.folder);
        let (scratch, gateway) = (tempfile::tempdir()?, Gateway::open(turn.clone()).await?);
        let counters = scratch.path().join("usage.json");
        let mut process = self.process(command, folder, scratch.path());
        process.envs(gateway.environment()).env("STIPEND_USAGE_FILE", &counters);
        if turn.interrupt.has_fired() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let mut group = Group::spawn(process, command.attached)?;
        let (captured, mut pipes) = (Arc::<Mutex<Captured>>::default(), JoinSet::new());
        turn.connect_pipes(&mut group, input, &captured, &mut pipes);

        let (idle, (time, too_long)) = (self.idle(), self.turn_timeout(time));
        let ended = tokio::select! {
            biased;
            () = turn.interrupt.fired() => Err(Outcome::Interrupted),
            status = group.wait() => status.map_err(|error| Outcome::failed(ProblemKind::Trap, error.to_string())),
            () = tokio::time::sleep(time) => Err(too_long),
            () = turn.interrupt.silence(idle, || turn.is_holding_up()) => Err(fell_silent(idle)),
        };
        if self.session.peek(|run| run.was_refused(self.id) || run.was_refused(turn.id)) {
            let _ = timeout(REFUSAL_GRACE, group.wait()).await;
        }
        group.end().await;
        drop(gateway);
        let _ = timeout(PIPE_GRACE, pipes.join_all()).await;
        self.count_left_usage(&counters);

        let Captured { stdout, stderr } = std::mem::take(&mut *captured.lock());
        Ok(match ended.map(|status| (status, printed(&stdout))) {
            Ok((status, _)) if !status.success() => exited_with(status, &stderr),
            Ok((_, Outcome::Output(output))) => {
                Outcome::Output(checkout.map_or_else(|| output.clone(), |checkout| checkout.describe(&output)))
            }
            Ok((_, ending)) | Err(ending) => ending,
        })
    }

    /// The command, under the host's wrapper, with no real key in its environment.
    fn process(&self, command: &NativeCommand, folder: &Path, scratch: &Path) -> Command {
        let host = &self.session.host.0;
        let fill = |word: &String| {
            word.replace("{folder}", &folder.to_string_lossy()).replace("{scratch}", &scratch.to_string_lossy())
        };
        let wrapper = host.commands.wrapper.iter().filter(|_| !command.attached).map(fill);
        let mut words = wrapper.chain(command.arguments.iter().cloned());
        let mut process = Command::new(words.next().unwrap_or_default());
        process.args(words).current_dir(folder);
        let names: Vec<&str> = host.secret_variables.iter().map(String::as_str).chain(OTHER_KEYS).collect();
        let secrets: Vec<OsString> =
            names.iter().filter_map(std::env::var_os).filter(|secret| secret.len() >= 8).collect();
        for (name, value) in std::env::vars_os() {
            let holds_one = secrets.iter().any(|secret| value.to_string_lossy().contains(&*secret.to_string_lossy()));
            if holds_one || names.iter().any(|known| name == *known) {
                process.env_remove(name);
            }
        }
        process
            .env("STIPEND_RUN", self.run_id())
            .env("STIPEND_TASK", self.task_key())
            .env("STIPEND_ATTEMPT", self.attempt().to_string());
        process
            .env_remove("STIPEND_FEEDBACK")
            .envs(self.feedback().map(|feedback| ("STIPEND_FEEDBACK", feedback.replace('\0', ""))));
        if !command.attached {
            process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        }
        process
    }

    fn connect_pipes(
        self: &Arc<Self>,
        group: &mut Group,
        input: &Json,
        captured: &Arc<Mutex<Captured>>,
        pipes: &mut JoinSet<()>,
    ) {
        let child = group.child();
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return;
        };
        let input = input.clone();
        // A command need not read its input.
        pipes.spawn(async move { drop(stdin.write_all(input.as_str().as_bytes()).await) });
        pipes.spawn(self.clone().read_pipe(stdout, Stream::Stdout, captured.clone()));
        pipes.spawn(self.clone().read_pipe(stderr, Stream::Stderr, captured.clone()));
    }

    async fn read_pipe(
        self: Arc<Self>,
        mut pipe: impl AsyncRead + Unpin,
        stream: Stream,
        captured: Arc<Mutex<Captured>>,
    ) {
        let mut buffer = vec![0; 16 << 10];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            let bytes = &buffer[..length];
            self.interrupt.note_activity();
            self.session.update(|run| run.log(self.id, stream, bytes));
            let Captured { stdout, stderr } = &mut *captured.lock();
            if stream == Stream::Stderr {
                stderr.extend(bytes);
                stderr.drain(..stderr.len().saturating_sub(TAIL_BYTES));
            } else if stdout.len() <= MAX_OUTPUT_BYTES {
                stdout.extend(bytes);
            }
        }
    }

    /// Counts what the command says that it spent by itself. What cannot be read is unknown, never nothing.
    fn count_left_usage(&self, file: &Path) {
        // A pipe in the file's place would block the read for good.
        if !file.is_file() {
            return;
        }
        let read = || -> io::Result<Vec<Counters>> {
            let text = read_text(std::fs::File::open(file)?, MAX_COUNTERS_BYTES)?;
            Ok(serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<_, _>>()?)
        };
        match read() {
            Ok(all) => {
                for Counters { input, output, cached, cache_written, cost, model, provider } in all {
                    let _ = self.report(
                        None,
                        &Report {
                            tokens: Tokens { input, cached, cache_written, output },
                            provider,
                            model,
                            cost,
                            incomplete: false,
                        },
                    );
                }
            }
            Err(error) => {
                self.explain(format_args!("$STIPEND_USAGE_FILE cannot be read: {error}"));
                let _ = self.report(None, &Report { incomplete: true, ..Report::default() });
            }
        }
    }
}

fn exited_with(status: ExitStatus, stderr: &[u8]) -> Outcome {
    let code = shell_status(status).to_string();
    let said = Some(String::from_utf8_lossy(stderr).trim().to_owned())
        .filter(|tail| !tail.is_empty())
        .map(|tail| format!(", after printing: {tail}"));
    let problem =
        Problem::new(ProblemKind::TaskFailed, format!("the command ended ({status}){}", said.unwrap_or_default()));
    Outcome::Failed { problem: problem.with_code(Some(&code)).into(), retryable: true, retry_after: 0 }
}
