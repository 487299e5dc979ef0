//! Starting a run, and never a second budget for the same work by accident.

use std::sync::Arc;

use jiff::Timestamp;
use stipend_budget::Dimension;
use stipend_ledger::{LedgerError, RunKey, RunRow, Tx, random};
use stipend_workflow::{Digest, Json, Plan, Run, RunState, RunStatus, Workflow, is_plain_name};

use crate::{
    Budget, Error, Host, RunHandle, RunId, RunResult, accounts::known_chain, host::definition_of, session::Session,
};

/// How to start a run.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Its ID. Starting a `done` run again with the same definition and input gives its stored result,
    /// and any other use of an existing ID is refused. Without one, an ID is made up.
    pub id: Option<String>,
    /// The account that it is charged to. Empty for none.
    pub account: String,
    /// Starts even if the latest run of this workflow and input has spent tokens or money and is not done.
    pub new: bool,
    /// What expressions read as `input`.
    pub input: Json,
    /// Limits in place of the workflow's own.
    pub budget: Budget,
    /// Reads nothing from the cache. Successes are still stored in it.
    pub no_cache: bool,
}

/// Some bytes that the ledger keeps once, however many runs use them.
pub(crate) struct Blob(pub(crate) Digest, Arc<Vec<u8>>);

impl Blob {
    pub(crate) fn of(value: &impl serde::Serialize) -> Result<Self, LedgerError> {
        let bytes = serde_json::to_vec(value)?;
        Ok(Self(Digest::of(&bytes), bytes.into()))
    }

    /// Stores this definition of `plan`, and the plan's components.
    pub(crate) fn keep_with_components(&self, tx: &mut dyn Tx, run: RunKey, plan: &Plan) -> Result<(), LedgerError> {
        tx.keep_blob(run, self.0, &self.1)?;
        let mut components =
            plan.steps().filter_map(|step| Some((step.component()?.digest(), step.component()?.bytes()?)));
        components.try_for_each(|(digest, bytes)| tx.keep_blob(run, digest, bytes))
    }
}

enum Started {
    Live(Arc<Session>),
    Stored(Box<RunResult>),
}

impl Host {
    /// Runs a workflow to its end.
    pub async fn run(&self, workflow: Workflow, options: RunOptions) -> Result<RunResult, Error> {
        self.start(workflow, options).await?.finish().await
    }

    /// Checks and compiles a workflow, records the run and starts it. After an error nothing has run.
    pub async fn start(&self, workflow: Workflow, options: RunOptions) -> Result<RunHandle, Error> {
        if let Some(id) = options.id.as_ref().filter(|id| !is_plain_name(id)) {
            return Err(Error::BadId(id.clone()));
        }
        let plan = Plan::new(workflow)?;
        let prepared = self.prepare(&plan, 0..plan.workflow().keys().len()).await?;
        let sandbox = self.0.programs.sandbox()?.clone();
        let (definition, input) = (Blob::of(plan.workflow())?, Blob::of(&options.input)?);
        let work = options.input.meaning();
        let runtime = tokio::runtime::Handle::current();
        let started = self.write(move |host, tx| {
            let (account, name) = (&options.account, plan.workflow().name());
            let budget = plan.workflow().limits().clone().overlaid(&options.budget);
            let accounts = known_chain(tx, account)?;
            let id = match &options.id {
                Some(id) => match tx.find_run(account, id)? {
                    Some(row) => {
                        return host.stored_result(tx, &row, &plan, work).map(Box::new).map(Started::Stored);
                    }
                    None => id.clone(),
                },
                None => {
                    if !options.new {
                        host.refuse_unfinished(tx, account, name, work)?;
                    }
                    unused_id(tx, account, name)?
                }
            };
            plan.check_covered(&budget, &accounts)?;

            let run = Run::new(plan.clone(), &id, budget, Timestamp::now(), random());
            let (account, workflow, state) = (account.clone(), name.to_owned(), RunState::default());
            let row = RunRow {
                key: 0,
                account,
                id,
                workflow,
                definition: Some(definition.0),
                input: input.0,
                work,
                owner: None,
                epoch: 0,
                state,
            };
            let claim = host.0.ledger.claim(tx, row, true)?;
            definition.keep_with_components(tx, claim.row().key, &plan)?;
            tx.keep_blob(claim.row().key, input.0, &input.1)?;
            let session = Session::new(host, sandbox, runtime, claim, run, prepared);
            // The first admissions share the commit that records the run.
            session.begin(tx, options.input, !options.no_cache)?;
            Ok(Started::Live(session))
        });
        Ok(match started.await? {
            Started::Live(session) => RunHandle::live(session.drive()),
            Started::Stored(result) => RunHandle::ended(*result),
        })
    }

    fn stored_result(&self, tx: &mut dyn Tx, row: &RunRow, plan: &Plan, work: Digest) -> Result<RunResult, Error> {
        let status = self.status_of(row);
        let stored = tx.plan(definition_of(row)?)?;
        if status != RunStatus::Done || row.work != work || stored.workflow() != plan.workflow() {
            return Err(Error::Exists { run: RunId::of(row), status });
        }
        Ok(tx.restore(row, stored, false)?.result(&row.account))
    }

    fn refuse_unfinished(&self, tx: &mut dyn Tx, account: &str, name: &str, work: Digest) -> Result<(), Error> {
        let Some(row) = tx.latest_run(account, name, work)?.filter(|row| row.state.status != RunStatus::Done) else {
            return Ok(());
        };
        let spent =
            [Dimension::Tokens, Dimension::Cost].into_iter().any(|dimension| row.state.usage.get(dimension) > 0);
        match spent || !tx.holds(row.key)?.is_empty() {
            true if row.definition.is_none() => Err(Error::UnfinishedAndPurged(RunId::of(&row))),
            true => Err(Error::Unfinished { run: RunId::of(&row), status: self.status_of(&row) }),
            false => Ok(()),
        }
    }
}

fn unused_id(tx: &mut dyn Tx, account: &str, name: &str) -> Result<String, LedgerError> {
    let words: Vec<&str> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let stem = if words.is_empty() { "run".to_owned() } else { words.join("-").to_ascii_lowercase() };
    loop {
        let id = format!("{stem:.24}-{:08x}", random() as u32);
        if tx.find_run(account, &id)?.is_none() {
            return Ok(id);
        }
    }
}
