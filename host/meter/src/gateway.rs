//! The one door between guests and the network.

use std::{fmt, sync::Arc};

use bytes::Bytes;
use http::{Method, Request, Response};
use indexmap::IndexMap;
use stipend_budget::{Money, Tokens, near_miss};

use crate::{
    Api, Grant, GrantError, MAX_REQUEST_BYTES, PriceRow, ProviderInfo, ProviderSettings, Purse, ReplyBody, SendError,
    Settings, SettingsError,
    address::PrivateHost,
    client::{Clients, Profile, read_certificates},
    egress,
    grant::{Allowed, Credential},
    metered,
    origin::{Origin, parse_url},
    prices::PriceBook,
    provider::Provider,
};

/// Sends guests' requests: metered to providers, guarded to all else. Clones share their connections.
#[derive(Clone)]
pub struct Gateway(Arc<Shared>);

struct Shared {
    providers: IndexMap<String, Arc<Provider>>,
    credentials: IndexMap<String, Arc<Credential>>,
    private: Vec<PrivateHost>,
    ca_file: Option<std::path::PathBuf>,
    prices: Arc<PriceBook>,
    clients: Clients,
}

impl Gateway {
    /// Checks `settings` and reads the keys that they name. All that is slow loads on first use.
    pub fn new(settings: &Settings) -> Result<Self, SettingsError> {
        let mut providers = IndexMap::new();
        let usual = ProviderSettings::default();
        for name in
            Api::ALL.map(|api| api.maker().name).into_iter().chain(settings.providers.keys().map(String::as_str))
        {
            let provider = Provider::new(name, settings.providers.get(name).unwrap_or(&usual))?;
            check_ca_file(&provider.profile.ca_file, &format!("providers.{name}"))?;
            providers.insert(name.to_owned(), Arc::new(provider));
        }
        let mut credentials = IndexMap::new();
        for (name, credential) in &settings.credentials {
            let credential = Credential::new(name, credential)?;
            check_ca_file(&credential.profile.ca_file, &format!("credentials.{name}"))?;
            if let Some(provider) = provider_at(&providers, &credential.origin) {
                let cause = format!("requests there are metered by provider `{provider}`: give that the key instead");
                return Err(SettingsError::new(format!("credentials.{name}.url"), cause));
            }
            credentials.insert(name.clone(), Arc::new(credential));
        }
        check_ca_file(&settings.egress.ca_file, "egress")?;
        let private = settings.egress.private.iter().map(|host| PrivateHost::parse(host));
        let mut private: Vec<_> =
            private.collect::<Result<_, _>>().map_err(|cause| SettingsError::new("egress.private", cause))?;
        // Or else another name for a provider's address would lead past the meter.
        private.retain(|it| !providers.values().any(|p| p.origin.host == it.host && p.origin.port == it.port));

        let prices = Arc::new(PriceBook::new(&settings.prices, providers.values())?);
        let (ca_file, clients) = (settings.egress.ca_file.clone(), Clients::default());
        Ok(Self(Arc::new(Shared { providers, credentials, private, ca_file, prices, clients })))
    }

    /// Turns a task's `providers`, `credentials` and `allow` into what it may reach.
    pub fn grant(&self, providers: &[String], credentials: &[String], allow: &[String]) -> Result<Grant, GrantError> {
        let mut grant = Grant {
            providers: pick(&self.0.providers, providers, |name, hint| GrantError::UnknownProvider { name, hint })?,
            credentials: pick(&self.0.credentials, credentials, |name, hint| GrantError::UnknownCredentials {
                name,
                hint,
            })?,
            allowed: Vec::new(),
        };
        for (at, second) in grant.credentials.iter().enumerate() {
            let mut earlier = grant.credentials[..at].iter();
            if let Some(first) = earlier.find(|first| first.origin == second.origin && first.header == second.header) {
                return Err(GrantError::Clash { first: first.name.clone(), second: second.name.clone() });
            }
        }
        for text in allow {
            let pattern = Origin::parse_pattern(text).map_err(GrantError::MalformedOrigin)?;
            if let Some(provider) = provider_at(&self.0.providers, &pattern) {
                return Err(GrantError::ProviderOrigin { origin: pattern.to_string(), provider: provider.to_owned() });
            }
            let private = self.0.private.iter().filter(|entry| entry.port == pattern.port).cloned().collect();
            grant.allowed.push(Allowed { pattern, private });
        }
        Ok(grant)
    }

    /// Sends one request, whose URI must be absolute, if `grant` and `purse` allow it.
    ///
    /// The future and the reply's body may be dropped at any time: a request that was sent is still
    /// settled. A request that the budget or the meter refuses is answered with a 402 or a 400 in the
    /// provider's own error shape.
    pub async fn send(
        &self,
        grant: &Grant,
        purse: Arc<dyn Purse>,
        request: Request<Bytes>,
    ) -> Result<Response<ReplyBody>, SendError> {
        if request.body().len() > MAX_REQUEST_BYTES {
            return Err(SendError::TooLarge);
        }
        if matches!(*request.method(), Method::CONNECT | Method::TRACE) {
            return Err(SendError::Denied(format!("{} is never sent", request.method())));
        }
        let (url, origin) = parse_url(&request.uri().to_string()).map_err(SendError::Denied)?;
        let providers = grant.providers_at(&origin);
        if !providers.is_empty() {
            return metered::send(&self.0.clients, &self.0.prices, &providers, purse, &url, request).await;
        }
        if let Some(provider) = provider_at(&self.0.providers, &origin) {
            return Err(SendError::Denied(format!(
                "{origin} is a provider: list `{provider}` in the task's `providers`"
            )));
        }

        let credentials: Vec<_> = grant.credentials.iter().filter(|credential| credential.origin == origin).collect();
        let profile = match (credentials.first(), grant.allowed.iter().find(|allowed| allowed.pattern.covers(&origin)))
        {
            (Some(credential), _) => credential.profile.clone(),
            (None, Some(allowed)) if allowed.is_prohibited() => return Err(SendError::AddressProhibited(origin.host)),
            (None, Some(allowed)) => {
                Profile { tls: origin.tls, ca_file: self.0.ca_file.clone(), guard: Some(allowed.private.clone()) }
            }
            (None, None) => return Err(SendError::Denied(format!("{origin} is not in the task's `allow`"))),
        };
        let keys = credentials.iter().map(|credential| credential.key.as_ref()).collect::<Result<Vec<_>, _>>();
        let keys = keys.map_err(|error| SendError::Denied(error.to_string()))?;
        egress::send(self.0.clients.get(&profile).await?, &keys, purse, url, request).await
    }

    /// The cost of usage that a task reports itself, if the model has a price.
    pub fn price_report(&self, provider: Option<&str>, model: &str, tokens: Tokens) -> Option<Money> {
        self.0.prices.price_report(provider, model, tokens)
    }

    /// Every price, those from the settings first. `filter` keeps the rows whose `provider/model`
    /// contains it, and the one that would price a model of that name.
    pub fn prices(&self, filter: Option<&str>) -> Vec<PriceRow> {
        self.0.prices.rows(filter)
    }

    /// How to call the provider of this name.
    pub fn provider(&self, name: &str) -> Option<ProviderInfo> {
        self.0.providers.get(name).map(|provider| provider.info())
    }

    /// Every environment variable that holds a secret, to keep from child processes.
    pub fn secret_variables(&self) -> Vec<String> {
        let usual = Api::ALL.map(|api| api.maker().key_variable.to_owned());
        let keys = self.0.providers.values().filter_map(|provider| provider.key_variable.clone());
        let values = self.0.credentials.values().filter_map(|credential| credential.variable.clone());
        keys.chain(values).chain(usual).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("providers", &self.0.providers.keys()).finish_non_exhaustive()
    }
}

/// The provider that meters `origin`. A maker's own origin stays metered when its provider moves.
fn provider_at<'a>(providers: &'a IndexMap<String, Arc<Provider>>, origin: &Origin) -> Option<&'a str> {
    let there = providers.values().find(|provider| provider.origin == *origin);
    there.map(|provider| provider.name.as_str()).or_else(|| Some(Api::made_at(origin)?.maker().name))
}

fn pick<T>(
    known: &IndexMap<String, Arc<T>>,
    names: &[String],
    unknown: fn(String, String) -> GrantError,
) -> Result<Vec<Arc<T>>, GrantError> {
    let hint = |name: &str| near_miss(name, known.keys().map(String::as_str));
    let names = names.iter().collect::<indexmap::IndexSet<_>>();
    names.into_iter().map(|name| known.get(name).cloned().ok_or_else(|| unknown(name.clone(), hint(name)))).collect()
}

fn check_ca_file(file: &Option<std::path::PathBuf>, table: &str) -> Result<(), SettingsError> {
    let read = file.as_deref().map(read_certificates).transpose();
    read.map(drop).map_err(|cause| SettingsError::new(format!("{table}.ca_file"), cause))
}
