//! The rows of a service, in memory.

use std::collections::{BTreeMap, BTreeSet};

use stipend_workflow::{Digest, is_within};

use super::Memory;
use crate::{Hosting, Ownership, QueueRow, Result, RunKey, RunRow, Token, Upload};

#[derive(Default)]
pub(super) struct Service {
    tokens: BTreeMap<String, (Token, Digest)>,
    pub(super) uploads: BTreeMap<(String, [u8; 32]), Upload>,
    queue: BTreeMap<RunKey, QueueRow>,
}

impl Hosting for Memory {
    fn token(&mut self, id: &str) -> Result<Option<(Token, Digest)>> {
        Ok(self.service.tokens.get(id).cloned())
    }

    fn tokens(&mut self, account: &str) -> Result<Vec<Token>> {
        let all = self.service.tokens.values().map(|(token, _)| token);
        Ok(all.filter(|token| is_within(&token.account, account)).cloned().collect())
    }

    fn add_token(&mut self, token: &Token, hash: Digest) -> Result<()> {
        self.service.tokens.insert(token.id.clone(), (token.clone(), hash));
        Ok(())
    }

    fn drop_token(&mut self, id: &str) -> Result<()> {
        self.service.tokens.remove(id);
        Ok(())
    }

    fn upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<Option<Upload>> {
        Ok(self.service.uploads.get(&(tenant.into(), *sha256)).cloned())
    }

    fn uploads(&mut self, tenant: &str) -> Result<Vec<Upload>> {
        let own = self.service.uploads.iter().filter(|((owner, _), _)| owner == tenant);
        let mut uploads: Vec<Upload> = own.map(|(_, upload)| upload.clone()).collect();
        uploads.sort_by_key(|upload| upload.at);
        Ok(uploads)
    }

    fn add_upload(&mut self, tenant: &str, upload: &Upload) -> Result<()> {
        self.service.uploads.insert((tenant.into(), upload.sha256), upload.clone());
        Ok(())
    }

    fn drop_upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<()> {
        self.service.uploads.remove(&(tenant.into(), *sha256));
        Ok(())
    }

    fn is_used(&mut self, account: &str, digest: Digest) -> Result<bool> {
        Ok(self
            .runs
            .iter()
            .any(|entry| is_within(&entry.row.account, account) && entry.contents.blobs.contains(&digest)))
    }

    fn queue_row(&mut self, run: RunKey) -> Result<Option<QueueRow>> {
        Ok(self.service.queue.get(&run).cloned())
    }

    fn put_queue_row(&mut self, row: &QueueRow) -> Result<()> {
        self.service.queue.insert(row.run, row.clone());
        Ok(())
    }

    fn drop_queue_row(&mut self, run: RunKey) -> Result<()> {
        self.service.queue.remove(&run);
        Ok(())
    }

    fn queue_length(&mut self, tenant: &str, is_taken: bool) -> Result<u64> {
        Ok(self.service.queue.values().filter(|row| (&*row.tenant, row.is_taken) == (tenant, is_taken)).count() as u64)
    }

    fn first_waiting(&mut self, tenant: &str, name: &str) -> Result<Option<QueueRow>> {
        Ok(self
            .service
            .queue
            .values()
            .find(|row| (&*row.tenant, &*row.name, row.is_taken) == (tenant, name, false))
            .cloned())
    }

    fn waiting_queues(&mut self, tenant: Option<&str>) -> Result<Vec<(String, String)>> {
        let waiting =
            self.service.queue.values().filter(|row| !row.is_taken && tenant.is_none_or(|tenant| tenant == row.tenant));
        Ok(waiting.map(|row| (row.tenant.clone(), row.name.clone())).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn unpurged(&mut self, after: RunKey, limit: usize) -> Result<Vec<RunRow>> {
        let later = self.runs.iter().skip((after + 1) as usize).map(|entry| &entry.row);
        Ok(later.filter(|row| row.definition.is_some()).take(limit).cloned().collect())
    }

    fn taken_runs(&mut self) -> Result<Vec<Ownership>> {
        let taken = self.service.queue.values().filter(|row| row.is_taken);
        Ok(taken.filter_map(|row| Some((&self.runs.get(row.run as usize)?.row).into())).collect())
    }
}
