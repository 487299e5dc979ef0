//! A provider's settings, checked and with their defaults filled in.

use std::time::Duration;

use http::{HeaderName, header::AUTHORIZATION};
use indexmap::IndexMap;
use url::Url;

use crate::{
    Api, ExtraSettings, GrantError, ProviderSettings, Server, SettingsError,
    client::Profile,
    origin::{Origin, parse_url},
    secret::Key,
};

const DEFAULT_DRAIN: Duration = Duration::from_secs(60);

/// What a client needs to know to call a provider.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProviderInfo {
    /// What it speaks.
    pub api: Api,
    /// The base URL to give that API's official SDK.
    pub base_url: String,
    /// The field of a Chat Completions request that bounds its output.
    pub bound_field: &'static str,
}

/// The provider that makes an API.
pub(crate) struct Maker {
    pub(crate) name: &'static str,
    pub(crate) host: &'static str,
    pub(crate) key_variable: &'static str,
    pub(crate) url_variable: &'static str,
}

impl Api {
    pub(crate) const ALL: [Self; 3] = [Self::OpenAi, Self::Anthropic, Self::Gemini];

    pub(crate) fn maker(self) -> Maker {
        let (name, host, key_variable, url_variable) = match self {
            Self::OpenAi => ("openai", "api.openai.com", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
            Self::Anthropic => ("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
            Self::Gemini => ("gemini", "generativelanguage.googleapis.com", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        };
        Maker { name, host, key_variable, url_variable }
    }

    /// The API whose maker serves at `origin`.
    pub(crate) fn made_at(origin: &Origin) -> Option<Self> {
        Self::ALL.into_iter().find(|api| origin.tls && origin.port == 443 && origin.host == api.maker().host)
    }
}

pub(crate) struct Provider {
    pub(crate) name: String,
    pub(crate) api: Api,
    pub(crate) server: Server,
    /// Where requests are sent.
    pub(crate) url: Url,
    /// Where guests address them.
    pub(crate) origin: Origin,
    /// The path of `url` without the API's version, and with no trailing slash.
    pub(crate) prefix: String,
    /// The version at the end of that path, with its slash, if it has one.
    pub(crate) version: Option<String>,
    /// The Azure deployment at the end of that path, which then serves every request.
    pub(crate) deployment: Option<String>,
    pub(crate) key: Result<Option<Key>, GrantError>,
    pub(crate) key_variable: Option<String>,
    pub(crate) drain: Duration,
    pub(crate) profile: Profile,
    pub(crate) extras: IndexMap<String, ExtraSettings>,
}

impl Provider {
    pub(crate) fn new(name: &str, settings: &ProviderSettings) -> Result<Self, SettingsError> {
        let place = |key: &str| format!("providers.{name}.{key}");
        if name.is_empty() || name.contains(|c: char| c == '/' || c.is_control()) {
            return Err(SettingsError::new("providers", format!("{name:?} cannot name a provider: use a plain word")));
        }
        let built_in = Api::ALL.into_iter().find(|api| api.maker().name == name);
        let api = (settings.api.or(built_in)).ok_or_else(|| {
            SettingsError::new(place("api"), "missing: write \"openai\", \"anthropic\" or \"gemini\"")
        })?;
        let maker = built_in.map(Api::maker);
        let url = (settings.url.clone().or_else(|| Some(format!("https://{}", maker.as_ref()?.host))))
            .ok_or_else(|| SettingsError::new(place("url"), "missing: write it like \"http://127.0.0.1:8080\""))?;
        let (url, origin) = parse_url(&url).map_err(|cause| SettingsError::new(place("url"), cause))?;
        let (url, tls) = match &settings.stand_in {
            Some(stand_in) => parse_url(&format!("{stand_in}{}", &url[url::Position::BeforePath..]))
                .map(|(url, origin)| (url, origin.tls))
                .map_err(|cause| SettingsError::new(place("stand_in"), cause))?,
            None => (url, origin.tls),
        };
        let server = settings.server.unwrap_or_else(|| server_at(api, &origin));

        let (header, scheme) = match (api, server) {
            (Api::OpenAi, Server::Azure) => (HeaderName::from_static("api-key"), ""),
            (Api::OpenAi, _) | (Api::Anthropic, Server::OpenRouter | Server::Vllm) => (AUTHORIZATION, "Bearer "),
            (Api::Anthropic, _) => (HeaderName::from_static("x-api-key"), ""),
            (Api::Gemini, _) => (HeaderName::from_static("x-goog-api-key"), ""),
        };
        let key_variable = settings.key_env.clone().or_else(|| Some(maker?.key_variable.to_owned()));
        // A built-in provider that was moved may be a local server, which needs no key.
        let is_optional = settings.key_env.is_none() && Api::made_at(&origin).is_none();
        let key = match (&settings.key, &key_variable) {
            (Some(secret), _) => Ok(Some(Key::given(header, scheme, secret, place("key"))?)),
            (None, Some(variable)) => match Key::read(header, scheme, variable, format!("provider `{name}`")) {
                Err(GrantError::MissingKey { .. }) if is_optional => Ok(None),
                key => key.map(Some),
            },
            (None, None) => Ok(None),
        };

        let path = url.path().trim_end_matches('/');
        let (path, deployment) = match path.split_once("/deployments/") {
            Some((prefix, name)) if prefix.ends_with("/openai") => (prefix, Some(name.to_owned())),
            _ => (path, None),
        };
        let (prefix, version) = match path.rfind('/').map(|at| path.split_at(at)) {
            Some((prefix, last)) if is_version(&last[1..]) => (prefix, Some(last.to_owned())),
            _ => (path, None),
        };
        let is_azure = (api, server) == (Api::OpenAi, Server::Azure);
        let prefix = match prefix {
            "" if is_azure => "/openai",
            "" if server == Server::OpenRouter => "/api",
            prefix => prefix,
        };
        Ok(Self {
            name: name.to_owned(),
            prefix: prefix.to_owned(),
            drain: settings.drain.unwrap_or(DEFAULT_DRAIN),
            profile: Profile { tls, ca_file: settings.ca_file.clone(), guard: None },
            extras: settings.extras.clone(),
            api,
            server,
            url,
            origin,
            version,
            deployment,
            key,
            key_variable,
        })
    }

    /// What comes between the prefix and an endpoint's own path.
    pub(crate) fn version_or<'a>(&'a self, usual: &'a str) -> &'a str {
        match &self.version {
            Some(version) => version,
            // As in `/v1beta/openai`.
            None if self.api == Api::OpenAi && self.prefix.split('/').any(is_version) => "",
            None => usual,
        }
    }

    /// OpenAI's reasoning models reject `max_tokens`, and some other servers ignore all else.
    pub(crate) fn bound_field(&self) -> &'static str {
        match self.server {
            Server::Official | Server::Azure => "max_completion_tokens",
            _ => "max_tokens",
        }
    }

    /// Whether asking it for a count can be of any use.
    pub(crate) fn can_count(&self) -> bool {
        !matches!(self.server, Server::OpenRouter | Server::DeepSeek | Server::Ollama)
    }

    pub(crate) fn info(&self) -> ProviderInfo {
        let version = if self.api == Api::OpenAi { self.version_or("/v1") } else { "" };
        let base_url = format!("{}{}{version}", self.origin, self.prefix);
        ProviderInfo { api: self.api, base_url, bound_field: self.bound_field() }
    }
}

/// As `v1` or `v1beta`.
pub(crate) fn is_version(segment: &str) -> bool {
    matches!(segment.as_bytes(), [b'v', b'0'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_alphanumeric))
}

fn server_at(api: Api, origin: &Origin) -> Server {
    match origin.host.as_str() {
        _ if Api::made_at(origin) == Some(api) => Server::Official,
        "openrouter.ai" => Server::OpenRouter,
        "api.deepseek.com" => Server::DeepSeek,
        host if host.ends_with(".azure.com") => Server::Azure,
        _ => Server::Compatible,
    }
}
