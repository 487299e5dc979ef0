use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::{
    LedgerError, OwnerId, Result, RunKey, RunRow, Tx,
    memory::Memory,
    owners::Owners,
    sqlite::{Sqlite, Writable},
    writer::{self, Request},
};

/// Work for a writing transaction, which it may share with other jobs.
pub trait Job: Send + Sync {
    /// Does the work. An error undoes every job of the transaction, so it is for failures of the store
    /// alone: a job that finds it must refuse writes nothing and keeps its refusal for [`Job::done`].
    fn apply(&self, tx: &mut dyn Tx) -> Result<()>;

    /// Is told whether the transaction is on disk, with no lock held.
    fn done(self: Arc<Self>, result: Result<()>);
}

/// A closure as a job.
struct Once<F, T> {
    work: Option<F>,
    value: Option<T>,
    reply: Option<oneshot::Sender<Result<T>>>,
}

impl<T: Send, F: FnOnce(&mut dyn Tx) -> Result<T> + Send> Job for Mutex<Once<F, T>> {
    fn apply(&self, tx: &mut dyn Tx) -> Result<()> {
        let mut once = self.lock();
        once.value = once.work.take().map(|work| work(tx)).transpose()?;
        Ok(())
    }

    fn done(self: Arc<Self>, result: Result<()>) {
        let mut once = self.lock();
        if let (Some(reply), Some(result)) = (once.reply.take(), result.map(|()| once.value.take()).transpose()) {
            let _ = reply.send(result);
        }
    }
}

/// An open ledger. Cloning is cheap.
#[derive(Clone)]
pub struct Ledger(Arc<Shared>);

struct Shared {
    store: Store,
    owner: OwnerId,
    /// The claims that this owner has not let go of, as run and epoch.
    claims: Mutex<HashSet<(RunKey, i64)>>,
    news: Arc<AtomicU64>,
}

enum Store {
    Memory(Box<Mutex<Memory>>),
    Sqlite { path: PathBuf, writer: Writer, readers: Mutex<Vec<Sqlite>>, owners: Owners },
}

struct Writer(Option<(mpsc::Sender<Request>, JoinHandle<()>)>);

impl Writer {
    fn send(&self, request: Request) {
        let gone = || Err(LedgerError::Storage("its writer has stopped".to_owned()));
        match self.0.as_ref().map(|(requests, _)| requests.send(request)) {
            Some(Err(mpsc::SendError(Request::Job(job)))) => job.done(gone()),
            Some(Err(mpsc::SendError(Request::Compact(done)))) => done(gone()),
            _ => {}
        }
    }
}

impl Drop for Writer {
    /// Waits for SQLite to close, which folds its write-ahead log into the one file.
    fn drop(&mut self) {
        if let Some((requests, thread)) =
            self.0.take().filter(|(_, thread)| thread.thread().id() != thread::current().id())
        {
            drop(requests);
            let _ = thread.join();
        }
    }
}

impl Ledger {
    /// A ledger that lasts as long as this value, and costs no disk write.
    pub fn in_memory() -> Self {
        Self::on(Store::Memory(Box::default()), Arc::default())
    }

    /// Opens a SQLite ledger, and makes or migrates it if need be.
    pub fn open(path: &Path) -> Result<Self> {
        let (store, path, locks) = Writable::open(path)?;
        let (news, (requests, received)) = (Arc::<AtomicU64>::default(), mpsc::channel());
        let told = news.clone();
        let thread =
            thread::Builder::new().name("stipend-ledger".into()).spawn(move || writer::serve(store, &received, &told));
        let writer = Writer(Some((requests, thread.map_err(|error| LedgerError::Storage(error.to_string()))?)));
        Ok(Self::on(Store::Sqlite { path, writer, readers: Mutex::default(), owners: Owners::new(locks) }, news))
    }

    fn on(store: Store, news: Arc<AtomicU64>) -> Self {
        Self(Arc::new(Shared { store, owner: crate::random() as OwnerId, claims: Mutex::default(), news }))
    }

    /// Queues a job for the next commit. In memory it is done before this returns.
    pub fn submit(&self, job: Arc<dyn Job>) {
        if let Store::Sqlite { writer, .. } = &self.0.store {
            writer.send(Request::Job(job));
        } else if let Some(result) = self.apply_at_once(&*job) {
            job.done(result);
        }
    }

    /// Applies a job on this thread if there is no disk to wait for, and leaves [`Job::done`] to the caller.
    pub fn apply_at_once(&self, job: &dyn Job) -> Option<Result<()>> {
        let Store::Memory(memory) = &self.0.store else { return None };
        Some(job.apply(&mut *memory.lock()))
    }

    /// Does `work` in a writing transaction, and returns once that is on disk. As for a [`Job`], its
    /// error is for failures of the store alone.
    pub async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Tx) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.submit(Arc::new(Mutex::new(Once { work: Some(work), value: None, reply: Some(reply) })));
        answer.await.map_err(|error| LedgerError::Storage(error.to_string()))?
    }

    /// Does `work` on one consistent view, beside any writer.
    pub async fn read<T, E>(
        &self,
        work: impl FnOnce(&mut dyn Tx) -> std::result::Result<T, E> + Send + 'static,
    ) -> std::result::Result<T, E>
    where
        T: Send + 'static,
        E: From<LedgerError> + Send + 'static,
    {
        let ledger = self.clone();
        let read = move || match &ledger.0.store {
            Store::Memory(memory) => work(&mut *memory.lock()),
            Store::Sqlite { path, readers, .. } => {
                let idle = readers.lock().pop();
                let mut reader = idle.map_or_else(|| Sqlite::connect(path), Ok)?;
                let result = reader.read(work);
                readers.lock().push(reader);
                result
            }
        };
        match self.0.store {
            Store::Memory(_) => read(),
            Store::Sqlite { .. } => {
                tokio::task::spawn_blocking(read).await.map_err(|error| LedgerError::Storage(error.to_string()))?
            }
        }
    }

    /// Gives the space of what was purged back, and leaves no trace of it in the file.
    pub async fn compact(&self) -> Result<()> {
        let Store::Sqlite { writer, .. } = &self.0.store else { return Ok(()) };
        let (reply, answer) = oneshot::channel();
        writer.send(Request::Compact(Box::new(|result| drop(reply.send(result)))));
        answer.await.map_err(|error| LedgerError::Storage(error.to_string()))?
    }

    /// A number that changes when something has been written that live runs may need to read.
    pub fn news(&self) -> u64 {
        self.0.news.load(Ordering::Relaxed)
    }

    /// Changes [`Self::news`]. Other processes' commits do so by themselves.
    pub fn announce(&self) {
        self.0.news.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether a live process owns the run.
    pub fn is_owned(&self, row: &RunRow) -> bool {
        match (row.owner, &self.0.store) {
            (Some(owner), _) if owner == self.0.owner => self.0.claims.lock().contains(&(row.key, row.epoch)),
            (Some(owner), Store::Sqlite { owners, .. }) => owners.is_alive(owner),
            _ => false,
        }
    }

    /// Makes this process the owner of a run that has none, adding its row if it `is_new`. The claim
    /// lasts until the value returned is dropped.
    pub fn claim(&self, tx: &mut dyn Tx, mut row: RunRow, is_new: bool) -> Result<Claim> {
        if let Store::Sqlite { owners, .. } = &self.0.store {
            owners.announce(self.0.owner).map_err(|error| LedgerError::Storage(error.to_string()))?;
        }
        (row.owner, row.epoch) = (Some(self.0.owner), row.epoch + 1);
        match is_new {
            true => row.key = tx.add_run(&row)?,
            false => tx.put_run(&row)?,
        }
        self.0.claims.lock().insert((row.key, row.epoch));
        Ok(Claim { ledger: self.clone(), row, released: false.into() })
    }
}

/// The ownership of one run.
pub struct Claim {
    ledger: Ledger,
    row: RunRow,
    released: AtomicBool,
}

impl Claim {
    /// The run's row as it was claimed.
    pub fn row(&self) -> &RunRow {
        &self.row
    }

    /// Whether nobody has taken the run over since.
    pub fn stands(&self, tx: &mut dyn Tx) -> Result<bool> {
        Ok(tx.epoch(self.row.key)? == Some(self.row.epoch))
    }

    /// Lets go of the run when `tx` commits.
    pub fn release(&self, tx: &mut dyn Tx) -> Result<()> {
        self.released.store(true, Ordering::Relaxed);
        tx.release(self.row.key, self.row.epoch)
    }

    /// Lets go of a run that did not end in order, so that it can be resumed while this process lives.
    pub async fn give_up(&self) -> Result<()> {
        let (key, epoch) = (self.row.key, self.row.epoch);
        self.released.store(true, Ordering::Relaxed);
        self.ledger.0.claims.lock().remove(&(key, epoch));
        self.ledger.write(move |tx| tx.release(key, epoch)).await
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let (ledger, key) = (self.ledger.clone(), self.row.key);
        ledger.0.claims.lock().remove(&(key, self.row.epoch));
        // Its start was abandoned. Other processes would wait for as long as this one lives.
        if let (false, Store::Sqlite { writer, .. }) = (*self.released.get_mut(), &self.ledger.0.store) {
            let release = move |tx: &mut dyn Tx| match tx.run(key)? {
                Some(row) if row.owner == Some(ledger.0.owner) && !ledger.is_owned(&row) => tx.release(key, row.epoch),
                _ => Ok(()),
            };
            writer.send(Request::Job(Arc::new(Mutex::new(Once { work: Some(release), value: None, reply: None }))));
        }
    }
}
