use std::{
    fmt,
    io::{self, BufRead, BufReader, Read},
    time::Duration,
};

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Events, MOST_BYTES};
use crate::entry::from_json;

const READ_BYTES: usize = 64 << 10;
const ERROR_BODY_BYTES: u64 = 4096;

/// A response whose body is read as it arrives: whole, as [`events`](Self::events), or through `Read` and
/// `BufRead`. Dropping it hangs up.
pub struct Response {
    /// Such as 200.
    pub status: u16,
    /// Names and values, in order.
    pub headers: Vec<(String, String)>,
    body: BufReader<Box<dyn Read>>,
}

impl Response {
    /// A response made of its parts, as a test needs one.
    pub fn new(status: u16, headers: Vec<(String, String)>, body: impl Read + 'static) -> Self {
        Self { status, headers, body: BufReader::with_capacity(READ_BYTES, Box::new(body)) }
    }

    /// The first value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Turns any status but 2xx into [`Error::Status`].
    pub fn error_for_status(self) -> Result<Self, Error> {
        let status = self.status;
        if (200..300).contains(&status) {
            return Ok(self);
        }
        let advice = self.header("x-should-retry").and_then(|advice| advice.parse().ok());
        let retryable = advice.unwrap_or(matches!(status, 408 | 409 | 429 | 500..));
        let delay = |name, per_second: f64| {
            Duration::try_from_secs_f64(self.header(name)?.trim().parse::<f64>().ok()? / per_second).ok()
        };
        let retry_after = delay("retry-after-ms", 1000.0).or_else(|| delay("retry-after", 1.0));

        let mut body = Vec::new();
        // The status is the error: a body that breaks off only shortens its message.
        let _ = self.take(ERROR_BODY_BYTES).read_to_end(&mut body);
        let json: Value = serde_json::from_slice(&body).unwrap_or_default();
        let message = json["error"]["message"].as_str().map_or_else(|| String::from_utf8_lossy(&body), Into::into);
        Err(Error::Status { status, message: message.trim().to_owned(), retryable, retry_after })
    }

    /// The whole body, of up to 64 MiB.
    pub fn bytes(self) -> Result<Vec<u8>, Error> {
        let mut body = Vec::new();
        match self.take(MOST_BYTES + 1).read_to_end(&mut body).map_err(Error::broken)? as u64 {
            ..=MOST_BYTES => Ok(body),
            _ => Err(Error::TooLarge),
        }
    }

    /// The whole body as UTF-8.
    pub fn text(self) -> Result<String, Error> {
        String::from_utf8(self.bytes()?).map_err(|error| Error::Body(format!("the response is not text: {error}")))
    }

    /// The whole body as JSON.
    pub fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        from_json(&self.bytes()?).map_err(|problem| Error::Body(format!("the response {problem}")))
    }

    /// The body as server-sent events.
    pub fn events(self) -> Events {
        Events::new(self)
    }
}

impl Read for Response {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.body.read(buffer)
    }
}

impl BufRead for Response {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.body.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.body.consume(amount);
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("status", &self.status).field("headers", &self.headers).finish_non_exhaustive()
    }
}
