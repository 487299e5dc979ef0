//! Arithmetic between an `int` and a `double`, which CEL itself refuses.
//!
//! JSON has one kind of number, so a price may be `3` in one row and `2.5` in the next. Both must work
//! in `item.price * 1.2`.

use cel::{
    Env, ExecutionError,
    common::{
        ast::operators,
        types::{CelDouble, CelInt, DYN_TYPE},
        value::{CowVal, Val},
    },
};

/// Defines a function that does what an operator does, on operands that [`widened`] has matched.
macro_rules! operator {
    ($method:ident, $capability:ident, widens_right: $widens_right:literal) => {
        fn $method<'b, 'v>(operands: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
            let [left, right] = operands.try_into().map_err(|_| ExecutionError::MissingArgumentOrTarget)?;
            let left = widened(left, right.as_ref());
            let right = if $widens_right { widened(right, left.as_ref()) } else { right };
            let unfit =
                || ExecutionError::function_error(stringify!($method), "its left side cannot take this operator");
            Ok(CowVal::Owned(left.as_ref().$capability().ok_or_else(unfit)?.$method(right.as_ref())?.into_owned()))
        }
    };
}

operator!(add, as_adder, widens_right: true);
operator!(sub, as_subtractor, widens_right: true);
operator!(mul, as_multiplier, widens_right: true);
// `x / 2` rounds down where `x` is whole, so it must not quietly do otherwise where `x` is not.
operator!(div, as_divider, widens_right: false);

/// The function that stands in for `operator`, if there is one.
pub(super) fn function_for(operator: &str) -> Option<&'static str> {
    match operator {
        operators::ADD => Some("@add"),
        operators::SUBSTRACT => Some("@sub"),
        operators::MULTIPLY => Some("@mul"),
        operators::DIVIDE => Some("@div"),
        _ => None,
    }
}

pub(super) fn add_to(environment: &mut Env) {
    type Function = for<'b, 'v> fn(Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError>;
    for (name, function) in [("@add", add as Function), ("@sub", sub), ("@mul", mul), ("@div", div)] {
        let added = environment.add_overload(name, name, vec![DYN_TYPE, DYN_TYPE], function);
        added.expect("CEL has no name that starts with @");
    }
}

/// `value` as a `double`, if it is an `int` and `other` is a `double`.
fn widened<'b, 'v>(value: CowVal<'b, 'v>, other: &(dyn Val + 'v)) -> CowVal<'b, 'v> {
    match (value.as_ref().downcast_ref::<CelInt>(), other.downcast_ref::<CelDouble>()) {
        (Some(whole), Some(_)) => CowVal::owned(CelDouble::from(*whole.inner() as f64)),
        _ => value,
    }
}
