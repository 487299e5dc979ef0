//! What one task may reach.

use std::{fmt, sync::Arc};

use crate::{
    Api, CredentialSettings, GrantError, SettingsError,
    address::{PrivateHost, is_permitted, literal},
    client::Profile,
    origin::Origin,
    provider::Provider,
    secret::Key,
    settings::parse_header,
};

/// Stands where an SDK insists on a key. The host replaces it.
const PLACEHOLDER_KEY: &str = "stipend-placeholder";

pub(crate) struct Credential {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    pub(crate) header: http::HeaderName,
    pub(crate) key: Result<Key, GrantError>,
    pub(crate) variable: Option<String>,
    pub(crate) profile: Profile,
}

impl Credential {
    pub(crate) fn new(name: &str, settings: &CredentialSettings) -> Result<Self, SettingsError> {
        let place = |key: &str| format!("credentials.{name}.{key}");
        let origin = Origin::parse(&settings.url).map_err(|cause| SettingsError::new(place("url"), cause))?;
        let header = parse_header(&settings.header).map_err(|cause| SettingsError::new(place("header"), cause))?;
        let key = match (&settings.value, &settings.value_env) {
            (Some(secret), _) => Ok(Key::given(header.clone(), "", secret, place("value"))?),
            (None, Some(variable)) => Key::read(header.clone(), "", variable, format!("credentials `{name}`")),
            (None, None) => return Err(SettingsError::new(place("value_env"), "missing: name a variable")),
        };
        let profile = Profile { tls: origin.tls, ca_file: settings.ca_file.clone(), guard: None };
        Ok(Self { name: name.to_owned(), origin, header, key, variable: settings.value_env.clone(), profile })
    }
}

/// An origin or pattern in a task's `allow`.
#[derive(Clone)]
pub(crate) struct Allowed {
    pub(crate) pattern: Origin,
    /// The entries of `egress.private` for its port.
    pub(crate) private: Vec<PrivateHost>,
}

impl Allowed {
    /// An address in a URL passes no resolver, so it is checked here.
    pub(crate) fn is_prohibited(&self) -> bool {
        let host = &self.pattern.host;
        literal(host).is_some_and(|address| !is_permitted(host, address, &self.private))
    }
}

/// What one task may reach, from [`Gateway::grant`](crate::Gateway::grant). The default reaches nothing.
#[derive(Clone, Default)]
pub struct Grant {
    pub(crate) providers: Vec<Arc<Provider>>,
    pub(crate) credentials: Vec<Arc<Credential>>,
    pub(crate) allowed: Vec<Allowed>,
}

impl Grant {
    /// Checks that every key it needs was in the environment.
    pub fn check_keys(&self) -> Result<(), GrantError> {
        let providers = self.providers.iter().filter_map(|provider| provider.key.as_ref().err());
        let credentials = self.credentials.iter().filter_map(|credential| credential.key.as_ref().err());
        providers.chain(credentials).next().cloned().map_or(Ok(()), Err)
    }

    /// One line for each thing that it reaches.
    pub fn describe(&self) -> Vec<String> {
        let providers = self.providers.iter().map(|it| format!("provider {} at {}", it.name, it.info().base_url));
        let credentials = self.credentials.iter().map(|it| format!("{} with credentials {}", it.origin, it.name));
        let allowed = self.allowed.iter().map(|it| {
            format!("{}{}", it.pattern, if it.is_prohibited() { " (blocked: not in egress.private)" } else { "" })
        });
        providers.chain(credentials).chain(allowed).collect()
    }

    /// The variables with which each API's official SDK finds the first provider of that API. The
    /// keys among them are placeholders.
    pub fn environment(&self) -> Vec<(String, String)> {
        let firsts = Api::ALL.into_iter().filter_map(|api| self.providers.iter().find(|provider| provider.api == api));
        let variables = firsts.flat_map(|provider| {
            let maker = provider.api.maker();
            [(maker.key_variable, PLACEHOLDER_KEY.to_owned()), (maker.url_variable, provider.info().base_url)]
        });
        variables.map(|(name, value)| (name.to_owned(), value)).collect()
    }

    /// The providers that a request to `origin` may be meant for: those that are there, or else the
    /// one that stands in for the maker of an API.
    pub(crate) fn providers_at(&self, origin: &Origin) -> Vec<&Arc<Provider>> {
        let there: Vec<_> = self.providers.iter().filter(|provider| provider.origin == *origin).collect();
        let Some(api) = Api::made_at(origin).filter(|_| there.is_empty()) else { return there };
        let speakers: Vec<_> = self.providers.iter().filter(|provider| provider.api == api).collect();
        let is_only = speakers.len() == 1;
        speakers.into_iter().filter(|provider| is_only || provider.name == api.maker().name).collect()
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.describe()).finish()
    }
}
