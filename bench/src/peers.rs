//! Other products, through their drivers in `bench/peers`.

use std::{
    fs::{self, File},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use stipend_tests::{Project, root};

use crate::{load::Call, report::Peer, rig::Rig};

const LONGEST_START: Duration = Duration::from_mins(5);

/// Durable steps: so many runs at once, so many steps in each, and so many of a run's steps at once.
pub(crate) type Work = [usize; 3];

/// The folder where `cargo xtask bench` has installed them.
pub(crate) struct Peers(pub(crate) PathBuf);

impl Peers {
    fn driver(&self, name: &str, folder: &Project) -> Command {
        let mut command = Command::new(self.0.join(name).join("bin/python"));
        command.arg(root().join(format!("bench/peers/drive_{name}.py")));
        // Compiled modules are kept in the peer's own folder, which shortens its next start.
        command.env_remove("PYTHONDONTWRITEBYTECODE").current_dir(folder.path("")).stdin(Stdio::null());
        command
    }

    fn program(&self, name: &str) -> String {
        self.0.join("programs/bin").join(name).display().to_string()
    }

    fn figures(&self, name: &str, arguments: &[&str]) -> Result<Vec<Peer>> {
        let folder = Project::new();
        let output =
            self.driver(name, &folder).args(arguments).output().with_context(|| format!("{name} is missing"))?;
        ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr));
        // A server that the driver starts may print before it.
        Ok(serde_json::from_str(str::from_utf8(&output.stdout)?.lines().last().unwrap_or_default())?)
    }

    /// The seconds of a fresh instance and one call.
    pub(crate) fn extism(&self, count: usize) -> Result<Vec<Peer>> {
        self.figures("extism", &[&count.to_string()])
    }

    /// Steps a second: one figure for each of `works`, on PostgreSQL or else on a file.
    pub(crate) fn dbos(&self, postgres: Option<&str>, works: &[Work]) -> Result<Vec<Peer>> {
        self.figures("dbos", &[postgres.unwrap_or("sqlite:///dbos.db"), &json!(works).to_string()])
    }

    /// Activities a second: two figures for each of `works`.
    pub(crate) fn temporal(&self, works: &[Work]) -> Result<Vec<Peer>> {
        self.figures("temporal", &[&self.program("temporal"), "temporal.db", &json!(works).to_string()])
    }

    /// Starts a proxy before `mock`, in one of the driver's modes.
    pub(crate) fn litellm(&self, rig: &Rig, mode: &str, mock: &str) -> Result<Proxy> {
        let (folder, address) = (Project::new(), TcpListener::bind("127.0.0.1:0")?.local_addr()?);
        let (mut driver, log) = (self.driver("litellm", &folder), folder.path("log"));
        let output = File::create(&log)?;
        driver
            .args([mode, &address.port().to_string(), mock, &self.program("redis-server")])
            .stdout(output.try_clone()?)
            .stderr(output);
        let child = driver.process_group(0).spawn().context("litellm is missing")?;
        let mut proxy = Proxy { name: String::new(), url: format!("http://{address}"), child, _folder: folder };

        let (health, began) =
            (Call::new(Method::GET, &format!("{}/health/liveliness", proxy.url), "")?, Instant::now());
        while rig.clients.block_on(health.once()).is_err() {
            let may_start = proxy.child.try_wait()?.is_none() && began.elapsed() < LONGEST_START;
            ensure!(may_start, "litellm did not start: {}", fs::read_to_string(&log)?);
            thread::sleep(Duration::from_millis(200));
        }
        let first: Value = serde_json::from_str(fs::read_to_string(&log)?.lines().next().unwrap_or_default())?;
        proxy.name = first["name"].as_str().context("litellm's driver gave no name")?.to_owned();
        Ok(proxy)
    }
}

/// A running LiteLLM, which ends with its workers when it is dropped.
pub(crate) struct Proxy {
    pub(crate) name: String,
    pub(crate) url: String,
    child: Child,
    _folder: Project,
}

impl Drop for Proxy {
    fn drop(&mut self) {
        // Its supervisor ends children that have groups of their own, if it is given the time.
        let group = Pid::from_child(&self.child);
        let _ = kill_process_group(group, Signal::TERM);
        let began = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && began.elapsed() < Duration::from_secs(10) {
            thread::sleep(Duration::from_millis(50));
        }
        let _ = kill_process_group(group, Signal::KILL);
        let _ = self.child.wait();
    }
}
