//! Budgets that span runs and processes.

use jiff::Timestamp;
use serde::Serialize;
use stipend_budget::near_miss;
use stipend_ledger::Tx;
use stipend_workflow::{Account, is_account_path};

use crate::{AccountChange, Budget, Error, Host, LimitChange, Period, Usage, UsageQuery, UsageRow};

/// Where an account stands. It serializes as what `account show --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct AccountStatus {
    /// Its path.
    pub account: String,
    /// Its limits.
    pub budget: Budget,
    /// What it and the accounts under it have spent, in this period if it has one.
    pub usage: Usage,
    /// The worst case of the requests that are out.
    pub held: Usage,
    /// How often its usage starts again.
    pub period: Option<Period>,
    /// When this period began.
    pub since: Option<Timestamp>,
    /// Every setting of its limits, oldest first.
    pub changes: Vec<LimitChange>,
}

fn status(tx: &mut dyn Tx, mut account: Account) -> Result<AccountStatus, Error> {
    account.roll(Timestamp::now());
    let Account { path, budget, usage, held, period, .. } = account;
    let (period, since) = period.unzip();
    Ok(AccountStatus { changes: tx.limit_changes(&path)?, account: path, budget, usage, held, period, since })
}

/// `path` and the accounts above it, nearest first. The empty path has none.
pub(crate) fn known_chain(tx: &mut dyn Tx, path: &str) -> Result<Vec<Account>, Error> {
    let chain = tx.account_chain(path, Timestamp::now())?;
    match chain.first().map_or("", |account| &account.path) == path {
        true => Ok(chain),
        false => Err(unknown(tx, path)),
    }
}

fn unknown(tx: &mut dyn Tx, path: &str) -> Error {
    match tx.accounts() {
        _ if !is_account_path(path) => Error::BadAccount(path.to_owned()),
        Ok(known) => Error::UnknownAccount {
            path: path.to_owned(),
            hint: near_miss(path, known.iter().map(|account| &*account.path)),
        },
        Err(error) => error.into(),
    }
}

impl Host {
    /// Makes an account or changes it. Live runs feel the change within about 50 ms.
    pub async fn set_account(&self, path: &str, change: AccountChange) -> Result<AccountStatus, Error> {
        let path = Some(path.to_owned())
            .filter(|path| is_account_path(path))
            .ok_or_else(|| Error::BadAccount(path.to_owned()))?;
        self.write(move |host, tx| {
            let account = tx.set_account(&path, &change, Timestamp::now())?;
            host.0.ledger.announce();
            status(tx, account)
        })
        .await
    }

    /// Where an account stands.
    pub async fn account(&self, path: &str) -> Result<AccountStatus, Error> {
        self.charge_orphaned_holds().await?;
        let path = path.to_owned();
        self.read(move |tx| match tx.account(&path)? {
            Some(account) => status(tx, account),
            None => Err(unknown(tx, &path)),
        })
        .await
    }

    /// Every account, in path order.
    pub async fn accounts(&self) -> Result<Vec<AccountStatus>, Error> {
        self.charge_orphaned_holds().await?;
        self.read(|tx| tx.accounts()?.into_iter().map(|account| status(tx, account)).collect()).await
    }

    /// Adds up the charges of an account and all under it. The rows of a whole period add up exactly to
    /// its totals. The empty path is every run in the ledger.
    pub async fn account_usage(&self, path: &str, query: UsageQuery) -> Result<Vec<UsageRow>, Error> {
        self.charge_orphaned_holds().await?;
        let path = path.to_owned();
        self.read(move |tx| Ok(known_chain(tx, &path).map(|_| tx.usage(&path, query))??)).await
    }
}
