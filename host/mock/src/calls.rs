//! The record of recent requests.

use std::collections::VecDeque;

use bytes::Bytes;
use http::{HeaderMap, Method, Uri};
use serde_json::Value;

const MOST_CALLS: usize = 1024;
const MOST_BYTES: usize = 64 << 20;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Call {
    /// Its method.
    pub method: Method,
    /// Its path and query.
    pub uri: Uri,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: Bytes,
}

impl Call {
    /// The first value of a header, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, or `null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The API key, from any place where one of the dialects puts it.
    pub fn key(&self) -> Option<&str> {
        let named = ["x-api-key", "x-goog-api-key", "api-key"].into_iter().find_map(|name| self.header(name));
        named.or_else(|| self.header("authorization")?.strip_prefix("Bearer ")).or_else(|| self.query("key"))
    }

    pub(crate) fn query(&self, name: &str) -> Option<&str> {
        self.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }
}

#[derive(Debug, Default)]
pub(crate) struct RecentCalls {
    calls: VecDeque<Call>,
    bytes: usize,
}

impl RecentCalls {
    pub(crate) fn push(&mut self, call: Call) {
        self.bytes += call.body.len();
        self.calls.push_back(call);
        while self.calls.len() > MOST_CALLS || self.bytes > MOST_BYTES {
            self.bytes -= self.calls.pop_front().map_or(0, |oldest| oldest.body.len());
        }
    }

    pub(crate) fn to_vec(&self) -> Vec<Call> {
        self.calls.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_calls_are_forgotten_by_count_and_by_size() {
        let call = |body| Call { method: Method::POST, uri: Uri::default(), headers: HeaderMap::new(), body };
        let mut recent = RecentCalls::default();
        (0..=MOST_CALLS).for_each(|number| recent.push(call(number.to_string().into())));
        assert_eq!((recent.calls.len(), recent.calls[0].json()), (MOST_CALLS, 1.into()));

        let half = Bytes::from(vec![0; MOST_BYTES / 2]);
        (0..3).for_each(|_| recent.push(call(half.clone())));
        assert_eq!(recent.calls.len(), 2);
    }
}
