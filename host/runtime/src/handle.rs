use std::sync::Arc;

use crate::{Error, Event, RunId, RunResult, Snapshot, session::Session};

/// A run that has been started or resumed. If this is dropped, the run goes on.
pub struct RunHandle {
    id: RunId,
    state: State,
}

enum State {
    Live(Arc<Session>),
    /// There was nothing to do.
    Ended(Box<RunResult>),
}

/// Acts on a live run from any task or thread. Cloning is cheap.
#[derive(Clone)]
pub struct RunControl(Option<Arc<Session>>);

impl RunHandle {
    pub(crate) fn live(session: Arc<Session>) -> Self {
        Self { id: session.id(), state: State::Live(session) }
    }

    pub(crate) fn ended(result: RunResult) -> Self {
        Self { id: RunId::from(&result), state: State::Ended(result.into()) }
    }

    pub(crate) fn session(&self) -> Option<Arc<Session>> {
        self.control().0
    }

    /// The run's name.
    pub fn id(&self) -> &RunId {
        &self.id
    }

    /// A way to cancel it or look at it while this handle is busy waiting.
    pub fn control(&self) -> RunControl {
        RunControl(if let State::Live(session) = &self.state { Some(session.clone()) } else { None })
    }

    /// The next thing that happened, or `None` once the run has ended. Events wait here from the run's
    /// start; a watcher that falls 16,384 behind gets [`Event::Missed`] in place of the oldest. Safe to
    /// use in `select!`.
    pub async fn next_event(&mut self) -> Option<Event> {
        match &self.state {
            State::Live(session) => session.next_event().await,
            State::Ended(_) => None,
        }
    }

    /// Waits for the run to end. The only error is [`Error::Aborted`].
    pub async fn finish(self) -> Result<RunResult, Error> {
        match &self.state {
            State::Live(session) => session.result().await,
            State::Ended(result) => Ok((**result).clone()),
        }
    }
}

impl Drop for RunHandle {
    fn drop(&mut self) {
        if let State::Live(session) = &self.state {
            session.stop_events();
        }
    }
}

impl RunControl {
    /// Interrupts every attempt now. The run ends once the replies that are on their way have been
    /// read for their usage.
    pub fn cancel(&self) {
        self.0.iter().for_each(|session| session.update(|run| run.cancel(session.now())));
    }

    /// Cancels without waiting for replies: every open hold is charged whole.
    pub fn cancel_now(&self) {
        self.cancel();
        self.0.iter().for_each(|session| session.update(|run| run.charge_open_holds()));
    }

    /// Its totals and what is running, at a cost that does not grow with the run.
    pub fn snapshot(&self) -> Snapshot {
        self.0.as_ref().map(|session| session.peek(|run| run.snapshot())).unwrap_or_default()
    }
}
