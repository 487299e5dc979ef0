use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, LazyLock},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

use crate::Digest;

/// The deepest nesting of lists and objects. Inside a result it still fits the usual parsers' 128.
pub const MAX_DEPTH: usize = 120;

/// A valid JSON value, kept as compact text so that numbers and key order stay as they were written.
/// Cloning is cheap.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Arc<RawValue>);

/// Why a text is not taken as JSON.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    /// It does not parse.
    #[error(transparent)]
    Syntax(#[from] serde_json::Error),
    /// It is nested past [`MAX_DEPTH`].
    #[error("lists and objects are nested more than {MAX_DEPTH} deep: flatten the value")]
    TooDeep,
}

impl Json {
    /// `null`.
    pub fn null() -> Self {
        static NULL: LazyLock<Json> = LazyLock::new(|| Json::from_raw(RawValue::NULL));
        NULL.clone()
    }

    /// Checks `text`, and drops the white space between its tokens.
    pub fn parse(text: &str) -> Result<Self, JsonError> {
        let raw: &RawValue = serde_json::from_str(text)?;
        let (mut depth, mut spaced) = (0, false);
        for (_, byte) in outside_strings(raw.get()) {
            match byte {
                b'[' | b'{' if depth == MAX_DEPTH => return Err(JsonError::TooDeep),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => spaced |= byte.is_ascii_whitespace(),
            }
        }
        if !spaced {
            return Ok(Self::from_raw(raw));
        }
        let (text, mut compact, mut kept_from) = (raw.get(), String::with_capacity(raw.get().len()), 0);
        for (at, _) in outside_strings(text).filter(|(_, byte)| byte.is_ascii_whitespace()) {
            compact.push_str(&text[kept_from..at]);
            kept_from = at + 1;
        }
        compact.push_str(&text[kept_from..]);
        Ok(Self(RawValue::from_string(compact)?.into()))
    }

    /// Serializes `value`.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, JsonError> {
        Self::parse(&serde_json::to_string(value)?)
    }

    /// A list of `items`.
    pub fn list<'a>(items: impl IntoIterator<Item = Option<&'a Json>>) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        to_raw_value(&items).map_or_else(|_| Self::null(), |raw| Self(raw.into()))
    }

    pub(crate) fn from_raw(raw: &RawValue) -> Self {
        Self(raw.to_owned().into())
    }

    /// Its text, on one line.
    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    /// A hash that the order of its keys does not change, if it is at most 4 MiB. A larger one is hashed
    /// as it stands, since sorting it would take many times its size in memory.
    pub fn meaning(&self) -> Digest {
        const MAX_SORTED_BYTES: usize = 4 << 20;
        let has_keys = self.as_str().len() <= MAX_SORTED_BYTES && self.as_str().contains('{');
        Digest::of(has_keys.then(|| sorted(&self.0).ok()).flatten().as_deref().unwrap_or(&self.0).get())
    }

    /// Deserializes it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, serde_json::Error> {
        serde_json::from_str(self.as_str())
    }
}

/// `value` with every object's keys in order, and every number and string as it was written.
fn sorted(value: &RawValue) -> serde_json::Result<Box<RawValue>> {
    let text = value.get();
    if text.starts_with('{') {
        let fields: BTreeMap<String, &RawValue> = serde_json::from_str(text)?;
        let fields = fields.into_iter().map(|(key, value)| Ok((key, sorted(value)?)));
        to_raw_value(&fields.collect::<serde_json::Result<BTreeMap<_, _>>>()?)
    } else if text.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(text)?;
        to_raw_value(&items.into_iter().map(sorted).collect::<Result<Vec<_>, _>>()?)
    } else {
        Ok(value.to_owned())
    }
}

/// The bytes of valid JSON that are not part of a string, with their positions.
fn outside_strings(text: &str) -> impl Iterator<Item = (usize, u8)> {
    let (mut in_string, mut escaped) = (false, false);
    text.bytes().enumerate().filter(move |&(_, byte)| {
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        !in_string
    })
}

impl Default for Json {
    fn default() -> Self {
        Self::null()
    }
}

impl From<serde_json::Value> for Json {
    fn from(value: serde_json::Value) -> Self {
        to_raw_value(&value).map_or_else(|_| Self::null(), |raw| Self(raw.into()))
    }
}

impl From<&str> for Json {
    /// A JSON string holding `text`.
    fn from(text: &str) -> Self {
        serde_json::Value::from(text).into()
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Json {}

impl std::hash::Hash for Json {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
