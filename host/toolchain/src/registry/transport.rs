//! HTTP to servers that are not trusted, with limits on where it leads, its time and its size.
//!
//! The OCI client crate reads manifests, tokens and errors whole whatever their size, and sends a
//! password to any address that a registry names, so it is not used for requests.

use std::error::Error;
use std::iter;
use std::time::Duration;

use reqwest::header::LOCATION;
use reqwest::redirect::Policy;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};

use super::reference::is_loopback;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// For a request and all of its reply, so that a trickle ends too.
const REQUEST_TIMEOUT: Duration = Duration::from_mins(30);
const MAX_REDIRECTS: usize = 10;
/// How much of what a server says is shown.
const MAX_MESSAGE_CHARS: usize = 500;

pub(super) struct Transport {
    client: Client,
    /// The registry is on this machine, and so may lead to plain HTTP on this machine.
    is_local: bool,
}

impl Transport {
    /// A server is silent while it is sent an upload, so `uploads` lifts the limit on silence.
    pub(super) fn new(is_local: bool, uploads: bool) -> Result<Self, String> {
        // This fails only if the process has chosen a provider already, which serves as well.
        #[allow(deprecated, reason = "the workspace is built on ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder()
            .user_agent(concat!("stipend/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(if uploads { REQUEST_TIMEOUT } else { SILENCE_TIMEOUT })
            .timeout(REQUEST_TIMEOUT);
        Ok(Self { client: client.build().map_err(|error| causes(&error))?, is_local })
    }

    /// `fill` is asked anew for each address that a redirect leads to, so that it can keep a secret from it.
    pub(super) async fn send(
        &self,
        method: Method,
        mut url: Url,
        fill: impl Fn(RequestBuilder, &Url) -> RequestBuilder,
    ) -> Result<Response, String> {
        for _ in 0..=MAX_REDIRECTS {
            self.check(&url)?;
            let response = fill(self.client.request(method.clone(), url.clone()), &url).send().await;
            let response = response.map_err(|error| no_answer(&url, error))?;
            let keeps_method =
                matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
            if !(keeps_method || response.status().is_redirection() && method == Method::GET) {
                return Ok(response);
            }
            url = location(&response)?;
        }
        Err(format!("the registry redirects more than {MAX_REDIRECTS} times"))
    }

    fn check(&self, url: &Url) -> Result<(), String> {
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.is_local && url.host_str().is_some_and(is_loopback) => Ok(()),
            _ => Err(format!("the registry leads to {}, which is not HTTPS", origin(url))),
        }
    }
}

/// Where a reply points, which it may say relative to its own address.
pub(super) fn location(response: &Response) -> Result<Url, String> {
    let location = response.headers().get(LOCATION).and_then(|value| response.url().join(value.to_str().ok()?).ok());
    location.ok_or_else(|| format!("the registry's reply of {} has no usable `Location`", response.status()))
}

/// The body, or `None` if it has more than `most` bytes.
pub(super) async fn read(mut response: Response, most: usize) -> Result<Option<Vec<u8>>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| no_answer(response.url(), error))? {
        if chunk.len() > most - body.len() {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// A server's words, on one short line.
pub(super) fn quoted(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// The rest of an address may hold a signature.
fn origin(url: &Url) -> String {
    quoted(&format!(
        "{}://{}{}",
        url.scheme(),
        url.host_str().unwrap_or_default(),
        url.port().map(|port| format!(":{port}")).unwrap_or_default()
    ))
}

fn no_answer(url: &Url, error: reqwest::Error) -> String {
    format!("no answer from {} ({})", origin(url), causes(&error.without_url()))
}

fn causes(error: &dyn Error) -> String {
    let messages: Vec<_> = iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    quoted(&messages.join(": "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_leads_only_from_this_machine_to_this_machine() {
        let passes =
            |is_local, url: &str| Transport::new(is_local, false).unwrap().check(&url.parse().unwrap()).is_ok();
        assert!(
            passes(true, "http://localhost:5000")
                && passes(true, "https://a.example")
                && passes(false, "https://a.example")
        );
        assert!(!passes(true, "http://a.example") && !passes(false, "http://localhost") && !passes(true, "file:///a"));
    }
}
