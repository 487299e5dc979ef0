//! Group commit: one thread writes whatever is waiting in one transaction, since an fsync costs the
//! same for one row as for many.

use std::{
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{Job, LedgerError, Result};

/// How often a writer looks for other processes' commits.
const POLL: Duration = Duration::from_millis(20);
/// The next task of a chain is usually ready sooner than a sleeping thread can be woken.
const LINGER: Duration = Duration::from_micros(150);

/// A store on disk, as its writer uses it.
pub(crate) trait Backend {
    /// Applies `jobs` in one transaction.
    fn write(&mut self, jobs: &[Arc<dyn Job>]) -> Result<()>;
    /// Gives the space of what was purged back.
    fn compact(&mut self) -> Result<()>;
    /// Announces what other processes have written.
    fn look(&mut self);
}

/// A store that other threads may borrow from its writer. The lock is kept until the jobs have been told, so that
/// none hears of one transaction while the next has decided what is not yet on disk.
pub(crate) type Lent<B> = Arc<Mutex<B>>;

pub(crate) enum Request {
    Job(Arc<dyn Job>),
    Compact(Box<dyn FnOnce(Result<()>) + Send>),
}

pub(crate) struct Writer(Option<(Sender<Request>, JoinHandle<()>)>);

fn stopped(cause: impl std::fmt::Display) -> LedgerError {
    LedgerError::Storage(format!("its writer has stopped: {cause}"))
}

impl Writer {
    /// Opens a store on a thread of its own, and returns with what `open` gives beside it.
    pub(crate) fn start<B: Backend, T: Send + 'static>(
        open: impl FnOnce() -> Result<(Lent<B>, T)> + Send + 'static,
    ) -> Result<(Self, T)> {
        let ((requests, received), (tell, told)) = (mpsc::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("stipend-ledger".into()).spawn(move || match open() {
            Ok((store, beside)) => {
                let _ = tell.send(Ok(beside));
                serve(&store, &received);
            }
            Err(error) => drop(tell.send(Err(error))),
        });
        let writer = Self(Some((requests, thread.map_err(stopped)?)));
        Ok((writer, told.recv().map_err(stopped)??))
    }

    pub(crate) fn send(&self, request: Request) {
        match self.0.as_ref().map(|(requests, _)| requests.send(request)) {
            Some(Err(mpsc::SendError(Request::Job(job)))) => job.done(Err(stopped("it failed"))),
            Some(Err(mpsc::SendError(Request::Compact(done)))) => done(Err(stopped("it failed"))),
            _ => {}
        }
    }
}

impl Drop for Writer {
    /// Waits for the store to close, which folds SQLite's write-ahead log into the one file.
    fn drop(&mut self) {
        if let Some((requests, thread)) =
            self.0.take().filter(|(_, thread)| thread.thread().id() != thread::current().id())
        {
            drop(requests);
            let _ = thread.join();
        }
    }
}

/// Runs until every sender is gone.
fn serve(store: &Mutex<impl Backend>, requests: &Receiver<Request>) {
    let (mut jobs, mut looked) = (Vec::<Arc<dyn Job>>::new(), Instant::now());
    loop {
        let mut next = match requests.recv_timeout(POLL.saturating_sub(looked.elapsed())) {
            Ok(request) => Some(request),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        while let Some(request) = next.take() {
            let mut store = store.lock();
            for request in [request].into_iter().chain(requests.try_iter()) {
                match request {
                    Request::Job(job) => jobs.push(job),
                    Request::Compact(done) => done(store.compact()),
                }
            }
            let result = store.write(&jobs);
            jobs.drain(..).for_each(|job| job.done(result.clone()));
            drop(store);
            let began = Instant::now();
            while next.is_none() && began - looked < POLL && began.elapsed() < LINGER {
                thread::yield_now();
                next = requests.try_recv().ok();
            }
        }
        if looked.elapsed() >= POLL {
            store.lock().look();
            looked = Instant::now();
        }
    }
}
