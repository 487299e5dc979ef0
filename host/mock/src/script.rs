//! What a mock is told to do.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Prices, Reply};

/// How a mock answers and what it charges. The default gives every request a short text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    /// Answers the requests that none of `replies` does.
    pub default: Reply,
    /// A request gets the first of these that matches it and is not used up.
    pub replies: Vec<Reply>,
    /// What the bill is reckoned at.
    pub prices: Prices,
    /// If set, a request with any other key gets status 401.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Random trouble, laid over the scripted replies.
    pub faults: Faults,
}

impl Script {
    /// A script whose default is `reply`.
    pub fn always(reply: Reply) -> Self {
        Self { default: reply, ..Self::default() }
    }

    /// Adds `reply` to the end of [`Self::replies`].
    pub fn then(mut self, reply: Reply) -> Self {
        self.replies.push(reply);
        self
    }

    /// Sets [`Self::prices`].
    pub fn prices(self, prices: Prices) -> Self {
        Self { prices, ..self }
    }

    /// Sets [`Self::key`].
    pub fn key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets [`Self::faults`].
    pub fn faults(self, faults: Faults) -> Self {
        Self { faults, ..self }
    }
}

/// Seeded random faults. Each chance is from 0 to 1, and a request gets at most one fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Faults {
    /// The same seed gives the same faults, in order of arrival.
    pub seed: u64,
    /// The chance of status 400, 408, 429, 500, 503, 504 or 529.
    #[serde(deserialize_with = "chance")]
    pub error: f64,
    /// The chance that the connection drops before or during the reply.
    #[serde(deserialize_with = "chance")]
    pub broken: f64,
    /// The chance of a whole reply without usage.
    #[serde(deserialize_with = "chance")]
    pub no_usage: f64,
    /// Each reply is delayed by a further random time up to this.
    #[serde(with = "duration")]
    pub max_delay: Duration,
}

fn chance<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match f64::deserialize(deserializer)? {
        chance @ 0.0..=1.0 => Ok(chance),
        other => Err(de::Error::custom(format!("{other} is not a chance: write a number from 0 to 1"))),
    }
}

/// Durations as text, such as `"50ms"`.
pub(crate) mod duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de};

    pub(crate) fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        stipend_budget::parse_duration(&String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
