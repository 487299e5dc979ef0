use serde::Serialize;

use super::{Error, Response};
use crate::host::Exchange;

/// A `GET` request.
pub fn get(url: impl Into<String>) -> Request {
    Request::new("GET", url)
}

/// A `POST` request.
pub fn post(url: impl Into<String>) -> Request {
    Request::new("POST", url)
}

/// A request that has not been sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "nothing is sent before `send` or `start`"]
pub struct Request {
    /// Such as `GET`.
    pub method: String,
    /// An `http` or `https` URL, percent-encoded.
    pub url: String,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    /// Empty for none.
    pub body: Vec<u8>,
}

impl Request {
    /// A request with any method.
    pub fn new(method: impl Into<String>, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Vec::new() }
    }

    /// Adds a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets the body to JSON, and `content-type` too unless it is set.
    pub fn json(self, body: &impl Serialize) -> Result<Self, Error> {
        let body = serde_json::to_vec(body)
            .map_err(|error| Error::Invalid(format!("the request's body cannot be written as JSON: {error}")))?;
        let has_type = self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type"));
        Ok(if has_type { self } else { self.header("content-type", "application/json") }.body(body))
    }

    /// Sends the request and waits for the response's headers. An error status is not an error here.
    pub fn send(self) -> Result<Response, Error> {
        self.start()?.wait()
    }

    /// Sends the request without waiting for its response, so that several can be under way.
    ///
    /// ```
    /// # use stipend_guest::{http, testing::FakeHost};
    /// # FakeHost::new().with_http_reply(200, "a").with_http_reply(200, "b");
    /// let first = http::get("https://example.com/a").start()?;
    /// let second = http::get("https://example.com/b").start()?;
    /// assert_eq!([first.wait()?.text()?, second.wait()?.text()?], ["a", "b"]);
    /// # Ok::<(), http::Error>(())
    /// ```
    pub fn start(self) -> Result<Pending, Error> {
        let target = Target::of(&self.url)
            .ok_or_else(|| Error::Invalid(format!("`{}` is not a URL: start it with https:// and a host", self.url)))?;
        Exchange::start(self, target).map(Pending)
    }
}

/// A request that is under way. Dropping it hangs up.
#[derive(Debug)]
#[must_use = "dropping it hangs up"]
pub struct Pending(Exchange);

impl Pending {
    /// Waits for the response's headers.
    pub fn wait(self) -> Result<Response, Error> {
        self.0.wait()
    }
}

/// A URL in the parts that `wasi:http` takes. The host checks each of them.
pub(crate) struct Target {
    pub(crate) secure: bool,
    pub(crate) authority: String,
    pub(crate) path: String,
}

impl Target {
    fn of(url: &str) -> Option<Self> {
        let (scheme, rest) = url.split('#').next()?.split_once("://")?;
        let secure = scheme.eq_ignore_ascii_case("https");
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let path = format!("/{}", path.strip_prefix('/').unwrap_or(path));
        let is_valid = (secure || scheme.eq_ignore_ascii_case("http")) && !authority.is_empty();
        is_valid.then(|| Self { secure, authority: authority.to_owned(), path })
    }

    pub(crate) fn origin(&self) -> String {
        format!("{}://{}", if self.secure { "https" } else { "http" }, self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::Target;

    #[test]
    fn a_url_splits_into_origin_and_path() {
        let split = |url| Target::of(url).map(|target| format!("{} {}", target.origin(), target.path));
        assert_eq!(split("HTTPS://example.com").unwrap(), "https://example.com /");
        assert_eq!(split("http://[::1]:80?to=a/b#c").unwrap(), "http://[::1]:80 /?to=a/b");
        assert_eq!(split("http://example.com//a?b").unwrap(), "http://example.com //a?b");
        assert_eq!(["example.com/a", "ftp://example.com", "https:///a"].map(split), [None, None, None]);
    }
}
