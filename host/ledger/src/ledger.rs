use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot};

use crate::{
    Job, LedgerError, OwnerId, Result, RunKey, Scope, Tx, is_url,
    job::Once,
    memory::Memory,
    news::News,
    owners::Owners,
    postgres::{Address, Postgres, Reader, copy_from_sqlite},
    sqlite::{Sqlite, Writable},
    writer::{Lent, Request, Writer},
};

/// More reads wait. Each takes a thread, and a connection that is kept.
const MAX_READERS: usize = 4;

/// An open ledger. Cloning is cheap.
#[derive(Clone)]
pub struct Ledger(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) board: Arc<Board>,
    reading: Arc<Semaphore>,
}

/// What a ledger shares with its writer.
pub(crate) struct Board {
    pub(crate) owner: OwnerId,
    /// The claims that this owner has not let go of, as run and epoch, each with its account.
    pub(crate) claims: Mutex<HashMap<(RunKey, i64), String>>,
    pub(crate) news: News,
}

impl Default for Board {
    fn default() -> Self {
        Self { owner: (crate::random() >> 1) as OwnerId, claims: Mutex::default(), news: News::default() }
    }
}

pub(crate) enum Store {
    Memory(Box<Mutex<Memory>>),
    // The readers go first, since the last connection to close is the one that tidies up.
    Sqlite { readers: Mutex<Vec<Sqlite>>, lent: Lent<Writable>, writer: Writer, path: PathBuf, owners: Owners },
    Postgres { readers: Mutex<Vec<Reader>>, writer: Writer, address: Arc<Address> },
}

fn address_in(location: &Path) -> Result<Option<Arc<Address>>> {
    location.to_str().filter(|text| is_url(text)).map(|url| Address::parse(url).map(Arc::new)).transpose()
}

impl Ledger {
    /// A ledger that lasts as long as this value, and costs no disk write.
    pub fn in_memory() -> Self {
        Self::on(Store::Memory(Box::default()), Arc::default())
    }

    /// Opens a SQLite file or a `postgres://` URL, and makes the ledger if there is none. A file of an older
    /// format is upgraded. A database, which other machines may be using, is left to [`Self::migrate`].
    pub fn open(location: &Path) -> Result<Self> {
        Self::open_with(location, false)
    }

    /// Brings a ledger to this release's format.
    pub fn migrate(location: &Path) -> Result<()> {
        Self::open_with(location, true).map(drop)
    }

    fn open_with(location: &Path, may_upgrade: bool) -> Result<Self> {
        let (board, location) = (Arc::<Board>::default(), location.to_owned());
        let shared = board.clone();
        let store = match address_in(&location)? {
            Some(address) => {
                let (writer, address) = Writer::start::<Postgres, _>(move || {
                    Ok((Arc::new(Postgres::open(address.clone(), shared, may_upgrade)?.into()), address))
                })?;
                Store::Postgres { readers: Mutex::default(), writer, address }
            }
            None => {
                let (store, (path, owners)) = Writable::open(&location, shared)?;
                let lent = Lent::new(store.into());
                let own = lent.clone();
                let (writer, ()) = Writer::start(move || Ok((own, ())))?;
                Store::Sqlite { readers: Mutex::default(), lent, writer, path, owners }
            }
        };
        Ok(Self::on(store, board))
    }

    /// Copies the SQLite ledger `file`, which no process may be running anything from, into the empty
    /// PostgreSQL ledger at `url`. Returns how many runs it had. It blocks, and must not be called from async code.
    pub fn copy(file: &Path, url: &Path) -> Result<u64> {
        let refusal = |cause: &str| LedgerError::Open { path: file.to_owned(), cause: cause.to_owned() };
        let address = address_in(url)?.ok_or_else(|| refusal("it can only be copied to a postgres:// URL"))?;
        if !file.is_file() {
            return Err(refusal("there is no such file"));
        }
        let (mut from, (_, owners)) = Writable::open(file, Arc::default())?;
        let mut to = Postgres::open(address, Arc::default(), true)?;
        from.in_turn(|sqlite| match sqlite.owners()?.into_iter().any(|owner| owners.is_alive(owner)) {
            true => Err(refusal("a live process has runs in it: stop that first")),
            false => copy_from_sqlite(sqlite, &mut to),
        })
    }

    fn on(store: Store, board: Arc<Board>) -> Self {
        Self(Arc::new(Shared { store, board, reading: Semaphore::new(MAX_READERS).into() }))
    }

    fn writer(&self) -> Option<&Writer> {
        match &self.0.store {
            Store::Memory(_) => None,
            Store::Sqlite { writer, .. } | Store::Postgres { writer, .. } => Some(writer),
        }
    }

    /// Queues a job for the next commit. In memory it is done before this returns.
    pub fn submit(&self, job: Arc<dyn Job>) {
        if let Some(writer) = self.writer() {
            writer.send(Request::Job(job));
        } else if let Store::Memory(memory) = &self.0.store {
            let result = job.apply(&mut *memory.lock());
            job.done(result);
        }
    }

    /// Commits a job on this thread where that is quicker than waking the writer: in memory, and for a process's
    /// only run on a fast disk that is free. `done` then stands in for [`Job::done`]. `may_block` says whether the
    /// caller has nothing else to do meanwhile.
    pub fn commit_at_once<T>(&self, job: &dyn Job, may_block: bool, done: impl FnOnce(Result<()>) -> T) -> Option<T> {
        match &self.0.store {
            Store::Memory(memory) => {
                let result = job.apply(&mut *memory.lock());
                Some(done(result))
            }
            Store::Sqlite { lent, .. } if may_block && self.0.board.claims.lock().len() == 1 => {
                let mut store = lent.try_lock()?;
                store.write_if_quick(job).map(done)
            }
            _ => None,
        }
    }

    /// Queues `work` for a writing transaction, and is ready once that is on disk. As for a [`Job`], its
    /// error is for failures of the store alone.
    pub fn write<T: Send + 'static, F: FnOnce(&mut dyn Tx) -> Result<T> + Send + 'static>(
        &self,
        scope: Scope<'_>,
        work: F,
    ) -> impl Future<Output = Result<T>> + use<T, F> {
        let (reply, answer) = oneshot::channel();
        self.submit(Arc::new(Once::new(scope, work, reply)));
        async { answer.await.map_err(LedgerError::storage)? }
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
                pooled(readers, || Sqlite::connect(path), |reader| reader.read(work))?
            }
            Store::Postgres { address, readers, .. } => {
                pooled(readers, || Ok(Reader::new(address.clone(), ledger.0.board.owner)), |reader| reader.read(work))?
            }
        };
        if self.writer().is_none() {
            return read();
        }
        let place = self.0.reading.clone().acquire_owned().await;
        tokio::task::spawn_blocking(move || (read(), drop(place)).0).await.map_err(LedgerError::storage)?
    }

    /// Gives the space of what was purged back, and leaves no trace of it in a file.
    pub async fn compact(&self) -> Result<()> {
        let Some(writer) = self.writer() else { return Ok(()) };
        let (reply, answer) = oneshot::channel();
        writer.send(Request::Compact(Box::new(|result| drop(reply.send(result)))));
        answer.await.map_err(LedgerError::storage)?
    }

    /// A number that changes when something has been written that the live runs of `account` may need to read.
    pub fn news(&self, account: &str) -> u64 {
        self.0.board.news.latest(account)
    }

    /// Changes [`Self::news`]. Other processes' commits do so by themselves.
    pub fn announce(&self, account: &str) {
        self.0.board.news.announce(account);
    }
}

fn pooled<C, T>(
    pool: &Mutex<Vec<C>>,
    connect: impl FnOnce() -> Result<C>,
    work: impl FnOnce(&mut C) -> T,
) -> Result<T> {
    let idle = pool.lock().pop();
    let mut connection = idle.map_or_else(connect, Ok)?;
    let result = work(&mut connection);
    pool.lock().push(connection);
    Ok(result)
}
