//! Loading and saving a run, the same way on every store.

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use stipend_workflow::{Changes, Digest, Json, Mail, Plan, Run, Saved, Workflow};

use crate::{LedgerError, Result, RunKey, RunRow, Tx};

impl dyn Tx + '_ {
    /// A blob that a row refers to.
    pub fn needed_blob(&mut self, digest: Digest) -> Result<Arc<Vec<u8>>> {
        let blob = self.blob(digest)?.filter(|bytes| Digest::of(&**bytes) == digest);
        blob.ok_or_else(|| LedgerError::Damaged(format!("blob {digest:?} is missing or altered")))
    }

    /// The plan whose definition is the blob `digest`.
    pub fn plan(&mut self, digest: Digest) -> Result<Arc<Plan>> {
        Ok(Plan::trusted(serde_json::from_slice::<Workflow>(&self.needed_blob(digest)?)?))
    }

    /// A run's input.
    pub fn input(&mut self, row: &RunRow) -> Result<Json> {
        Ok(serde_json::from_slice(&self.needed_blob(row.input)?)?)
    }

    /// A run under `plan`. Receipts are only needed to count more, and there may be millions.
    pub fn restore(&mut self, row: &RunRow, plan: Arc<Plan>, with_receipts: bool) -> Result<Run> {
        let receipts = if with_receipts { self.receipts(row.key)? } else { Vec::new() };
        let saved =
            Saved { state: row.state.clone(), nodes: self.nodes(row.key)?, receipts, holds: self.holds(row.key)? };
        Ok(Run::restore(plan, &row.id, saved))
    }

    /// Writes what the scheduler has changed in the run `row`.
    pub fn save(&mut self, row: &RunRow, now: Timestamp, changes: Changes) -> Result<()> {
        let Changes { state, accounts, nodes, charges, receipts, holds, replies, logs, transcript, cache } = changes;
        let (Some(mut state), run) = (state, row.key) else { return Ok(()) };
        state.rested = (!state.status.is_active()).then_some(now);
        self.put_state(run, state)?;
        self.put_nodes(run, nodes)?;
        self.add_charges(run, now, charges)?;
        accounts.into_iter().try_for_each(|account| self.put_account(account))?;
        if !receipts.is_empty() {
            self.add_receipts(run, receipts)?;
        }
        holds.into_iter().try_for_each(|(ticket, hold)| self.put_hold(run, ticket, hold))?;
        replies.into_iter().try_for_each(|(path, reply)| match reply {
            Some((ticket, reply)) => self.add_reply(run, path, ticket, reply),
            None => self.drop_replies(run, &path),
        })?;
        if !logs.is_empty() {
            self.add_logs(run, now, logs)?;
        }
        transcript
            .into_iter()
            .try_for_each(|(conversation, entry)| self.add_to_transcript(run, conversation, entry))?;
        cache.into_iter().try_for_each(|(key, output)| self.put_cached(&row.account, key, run, now, output))
    }

    /// What other processes have asked of a run since this was last called.
    pub fn take_mail(&mut self, run: RunKey) -> Result<Vec<Mail>> {
        let mail = self.mail(run)?;
        if !mail.is_empty() {
            self.clear_mail(run)?;
        }
        Ok(mail)
    }

    /// A cached output that is no older than `max_age`.
    pub fn fresh(&mut self, account: &str, key: Digest, now: Timestamp, max_age: Duration) -> Result<Option<Json>> {
        let entry = self.cached(account, key)?.filter(|(at, _)| now.duration_since(*at).unsigned_abs() <= max_age);
        Ok(entry.map(|(_, output)| output))
    }
}
