//! Work for a writing transaction.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{Result, RunKey, Tx};

/// What a job may write. No other transaction writes that at the same time.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// The whole ledger.
    Everything,
    /// The runs, accounts, tokens and uploads that share a top account with this one. The empty path is
    /// those that have no account.
    Account(&'a str),
    /// The same, for a job that is about this run.
    Run(&'a str, RunKey),
}

/// Work for a writing transaction, which it may share with other jobs.
pub trait Job: Send + Sync {
    /// What it may write.
    fn scope(&self) -> Scope<'_>;

    /// Does the work. An error undoes every job of the transaction, so it is for failures of the store
    /// alone: a job that finds it must refuse writes nothing and keeps its refusal for [`Job::done`].
    fn apply(&self, tx: &mut dyn Tx) -> Result<()>;

    /// Is told whether the transaction is on disk. It must not wait for the ledger.
    fn done(self: Arc<Self>, result: Result<()>);
}

/// A closure as a job.
pub(crate) struct Once<F, T> {
    /// `None` is the whole ledger.
    account: Option<String>,
    state: Mutex<State<F, T>>,
}

struct State<F, T> {
    work: Option<F>,
    value: Option<T>,
    reply: Option<oneshot::Sender<Result<T>>>,
}

impl<F, T> Once<F, T> {
    pub(crate) fn new(scope: Scope<'_>, work: F, reply: oneshot::Sender<Result<T>>) -> Self {
        let account = match scope {
            Scope::Everything => None,
            Scope::Account(path) | Scope::Run(path, _) => Some(path.to_owned()),
        };
        Self { account, state: Mutex::new(State { work: Some(work), value: None, reply: Some(reply) }) }
    }
}

impl<T: Send, F: FnOnce(&mut dyn Tx) -> Result<T> + Send> Job for Once<F, T> {
    fn scope(&self) -> Scope<'_> {
        self.account.as_deref().map_or(Scope::Everything, Scope::Account)
    }

    fn apply(&self, tx: &mut dyn Tx) -> Result<()> {
        let mut state = self.state.lock();
        state.value = state.work.take().map(|work| work(tx)).transpose()?;
        Ok(())
    }

    fn done(self: Arc<Self>, result: Result<()>) {
        let mut state = self.state.lock();
        if let (Some(reply), Some(result)) = (state.reply.take(), result.map(|()| state.value.take()).transpose()) {
            let _ = reply.send(result);
        }
    }
}
