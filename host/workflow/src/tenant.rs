//! What an operator lets an account that it does not trust do.

use std::{sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use stipend_budget::Dimension;

use crate::{
    Account, Code, DEFAULT_QUEUE, DefinitionError, Place, Plan, Step,
    definition::{DEFAULT_MEMORY, DEFAULT_TIMEOUT},
};

/// Makes an account a tenant. The accounts under it are its own, and those above it are shared.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    /// Its grants and ceilings.
    #[serde(flatten)]
    pub terms: Arc<Terms>,
    /// The bytes of its uploads and of its runs' contents.
    pub stored: u64,
}

/// A tenant's grants and ceilings. The default grants nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// The model providers that it may call.
    pub providers: Vec<String>,
    /// The credentials that its tasks may use.
    pub credentials: Vec<String>,
    /// What its tasks may name in `allow`.
    pub origins: Vec<String>,
    /// What its tasks may name in `queue`.
    pub worker_queues: Vec<String>,
    /// Bytes for one attempt.
    pub memory: u64,
    /// Milliseconds for one attempt.
    pub time: u64,
    /// Runs at once over all workers, and guests at once in each.
    pub concurrency: u32,
    /// Runs that may wait for their turn.
    pub queue: u32,
    /// The most of [`Tenant::stored`].
    pub storage: u64,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            providers: Vec::new(),
            credentials: Vec::new(),
            origins: Vec::new(),
            worker_queues: Vec::new(),
            memory: DEFAULT_MEMORY,
            time: DEFAULT_TIMEOUT.as_millis() as u64,
            concurrency: 16,
            queue: 1_000,
            storage: 1 << 30,
        }
    }
}

/// The tenant in a chain of accounts, with its path.
pub fn tenant_of(chain: &[Account]) -> Option<(&str, &Tenant)> {
    chain.iter().find_map(|account| Some((&*account.path, account.tenant.as_ref()?)))
}

/// The path of the tenant in `chain`, or the empty one, which is the operator's.
pub fn tenant_path(chain: &[Account]) -> &str {
    tenant_of(chain).map_or("", |(path, _)| path)
}

/// Whether a limit that no tenant can lift ends the requests under `chain`, or the operator has waived that.
pub fn is_capped_by_operator(chain: &[Account]) -> bool {
    let mut operators = chain.iter().skip_while(|account| account.tenant.is_none());
    operators.any(|account| account.budget.bounds_requests() || account.budget.waives(Dimension::Cost))
}

/// Why a tenant with providers and no cap cannot call them.
pub fn uncapped(tenant: &str) -> String {
    format!(
        "nothing limits what tenant `{tenant}` spends: its operator can run `stipend account set {tenant} cost=DOLLARS`"
    )
}

impl Tenant {
    /// Why it has no room for `bytes` more, if it has none.
    pub fn lacks_room(&self, bytes: u64) -> Option<String> {
        let [stored, most] = [self.stored, self.terms.storage].map(bytesize::ByteSize);
        (self.stored.saturating_add(bytes) > self.terms.storage).then(|| {
            format!("the tenant's storage is full, with {stored} of {most} in use: purge runs, or delete components")
        })
    }
}

impl Terms {
    /// The longest attempt.
    pub fn timeout(&self) -> Duration {
        Duration::from_millis(self.time)
    }

    /// The key of `step` that asks for more than these terms give, and the cause. A default is not refused,
    /// but lowered when the step runs.
    fn excess(&self, step: &Step, covers: &impl Fn(&str, &str) -> bool) -> Option<(&'static str, String)> {
        let ungranted = |key, asked: &[String], granted: &[String], covers: &dyn Fn(&str, &str) -> bool| {
            let name = asked.iter().find(|name| !granted.iter().any(|grant| covers(grant, name)))?;
            let has = if granted.is_empty() { "none".to_owned() } else { granted.join(", ") };
            Some((key, format!("the operator has not granted this tenant `{name}`. It has {has}")))
        };
        match &step.code {
            Code::Command(..) => Some(("command", "a tenant cannot run a program outside the sandbox".to_owned())),
            Code::Gateway => None,
            _ if step.memory > self.memory && step.memory != DEFAULT_MEMORY => {
                Some(("memory", format!("this tenant's ceiling is {}", bytesize::ByteSize(self.memory))))
            }
            _ if step.timeout > self.timeout() && step.timeout != DEFAULT_TIMEOUT => {
                Some(("timeout", format!("this tenant's ceiling is {}", Dimension::Time.show(self.time.into()))))
            }
            _ => ungranted("providers", &step.reach.providers, &self.providers, &str::eq)
                .or_else(|| ungranted("credentials", &step.reach.credentials, &self.credentials, &str::eq))
                .or_else(|| ungranted("allow", &step.reach.allow, &self.origins, covers)),
        }
    }
}

impl Plan {
    /// Refuses what the tenant in `chain` may not do. `covers` says whether a granted origin covers another.
    pub fn check_terms(&self, chain: &[Account], covers: impl Fn(&str, &str) -> bool) -> Result<(), DefinitionError> {
        let Some((path, Tenant { terms, .. })) = tenant_of(chain) else { return Ok(()) };
        for (id, step) in self.steps().enumerate() {
            let has_no_cap = !step.reach.providers.is_empty() && !is_capped_by_operator(chain);
            let fault = terms.excess(step, &covers).or_else(|| has_no_cap.then(|| ("providers", uncapped(path))));
            if let Some((key, cause)) = fault {
                return Err(self.fault(id, (key != "providers" || step.component().is_some()).then_some(key), cause));
            }
        }
        for (position, key) in self.workflow().keys().enumerate() {
            let queue = self.queue(position);
            if queue != DEFAULT_QUEUE && !terms.worker_queues.iter().any(|granted| granted == queue) {
                let place = Place::default().join("tasks").join(key).join("queue");
                let fault = place.fault(format_args!("the operator has not granted this tenant the queue `{queue}`"));
                return Err(self.workflow().locate(fault));
            }
        }
        Ok(())
    }
}
