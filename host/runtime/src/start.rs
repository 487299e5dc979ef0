//! Starting a run, and never a second budget for the same work by accident.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use stipend_budget::Dimension;
use stipend_ledger::{LedgerError, RunKey, RunRow, Tx, random};
use stipend_workflow::{Digest, Json, Plan, Run, RunState, RunStatus, Step, Workflow, is_plain_name};

use crate::{
    Budget, Error, Host, RunHandle, RunId, RunResult, accounts::known_chain, host::definition_of, session::Session,
    tenants::check_terms,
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

    pub(crate) fn len(&self) -> usize {
        self.1.len()
    }
}

/// Stores `blobs` and the components of `run`'s plan, as used by the run `key`.
pub(crate) fn keep_blobs(tx: &mut dyn Tx, key: RunKey, run: &mut Run, blobs: &[&Blob]) -> Result<(), LedgerError> {
    let components =
        run.plan().steps().filter_map(Step::component).map(|component| (component.digest(), component.bytes()));
    let all: BTreeMap<Digest, _> = components.chain(blobs.iter().map(|blob| (blob.0, Some(&blob.1)))).collect();
    all.iter().try_for_each(|(&digest, bytes)| bytes.map_or(Ok(()), |bytes| tx.put_blob(digest, bytes)))?;
    tx.use_blobs(key, &all.into_keys().collect::<Vec<_>>())?;
    blobs.iter().for_each(|blob| run.count_stored(blob.len()));
    Ok(())
}

/// A run that is checked, and not yet on record.
pub(crate) struct Draft {
    pub(crate) plan: Arc<Plan>,
    pub(crate) options: RunOptions,
    definition: Blob,
    input: Blob,
    work: Digest,
}

/// What the ledger says to a [`Draft`].
pub(crate) enum Admitted {
    /// It may be recorded.
    New(RunRow, Box<Run>),
    /// A run has its ID.
    Known(RunRow),
}

impl Draft {
    pub(crate) fn new(workflow: Workflow, options: RunOptions) -> Result<Self, Error> {
        if let Some(id) = options.id.as_ref().filter(|id| !is_plain_name(id)) {
            return Err(Error::BadId(id.clone()));
        }
        let plan = Plan::new(workflow)?;
        let (definition, input) = (Blob::of(plan.workflow())?, Blob::of(&options.input)?);
        Ok(Self { work: options.input.meaning(), plan, options, definition, input })
    }

    /// Writes nothing.
    pub(crate) fn admit(&self, host: &Host, tx: &mut dyn Tx) -> Result<Admitted, Error> {
        let Self { plan, options, definition, input, work } = self;
        let (account, name) = (&options.account, plan.workflow().name());
        let budget = plan.workflow().limits().clone().overlaid(&options.budget);
        let accounts = known_chain(tx, account)?;
        let id = match &options.id {
            Some(id) => match tx.find_run(account, id)? {
                Some(row) => return Ok(Admitted::Known(row)),
                None => id.clone(),
            },
            None => {
                if !options.new {
                    host.refuse_unfinished(tx, account, name, *work)?;
                }
                unused_id(tx, account, name)?
            }
        };
        check_terms(plan, &accounts, definition.len() + input.len())?;
        plan.check_covered(&budget, &accounts)?;
        let mut run = Run::new(plan.clone(), &id, budget, Timestamp::now(), random());
        run.set_accounts(accounts);
        let row = RunRow {
            key: 0,
            account: account.clone(),
            id,
            workflow: name.to_owned(),
            definition: Some(definition.0),
            input: input.0,
            work: *work,
            owner: None,
            epoch: 0,
            state: RunState::default(),
        };
        Ok(Admitted::New(row, run.into()))
    }

    pub(crate) fn keep_blobs(&self, tx: &mut dyn Tx, key: RunKey, run: &mut Run) -> Result<(), LedgerError> {
        keep_blobs(tx, key, run, &[&self.definition, &self.input])
    }

    /// Whether `row` is a run of the same definition and input.
    pub(crate) fn is_same_as(&self, tx: &mut dyn Tx, row: &RunRow) -> Result<bool, Error> {
        let stored = definition_of(row)?;
        Ok(row.work == self.work
            && (stored == self.definition.0 || tx.plan(stored)?.workflow() == self.plan.workflow()))
    }
}

impl Host {
    /// Runs a workflow to its end.
    pub async fn run(&self, workflow: Workflow, options: RunOptions) -> Result<RunResult, Error> {
        self.start(workflow, options).await?.finish().await
    }

    /// Checks and compiles a workflow, records the run and starts it. After an error nothing has run.
    pub async fn start(&self, workflow: Workflow, options: RunOptions) -> Result<RunHandle, Error> {
        let draft = Draft::new(workflow, options)?;
        let ready = self.prepare(&draft.plan, 0..draft.plan.workflow().keys().len()).await?;
        let account = draft.options.account.clone();
        let started = self.write(&account, move |host, tx| match draft.admit(host, tx)? {
            Admitted::New(row, mut run) => {
                let claim = host.0.ledger.claim(tx, row, true)?;
                draft.keep_blobs(tx, claim.row().key, &mut run)?;
                let session = Session::new(host, ready, claim, *run, None);
                // The first admissions share the commit that records the run.
                session.begin(tx, draft.options.input, !draft.options.no_cache)?;
                Ok(Ok(session))
            }
            Admitted::Known(row) => match host.status_of(&row) {
                status if !draft.is_same_as(tx, &row)? || status != RunStatus::Done => {
                    Err(Error::Exists { run: RunId::of(&row), status })
                }
                _ => Ok(Err(tx.restore(&row, draft.plan, false)?.result(&row.account))),
            },
        });
        Ok(started.await?.map_or_else(RunHandle::ended, |session| RunHandle::live(session.drive())))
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
