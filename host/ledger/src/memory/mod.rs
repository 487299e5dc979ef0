//! A store that lasts as long as its process.

mod hosting;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use jiff::Timestamp;
use stipend_workflow::{
    Account, Charge, Digest, Json, LogEntry, Mail, RunState, SavedHold, SavedNode, SavedReply, Ticket, is_within,
};

use crate::{ChargesOf, LedgerError, LimitChange, Result, RunFilter, RunKey, RunRow, Tx, store::ChargeVisitor};

#[derive(Default)]
pub(crate) struct Memory {
    /// A run's key is its position.
    runs: Vec<Entry>,
    by_id: HashMap<(String, String), RunKey>,
    latest: HashMap<(String, String, Digest), RunKey>,
    blobs: HashMap<Digest, Arc<Vec<u8>>>,
    holds: BTreeMap<(RunKey, Ticket), SavedHold>,
    cache: HashMap<(String, Digest), (RunKey, Timestamp, Json)>,
    accounts: BTreeMap<String, Account>,
    limit_changes: HashMap<String, Vec<LimitChange>>,
    service: hosting::Service,
}

struct Entry {
    row: RunRow,
    charges: Vec<(Timestamp, Charge)>,
    contents: Contents,
}

/// What a purge removes.
#[derive(Default)]
struct Contents {
    positions: HashMap<Arc<str>, usize>,
    nodes: Vec<SavedNode>,
    receipts: Vec<(Arc<str>, u128)>,
    replies: HashMap<Arc<str>, BTreeMap<Ticket, SavedReply>>,
    logs: Vec<(Timestamp, LogEntry)>,
    transcripts: HashMap<Arc<str>, Vec<Json>>,
    mail: Vec<Mail>,
    blobs: Vec<Digest>,
}

impl Memory {
    fn entry(&mut self, run: RunKey) -> Result<&mut Entry> {
        self.runs.get_mut(run as usize).ok_or_else(|| LedgerError::Damaged(format!("there is no run {run}")))
    }

    fn contents(&mut self, run: RunKey) -> Result<&mut Contents> {
        Ok(&mut self.entry(run)?.contents)
    }
}

impl Tx for Memory {
    fn run(&mut self, key: RunKey) -> Result<Option<RunRow>> {
        Ok(self.runs.get(key as usize).map(|entry| entry.row.clone()))
    }

    fn find_run(&mut self, account: &str, id: &str) -> Result<Option<RunRow>> {
        self.by_id.get(&(account.into(), id.into())).copied().map_or(Ok(None), |key| self.run(key))
    }

    fn latest_run(&mut self, account: &str, workflow: &str, work: Digest) -> Result<Option<RunRow>> {
        self.latest.get(&(account.into(), workflow.into(), work)).copied().map_or(Ok(None), |key| self.run(key))
    }

    fn runs(&mut self, filter: &RunFilter) -> Result<Vec<RunRow>> {
        let newest_first = self.runs.iter().rev().map(|entry| &entry.row);
        let is_wanted = |row: &&RunRow| {
            is_within(&row.account, &filter.account)
                && filter.status.is_none_or(|status| status == row.state.status)
                && filter.before.is_none_or(|before| row.key < before)
        };
        Ok(newest_first.filter(is_wanted).take(filter.limit).cloned().collect())
    }

    fn add_run(&mut self, row: &RunRow) -> Result<RunKey> {
        let key = self.runs.len() as RunKey;
        self.by_id.insert((row.account.clone(), row.id.clone()), key);
        self.latest.insert((row.account.clone(), row.workflow.clone(), row.work), key);
        self.runs.push(Entry {
            row: RunRow { key, ..row.clone() },
            charges: Vec::new(),
            contents: Contents::default(),
        });
        Ok(key)
    }

    fn put_run(&mut self, row: &RunRow) -> Result<()> {
        self.entry(row.key).map(|entry| entry.row = row.clone())
    }

    fn epoch(&mut self, run: RunKey) -> Result<Option<i64>> {
        Ok(self.runs.get(run as usize).map(|entry| entry.row.epoch))
    }

    fn put_state(&mut self, run: RunKey, state: RunState) -> Result<()> {
        self.entry(run).map(|entry| entry.row.state = state)
    }

    fn release(&mut self, run: RunKey, epoch: i64) -> Result<()> {
        self.entry(run).map(|entry| entry.row.owner = entry.row.owner.filter(|_| entry.row.epoch != epoch))
    }

    fn nodes(&mut self, run: RunKey) -> Result<Vec<SavedNode>> {
        Ok(self.contents(run)?.nodes.clone())
    }

    fn put_nodes(&mut self, run: RunKey, nodes: Vec<SavedNode>) -> Result<()> {
        let contents = self.contents(run)?;
        for node in nodes {
            let position = *contents.positions.entry(node.path.clone()).or_insert(contents.nodes.len());
            match contents.nodes.get_mut(position) {
                Some(known) => *known = node,
                None => contents.nodes.push(node),
            }
        }
        Ok(())
    }

    fn receipts(&mut self, run: RunKey) -> Result<Vec<(Arc<str>, u128)>> {
        Ok(self.contents(run)?.receipts.clone())
    }

    fn add_receipts(&mut self, run: RunKey, receipts: Vec<(Arc<str>, u128)>) -> Result<()> {
        self.contents(run).map(|contents| contents.receipts.extend(receipts))
    }

    fn holds(&mut self, run: RunKey) -> Result<Vec<(Ticket, SavedHold)>> {
        Ok(self.holds.range((run, 0)..=(run, Ticket::MAX)).map(|(&(_, ticket), hold)| (ticket, hold.clone())).collect())
    }

    fn put_hold(&mut self, run: RunKey, ticket: Ticket, hold: Option<SavedHold>) -> Result<()> {
        match hold {
            Some(hold) => self.holds.insert((run, ticket), hold),
            None => self.holds.remove(&(run, ticket)),
        };
        Ok(())
    }

    fn runs_with_holds(&mut self, account: &str) -> Result<Vec<RunRow>> {
        let mut runs: Vec<RunKey> = self.holds.keys().map(|&(run, _)| run).collect();
        runs.dedup();
        let rows = runs.into_iter().filter_map(|run| Some(&self.runs.get(run as usize)?.row));
        Ok(rows.filter(|row| is_within(&row.account, account)).cloned().collect())
    }

    fn add_charges(&mut self, run: RunKey, at: Timestamp, charges: Vec<Charge>) -> Result<()> {
        self.entry(run).map(|entry| entry.charges.extend(charges.into_iter().map(|charge| (at, charge))))
    }

    fn charges(&mut self, of: ChargesOf<'_>, during: Range<Timestamp>, visit: &mut ChargeVisitor<'_>) -> Result<()> {
        let (entries, account) = match of {
            ChargesOf::Run(run) => (std::slice::from_ref(&*self.entry(run)?), ""),
            ChargesOf::Account(path) => (&self.runs[..], path),
        };
        for Entry { row, charges, .. } in entries.iter().filter(|entry| is_within(&entry.row.account, account)) {
            charges
                .iter()
                .filter(|(at, _)| during.contains(at))
                .for_each(|(at, charge)| visit(&row.account, &row.id, *at, charge));
        }
        Ok(())
    }

    fn reply_keys(&mut self, run: RunKey, path: &str) -> Result<Vec<(Ticket, Digest)>> {
        Ok(self
            .contents(run)?
            .replies
            .get(path)
            .into_iter()
            .flatten()
            .map(|(&ticket, reply)| (ticket, reply.key))
            .collect())
    }

    fn reply(&mut self, run: RunKey, path: &str, ticket: Ticket) -> Result<Option<SavedReply>> {
        Ok(self.contents(run)?.replies.get(path).and_then(|replies| replies.get(&ticket)).cloned())
    }

    fn add_reply(&mut self, run: RunKey, path: Arc<str>, ticket: Ticket, reply: SavedReply) -> Result<()> {
        self.contents(run).map(|contents| drop(contents.replies.entry(path).or_default().insert(ticket, reply)))
    }

    fn drop_replies(&mut self, run: RunKey, path: &str) -> Result<()> {
        self.contents(run).map(|contents| drop(contents.replies.remove(path)))
    }

    fn add_logs(&mut self, run: RunKey, at: Timestamp, entries: Vec<LogEntry>) -> Result<()> {
        self.contents(run).map(|contents| contents.logs.extend(entries.into_iter().map(|entry| (at, entry))))
    }

    fn logs(&mut self, run: RunKey, after: i64, limit: usize) -> Result<Vec<(i64, Timestamp, LogEntry)>> {
        let later = self.contents(run)?.logs.iter().skip(after as usize).zip(after + 1..);
        Ok(later.take(limit).map(|((at, entry), number)| (number, *at, entry.clone())).collect())
    }

    fn transcript(&mut self, run: RunKey, conversation: &str) -> Result<Vec<Json>> {
        Ok(self.contents(run)?.transcripts.get(conversation).cloned().unwrap_or_default())
    }

    fn add_to_transcript(&mut self, run: RunKey, conversation: Arc<str>, entry: Json) -> Result<()> {
        self.contents(run).map(|contents| contents.transcripts.entry(conversation).or_default().push(entry))
    }

    fn post(&mut self, run: RunKey, mail: &Mail) -> Result<()> {
        self.contents(run).map(|contents| contents.mail.push(mail.clone()))
    }

    fn mail(&mut self, run: RunKey) -> Result<Vec<Mail>> {
        Ok(self.contents(run)?.mail.clone())
    }

    fn clear_mail(&mut self, run: RunKey) -> Result<()> {
        self.contents(run).map(|contents| contents.mail.clear())
    }

    fn blob(&mut self, digest: Digest) -> Result<Option<Arc<Vec<u8>>>> {
        Ok(self.blobs.get(&digest).cloned())
    }

    fn put_blob(&mut self, digest: Digest, bytes: &Arc<Vec<u8>>) -> Result<()> {
        self.blobs.entry(digest).or_insert_with(|| bytes.clone());
        Ok(())
    }

    fn use_blobs(&mut self, run: RunKey, digests: &[Digest]) -> Result<()> {
        self.contents(run).map(|contents| contents.blobs.extend(digests))
    }

    fn cached(&mut self, account: &str, key: Digest) -> Result<Option<(Timestamp, Json)>> {
        Ok(self.cache.get(&(account.into(), key)).map(|(_, at, output)| (*at, output.clone())))
    }

    fn put_cached(&mut self, account: &str, key: Digest, run: RunKey, at: Timestamp, output: Json) -> Result<()> {
        self.cache.insert((account.into(), key), (run, at, output));
        Ok(())
    }

    fn account(&mut self, path: &str) -> Result<Option<Account>> {
        Ok(self.accounts.get(path).cloned())
    }

    fn accounts(&mut self, within: &str) -> Result<Vec<Account>> {
        Ok(self.accounts.values().filter(|account| is_within(&account.path, within)).cloned().collect())
    }

    fn put_account(&mut self, account: Account) -> Result<()> {
        self.accounts.insert(account.path.clone(), account);
        Ok(())
    }

    fn limit_changes(&mut self, account: &str) -> Result<Vec<LimitChange>> {
        Ok(self.limit_changes.get(account).cloned().unwrap_or_default())
    }

    fn add_limit_change(&mut self, account: &str, change: &LimitChange) -> Result<()> {
        self.limit_changes.entry(account.into()).or_default().push(change.clone());
        Ok(())
    }

    fn purge(&mut self, run: RunKey) -> Result<()> {
        self.cache.retain(|_, (writer, ..)| *writer != run);
        self.contents(run).map(|contents| *contents = Contents::default())
    }

    fn drop_unused_blobs(&mut self) -> Result<Vec<Digest>> {
        let used: HashSet<&Digest> = self
            .runs
            .iter()
            .flat_map(|entry| &entry.contents.blobs)
            .chain(self.service.uploads.values().map(|upload| &upload.digest))
            .collect();
        Ok(self.blobs.extract_if(|digest, _| !used.contains(digest)).map(|(digest, _)| digest).collect())
    }
}
