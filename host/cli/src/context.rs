//! The options that every command takes, and the host that they describe.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, bail};
use stipend::{
    Component, Host, HostBuilder, RunId, Settings, Workflow,
    ledger::{is_url, without_secrets},
};
use stipend_server::Client;

use crate::{backend::Backend, show};

/// What a folder stands for.
pub(crate) const WORKFLOW_FILE: &str = "workflow.toml";

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Context {
    /// The account that the run or the token is under
    #[arg(long, global = true, value_name = "PATH")]
    account: Option<String>,
    /// The ledger: a file or a postgres:// URL [default: $STIPEND_LEDGER, or a file in your data folder]
    #[arg(long, global = true, value_name = "FILE|URL")]
    ledger: Option<PathBuf>,
    /// Work through this server, with the token in $STIPEND_TOKEN [default: $STIPEND_SERVER, unless --ledger is given]
    #[arg(long, global = true, value_name = "URL", conflicts_with = "ledger")]
    server: Option<PathBuf>,
    /// Send the token unencrypted to an http:// server on another machine
    #[arg(long, global = true)]
    allow_http: bool,
    /// The host's settings [default: $STIPEND_CONFIG, or config.toml in your configuration folder, if it is there]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where compiled code and tools are kept [default: $STIPEND_CACHE, or in your cache folder]
    #[arg(long, global = true, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
}

/// Not clap's `env`, which would show each variable that is set as a required option in every usage line.
fn given(option: &Option<PathBuf>, variable: &str) -> Option<PathBuf> {
    option.clone().or_else(|| std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from))
}

impl Context {
    pub(crate) fn account(&self) -> &str {
        self.account.as_deref().unwrap_or_default()
    }

    pub(crate) fn run_id(&self, id: &str) -> RunId {
        RunId::new(self.account(), id)
    }

    pub(crate) fn cache(&self) -> Result<PathBuf> {
        let usual = || Some(dirs::cache_dir()?.join("stipend"));
        given(&self.cache_dir, "STIPEND_CACHE")
            .or_else(usual)
            .context("you have no home folder: name a cache with --cache-dir")
    }

    pub(crate) fn settings(&self) -> Result<Settings> {
        let usual = || Some(dirs::config_dir()?.join("stipend/config.toml")).filter(|path| path.exists());
        Ok(given(&self.config, "STIPEND_CONFIG")
            .or_else(usual)
            .map(Settings::from_file)
            .transpose()?
            .unwrap_or_default())
    }

    /// A host that keeps no ledger.
    pub(crate) fn builder(&self, settings: Settings) -> Result<HostBuilder> {
        Ok(Host::builder().settings(settings).cache(self.cache()?.join("compiled")).compiler(std::env::current_exe()?))
    }

    pub(crate) fn ledger(&self) -> Result<PathBuf> {
        if self.server.is_some() {
            bail!("this command works on a ledger, not through a server: leave --server out");
        }
        let usual = || Some(dirs::data_local_dir()?.join("stipend/ledger.db"));
        given(&self.ledger, "STIPEND_LEDGER")
            .or_else(usual)
            .context("you have no home folder: name a ledger with --ledger")
    }

    pub(crate) fn host_with(&self, settings: Settings) -> Result<Host> {
        Ok(self.builder(settings)?.ledger(self.ledger()?).build()?)
    }

    pub(crate) fn server(&self) -> Option<String> {
        given(&self.server, "STIPEND_SERVER")
            .filter(|_| self.ledger.is_none())
            .map(|url| url.to_string_lossy().into_owned())
    }

    pub(crate) fn backend(&self) -> Result<Backend> {
        let Some(url) = self.server() else { return Ok(Backend::Local(self.host_with(self.settings()?)?)) };
        let token = std::env::var("STIPEND_TOKEN").context("a server needs a token: put one in STIPEND_TOKEN")?;
        Ok(Backend::Remote(Client::new(&url, &token, self.allow_http)?))
    }

    /// The flags that a suggested command needs to find the same ledger and settings.
    pub(crate) fn flags(&self) -> String {
        let flag = |(flag, path): (&str, &Option<PathBuf>)| {
            let value = path.as_ref()?.to_string_lossy();
            // A URL may hold a password.
            let has_secrets = is_url(&value) && without_secrets(&value) != value;
            Some(format!(" {flag} {}", if has_secrets { "URL".to_owned() } else { show::shell_word(&value) }))
        };
        let flags = [("--ledger", &self.ledger), ("--server", &self.server), ("--config", &self.config)];
        flags.into_iter().filter_map(flag).chain(self.allow_http.then(|| " --allow-http".to_owned())).collect()
    }

    /// Reads a workflow file, or the one in a folder.
    pub(crate) fn workflow(&self, path: &Path) -> Result<Workflow> {
        let file = if path.is_dir() { path.join(WORKFLOW_FILE) } else { path.to_owned() };
        let shown = show::shell_word(&path.to_string_lossy());
        if path.extension().is_some_and(|extension| extension == "wasm") && path.is_file() {
            bail!("{shown} is a component, not a workflow file: run it alone with `stipend call {shown}`");
        }
        if path.is_dir() && !file.exists() {
            bail!(
                "the folder `{shown}` has no {WORKFLOW_FILE}: name a workflow file, or a project that `stipend new` made"
            );
        }
        let workflow =
            Workflow::from_file_with(&file, |reference| self.pull(reference).map_err(|error| format!("{error:#}")));
        // A build that is missing is why the file cannot be read.
        let files: Vec<&Path> =
            workflow.as_ref().map_or_else(|_| vec![&*file], |workflow| workflow.component_files().collect());
        warn_of_stale_builds(files);
        Ok(workflow?)
    }

    /// A `.wasm` file, the build of a project's folder, or an `oci://` reference.
    pub(crate) fn component(&self, name: &str) -> Result<Component> {
        if name.starts_with("oci://") {
            return self.pull(name);
        }
        let file = if Path::new(name).is_dir() { Path::new(name).join("task.wasm") } else { name.into() };
        warn_of_stale_builds([&*file]);
        Component::from_file(&file).with_context(|| format!("cannot read `{}`", file.display()))
    }

    fn pull(&self, reference: &str) -> Result<Component> {
        let (cache, runtime) = (self.cache()?, tokio::runtime::Handle::current());
        let pulled = tokio::task::block_in_place(|| runtime.block_on(stipend_toolchain::pull(reference, &cache)))?;
        Ok(Component::new(&pulled.pinned, pulled.bytes))
    }
}

/// Of the projects that `files` are in.
fn warn_of_stale_builds<'a>(files: impl IntoIterator<Item = &'a Path>) {
    let folders: BTreeSet<&Path> = files
        .into_iter()
        .filter_map(Path::parent)
        .map(|folder| if folder == "" { Path::new(".") } else { folder })
        .collect();
    for folder in folders.into_iter().filter(|folder| stipend_toolchain::is_stale(folder)) {
        let folder = show::shell_word(&folder.to_string_lossy());
        show::warning(&format!("the build is missing or older than its sources: run `stipend build {folder}`"));
    }
}
