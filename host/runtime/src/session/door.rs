//! The one attempt of a gateway's run, as the requests that are charged to it see it.

use std::sync::Arc;

use stipend_meter::Purse;
use stipend_workflow::{Json, Outcome};

use super::{Session, attempt::Attempt};

/// Each clone is one use.
#[derive(Clone)]
pub(crate) struct Door(Arc<Attempt>);

impl Door {
    /// `None` if the attempt was not admitted.
    pub(crate) fn of(session: Arc<Session>) -> Option<Self> {
        let (id, interrupt) =
            session.live.lock().interrupts.first_key_value().map(|(&id, interrupt)| (id, interrupt.clone()))?;
        Some(Self(Arc::new(Attempt {
            span: session.span(),
            session,
            id,
            step: 0,
            interrupt,
            replays: None,
            call: None,
        })))
    }

    /// The same door, without counting as a use.
    pub(crate) fn watcher(&self) -> Self {
        let Attempt { session, id, interrupt, span, .. } = &*self.0;
        let (session, interrupt) = (session.clone(), interrupt.clone());
        Self(Arc::new(Attempt { session, id: *id, step: 0, interrupt, replays: None, call: None, span: *span }))
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.0.session
    }

    pub(crate) fn purse(&self) -> Arc<dyn Purse> {
        self.0.clone()
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.session(), other.session())
    }

    pub(crate) fn is_open(&self) -> bool {
        !self.0.interrupt.has_fired()
    }

    pub(crate) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub(crate) fn close(&self) {
        self.0.interrupt.fire();
    }
}

impl Attempt {
    /// Lasts until its door is closed. A resumed one has no door.
    pub(super) async fn keep_door(&self) -> Outcome {
        if self.session.peek(|run| run.attempt_number(self.id)) == 1 {
            self.interrupt.fired().await;
        }
        Outcome::Output(Json::null())
    }
}
