//! Budgets that span runs and processes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_budget::near_miss;
use stipend_ledger::Tx;
use stipend_workflow::{Account, Tenant, is_account_path, lineage, tenant_of};

use crate::{
    AccountChange, Budget, Error, Host, LimitChange, Period, Usage, UsageQuery, UsageRow, tenants::check_room,
};

/// Under one tenant, itself included.
const MAX_ACCOUNTS: usize = 1_000;
/// What one setting of limits counts against a tenant's storage.
const CHANGE_BYTES: usize = 256;

/// Where an account stands. It serializes as what `account show --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AccountStatus {
    /// Its path.
    pub account: String,
    /// Its limits.
    pub budget: Budget,
    /// What it and the accounts under it have spent, in this period if it has one.
    pub usage: Usage,
    /// How often their runs were resumed, in the same time.
    pub resumes: u64,
    /// The worst case of the requests that are out.
    pub held: Usage,
    /// How often its usage starts again.
    pub period: Option<Period>,
    /// When this period began.
    pub since: Option<Timestamp>,
    /// Every setting of its limits, oldest first.
    pub changes: Vec<LimitChange>,
    /// Its grants and ceilings, if it is a tenant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenant>,
}

pub(crate) fn status(tx: &mut dyn Tx, mut account: Account) -> Result<AccountStatus, Error> {
    account.roll(Timestamp::now());
    let Account { path, budget, usage, held, period, tenant, .. } = account;
    let (period, since) = period.unzip();
    Ok(AccountStatus {
        changes: tx.limit_changes(&path)?,
        account: path,
        budget,
        resumes: usage.resumes,
        usage,
        held,
        period,
        since,
        tenant,
    })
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
    // Under a tenant, whoever may ask for `path` may know the nearest account above it, and perhaps no more.
    let known = tx
        .account_chain(path, Timestamp::now())
        .and_then(|chain| tx.accounts(tenant_of(&chain).and(chain.first()).map_or("", |nearest| &nearest.path)));
    match known {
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
        if !is_account_path(path) {
            return Err(Error::BadAccount(path.to_owned()));
        }
        let owned = path.to_owned();
        self.write(path, move |host, tx| {
            let (path, now) = (owned, Timestamp::now());
            let chain = tx.account_chain(&path, now)?;
            // A tenant can make and change these by itself.
            if let Some((tenant, _)) = tenant_of(&chain).filter(|&(tenant, _)| tenant != path) {
                check_room(&chain, CHANGE_BYTES)?;
                let new = lineage(&path).count() - chain.len();
                if new > 0 && tx.accounts(tenant)?.len() + new > MAX_ACCOUNTS {
                    return Err(Error::Invalid(format!(
                        "a tenant has at most {MAX_ACCOUNTS} accounts: use one that exists"
                    )));
                }
                tx.count_stored(tenant, CHANGE_BYTES as i64)?;
            }
            let account = tx.set_account(&path, &change, now)?;
            host.0.ledger.announce(&path);
            status(tx, account)
        })
        .await
    }

    /// Where an account stands.
    pub async fn account(&self, path: &str) -> Result<AccountStatus, Error> {
        self.charge_orphaned_holds(path).await?;
        let path = path.to_owned();
        self.read(move |tx| match tx.account(&path)? {
            Some(account) => status(tx, account),
            None => Err(unknown(tx, &path)),
        })
        .await
    }

    /// Every account, in path order.
    pub async fn accounts(&self) -> Result<Vec<AccountStatus>, Error> {
        self.accounts_within("").await
    }

    /// An account and those under it, in path order.
    pub async fn accounts_within(&self, path: &str) -> Result<Vec<AccountStatus>, Error> {
        self.charge_orphaned_holds(path).await?;
        let path = path.to_owned();
        self.read(move |tx| {
            known_chain(tx, &path)?;
            tx.accounts(&path)?.into_iter().map(|account| status(tx, account)).collect()
        })
        .await
    }

    /// Adds up the charges of an account and all under it. The rows of a whole period add up exactly to
    /// its totals. The empty path is every run in the ledger.
    pub async fn account_usage(&self, path: &str, query: UsageQuery) -> Result<Vec<UsageRow>, Error> {
        self.charge_orphaned_holds(path).await?;
        let path = path.to_owned();
        self.read(move |tx| Ok(known_chain(tx, &path).map(|_| tx.usage(&path, query))??)).await
    }
}
