//! A client of the API, with the same calls as a [`stipend::Host`].

mod accounts;
mod runs;

use std::net::IpAddr;

use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response, Url};
use serde::{Serialize, de::DeserializeOwned};
use stipend::ledger::without_secrets;

pub use self::runs::Update;
use crate::wire::{Failure, Refusal};

/// Why a call did not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ClientError {
    /// The server said no.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Whether the call took effect is not known.
    #[error("cannot reach the server at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{0}")]
    Unusable(String),
}

type Called<T> = Result<T, ClientError>;

/// One server, and the token for it. Cloning is cheap.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: String,
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

impl Client {
    /// Refuses to send the token in the clear to another machine, unless it `allows_http`.
    pub fn new(url: &str, token: &str, allows_http: bool) -> Called<Self> {
        let unusable = |cause: &str| ClientError::Unusable(format!("`{}` {cause}", without_secrets(url)));
        let base =
            Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
        let base = base.ok_or_else(|| unusable("is not a server's URL: write it like https://stipend.example.com"))?;
        if base.scheme() == "http" && !is_loopback(&base) && !allows_http {
            return Err(unusable(
                "would get the token unencrypted: use https://, or on a network that you trust add --allow-http",
            ));
        }
        let http = stipend_meter::http_client_builder().build().map_err(|error| unusable(&error.to_string()))?;
        Ok(Self { http, base, token: token.trim().to_owned() })
    }

    fn request(&self, method: Method, path: &[&str], account: &str, query: &impl Serialize) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().push("v1").extend(path);
        }
        url.set_query(serde_urlencoded::to_string(query).ok().as_deref());
        url.query_pairs_mut().append_pair("account", account);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    fn unreachable(&self, cause: impl ToString) -> ClientError {
        ClientError::Unreachable { url: self.base.to_string(), cause: cause.to_string() }
    }

    async fn send(&self, request: RequestBuilder) -> Called<Response> {
        let response = request.send().await.map_err(|error| self.unreachable(stipend_meter::root_cause(&error)))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        match self.read::<Failure>(response).await {
            Ok(failure) => Err(failure.error.into()),
            Err(_) => Err(self.unreachable(format_args!("it answered {status}, and not as stipend does"))),
        }
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Called<T> {
        let body = response.bytes().await.map_err(|error| self.unreachable(stipend_meter::root_cause(&error)))?;
        serde_json::from_slice(&body)
            .map_err(|error| self.unreachable(format_args!("its reply is not stipend's ({error})")))
    }

    async fn get<T: DeserializeOwned>(&self, path: &[&str], account: &str, query: &impl Serialize) -> Called<T> {
        self.read(self.send(self.request(Method::GET, path, account, query)).await?).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
        body: &impl Serialize,
    ) -> Called<(StatusCode, T)> {
        let body = serde_json::to_vec(body).map_err(|error| ClientError::Unusable(error.to_string()))?;
        let response = self.send(request.header("content-type", "application/json").body(body)).await?;
        Ok((response.status(), self.read(response).await?))
    }
}
