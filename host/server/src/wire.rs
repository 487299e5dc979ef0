//! What the API takes and gives, beside the types of `stipend` itself. `openapi.json` describes it all.
#![allow(missing_docs)]

use std::{fmt, str::FromStr};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::value::RawValue;
use stipend::{
    Budget, Digest, GroupBy, Json, LogLine, Money, Role, RunStatus, RunSummary, Spending, TaskStatus, TermsChange,
    Token, Usage, UsageRow,
};

/// A component's SHA-256, written `sha256:HEX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sha256(pub [u8; 32]);

impl FromStr for Sha256 {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digest = text.strip_prefix("sha256:").and_then(|hex| hex.parse::<Digest>().ok());
        digest.map(|digest| Self(digest.0)).ok_or("a digest is `sha256:` and 64 hexadecimal digits")
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", Digest(self.0))
    }
}

impl Serialize for Sha256 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Sha256 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorKind {
    Unauthenticated,
    Forbidden,
    NotFound,
    Invalid,
    Conflict,
    MissingComponents,
    NeedsLeave,
    TooLarge,
    Busy,
    StorageFull,
    Unavailable,
}

/// Why a request was refused.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub kind: ErrorKind,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<Sha256>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) error: Refusal,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: String,
}

/// Defines a body that carries a workflow. Serde cannot flatten one struct into another around raw JSON.
macro_rules! with_definition {
    ($name:ident { $($field:ident: $kind:ty,)* }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            pub(crate) workflow: Box<RawValue>,
            pub(crate) name: Option<String>,
            #[serde(default)]
            pub(crate) components: IndexMap<String, Sha256>,
            #[serde(default)]
            pub(crate) files: IndexMap<String, Vec<File>>,
            $(#[serde(default)] pub(crate) $field: $kind,)*
        }
    };
}

with_definition!(Definition {});
with_definition!(Start { id: Option<String>, input: Json, budget: Budget, new: bool, no_cache: bool, });

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Resume {
    pub(crate) budget: Budget,
    pub(crate) replay: bool,
    pub(crate) redo: Option<String>,
    pub(crate) feedback: Option<String>,
    pub(crate) corrected: Option<Definition>,
    pub(crate) no_cache: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reply {
    pub(crate) answer: Option<String>,
    pub(crate) approve: Option<bool>,
    pub(crate) reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LateReport {
    pub(crate) task: String,
    pub(crate) receipt: String,
    #[serde(default)]
    pub(crate) input: u64,
    #[serde(default)]
    pub(crate) cached: u64,
    #[serde(default)]
    pub(crate) cache_written: u64,
    #[serde(default)]
    pub(crate) output: u64,
    pub(crate) cost: Option<Money>,
    pub(crate) model: Option<String>,
    pub(crate) provider: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct AccountPatch {
    pub(crate) budget: Option<Budget>,
    pub(crate) period: Option<String>,
    pub(crate) tenant: Option<TermsChange>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct TokenRequest {
    pub(crate) name: String,
    pub(crate) role: Role,
}

#[derive(Serialize, Deserialize)]
pub struct MadeToken {
    #[serde(flatten)]
    pub token: Token,
    pub secret: String,
}

#[derive(Serialize)]
pub(crate) struct Uploaded {
    pub(crate) digest: Sha256,
    pub(crate) bytes: u64,
    pub(crate) uploaded: Timestamp,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunsQuery {
    pub(crate) status: Option<RunStatus>,
    pub(crate) limit: Option<usize>,
    pub(crate) before: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RunPage {
    pub(crate) runs: Vec<RunSummary>,
    pub(crate) next: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct LogPage {
    pub(crate) entries: Vec<LogLine>,
    pub(crate) live: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Output {
    pub(crate) status: TaskStatus,
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub(crate) output: Option<Json>,
}

/// Keeps an output of `null` apart from none.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SpendingReport {
    pub(crate) rows: Vec<Spending>,
    pub(crate) series: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Step {
    pub(crate) at: Timestamp,
    pub(crate) usage: Usage,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cancelled {
    pub(crate) was: RunStatus,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Counted {
    pub(crate) counted: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    #[default]
    Json,
    Csv,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct UsageRequest {
    pub(crate) by: GroupBy,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) format: Format,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Statement {
    pub(crate) rows: Vec<UsageRow>,
    pub(crate) total: Usage,
}
