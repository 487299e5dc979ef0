//! Making accounts tenants, and holding their runs to their terms.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stipend_ledger::{AccountChange, Tx};
use stipend_meter::origin_covers;
use stipend_sandbox::Share;
use stipend_workflow::{Account, Plan, Terms, check_queue_name, is_account_path, lineage, tenant_of};

use crate::{AccountStatus, Error, Host, accounts::status};

const MAX_GRANTS: usize = 256;

/// What to change about a tenant's [`Terms`]. What it does not mention stays.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
pub struct TermsChange {
    pub providers: Option<Vec<String>>,
    pub credentials: Option<Vec<String>>,
    pub origins: Option<Vec<String>>,
    pub worker_queues: Option<Vec<String>>,
    pub memory: Option<u64>,
    pub time: Option<u64>,
    pub concurrency: Option<u32>,
    pub queue: Option<u32>,
    pub storage: Option<u64>,
}

impl TermsChange {
    fn applied_to(self, mut terms: Terms) -> Terms {
        macro_rules! set {
            ($($field:ident),*) => { $(if let Some(value) = self.$field { terms.$field = value; })* };
        }
        set!(providers, credentials, origins, worker_queues, memory, time, concurrency, queue, storage);
        terms
    }
}

/// What a tenant's terms come to for one attempt.
pub(crate) struct Ceiling {
    pub(crate) memory: u64,
    pub(crate) timeout: Duration,
    pub(crate) share: Arc<Share>,
}

/// The share of each tenant that has a live run, by its path and size.
#[derive(Default)]
pub(crate) struct Shares(Mutex<HashMap<(String, u32), Weak<Share>>>);

impl Shares {
    pub(crate) fn ceiling(&self, chain: &[Account]) -> Option<Ceiling> {
        let (path, tenant) = tenant_of(chain)?;
        let (key, mut shares) = ((path.to_owned(), tenant.terms.concurrency), self.0.lock());
        let share = shares.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let share = Arc::new(Share::new(key.1));
            shares.retain(|_, other| other.strong_count() > 0);
            shares.insert(key, Arc::downgrade(&share));
            share
        });
        Some(Ceiling { memory: tenant.terms.memory, timeout: tenant.terms.timeout(), share })
    }
}

/// Refuses a plan that the tenant in `chain` may not run, or has no room to store `bytes` for.
pub(crate) fn check_terms(plan: &Plan, chain: &[Account], bytes: usize) -> Result<(), Error> {
    plan.check_terms(chain, origin_covers)?;
    check_room(chain, bytes)
}

pub(crate) fn check_room(chain: &[Account], bytes: usize) -> Result<(), Error> {
    tenant_of(chain)
        .and_then(|(_, tenant)| tenant.lacks_room(bytes as u64))
        .map_or(Ok(()), |cause| Err(Error::StorageFull(cause)))
}

/// The account at `path`, which is made if need be, unless making it a tenant would put one inside another.
pub(crate) fn as_tenant(tx: &mut dyn Tx, path: &str) -> Result<Account, Error> {
    if !is_account_path(path) {
        return Err(Error::BadAccount(path.to_owned()));
    }
    let above = lineage(path).skip(1).filter_map(|path| tx.account(path).transpose()).collect::<Result<Vec<_>, _>>()?;
    if let Some(other) =
        above.into_iter().chain(tx.accounts(path)?).find(|other| other.tenant.is_some() && other.path != path)
    {
        let cause =
            format!("`{path}` cannot be a tenant, since `{}` is one, and neither may be inside the other", other.path);
        return Err(Error::Invalid(cause));
    }
    match tx.account(path)? {
        Some(account) => Ok(account),
        None => Ok(tx.set_account(path, &AccountChange::default(), jiff::Timestamp::now())?),
    }
}

impl Host {
    /// Makes an account a tenant, or changes its terms. Runs feel new grants and ceilings when they next start,
    /// resume or change workers.
    pub async fn set_terms(&self, path: &str, change: TermsChange) -> Result<AccountStatus, Error> {
        let owned = path.to_owned();
        self.write(path, move |host, tx| {
            let known = tx.account(&owned)?.and_then(|account| account.tenant).unwrap_or_default();
            let terms = change.applied_to((*known.terms).clone());
            host.validate(&terms).map_err(Error::Invalid)?;
            let mut account = as_tenant(tx, &owned)?;
            account.tenant.get_or_insert_default().terms = terms.into();
            tx.put_account(account.clone())?;
            host.0.ledger.announce(&owned);
            status(tx, account)
        })
        .await
    }

    fn validate(&self, terms: &Terms) -> Result<(), String> {
        let Terms { providers, credentials, origins, worker_queues, .. } = terms;
        if [providers, credentials, origins, worker_queues].iter().any(|grants| grants.len() > MAX_GRANTS) {
            return Err(format!("a tenant has at most {MAX_GRANTS} grants of each kind"));
        }
        if terms.concurrency == 0 || terms.time == 0 || terms.memory < 64 << 10 {
            return Err("a tenant needs a `concurrency` and a `time` above 0, and a `memory` of 64KiB or more. \
                        To stop one, set a limit such as attempts=0 on its account"
                .to_owned());
        }
        worker_queues.iter().try_for_each(|name| check_queue_name(name))?;
        let explain = |error| format!("{error} (they come from the host's settings, which --config names)");
        self.0.gateway.grant(&[], &[], origins).map_err(|error| error.to_string())?;
        // The workers of another queue may have settings of their own.
        if worker_queues.is_empty() {
            self.0.gateway.grant(providers, &[], &[]).map_err(explain)?;
            credentials
                .chunks(1)
                .try_for_each(|name| self.0.gateway.grant(&[], name, &[]).map(drop))
                .map_err(explain)?;
        }
        Ok(())
    }
}
