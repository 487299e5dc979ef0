//! Input, output, failures and context.

use std::{collections::BTreeMap, error::Error, fmt};

use stipend_guest::{Dimension, Failure, Result, Usage, task, testing::FakeHost};

#[derive(serde::Deserialize)]
struct Input {
    numbers: Vec<String>,
}

#[task]
fn sum(Input { numbers }: Input) -> Result<u32> {
    numbers.iter().try_fold(0, |sum, number| Ok(sum + number.parse::<u32>()?))
}

/// What the host calls.
const RUN: fn(&str) -> Result<String> = A_COMPONENT_HAS_ONLY_ONE_TASK;

#[test]
fn a_task_takes_and_gives_json() {
    assert_eq!(RUN(r#"{"numbers": ["1", "2"]}"#).unwrap(), "3");
    assert_eq!(RUN(r#"{"numbers": ["x"]}"#), Err(Failure::new("invalid digit found in string")));
}

#[test]
fn unfit_input_names_its_place_and_is_not_retried() {
    let failure = |message| Err(Failure::permanent(message).with_code("invalid-input"));
    assert_eq!(
        RUN(r#"{"numbers": ["1", 2]}"#),
        failure("the input does not fit at `numbers[1]`: invalid type: integer `2`, expected a string")
    );
    assert_eq!(RUN("{}"), failure("the input does not fit: missing field `numbers`"));
}

#[test]
fn output_that_is_not_json_is_not_retried() {
    #[task]
    fn pairs() -> Result<BTreeMap<(u8, u8), u8>, Box<dyn Error>> {
        Ok([((1, 2), 3)].into())
    }
    let failure = A_COMPONENT_HAS_ONLY_ONE_TASK("\"ignored\"").unwrap_err();
    assert_eq!(failure, Failure::permanent("the output cannot be written as JSON: key must be a string"));
}

#[test]
fn a_failure_keeps_the_causes_and_the_advice_of_an_http_error_among_them() {
    #[derive(Debug)]
    struct Fetch(stipend_guest::http::Error);
    impl fmt::Display for Fetch {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("no prices")
        }
    }
    impl Error for Fetch {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.0)
        }
    }
    let failure = Failure::from(Fetch(stipend_guest::http::Error::Invalid("no URL".into())));
    assert_eq!(failure, Failure::permanent("no prices: no URL").with_code("http-invalid"));
    assert_eq!(Failure::from("text"), Failure::new("text"));
}

#[test]
fn a_missing_or_unfit_output_says_which() {
    FakeHost::new().with_output_of("a", "text");
    let message = |task| stipend_guest::output_of::<u8>(task).unwrap_err().message;
    assert!(message("a").starts_with("the output of `a` does not fit: invalid type"));
    assert!(message("b").contains("`after`"));
    assert_eq!(stipend_guest::output_of::<Option<u8>>("b"), Ok(None));
}

#[test]
fn the_fake_host_counts_a_receipt_once_and_starts_afresh() {
    use stipend_guest::{attempt, feedback, idempotency_key, remaining, report_usage_once};

    let host = FakeHost::new().with_remaining(Dimension::Tokens, 100).with_attempt(3).with_feedback("shorter");
    let host = host.with_run_id("r").with_task_key("k");
    assert_eq!(["a", "a", "b"].map(|receipt| report_usage_once(receipt, Usage::tokens(10, 5))), [true, false, true]);
    assert_eq!((host.reports().len(), remaining(Dimension::Tokens), remaining(Dimension::Cost)), (2, Some(70), None));
    assert_eq!((attempt(), feedback().unwrap(), idempotency_key()), (3, "shorter".into(), "r/k".into()));
    assert_eq!((FakeHost::new().reports(), attempt(), feedback()), (vec![], 1, None));
}
