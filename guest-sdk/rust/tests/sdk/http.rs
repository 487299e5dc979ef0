//! Responses, their errors and their events.

use std::{
    io::{self, Cursor, Read},
    time::Duration,
};

use stipend_guest::{
    Failure,
    http::{Error, Event, Response},
};

/// Gives its bytes in pieces of random size.
struct Trickle(Cursor<String>, fastrand::Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.1.usize(1..8).min(buffer.len());
        self.0.read(&mut buffer[..size])
    }
}

#[test]
fn events_do_not_depend_on_line_endings_comments_or_chunks() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let mut text = || (0..random.usize(..12)).map(|_| ['a', 'é', ' ', ':', '\n'][random.usize(..5)]).collect();
        let events = [None, Some("ping".to_owned()), None].map(|name| Event { name, data: text() });
        let mut wire = String::from("\u{feff}");
        for event in &events {
            wire.extend(event.name.iter().map(|name| format!("event:{name}\n")));
            wire.extend(event.data.split('\n').map(|line| format!("data: {line}\n: comment\n")));
            wire.push_str("\nevent: no data\n\n");
        }
        wire.push_str("data: unfinished\n");
        let wire = wire.replace('\n', if random.bool() { "\n" } else { "\r\n" });
        let response = Response::new(200, vec![], Trickle(Cursor::new(wire), random.fork()));
        assert_eq!(response.events().collect::<Result<Vec<_>, _>>().unwrap(), events);
    }
}

#[test]
fn an_endless_body_or_event_is_an_error() {
    let endless = || Response::new(200, vec![], io::repeat(b'x'));
    assert_eq!(endless().bytes(), Err(Error::TooLarge));
    assert_eq!(endless().events().collect::<Vec<_>>(), [Err(Error::TooLarge)]);
}

#[test]
fn a_status_decides_whether_and_when_to_retry() {
    let failure = |status, headers: &[(&str, &str)], body: &'static str| {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Failure::from(Response::new(status, headers, body.as_bytes()).error_for_status().unwrap_err())
    };
    assert_eq!(
        failure(429, &[("Retry-After", "2")], r#"{"error": {"message": "slow down"}}"#),
        Failure::new("status 429: slow down").with_code("http-429").with_retry_after(Duration::from_secs(2))
    );
    assert_eq!(failure(404, &[], "gone\n"), Failure::permanent("status 404: gone").with_code("http-404"));
    assert!(!failure(500, &[("x-should-retry", "false")], "").retryable);
    let finer = failure(503, &[("retry-after", "1"), ("retry-after-ms", "250")], "");
    assert_eq!(finer.retry_after, Some(Duration::from_millis(250)));
    assert_eq!(failure(503, &[("retry-after", "-1")], "").retry_after, None);
}
