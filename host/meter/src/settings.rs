//! The part of the host's settings that says where requests go and what they cost.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use http::HeaderName;
use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize, de};
use stipend_budget::{Money, parse_duration};

use crate::{
    Secret,
    address::PrivateHost,
    error::excerpt,
    origin::{Origin, parse_url},
};

/// Keys, addresses and prices, which belong to whoever runs the host.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Model providers by name. `openai`, `anthropic` and `gemini` exist without an entry.
    pub providers: IndexMap<String, ProviderSettings>,
    /// Prices by `provider/model`, `provider/*` or `model`, looked up in that order.
    pub prices: IndexMap<String, PriceSettings>,
    /// Secrets for other services, by name.
    pub credentials: IndexMap<String, CredentialSettings>,
    /// Rules for what a task's `allow` names.
    pub egress: EgressSettings,
}

impl Settings {
    /// Makes each relative `ca_file` relative to `folder`, which is usually that of the settings file.
    pub fn resolve_paths(&mut self, folder: &Path) {
        let providers = self.providers.values_mut().map(|provider| &mut provider.ca_file);
        let credentials = self.credentials.values_mut().map(|credential| &mut credential.ca_file);
        for file in providers.chain(credentials).chain([&mut self.egress.ca_file]).flatten() {
            *file = folder.join(&*file);
        }
    }
}

/// A family of endpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// Chat Completions, Responses and embeddings.
    OpenAi,
    /// Messages.
    Anthropic,
    /// `generateContent`.
    Gemini,
}

/// The software behind a provider's address, where its habits matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Server {
    /// The maker of the API, or a proxy in front of it.
    Official,
    Azure,
    OpenRouter,
    DeepSeek,
    Vllm,
    Ollama,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    /// Any other. It is sent only what is safe on all of the above.
    Compatible,
}

/// One model provider.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderSettings {
    /// What it speaks. Required, but for a built-in name.
    pub api: Option<Api>,
    /// Its origin, with a path prefix if it has one. Required, but for a built-in name.
    #[serde(deserialize_with = "url")]
    pub url: Option<String>,
    /// By default, what the host of `url` says.
    pub server: Option<Server>,
    /// The environment variable that holds its key.
    #[serde(deserialize_with = "variable")]
    pub key_env: Option<String>,
    /// The key itself, which wins over `key_env`. A file cannot set it.
    #[serde(skip)]
    pub key: Option<Secret>,
    /// An origin that gets its requests in place of `url`'s, such as a mock's in a test. Guests go on
    /// using `url`. A file cannot set it.
    #[serde(skip)]
    pub stand_in: Option<String>,
    /// How long to read on after the guest has gone. 60 seconds by default.
    #[serde(deserialize_with = "duration")]
    pub drain: Option<Duration>,
    /// PEM certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
    /// Features that the host cannot bound, each allowed at a stated price.
    pub extras: IndexMap<String, ExtraSettings>,
}

/// What the operator reckons that one request's use of a feature comes to at most.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtraSettings {
    /// Held and charged for each request, on top of its tokens.
    pub price: Money,
    /// Input tokens held on top of the request's own.
    #[serde(default)]
    pub input: u64,
    /// Output tokens held on top of the request's bound.
    #[serde(default)]
    pub output: u64,
}

/// One model's prices, in dollars for a million tokens, and its limits.
///
/// With neither `input` nor `output`, the built-in price stays.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PriceSettings {
    /// Prompt tokens.
    pub input: Option<Money>,
    /// Generated tokens.
    pub output: Option<Money>,
    /// Prompt tokens read from the cache. By default, `input`.
    pub cached: Option<Money>,
    /// Prompt tokens written to the cache. By default, `input`.
    pub cache_written: Option<Money>,
    /// Prompt tokens written to the cache for an hour. By default, `cache_written`.
    pub cache_written_1h: Option<Money>,
    /// The most tokens that the model writes in one reply.
    pub max_output: Option<u64>,
    /// The most tokens that the model reads in one request.
    pub context_window: Option<u64>,
    /// Prices for a whole request whose input is above a count of tokens, by that count.
    pub above: IndexMap<String, PriceSettings>,
    /// Prices by service tier, such as `priority`.
    pub tiers: IndexMap<String, PriceSettings>,
}

/// A secret that the host adds to a task's requests to one origin.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialSettings {
    /// The origin.
    #[serde(deserialize_with = "origin")]
    pub url: String,
    /// The header that carries the secret.
    #[serde(deserialize_with = "header")]
    pub header: String,
    /// The environment variable that holds the header's whole value.
    #[serde(deserialize_with = "variable")]
    pub value_env: Option<String>,
    /// The value itself, which wins over `value_env`. A file cannot set it.
    #[serde(skip)]
    pub value: Option<Secret>,
    /// PEM certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

/// Rules for what a task's `allow` names.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EgressSettings {
    /// Non-public `HOST:PORT`s that may be reached.
    #[serde(deserialize_with = "private_hosts")]
    pub private: Vec<String>,
    /// PEM certificates to trust beside the system's.
    pub ca_file: Option<PathBuf>,
}

pub(crate) fn parse_header(name: &str) -> Result<HeaderName, String> {
    name.parse().map_err(|_| format!("`{}` is not a header's name: write it like authorization", excerpt(name)))
}

/// Checks text while it is read, so that the error has the place in the file.
fn checked<'de, D: Deserializer<'de>, T>(input: D, check: fn(&str) -> Result<T, String>) -> Result<String, D::Error> {
    let text = String::deserialize(input)?;
    check(&text).map_err(de::Error::custom)?;
    Ok(text)
}

fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    checked(input, parse_url).map(Some)
}

fn origin<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    checked(input, Origin::parse)
}

fn header<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    checked(input, parse_header)
}

fn variable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let check = |name: &str| {
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then_some(()).ok_or_else(|| "write the name of an environment variable here, not its value".to_owned())
    };
    checked(input, check).map(Some)
}

fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Duration>, D::Error> {
    parse_duration(&String::deserialize(input)?).map(Some).map_err(de::Error::custom)
}

fn private_hosts<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let hosts = Vec::<String>::deserialize(input)?;
    hosts.iter().try_for_each(|host| PrivateHost::parse(host).map(drop)).map_err(de::Error::custom)?;
    Ok(hosts)
}
