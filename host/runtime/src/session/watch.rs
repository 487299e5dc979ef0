//! What a run's watcher sees: its events and its end.

use std::{collections::VecDeque, time::Instant};

use parking_lot::Mutex;
use stipend_ledger::LedgerError;
use stipend_workflow::{Digest, Event, RunResult, RunStatus};
use tokio::{sync::Notify, task::JoinHandle};

use super::Session;
use crate::{Error, Observation, Work};

const MAX_WAITING_EVENTS: usize = 16_384;

#[derive(Default)]
pub(super) struct Watch {
    feed: Mutex<Feed>,
    changed: Notify,
}

#[derive(Default)]
struct Feed {
    events: VecDeque<Event>,
    missed: u64,
    unwatched: bool,
    end: Option<Result<(), LedgerError>>,
    last_notification: Option<JoinHandle<()>>,
}

impl Session {
    pub(super) fn publish(&self, events: &mut Vec<Event>) {
        if events.is_empty() {
            return;
        }
        let feed = &mut *self.watch.feed.lock();
        for event in events.drain(..) {
            if let Event::Notice { notice, usage } = &event {
                feed.last_notification =
                    self.host.0.notifier.send(&self.id(), notice, usage, feed.last_notification.take());
            }
            if feed.events.len() == MAX_WAITING_EVENTS {
                feed.events.pop_front();
                feed.missed += 1;
            }
            feed.events.extend((!feed.unwatched).then_some(event));
        }
        if !feed.unwatched {
            self.watch.changed.notify_waiters();
        }
    }

    pub(super) fn close(&self, end: Result<RunStatus, LedgerError>) {
        let status = *end.as_ref().unwrap_or(&RunStatus::Interrupted);
        self.watch.feed.lock().end.get_or_insert_with(|| {
            self.observe(self.span(), None, self.began, Work::Run { workflow: &self.claim.row().workflow, status });
            self.duty.iter().filter(|_| end.is_ok() && !status.is_active()).for_each(|duty| duty.note_end(&self.id()));
            end.map(drop)
        });
        self.watch.changed.notify_waiters();
        self.wake_driver.notify_one();
    }

    pub(crate) fn stop_events(&self) {
        let mut feed = self.watch.feed.lock();
        (feed.unwatched, feed.events) = (true, VecDeque::new());
    }

    async fn wait_for<T>(&self, mut ready: impl FnMut(&mut Feed) -> Option<T>) -> T {
        loop {
            let changed = self.watch.changed.notified();
            if let Some(found) = ready(&mut self.watch.feed.lock()) {
                return found;
            }
            changed.await;
        }
    }

    pub(crate) async fn next_event(&self) -> Option<Event> {
        self.wait_for(|feed| match std::mem::take(&mut feed.missed) {
            0 => feed.events.pop_front().map(Some).or(feed.end.as_ref().map(|_| None)),
            count => Some(Some(Event::Missed { count })),
        })
        .await
    }

    pub(crate) async fn end(&self) -> Result<(), LedgerError> {
        self.wait_for(|feed| feed.end.clone()).await
    }

    pub(crate) async fn result(&self) -> Result<RunResult, Error> {
        self.stop_events();
        self.end().await.map_err(|cause| Error::Aborted { run: self.id(), cause })?;
        Ok(self.final_result())
    }

    pub(crate) fn final_result(&self) -> RunResult {
        self.peek(|run| run.result(&self.claim.row().account))
    }

    /// Names this stretch of the run in a trace.
    pub(super) fn span(&self) -> u64 {
        (self.trace() as u64).wrapping_add(self.claim.row().epoch as u64)
    }

    fn trace(&self) -> u128 {
        let row = self.claim.row();
        Digest::of_parts([&row.key.to_le_bytes()[..], row.account.as_bytes(), row.id.as_bytes(), &row.work.0]).short()
    }

    /// Tells the host's observer, if it has one, of work that ends now.
    pub(super) fn observe(&self, span: u64, parent: Option<u64>, began: Instant, work: Work<'_>) {
        if let Some(observer) = &self.host.0.observer {
            let (account, run) = (&*self.claim.row().account, &*self.claim.row().id);
            observer.observe(&Observation {
                account,
                run,
                trace: self.trace(),
                span,
                parent,
                took: began.elapsed(),
                work,
            });
        }
    }
}
