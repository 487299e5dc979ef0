use std::{fmt, path::PathBuf, sync::Arc};

use indexmap::IndexSet;
use stipend_ledger::{Ledger, LedgerError, RunRow, Scope, Tx};
use stipend_meter::{Gateway, PriceRow};
use stipend_sandbox::SandboxOptions;
use stipend_workflow::Digest;

use crate::{
    CommandSettings, Error, Money, Observer, Report, Settings, notify::Notifier, prepare::Programs, tenants::Shares,
};

/// Runs workflows on one sandbox, ledger and set of settings. Make one for the process: cloning is cheap.
#[derive(Clone)]
pub struct Host(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) ledger: Ledger,
    pub(crate) gateway: Gateway,
    pub(crate) programs: Programs,
    pub(crate) notifier: Arc<Notifier>,
    pub(crate) commands: CommandSettings,
    pub(crate) shares: Shares,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    /// Those of the settings first.
    pub(crate) provider_names: IndexSet<String>,
    /// The environment variables that a native command must not inherit.
    pub(crate) secret_variables: Vec<String>,
}

/// Sets up a [`Host`].
#[derive(Clone, Default)]
#[must_use]
pub struct HostBuilder {
    ledger: Option<PathBuf>,
    sandbox: SandboxOptions,
    settings: Settings,
    observer: Option<Arc<dyn Observer>>,
}

/// Leaves the ledger out, whose URL may hold a password.
impl fmt::Debug for HostBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostBuilder")
            .field("sandbox", &self.sandbox)
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

impl HostBuilder {
    /// Keeps runs and accounts in this SQLite file or at this `postgres://` URL, where a ledger is made if
    /// there is none. Any number of processes may share it. Without one they are kept in memory.
    pub fn ledger(self, path: impl Into<PathBuf>) -> Self {
        Self { ledger: Some(path.into()), ..self }
    }

    /// Keeps compiled code in this folder, so that a later process compiles nothing.
    pub fn cache(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sandbox.cache = Some(folder.into());
        self
    }

    /// Compiles each component in a process of this program, with limits on its memory and CPU, where a
    /// hostile one cannot exhaust the host. Name a `stipend` binary of the same version, or a program that
    /// calls [`crate::serve_compiler`] when its argument is [`crate::COMPILER_ARGUMENT`].
    pub fn compiler(mut self, program: impl Into<PathBuf>) -> Self {
        self.sandbox.compiler = Some(program.into());
        self
    }

    /// Sets how many guests can be alive at once, over all runs. More wait. The default is 1,024.
    pub fn slots(mut self, slots: u32) -> Self {
        self.sandbox.slots = slots;
        self
    }

    /// Sets the providers, prices, credentials and notifications.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Tells `observer` of each run, attempt and request as it ends.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Checks the settings and opens the ledger.
    pub fn build(self) -> Result<Host, Error> {
        let (gateway, notifier) = (self.settings.gateway()?, Notifier::new(&self.settings)?.into());
        let ledger = self.ledger.as_deref().map_or_else(|| Ok(Ledger::in_memory()), Ledger::open)?;
        let Settings { providers, notify, commands, .. } = self.settings;
        let provider_names =
            providers.into_keys().chain(["openai", "anthropic", "gemini"].map(str::to_owned)).collect();
        let secret_variables = gateway.secret_variables().into_iter().chain(notify.secret_env).collect();
        let (programs, shares, observer) = (Programs::new(self.sandbox), Shares::default(), self.observer);
        Ok(Host(Arc::new(Shared {
            ledger,
            gateway,
            programs,
            notifier,
            commands,
            shares,
            observer,
            provider_names,
            secret_variables,
        })))
    }
}

impl Host {
    /// Starts to set one up.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }

    /// A host that writes nothing to disk. It remembers its runs until [`Self::purge`].
    pub fn in_memory() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// The prices whose provider or model contains `filter`, for a million tokens.
    pub fn prices(&self, filter: Option<&str>) -> Vec<PriceRow> {
        self.0.gateway.prices(filter)
    }

    /// What the tokens of `report` cost at its model's price, if that has one.
    pub fn price(&self, report: &Report) -> Option<Money> {
        self.0.gateway.price_report(report.provider.as_deref(), report.model.as_deref()?, report.tokens)
    }

    /// Waits up to 5 seconds for notifications to be delivered, and says why any was not. Call it before
    /// the process exits.
    pub async fn close(self) -> Vec<String> {
        self.0.notifier.flush().await
    }

    /// Why notifications were not delivered, since this was last asked.
    pub fn undelivered(&self) -> Vec<String> {
        self.0.notifier.take_failures()
    }

    /// Asks the ledger something, to see that it answers.
    pub async fn ping(&self) -> Result<(), Error> {
        self.read(|tx| Ok(tx.account("").map(drop)?)).await
    }

    /// A writing transaction on `account` and all that shares a top account with it, in which `work` may
    /// refuse. Whatever it has written by then must be fit to keep, since the transaction is shared.
    pub(crate) fn write<T: Send + 'static, F: FnOnce(&Host, &mut dyn Tx) -> Result<T, Error> + Send + 'static>(
        &self,
        account: &str,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + use<T, F> {
        self.write_in(Scope::Account(account), work)
    }

    pub(crate) fn write_in<T: Send + 'static, F: FnOnce(&Host, &mut dyn Tx) -> Result<T, Error> + Send + 'static>(
        &self,
        scope: Scope<'_>,
        work: F,
    ) -> impl Future<Output = Result<T, Error>> + use<T, F> {
        let (host, runtime) = (self.clone(), tokio::runtime::Handle::current());
        let shared = move |tx: &mut dyn Tx| {
            let _context = runtime.enter();
            match work(&host, tx) {
                Err(Error::Ledger(failure @ LedgerError::Storage(_))) => Err(failure),
                result => Ok(result),
            }
        };
        let written = self.0.ledger.write(scope, shared);
        async { written.await? }
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Tx) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.0.ledger.read(work).await
    }
}

/// Names a run: its ID within its account. A plain string is a run with no account.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunId {
    /// Empty for none.
    pub account: String,
    /// Unique within the account.
    pub id: String,
}

impl RunId {
    /// The run `id` of `account`.
    pub fn new(account: impl Into<String>, id: impl Into<String>) -> Self {
        Self { account: account.into(), id: id.into() }
    }

    pub(crate) fn of(row: &RunRow) -> Self {
        Self::new(&row.account, &row.id)
    }

    pub(crate) fn find(&self, tx: &mut dyn Tx) -> Result<RunRow, Error> {
        tx.find_run(&self.account, &self.id)?.ok_or_else(|| Error::UnknownRun(self.clone()))
    }

    pub(crate) fn in_account(&self) -> String {
        if self.account.is_empty() { String::new() } else { format!(" in account `{}`", self.account) }
    }
}

impl From<&str> for RunId {
    fn from(id: &str) -> Self {
        Self::new("", id)
    }
}

impl From<&crate::RunResult> for RunId {
    fn from(result: &crate::RunResult) -> Self {
        Self::new(result.account.as_deref().unwrap_or_default(), &result.run)
    }
}

impl From<&RunId> for RunId {
    fn from(run: &RunId) -> Self {
        run.clone()
    }
}

/// As the command line names it.
impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.account {
            "" => f.write_str(&self.id),
            account => write!(f, "{} --account {account}", self.id),
        }
    }
}

/// The blob of a run's definition, unless the run was purged.
pub(crate) fn definition_of(row: &RunRow) -> Result<Digest, Error> {
    row.definition.ok_or_else(|| Error::Purged(RunId::of(row)))
}
