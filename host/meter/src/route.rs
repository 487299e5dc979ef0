//! Which endpoint a guest asks for, and where the provider serves it.
//!
//! The provider's URL is built from the settings and the endpoint, never from the guest's text.

use std::sync::Arc;

use url::Url;

use crate::{
    Api, Server,
    dialect::Endpoint,
    provider::{Provider, is_version},
};

/// Google takes fields of the body from the query too, so nothing else passes.
const QUERY_KEYS: [&str; 3] = ["alt", "api-version", "beta"];

#[derive(Clone)]
pub(crate) struct Route {
    pub(crate) provider: Arc<Provider>,
    pub(crate) endpoint: Endpoint,
    /// The guest asks only how many tokens its request has.
    pub(crate) is_count: bool,
    /// The model or Azure deployment, if the path names it.
    pub(crate) model: Option<String>,
    pub(crate) url: Url,
    /// The provider's path up to and with the API's version.
    base: String,
}

impl Route {
    /// Among providers that share an origin, the longest prefix of the path decides.
    pub(crate) fn find(providers: &[&Arc<Provider>], asked: &Url) -> Option<Self> {
        let routes = providers.iter().rev().filter_map(|provider| {
            let within = asked.path().strip_prefix(&provider.prefix).and_then(|path| Self::new(provider, path, asked));
            let ranked = within.map(|route| (provider.prefix.len() + 1, route));
            ranked.or_else(|| Some((0, Self::new(provider, asked.path(), asked)?)))
        });
        routes.max_by_key(|(rank, _)| *rank).map(|(_, route)| route)
    }

    fn new(provider: &Arc<Provider>, path: &str, asked: &Url) -> Option<Self> {
        let segments: Vec<&str> = path.strip_prefix('/')?.trim_end_matches('/').split('/').collect();
        let segments = segments.strip_prefix(&["openai"]).filter(|_| provider.api == Api::OpenAi).unwrap_or(&segments);
        let (version, segments) = match segments {
            [version, rest @ ..] if is_version(version) => (*version, rest),
            _ => ("v1beta", segments),
        };
        let (deployment, segments) = match segments {
            ["deployments", name, rest @ ..] if provider.api == Api::OpenAi => (Some(*name), rest),
            _ => (None, segments),
        };
        let deployment = provider.deployment.as_deref().or(deployment);
        let (endpoint, is_count, model) = match (provider.api, segments) {
            (Api::OpenAi, ["chat", "completions"]) => (Endpoint::Chat, false, deployment),
            (Api::OpenAi, ["embeddings"]) => (Endpoint::Embeddings, false, deployment),
            (Api::OpenAi, ["responses"]) => (Endpoint::Responses, false, deployment),
            (Api::OpenAi, ["responses", "input_tokens"]) => (Endpoint::Responses, true, deployment),
            (Api::Anthropic, ["messages"]) => (Endpoint::Messages, false, None),
            (Api::Anthropic, ["messages", "count_tokens"]) => (Endpoint::Messages, true, None),
            (Api::Gemini, ["models", call]) => match call.split_once(':')? {
                (model, "generateContent" | "streamGenerateContent") => (Endpoint::Generate, false, Some(model)),
                (model, "countTokens") => (Endpoint::Generate, true, Some(model)),
                _ => return None,
            },
            _ => return None,
        };
        if !model.is_none_or(is_plain_name) {
            return None;
        }

        let usual = if provider.api == Api::Gemini { format!("/{version}") } else { "/v1".to_owned() };
        let base = format!("{}{}", provider.prefix, provider.version_or(&usual));
        let is_dated = asked.query_pairs().chain(provider.url.query_pairs()).any(|(key, _)| key == "api-version");
        let root = match deployment {
            Some(name) if is_dated || provider.deployment.is_some() || provider.server == Server::Azure => {
                format!("{}/openai/deployments/{name}", provider.prefix.trim_end_matches("/openai"))
            }
            // Azure's versions by date serve Responses with no version in the path.
            None if is_dated && provider.server == Server::Azure && asked.path().ends_with("/openai/responses") => {
                provider.prefix.clone()
            }
            _ => base.clone(),
        };
        let mut url = provider.url.clone();
        url.set_path(&format!("{root}/{}", segments.join("/")));
        for (key, value) in asked.query_pairs().filter(|(key, _)| QUERY_KEYS.contains(&&**key)) {
            if !url.query_pairs().any(|(taken, _)| taken == key) && (key != "alt" || value == "sse") {
                url.query_pairs_mut().append_pair(&key, &value);
            }
        }
        Some(Self { provider: provider.clone(), endpoint, is_count, model: model.map(str::to_owned), url, base })
    }

    /// Another endpoint of the same provider.
    pub(crate) fn sibling(&self, path: &str) -> Url {
        let mut url = self.provider.url.clone();
        url.set_path(&format!("{}/{path}", self.base));
        url
    }
}

fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ProviderSettings;

    fn provider(api: Api, url: &str) -> Arc<Provider> {
        let settings = ProviderSettings { api: Some(api), url: Some(url.into()), ..ProviderSettings::default() };
        Arc::new(Provider::new("p", &settings).unwrap())
    }

    fn sent_to(providers: &[&Arc<Provider>], path: &str) -> Option<String> {
        let route = Route::find(providers, &format!("https://asked.test{path}").parse().unwrap())?;
        Some(route.url[url::Position::BeforePath..].to_owned())
    }

    #[test]
    fn paths_lead_to_where_the_provider_serves_them() {
        use Api::*;
        let (chat, azure) = ("/v1/chat/completions", "https://x.openai.azure.com");
        let deployment = "/openai/deployments/d/chat/completions?api-version=2024-10-21";
        let cases = [
            (OpenAi, "http://h", chat, chat),
            (OpenAi, "http://h/v1/", "/chat/completions", chat),
            (OpenAi, "http://h/team", chat, "/team/v1/chat/completions"),
            (OpenAi, "http://h/team/v1", "/team/v1/embeddings", "/team/v1/embeddings"),
            (OpenAi, "http://h/v1beta/openai", chat, "/v1beta/openai/chat/completions"),
            (OpenAi, "https://openrouter.ai", chat, "/api/v1/chat/completions"),
            (OpenAi, azure, chat, "/openai/v1/chat/completions"),
            (OpenAi, azure, deployment, deployment),
            (OpenAi, "http://h/openai/deployments/d?api-version=2024-10-21", chat, deployment),
            (OpenAi, azure, "/openai/responses?api-version=1", "/openai/responses?api-version=1"),
            (OpenAi, "http://h?api-version=1", "/v1/responses?api-version=2", "/v1/responses?api-version=1"),
            (Anthropic, "http://h/anthropic", "/v1/messages?beta=true", "/anthropic/v1/messages?beta=true"),
            (Gemini, "http://h", "/v1/models/m:generateContent?key=k&alt=proto", "/v1/models/m:generateContent"),
        ];
        for (api, url, asked, expected) in cases {
            assert_eq!(sent_to(&[&provider(api, url)], asked).as_deref(), Some(expected), "{url} {asked}");
        }
    }

    #[test]
    fn nothing_but_inference_has_a_route() {
        let providers = Api::ALL.map(|api| provider(api, "http://h"));
        let paths = "/ /v1/batches /v1/files /v1/responses/resp_1 /v1/responses/compact /v1/messages/batches \
            /v1/chat/completions/../../files /v1/files/chat/completions /v1beta/models/m:batchGenerateContent \
            /v1beta/models/..%2Ffiles:generateContent /openai/deployments/a%2Fb/embeddings /v1beta/cachedContents";
        for path in paths.split_whitespace() {
            assert_eq!(sent_to(&providers.each_ref(), path), None, "{path}");
        }
    }

    #[test]
    fn providers_on_one_origin_are_told_apart_by_prefix() {
        let providers = [provider(Api::OpenAi, "http://h/a"), provider(Api::OpenAi, "http://h/b")];
        assert_eq!(sent_to(&providers.each_ref(), "/b/v1/responses").unwrap(), "/b/v1/responses");
        assert_eq!(sent_to(&providers.each_ref(), "/v1/responses").unwrap(), "/a/v1/responses");
    }
}
