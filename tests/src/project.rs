//! The real binary, in a folder with its own ledger and settings.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use stipend_mock::Mock;

/// What the host has in `MOCK_KEY`.
pub const KEY: &str = "sk-test-only-for-the-host";
/// Not a measure of speed: it only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_mins(10);

/// Polls until `condition` holds.
#[track_caller]
pub fn until(mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE / 5, "the condition never came to hold");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// A temporary folder with `puppet.wasm`, empty settings and a ledger of its own.
pub struct Project {
    folder: tempfile::TempDir,
    ledger: PathBuf,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    /// Makes the folder. The ledger is in the database `$STIPEND_TEST_POSTGRES` if that is set, and otherwise a file.
    pub fn new() -> Self {
        match std::env::var("STIPEND_TEST_POSTGRES") {
            Ok(database) => Self::on(format!("{database}?schema=test_{:x}", fastrand::u64(..))),
            Err(_) => Self::on_sqlite(),
        }
    }

    /// One whose ledger is `ledger.db`, for what is about that file.
    pub fn on_sqlite() -> Self {
        Self::on("ledger.db")
    }

    /// One whose ledger is at this URL, or in this file of its folder.
    pub fn on(ledger: impl AsRef<str>) -> Self {
        let (folder, ledger) = (tempfile::tempdir().expect("a temporary folder"), ledger.as_ref());
        let project =
            Self { ledger: if ledger.contains("://") { ledger.into() } else { folder.path().join(ledger) }, folder };
        project.write("settings.toml", "");
        project.add_guest("puppet");
        project
    }

    /// Its ledger's file or URL.
    pub fn ledger(&self) -> &Path {
        &self.ledger
    }

    /// The number that a query of its ledger's tables gives.
    pub fn count(&self, query: &str) -> u32 {
        match self.ledger.to_string_lossy().split_once("?schema=") {
            Some((url, schema)) => {
                crate::services::psql(url, &format!("SET search_path = {schema}; {query}")).parse().ok()
            }
            None => rusqlite::Connection::open(&self.ledger)
                .and_then(|file| file.query_one(query, [], |row| row.get(0)))
                .ok(),
        }
        .expect("the query gives a number")
    }

    /// A path in the folder.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file, and any folder above it.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path(name);
        path.parent()
            .map(fs::create_dir_all)
            .transpose()
            .and_then(|_| fs::write(&path, contents))
            .expect("a writable folder");
    }

    /// Writes a JSON object as a TOML file.
    pub fn write_toml(&self, name: &str, table: &Value) {
        self.write(name, toml::to_string(table).expect("a table with no null in it"));
    }

    /// Copies a built guest in, as `NAME.wasm`.
    pub fn add_guest(&self, name: &str) {
        fs::copy(crate::guest_file(name), self.path(format!("{name}.wasm"))).expect("a writable folder");
    }

    /// Makes `mock` the provider called `mock`, of the dialect `api`, with the model `m` at its prices.
    pub fn use_mock(&self, mock: &Mock, api: &str) {
        let provider = json!({ "api": api, "url": mock.url(), "key_env": "MOCK_KEY", "drain": "30s" });
        self.write_toml(
            "settings.toml",
            &json!({ "providers": { "mock": provider }, "prices": { "m": { "input": 3, "output": 15 } } }),
        );
    }

    /// The binary with these arguments, in this folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(crate::binary());
        command.args(arguments).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("STIPEND_LEDGER", &self.ledger).env("STIPEND_CONFIG", self.path("settings.toml"));
        command
            .env("STIPEND_CACHE", crate::cache())
            .env("MOCK_KEY", KEY)
            .env_remove("STIPEND_SERVER")
            .env_remove("STIPEND_NATS");
        command
    }

    /// Starts the binary.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::spawn(self.command(arguments))
    }

    /// Runs the binary to its end.
    pub fn stipend(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).wait()
    }

    /// Writes `workflow` as `ID.toml`, and starts it as the run `id` with `--json` and `more`.
    pub fn launch(&self, id: &str, workflow: &Value, more: &[&str]) -> Running {
        let file = format!("{id}.toml");
        self.write_toml(&file, workflow);
        self.start(&[&["run", &file, "--id", id, "--json"], more].concat())
    }

    /// [`Self::launch`], to its end.
    pub fn run(&self, id: &str, workflow: &Value, more: &[&str]) -> Outcome {
        self.launch(id, workflow, more).wait()
    }

    /// Resumes the run `id` with `--json` and `more`, to its end.
    pub fn resume(&self, id: &str, more: &[&str]) -> Outcome {
        self.stipend(&[&["resume", id, "--json"], more].concat())
    }

    /// The result of the run `id` so far, or null if there is none yet.
    pub fn status(&self, id: &str) -> Value {
        serde_json::from_str(&self.stipend(&["status", id, "--json"]).stdout).unwrap_or_default()
    }
}

/// A process that is killed if it is dropped.
pub struct Running {
    child: Child,
    outputs: [File; 2],
}

impl Running {
    /// Starts `command`, keeping what it prints.
    pub fn spawn(mut command: Command) -> Self {
        let outputs = [(); 2].map(|()| tempfile::tempfile().expect("a temporary file"));
        let [stdout, stderr] = outputs.each_ref().map(|file| file.try_clone().expect("a second handle"));
        Self { child: command.stdout(stdout).stderr(stderr).spawn().expect("the program starts"), outputs }
    }

    /// Its process ID.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed so far, on stdout and on stderr.
    pub fn printed(&self) -> [String; 2] {
        self.outputs.each_ref().map(|file| {
            let mut bytes = vec![0; file.metadata().map_or(0, |about| about.len() as usize)];
            file.read_exact_at(&mut bytes, 0).expect("a temporary file can be read");
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("a child can be signalled");
    }

    /// Whether it has exited.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("a child can be waited for").is_some()
    }

    /// Kills it as a crash would.
    pub fn crash(mut self) -> Outcome {
        self.child.kill().expect("a child can be killed");
        self.wait()
    }

    /// Waits for it to exit.
    pub fn wait(mut self) -> Outcome {
        let began = Instant::now();
        while !self.has_ended() {
            assert!(began.elapsed() < PATIENCE, "the program never ended");
            std::thread::sleep((began.elapsed() / 20).clamp(Duration::from_millis(1), Duration::from_millis(50)));
        }
        let [stdout, stderr] = self.printed();
        Outcome { code: self.child.wait().expect("a child can be waited for").code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// How a process ended.
#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    /// What it printed there.
    pub stdout: String,
    /// What it printed there.
    pub stderr: String,
}

impl Outcome {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout: {:.3000}\nstderr: {:.3000}", self.stdout, self.stderr);
        self
    }

    /// Asserts the exit code, and parses stdout.
    #[track_caller]
    pub fn json(self, code: i32) -> Value {
        serde_json::from_str(&self.exits(code).stdout).expect("stdout is one JSON value")
    }

    /// Asserts that it was refused, with nothing on stdout and each of `words` on stderr.
    #[track_caller]
    pub fn refused(self, words: &[&str]) -> Self {
        let outcome = self.exits(2);
        assert_eq!(outcome.stdout, "");
        for word in words {
            assert!(outcome.stderr.contains(word), "`{word}` is not in: {}", outcome.stderr);
        }
        outcome
    }
}
