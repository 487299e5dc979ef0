//! Getting a plan's steps ready to run: their code compiled, their reach granted.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
    time::Duration,
};

use parking_lot::Mutex;
use stipend_agent::Schema;
use stipend_ledger::LedgerError;
use stipend_meter::{Grant, GrantError};
use stipend_sandbox::{Inspection, Program, Sandbox, SandboxOptions};
use stipend_workflow::{
    Account, Code, Component, DEFAULT_QUEUE, Digest, MAX_COMPONENT_BYTES, Plan, Reach, StepId, Workflow, split_model,
};
use tokio::sync::OnceCell;

use crate::{Budget, Dimension, Error, Host, RunOptions, Tokens, accounts::known_chain, tenants::check_terms};

/// Past this many, programs that no run is using are dropped from memory.
const KEPT_PROGRAMS: usize = 256;

/// The sandbox and what it has loaded, each made on first use: looking at a ledger needs neither.
pub(crate) struct Programs {
    options: SandboxOptions,
    sandbox: OnceLock<Arc<Sandbox>>,
    loaded: Mutex<HashMap<Digest, Arc<OnceCell<Arc<Program>>>>>,
}

impl Programs {
    pub(crate) fn new(options: SandboxOptions) -> Self {
        Self { options, sandbox: OnceLock::new(), loaded: Mutex::default() }
    }

    pub(crate) fn sandbox(&self) -> Result<&Arc<Sandbox>, Error> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let made = Sandbox::new(self.options.clone())?;
        Ok(self.sandbox.get_or_init(|| made.into()))
    }

    fn cell(&self, digest: Digest) -> Arc<OnceCell<Arc<Program>>> {
        let mut loaded = self.loaded.lock();
        if loaded.len() >= KEPT_PROGRAMS && loaded.len().is_multiple_of(KEPT_PROGRAMS) && !loaded.contains_key(&digest)
        {
            loaded.retain(|_, cell| {
                Arc::strong_count(cell) > 1 || cell.get().is_some_and(|program| Arc::strong_count(program) > 1)
            });
        }
        loaded.entry(digest).or_default().clone()
    }

    pub(crate) fn forget(&self, digest: Digest) -> Result<(), Error> {
        self.loaded.lock().remove(&digest);
        self.sandbox().map(|sandbox| sandbox.forget(&digest.0))
    }
}

/// One step, ready to run.
pub(crate) struct Prepared {
    pub(crate) program: Option<Arc<Program>>,
    /// Of an agent: the schemas of its answer and of its tools' arguments.
    pub(crate) answer: Option<Schema>,
    pub(crate) parameters: Vec<Schema>,
    pub(crate) grant: Grant,
    pub(crate) environment: Vec<(String, String)>,
}

/// All that a run needs of this process.
pub(crate) struct Ready {
    pub(crate) sandbox: Arc<Sandbox>,
    /// By step. Those of tasks that do not run here are never loaded.
    pub(crate) steps: Vec<Option<Arc<Prepared>>>,
}

/// A workflow that would be let start.
#[derive(Debug)]
#[non_exhaustive]
pub struct Checked {
    /// Its plan.
    pub plan: Arc<Plan>,
    /// The limits that the run would have.
    pub budget: Budget,
    /// For each task, what it may reach, in words.
    pub reach: Vec<Vec<String>>,
    /// What a run would miss: keys and prices.
    pub missing: Vec<String>,
    accounts: Vec<Account>,
}

impl Checked {
    /// The most that the run could spend of `dimension`, and whose limit says so.
    pub fn most(&self, dimension: Dimension) -> Option<(u128, String)> {
        let own = [
            (self.budget.limit(dimension), "the run's budget".to_owned()),
            (self.plan.task_limits(dimension), "the tasks' own budgets".to_owned()),
        ];
        let accounts = self
            .accounts
            .iter()
            .map(|account| (account.scope().left(dimension), format!("what is left in account `{}`", account.path)));
        own.into_iter()
            .chain(accounts)
            .filter_map(|(amount, whose)| Some((amount?, whose)))
            .min_by_key(|(amount, _)| *amount)
    }
}

impl Host {
    /// Checks all that [`Self::start`] would of a workflow, its components and its reach, and runs nothing.
    pub async fn check(&self, workflow: Workflow, options: &RunOptions) -> Result<Checked, Error> {
        let budget = workflow.limits().clone().overlaid(&options.budget);
        let (plan, account) = (Plan::new(workflow)?, options.account.clone());
        let accounts = self.read(move |tx| known_chain(tx, &account)).await?;
        check_terms(&plan, &accounts, 0)?;
        plan.check_covered(&budget, &accounts)?;
        let caps_cost = accounts
            .iter()
            .map(|account| &account.budget)
            .chain([&budget])
            .any(|budget| budget.limit(Dimension::Cost).is_some());
        let (mut grants, mut missing) = (Vec::new(), BTreeSet::new());
        for id in 0..plan.steps().len() {
            let grant = self.prepare_step(&plan, id).await?.grant;
            missing.extend(grant.check_keys().err().map(|error| error.to_string()));
            let is_native = matches!(plan.step(id).code, Code::Command(..));
            grants.push(if is_native { vec!["anything: it is not sandboxed".to_owned()] } else { grant.describe() });
            missing.extend(self.unpriced(&plan.step(id).code).filter(|_| caps_cost));
        }
        let reach_of =
            |task| plan.steps_of(task).flat_map(|id| grants[id].clone()).collect::<BTreeSet<_>>().into_iter().collect();
        let reach = (0..plan.workflow().keys().len()).map(reach_of).collect();
        Ok(Checked { plan, budget, reach, missing: missing.into_iter().collect(), accounts })
    }

    /// A sentence for each model of an agent or a decision that has no price.
    fn unpriced<'a>(&'a self, code: &'a Code) -> impl Iterator<Item = String> + 'a {
        let models: Vec<&str> = match code {
            Code::Agent(agent) => agent.persona.models().collect(),
            Code::Decision(decider) => vec![&decider.model],
            Code::Component(_) | Code::Command(..) | Code::Gateway => Vec::new(),
        };
        let price = |(provider, name)| self.0.gateway.price_report(Some(provider), name, Tokens::default());
        models.into_iter().filter(move |model| split_model(model).and_then(price).is_none()).map(|model| {
            format!("model `{model}` has no price, which a `cost` limit needs: correct its name, or add it to [prices]")
        })
    }

    /// What a component imports and exports, and whether it can be a task.
    pub async fn inspect(&self, component: &Component) -> Result<Inspection, Error> {
        let inspection =
            self.0.programs.sandbox()?.inspect(component.digest().0, self.bytes_of(component).await?).await;
        inspection.map_err(|cause| Error::Component { name: component.name().to_owned(), cause })
    }

    /// Prepares the steps of `tasks`, and no others.
    pub(crate) async fn prepare(&self, plan: &Plan, tasks: impl IntoIterator<Item = usize>) -> Result<Ready, Error> {
        self.0.notifier.check_secret()?;
        let mut prepared: Vec<Option<Arc<Prepared>>> = vec![None; plan.steps().len()];
        let wanted: BTreeSet<StepId> = tasks.into_iter().flat_map(|task| plan.steps_of(task)).collect();
        for id in wanted {
            let step = self.prepare_step(plan, id).await?;
            let key = if plan.step(id).reach.providers.is_empty() { "credentials" } else { "providers" };
            step.grant.check_keys().map_err(|error| plan.fault(id, key_of(plan, id, key), error))?;
            prepared[id] = Some(step.into());
        }
        Ok(Ready { sandbox: self.0.programs.sandbox()?.clone(), steps: prepared })
    }

    /// Refuses those of `tasks` that name what the settings lack, for a worker that has the same settings.
    pub(crate) fn check_reach(&self, plan: &Plan, tasks: impl IntoIterator<Item = usize>) -> Result<(), Error> {
        let usual = tasks.into_iter().filter(|&task| plan.queue(task) == DEFAULT_QUEUE);
        let steps: BTreeSet<StepId> = usual.flat_map(|task| plan.steps_of(task)).collect();
        steps.into_iter().try_for_each(|id| self.grant_step(plan, id).map(drop))
    }

    fn grant_step(&self, plan: &Plan, id: StepId) -> Result<Grant, Error> {
        Ok(self.grant(&plan.step(id).reach).map_err(|(key, error)| {
            let source =
                if key == "allow" { "" } else { " (they come from the host's settings, which --config names)" };
            plan.fault(id, key_of(plan, id, key), format_args!("{error}{source}"))
        })?)
    }

    async fn prepare_step(&self, plan: &Plan, id: StepId) -> Result<Prepared, Error> {
        let (step, grant) = (plan.step(id), self.grant_step(plan, id)?);
        let mut prepared =
            Prepared { program: None, answer: None, parameters: Vec::new(), environment: grant.environment(), grant };
        match &step.code {
            Code::Component(component) => prepared.program = Some(self.program(plan, id, component).await?),
            Code::Agent(agent) => {
                let schema = |json, at, key| {
                    Schema::new(json)
                        .map_err(|cause| plan.fault(at, None, format_args!("`{key}` is no JSON Schema: {cause}")))
                };
                prepared.answer = agent.persona.schema.as_ref().map(|json| schema(json, id, "schema")).transpose()?;
                prepared.parameters = agent
                    .tools
                    .iter()
                    .map(|tool| schema(&tool.parameters, tool.step, "parameters"))
                    .collect::<Result<_, _>>()?;
            }
            Code::Command(..) if !self.0.commands.enabled => {
                let cause = "a command runs outside the sandbox, so the host must allow that: set `enabled = true` under [commands] in its settings";
                return Err(plan.fault(id, None, cause).into());
            }
            Code::Command(..) | Code::Decision(_) | Code::Gateway => {}
        }
        Ok(prepared)
    }

    /// An error comes with the key that caused it.
    fn grant(&self, Reach { providers, credentials, allow }: &Reach) -> Result<Grant, (&'static str, GrantError)> {
        let gateway = &self.0.gateway;
        gateway.grant(providers, credentials, allow).map_err(|error| match () {
            () if gateway.grant(providers, &[], &[]).is_err() => ("providers", error),
            () if gateway.grant(providers, credentials, &[]).is_err() => ("credentials", error),
            () => ("allow", error),
        })
    }

    async fn program(&self, plan: &Plan, id: StepId, component: &Component) -> Result<Arc<Program>, Error> {
        let load = async || {
            let (sandbox, digest) = (self.0.programs.sandbox()?.clone(), component.digest());
            if component.bytes().is_some_and(|bytes| bytes.len() as u64 > MAX_COMPONENT_BYTES) {
                let (name, most) = (component.name(), MAX_COMPONENT_BYTES >> 20);
                return Err(plan
                    .fault(id, None, format_args!("`{name}` is larger than the limit of {most} MiB"))
                    .into());
            }
            let program = match sandbox.cached(&digest.0) {
                Some(program) => program,
                None => sandbox.compile(digest.0, self.bytes_of(component).await?, Duration::MAX).await,
            };
            let unfit = |cause| plan.fault(id, None, format_args!("`{}` {cause}", component.name()));
            Ok::<_, Error>(Arc::new(program.map_err(unfit)?))
        };
        self.0.programs.cell(component.digest()).get_or_try_init(load).await.cloned()
    }

    /// Compiles a component whose bytes are at hand, whatever is cached, for at most `time`.
    pub(crate) async fn compile_afresh(&self, component: &Component, time: Duration) -> Result<(), Error> {
        let compiled =
            self.0.programs.sandbox()?.compile(component.digest().0, self.bytes_of(component).await?, time).await;
        let program = compiled.map_err(|cause| Error::Component { name: component.name().to_owned(), cause })?;
        // Another may have loaded it before.
        let _ = self.0.programs.cell(component.digest()).set(program.into());
        Ok(())
    }

    async fn bytes_of(&self, component: &Component) -> Result<Arc<Vec<u8>>, LedgerError> {
        let digest = component.digest();
        match component.bytes() {
            Some(bytes) => Ok(bytes.clone()),
            None => self.0.ledger.read(move |tx| tx.needed_blob(digest)).await,
        }
    }
}

/// An agent or a decision has no key for its reach: its `model` says it.
fn key_of(plan: &Plan, id: StepId, key: &'static str) -> Option<&'static str> {
    matches!(plan.step(id).code, Code::Component(_) | Code::Command(..)).then_some(key)
}
