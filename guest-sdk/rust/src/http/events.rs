use std::io::{BufRead, Read};

use super::{Error, MOST_BYTES, Response};

/// One server-sent event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// Its `event` field.
    pub name: Option<String>,
    /// Its `data` lines, joined by newlines.
    pub data: String,
}

/// The events of a response, each as soon as it has arrived. Lines end in LF or CRLF. An error is the last item.
#[derive(Debug)]
pub struct Events(Option<Response>);

impl Events {
    pub(super) fn new(response: Response) -> Self {
        Self(Some(response))
    }
}

impl Iterator for Events {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let event = read_event(self.0.as_mut()?).transpose();
        if !matches!(event, Some(Ok(_))) {
            self.0 = None;
        }
        event
    }
}

fn read_event(response: &mut Response) -> Result<Option<Event>, Error> {
    let mut rest = response.take(MOST_BYTES);
    let (mut name, mut data) = (None, Vec::new());
    loop {
        let mut line = Vec::new();
        if rest.read_until(b'\n', &mut line).map_err(Error::broken)? == 0 {
            // An event without its blank line may be cut short, so it does not count.
            return if rest.limit() == 0 { Err(Error::TooLarge) } else { Ok(None) };
        }
        let line = String::from_utf8_lossy(&line);
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value).to_owned();
        match field {
            "event" => name = Some(value),
            "data" => data.push(value),
            _ if !line.is_empty() => {}
            _ if data.is_empty() => name = None,
            _ => return Ok(Some(Event { name, data: data.join("\n") })),
        }
    }
}
