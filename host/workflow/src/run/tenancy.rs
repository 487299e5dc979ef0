//! What changes for a run under a tenant: its storage is counted, and the accounts above the tenant are shared.

use super::{
    Run, Urgency,
    limits::Owner,
    node::{Node, ROOT},
};
use crate::{Account, Changes, Problem, ProblemKind, Reply, tenant_of};

/// What a row counts for beside its contents.
const ROW_BYTES: usize = 256;

impl Node {
    /// What its row holds, whatever its status: a draft and a question are kept as an output is.
    pub(super) fn row_bytes(&self) -> u32 {
        let more = self.more();
        let output = self.output.as_ref().filter(|_| more.items.is_none()).map(|output| output.as_str());
        let verdict = more.verdict.as_ref().and_then(|verdict| verdict.feedback.as_deref());
        let questions = more.questions.iter().map(|saved| match &saved.reply {
            Some(Reply::Answer(text) | Reply::Rejected(Some(text))) => saved.question.text.len() + text.len(),
            _ => saved.question.text.len(),
        });
        let texts = [output, verdict, more.feedback.as_deref()].into_iter().flatten().map(str::len);
        let problems = more.problems.iter().map(|problem| problem.message.len());
        (ROW_BYTES + texts.chain(questions).chain(problems).sum::<usize>()).try_into().unwrap_or(u32::MAX)
    }

    /// What writing it now adds. A row that is written again takes the place of the one before.
    pub(super) fn growth(&mut self) -> u32 {
        let added = self.row_bytes().saturating_sub(self.stored);
        self.stored += added;
        added
    }
}

impl Run {
    /// Its accounts as of the last commit, nearest first.
    pub fn accounts(&self) -> &[Account] {
        &self.accounts
    }

    /// Counts bytes that the ledger keeps for it outside its changes.
    pub fn count_stored(&mut self, bytes: usize) {
        self.journal.stored += (bytes + ROW_BYTES) as u64;
        self.journal.raise(Urgency::Soon);
    }

    /// Whether other tenants spend from `owner` too, so that its totals are not this one's to know.
    pub(super) fn is_shared(&self, owner: Owner) -> bool {
        matches!(owner, Owner::Account(position) if self.tenant.is_some_and(|tenant| position > tenant))
    }

    pub(super) fn charge_storage(&mut self, changes: &Changes) {
        let other = std::mem::take(&mut self.journal.stored);
        let Some(tenant) = self.tenant.and_then(|position| self.accounts[position].tenant.as_mut()) else { return };
        let sizes = (changes.logs.iter().map(|entry| entry.bytes.len()))
            .chain(changes.charges.iter().map(|charge| charge.task.len() + charge.model.len()))
            .chain(changes.receipts.iter().map(|(path, _)| path.len()))
            .chain(changes.transcript.iter().map(|(_, entry)| entry.as_str().len()))
            .chain(changes.cache.values().map(|output| output.as_str().len()));
        let bytes = other + sizes.map(|size| (size + ROW_BYTES) as u64).sum::<u64>();
        (tenant.stored, self.state.stored) = (tenant.stored + bytes, self.state.stored + bytes);
    }

    pub(super) fn enforce_storage(&mut self) {
        let is_going = self.nodes[ROOT].open > 0 && !self.nodes[ROOT].stopped;
        if let Some(cause) = tenant_of(&self.accounts).filter(|_| is_going).and_then(|(_, tenant)| tenant.lacks_room(0))
        {
            self.nodes[ROOT].more_mut().problems.push(Problem::new(ProblemKind::Storage, cause));
            self.wind_down(ROOT, true);
        }
    }
}
