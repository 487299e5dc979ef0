//! Reading what people type.

use std::{fmt, time::Duration};

use serde::de;

/// Why a text is no duration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a duration of at most 100 years: write a number with its unit, like \"500ms\", \"30s\", \"10m\" or \"1h30m\""
)]
pub struct DurationError(String);

/// Reads a duration such as `30s` or `1h30m`, of at most a century, in up to 100 bytes and 10 digits a number.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    const CENTURY: Duration = Duration::from_hours(100 * 366 * 24);
    // These keep the sum far from 2^64 seconds, where humantime panics. Its numbers may have spaces in them.
    let mut numbers = text.split(|c: char| c == '.' || c.is_alphabetic());
    let is_short = text.len() <= 100 && numbers.all(|number| number.bytes().filter(u8::is_ascii_digit).count() <= 10);
    // To humantime `10M` is ten months, where people mean minutes.
    let duration = is_short.then(|| humantime::parse_duration(&text.trim().to_ascii_lowercase()).ok()).flatten();
    duration.filter(|duration| *duration <= CENTURY).ok_or_else(|| DurationError(text.to_owned()))
}

/// The remedy for an unknown `name`: the closest of `known`, or else what there is.
pub fn near_miss<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 40;
    let known: Vec<&str> = known.into_iter().collect();
    let typed: String = name.chars().take(256).flat_map(char::to_lowercase).collect();
    let closest = known.iter().map(|key| (strsim::damerau_levenshtein(&typed, &key.to_lowercase()), key)).min();
    match closest {
        Some((distance, key)) if distance <= typed.len().div_ceil(3) => format!("did you mean `{key}`?"),
        None => "there are none".to_owned(),
        _ if known.len() > MOST_LISTED => format!("expected one of {}, …", known[..MOST_LISTED].join(", ")),
        _ => format!("expected one of {}", known.join(", ")),
    }
}

/// Takes a number or a string as its text, so that each kind of amount has one parser.
pub(crate) struct ScalarText(pub(crate) &'static str);

impl de::Visitor<'_> for ScalarText {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    // Rust prints the shortest decimal that reads back the same, so 0.3 stays 0.3.
    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}
