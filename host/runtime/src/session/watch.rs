//! What a run's watcher sees: its events and its end.

use std::collections::VecDeque;

use parking_lot::Mutex;
use stipend_ledger::LedgerError;
use stipend_workflow::{Event, RunResult};
use tokio::{sync::Notify, task::JoinHandle};

use super::Session;
use crate::Error;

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
            self.watch.changed.notify_one();
        }
    }

    pub(super) fn close(&self, end: Result<(), LedgerError>) {
        self.watch.feed.lock().end.get_or_insert(end);
        self.watch.changed.notify_one();
        self.wake_driver.notify_one();
    }

    pub(crate) fn stop_events(&self) {
        let mut feed = self.watch.feed.lock();
        (feed.unwatched, feed.events) = (true, VecDeque::new());
    }

    async fn wait_for<T>(&self, mut ready: impl FnMut(&mut Feed) -> Option<T>) -> T {
        loop {
            if let Some(found) = ready(&mut self.watch.feed.lock()) {
                return found;
            }
            self.watch.changed.notified().await;
        }
    }

    pub(crate) async fn next_event(&self) -> Option<Event> {
        self.wait_for(|feed| match std::mem::take(&mut feed.missed) {
            0 => feed.events.pop_front().map(Some).or(feed.end.as_ref().map(|_| None)),
            count => Some(Some(Event::Missed { count })),
        })
        .await
    }

    pub(crate) async fn result(&self) -> Result<RunResult, Error> {
        self.stop_events();
        self.wait_for(|feed| feed.end.clone()).await.map_err(|cause| Error::Aborted { run: self.id(), cause })?;
        Ok(self.peek(|run| run.result(&self.claim.row().account)))
    }
}
