//! What went wrong in a run.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;
use stipend_budget::{Dimension, Money, Trip};

use crate::text::shortened;

const MAX_MESSAGE_BYTES: usize = 16 << 10;
const MAX_CODE_BYTES: usize = 256;

/// One entry of a result's `errors`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    /// What kind it is. Only the host chooses this.
    pub kind: ProblemKind,
    /// Whose limit it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<ScopeKind>,
    /// The account, if the limit is one's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The task that it happened in.
    #[serde(default)]
    pub task: Option<String>,
    /// The element that it happened in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<u32>,
    /// What the limit is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dimension: Option<Dimension>,
    /// The limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Amount>,
    /// The settled total, without what was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Amount>,
    /// The task's own name for its failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// For people. It may hold a guest's text: see [`crate::printable`].
    pub message: String,
}

named_enum! {
    /// The kinds of [`Problem`].
    ProblemKind {
        /// A limit tripped.
        BudgetExceeded = "budget-exceeded",
        /// A limit can no longer be kept, because usage is only a lower bound.
        UsageUnavailable = "usage-unavailable",
        /// A report broke the rules.
        InvalidUsage = "invalid-usage",
        /// The output is not JSON, is too large, or is no verdict.
        InvalidOutput = "invalid-output",
        /// The task returned a failure.
        TaskFailed = "task-failed",
        /// The guest crashed.
        Trap = "trap",
        /// The attempt took too long.
        Timeout = "timeout",
        /// The attempt was silent for too long.
        Idle = "idle",
        /// The guest needed more memory than it may have.
        Memory = "memory",
        /// A request could not be bounded, priced or allowed.
        RequestRefused = "request-refused",
        /// An expression could not be evaluated.
        Expression = "expression",
        /// A loop's check accepted nothing.
        RoundsExhausted = "rounds-exhausted",
        /// A race's check accepted nothing.
        NoWinner = "no-winner",
        /// A person did not approve the task.
        Rejected = "rejected",
        /// Nobody replied in time.
        Expired = "expired",
        /// The tenant's storage is full.
        Storage = "storage",
        /// No worker can go on with the run until a person has looked.
        Unavailable = "unavailable",
    }
}

named_enum! {
    /// Whose budget a limit is in.
    ScopeKind {
        /// One turn's of an agent.
        Turn = "turn",
        /// A task's, an element's, a candidate's or a tool's.
        Task = "task",
        /// The run's.
        Run = "run",
        /// An account's.
        Account = "account",
    }
}

impl Problem {
    /// A problem with no details. A long message is cut.
    pub fn new(kind: ProblemKind, message: impl AsRef<str>) -> Self {
        let message = shortened(message.as_ref(), MAX_MESSAGE_BYTES);
        Self {
            kind,
            message,
            scope: None,
            account: None,
            task: None,
            item: None,
            dimension: None,
            limit: None,
            observed: None,
            code: None,
        }
    }

    /// Adds the task's own name for its failure.
    #[must_use]
    pub fn with_code(self, code: Option<&str>) -> Self {
        Self { code: code.map(|code| shortened(code, MAX_CODE_BYTES)), ..self }
    }

    pub(crate) fn with_trip(self, trip: Trip) -> Self {
        let amount = |amount| Some(Amount::of(trip.dimension, amount));
        Self { dimension: Some(trip.dimension), limit: amount(trip.limit), observed: amount(trip.observed), ..self }
    }

    /// Whether a budget caused it.
    pub fn is_budget(&self) -> bool {
        matches!(self.kind, ProblemKind::BudgetExceeded | ProblemKind::UsageUnavailable)
    }
}

/// A limit or a total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Amount {
    /// A count, or milliseconds.
    Count(u128),
    /// Dollars.
    Money(Money),
}

impl Amount {
    pub(crate) fn of(dimension: Dimension, amount: u128) -> Self {
        if dimension == Dimension::Cost { Self::Money(Money::from_nanos(amount)) } else { Self::Count(amount) }
    }

    /// In its dimension's own unit.
    pub fn units(self) -> u128 {
        match self {
            Self::Count(count) => count,
            Self::Money(money) => money.nanos(),
        }
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => count.serialize(serializer),
            Self::Money(money) => money.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    // Through its text, since an untagged enum cannot read 128 bits.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        let money = |_| serde_json::from_str(raw.get()).map(Self::Money);
        raw.get().parse().map(Self::Count).or_else(money).map_err(de::Error::custom)
    }
}

/// Something that a person should know, though the run goes on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// What kind it is.
    pub kind: NoticeKind,
    /// For people.
    pub message: String,
}

named_enum! {
    /// The kinds of [`Notice`].
    NoticeKind {
        /// Token counts are only a lower bound.
        UsageIncomplete = "usage-incomplete",
        /// This is the second resume, or a later one.
        ResumedRepeatedly = "resumed-repeatedly",
        /// 80% of a limit is spent.
        BudgetWarning = "budget-warning",
        /// The run waits for a person.
        Paused = "paused",
        /// A limit tripped.
        BudgetExceeded = "budget-exceeded",
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.message)
    }
}
