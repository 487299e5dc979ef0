//! Group commit: one thread writes whatever is waiting in one transaction, since an fsync costs the
//! same for one row as for many.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::{Duration, Instant},
};

use crate::{Job, Result, sqlite::Writable};

/// How often an idle writer looks for other processes' commits.
const POLL: Duration = Duration::from_millis(20);
/// The next task of a chain is usually ready sooner than a sleeping thread can be woken.
const LINGER: Duration = Duration::from_micros(150);

pub(crate) enum Request {
    Job(Arc<dyn Job>),
    Compact(Box<dyn FnOnce(Result<()>) + Send>),
}

/// Runs until every sender is gone.
pub(crate) fn serve(mut store: Writable, requests: &Receiver<Request>, news: &AtomicU64) {
    let (mut seen, mut looked) = (store.sqlite.data_version().ok(), Instant::now());
    let mut jobs: Vec<Arc<dyn Job>> = Vec::new();
    loop {
        let first = match requests.recv_timeout(POLL) {
            Ok(request) => Some(request),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let mut next = first;
        while let Some(request) = next.take() {
            for request in [request].into_iter().chain(requests.try_iter()) {
                match request {
                    Request::Job(job) => jobs.push(job),
                    Request::Compact(done) => done(store.compact()),
                }
            }
            let result = store.write(|tx| jobs.iter().try_for_each(|job| job.apply(tx)));
            jobs.drain(..).for_each(|job| job.done(result.clone()));
            let began = Instant::now();
            while next.is_none() && began - looked < POLL && began.elapsed() < LINGER {
                std::thread::yield_now();
                next = requests.try_recv().ok();
            }
        }
        looked = Instant::now();
        let version = store.sqlite.data_version().ok();
        if std::mem::replace(&mut seen, version) != version {
            news.fetch_add(1, Ordering::Relaxed);
        }
    }
}
