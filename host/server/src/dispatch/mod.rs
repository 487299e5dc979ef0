//! Getting each hint to a process that has room for a run.

mod nats;

use indexmap::IndexMap;
use stipend::service::{Hint, Place, Service};
use tokio::sync::mpsc::UnboundedReceiver;

pub use self::nats::Nats;

/// Each run that is taken gives another hint if more wait, so this only bounds how many start side by side.
const MOST_HINTS_KEPT: u32 = 32;

async fn take(service: &Service, hint: Hint, place: Place) {
    let tenant = hint.tenant.clone();
    if let Err(error) = service.take(hint, place).await {
        tracing::error!(tenant, cause = error.to_string(), "cannot take a run");
    }
}

/// Follows this process's own hints, one tenant's after another's.
pub(crate) async fn in_process(service: Service, mut hints: UnboundedReceiver<Hint>) {
    let mut pending = IndexMap::<Hint, u32>::new();
    loop {
        tokio::select! {
            biased;
            Some(hint) = hints.recv() => {
                let count = pending.entry(hint).or_default();
                *count = MOST_HINTS_KEPT.min(*count + 1);
            }
            Some(place) = service.place(), if !pending.is_empty() => {
                let Some((hint, count)) = pending.shift_remove_index(0) else { continue };
                pending.extend((count > 1).then(|| (hint.clone(), count - 1)));
                let service = service.clone();
                tokio::spawn(async move { take(&service, hint, place).await });
            }
        }
    }
}
