//! What keeps an expression's time and memory bounded, and its result the same on every resume.

use std::{
    cell::Cell,
    sync::{Arc, LazyLock},
};

use cel::{
    Env, ExecutionError, RuntimeOptions,
    common::{
        types::{CelBytes, CelList, CelMap, CelString, DYN_TYPE},
        value::{CowVal, Val},
    },
};

/// Passes its argument on, and takes its size out of the allowance.
pub(super) const WEIGH: &str = "@weigh";
/// Turns a map into its sorted keys, since a hash map's order differs between processes.
pub(super) const ORDERED: &str = "@ordered";

const MAX_STEPS: u64 = 5_000_000;
const MAX_COPIED_BYTES: usize = 512 << 20;
const BYTES_PER_VALUE: usize = 32;

thread_local! {
    /// `None` once it is used up. CEL calls plain functions, so it cannot be passed to them.
    static ALLOWANCE: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn environment() -> Arc<Env> {
    static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
        let mut environment = Env::stdlib();
        environment
            .set_options(RuntimeOptions::default().with_max_iterations(MAX_STEPS).with_interrupt_check_frequency(4));
        environment.add_overload(WEIGH, WEIGH, vec![DYN_TYPE], weigh).expect("CEL has no name that starts with @");
        environment
            .add_overload(ORDERED, ORDERED, vec![DYN_TYPE], ordered)
            .expect("CEL has no name that starts with @");
        Arc::new(environment)
    });
    ENVIRONMENT.clone()
}

pub(super) fn within_allowance<T>(evaluate: impl FnOnce() -> T) -> Result<T, String> {
    ALLOWANCE.set(Some(MAX_COPIED_BYTES));
    let result = evaluate();
    let too_much =
        || format!("it builds more than {} MiB of values: move the work into a task", MAX_COPIED_BYTES >> 20);
    ALLOWANCE.get().map(|_| result).ok_or_else(too_much)
}

fn weigh<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    ALLOWANCE.set(ALLOWANCE.get().and_then(|left| left.checked_sub(weight(value.as_ref()))));
    ALLOWANCE.get().map(|_| value).ok_or(ExecutionError::Interrupted)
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
