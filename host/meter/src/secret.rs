//! Keys: where they come from, and how they reach a header.

use std::fmt;

use http::{HeaderName, HeaderValue};

use crate::{GrantError, SettingsError, scrub::Scrubber};

/// A key or token, which `Debug` does not show.
#[derive(Clone)]
pub struct Secret(String);

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A header that the host adds to requests.
#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) name: HeaderName,
    pub(crate) value: HeaderValue,
    pub(crate) scrubber: Scrubber,
}

impl Key {
    fn new(name: HeaderName, scheme: &str, secret: &str) -> Option<Self> {
        let secret = secret.trim();
        let mut value = HeaderValue::try_from(format!("{scheme}{secret}")).ok()?;
        value.set_sensitive(true);
        Some(Self { name, value, scrubber: Scrubber::new(secret) })
    }

    /// From a secret given in code at `place`.
    pub(crate) fn given(name: HeaderName, scheme: &str, secret: &Secret, place: String) -> Result<Self, SettingsError> {
        Self::new(name, scheme, &secret.0)
            .ok_or_else(|| SettingsError::new(place, "it holds characters that no header can carry"))
    }

    /// From the environment. Its absence only matters to a task that needs it.
    pub(crate) fn read(name: HeaderName, scheme: &str, variable: &str, owner: String) -> Result<Self, GrantError> {
        let secret = std::env::var(variable).ok().filter(|secret| !secret.trim().is_empty());
        let variable = variable.to_owned();
        match secret {
            Some(secret) => Self::new(name, scheme, &secret).ok_or(GrantError::MalformedKey { owner, variable }),
            None => Err(GrantError::MissingKey { owner, variable }),
        }
    }
}
