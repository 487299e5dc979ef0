//! What keeps an expression's time and memory bounded, and its result the same on every resume.

use std::{
    cell::Cell,
    sync::{Arc, LazyLock},
    time::{Duration, Instant},
};

use cel::{
    Env, ExecutionError, Interrupt,
    common::{
        types::{CelBytes, CelList, CelMap, CelString, DYN_TYPE},
        value::{CowVal, Val},
    },
};

/// Passes its argument on, and takes its size out of the allowance.
pub(super) const WEIGH: &str = "@weigh";
/// Turns a map into its sorted keys, since a hash map's order differs between processes.
pub(super) const ORDERED: &str = "@ordered";

/// The allowance is in bytes copied, and grows with the JSON that an expression reads. Its run and the
/// ledger wait while it is evaluated, so one that reads little must not get what a million rows need.
const LEAST_ALLOWANCE: usize = 32 << 20;
const ALLOWANCE_PER_BYTE_READ: usize = 64;
const MOST_ALLOWANCE: usize = 512 << 20;
/// What a value takes beside its contents, and what a step of a comprehension takes.
const BYTES_PER_VALUE: usize = 32;
/// Behind the allowance, which makes no promise about each step's length.
const MAX_TIME: Duration = Duration::from_secs(10);

thread_local! {
    /// `None` once it is used up. CEL calls plain functions, so it cannot be passed to them.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn environment() -> Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut environment = Env::stdlib();
        super::arithmetic::add_to(&mut environment);
        environment.add_overload(WEIGH, WEIGH, vec![DYN_TYPE], weigh).expect("CEL has no name that starts with @");
        environment
            .add_overload(ORDERED, ORDERED, vec![DYN_TYPE], ordered)
            .expect("CEL has no name that starts with @");
        Arc::new(environment)
    });
    ENVIRONMENT.clone()
}

/// Runs `evaluate`, which must hand its argument to the interpreter. Also gives how much it used.
pub(super) fn within_allowance<T>(
    bytes_read: usize,
    evaluate: impl FnOnce(&dyn Interrupt) -> T,
) -> (Result<T, String>, usize) {
    let allowance =
        bytes_read.saturating_mul(ALLOWANCE_PER_BYTE_READ).saturating_add(LEAST_ALLOWANCE).min(MOST_ALLOWANCE);
    ALLOWANCE.set(Some(allowance));
    let deadline = Instant::now() + MAX_TIME;
    let result = evaluate(&|| !spend(if Instant::now() < deadline { BYTES_PER_VALUE } else { usize::MAX }));
    let too_much = || "it takes too many steps or builds too large a value: move the work into a task".to_owned();
    let left = ALLOWANCE.get();
    (left.map(|_| result).ok_or_else(too_much), allowance - left.unwrap_or(0))
}

/// Whether the allowance had room.
fn spend(bytes: usize) -> bool {
    ALLOWANCE.set(ALLOWANCE.get().and_then(|left| left.checked_sub(bytes)));
    ALLOWANCE.get().is_some()
}

fn weigh<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    spend(weight(value.as_ref())).then_some(value).ok_or(ExecutionError::Interrupted)
}

fn weight<'v>(value: &(dyn Val + 'v)) -> usize {
    let inside = if let Some(text) = value.downcast_ref::<CelString>() {
        text.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList>() {
        list.iter().map(|element| weight(element.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, value)| weight(key.inner()) + weight(value.as_ref())).sum()
    } else {
        value.downcast_ref::<CelBytes>().map_or(0, |bytes| bytes.inner().len())
    };
    BYTES_PER_VALUE + inside
}

fn ordered<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let Some(map) = value.as_ref().downcast_ref::<CelMap>() else { return Ok(value) };
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort();
    Ok(CowVal::owned(CelList::from(keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect::<Vec<_>>())))
}
