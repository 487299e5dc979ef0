//! Where a command does its work: in a ledger, or through a server.

use anyhow::Result;
use stipend::{
    AccountChange, AccountStatus, Error, Host, Json, LogLine, NewToken, Reply, Report, ResumeOptions, RunHandle, RunId,
    RunOptions, RunResult, RunStatus, RunSummary, Spending, TaskOutline, TaskStatus, TermsChange, Token, UsageQuery,
    UsageRow, Workflow,
};
use stipend_server::Client;

pub(crate) enum Backend {
    Local(Host),
    Remote(Client),
}

/// A run that has been started or resumed.
pub(crate) enum Going {
    Here(RunHandle),
    /// With where it stood then.
    There(Client, Box<RunResult>),
}

impl Going {
    pub(crate) fn id(&self) -> RunId {
        match self {
            Self::Here(run) => run.id().clone(),
            Self::There(_, result) => RunId::from(&**result),
        }
    }
}

/// The calls that a host and a client have in common.
macro_rules! either {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        pub(crate) async fn $name(&self, $($argument: $kind),*) -> Result<$result> {
            Ok(match self {
                Self::Local(host) => host.$name($($argument),*).await?,
                Self::Remote(client) => client.$name($($argument),*).await?,
            })
        }
    )*};
}

impl Backend {
    either! {
        status(run: &RunId) -> RunResult;
        outline(run: &RunId) -> Vec<TaskOutline>;
        spending(run: &RunId) -> Vec<Spending>;
        output(run: &RunId, task: &str) -> (TaskStatus, Option<Json>);
        logs(run: &RunId, after: i64) -> (Vec<LogLine>, bool);
        list(account: &str, limit: usize) -> Vec<RunSummary>;
        cancel(run: &RunId) -> RunStatus;
        report(run: &RunId, task: &str, receipt: &str, report: Report) -> bool;
        account(path: &str) -> AccountStatus;
        accounts_within(path: &str) -> Vec<AccountStatus>;
        set_account(path: &str, change: AccountChange) -> AccountStatus;
        set_terms(path: &str, change: TermsChange) -> AccountStatus;
        account_usage(path: &str, query: UsageQuery) -> Vec<UsageRow>;
        create_token(token: NewToken) -> (Token, String);
        tokens(account: &str) -> Vec<Token>;
    }

    pub(crate) async fn start(&self, workflow: Workflow, options: RunOptions) -> Result<Going> {
        match self {
            Self::Local(host) => Ok(Going::Here(host.start(workflow, options).await?)),
            Self::Remote(client) => match client.start(&workflow, options).await? {
                (known, false) if known.status != RunStatus::Done => {
                    Err(Error::Exists { run: RunId::from(&known), status: known.status }.into())
                }
                (result, _) => Ok(Going::There(client.clone(), result.into())),
            },
        }
    }

    pub(crate) async fn resume(&self, run: &RunId, options: ResumeOptions) -> Result<Going> {
        Ok(match self {
            Self::Local(host) => Going::Here(host.resume(run, options).await?),
            Self::Remote(client) => Going::There(client.clone(), client.resume(run, options).await?.into()),
        })
    }

    pub(crate) async fn reply(&self, run: &RunId, number: u64, reply: Reply) -> Result<Going> {
        Ok(match self {
            Self::Local(host) => Going::Here(host.reply(run, number, reply).await?),
            Self::Remote(client) => Going::There(client.clone(), client.reply(run, number, reply).await?.into()),
        })
    }

    pub(crate) async fn revoke_token(&self, id: &str) -> Result<()> {
        match self {
            Self::Local(host) => Ok(host.revoke_token(id, |_| true).await?),
            Self::Remote(client) => Ok(client.revoke_token(id).await?),
        }
    }

    /// Waits for notifications to be delivered, and says why any was not.
    pub(crate) async fn close(self) -> Vec<String> {
        if let Self::Local(host) = self { host.close().await } else { Vec::new() }
    }
}
