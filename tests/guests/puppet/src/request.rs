//! The `http` step.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, Read},
    mem,
};

use serde::Deserialize;
use stipend_guest::{
    Failure, Result, Value,
    http::{self, Error, Pending},
    json,
};

use crate::step::fill;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Request {
    url: String,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Value>,
    #[serde(default)]
    pad: usize,
    parallel: Option<usize>,
    #[serde(default)]
    read: Reading,
    #[serde(default)]
    check: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reading {
    #[default]
    All,
    Count,
    First,
    Headers,
    Never,
    HangUp,
}

impl Request {
    pub(crate) fn perform(&self, round: u64) -> Result<Value> {
        let started: Vec<_> = (0..self.parallel.unwrap_or(1)).map(|number| self.start(round, number)).collect();
        let mut all_seen = Vec::new();
        for pending in started {
            let mut seen = Value::Null;
            match pending.and_then(|pending| self.read(pending, &mut seen)).map_err(Failure::from) {
                Ok(()) => {}
                Err(failure) if self.check => return Err(failure),
                Err(failure) => (seen["error"], seen["code"]) = (failure.message.into(), failure.code.into()),
            }
            all_seen.push(seen);
        }
        Ok(if self.parallel.is_some() { all_seen.into() } else { all_seen.remove(0) })
    }

    fn start(&self, round: u64, number: usize) -> Result<Pending, Error> {
        let fill = |template: &str| fill(template, round).replace("{n}", &number.to_string());
        let method = self.method.as_deref().unwrap_or(if self.body.is_some() { "POST" } else { "GET" });
        let mut request = http::Request::new(method, fill(&self.url));
        request.headers.extend(self.headers.clone());
        let body = match &self.body {
            None => String::new(),
            Some(Value::String(text)) => fill(text),
            Some(value) => {
                request = request.json(value)?;
                fill(&value.to_string())
            }
        };
        request.body(body.replace("{pad}", &"pad ".repeat(self.pad.div_ceil(4))[..self.pad])).start()
    }

    /// Fills in `seen` as it goes, so that a broken reply leaves what had arrived.
    fn read(&self, pending: Pending, seen: &mut Value) -> Result<(), Error> {
        let mut response = match self.read {
            Reading::HangUp => return Ok(()),
            Reading::Never => return leave_open(pending),
            _ if self.check => pending.wait()?.error_for_status()?,
            _ => pending.wait()?,
        };
        *seen = json!({"status": response.status, "headers": response.headers.drain(..).collect::<Value>()});

        let mut body = Vec::new();
        let counted = match self.read {
            Reading::Headers => return leave_open(response),
            Reading::Count => io::copy(&mut response, &mut io::sink()),
            Reading::First => response.fill_buf().map(|chunk| body.extend(chunk)).map(|()| body.len() as u64),
            _ => response.read_to_end(&mut body).map(|bytes| bytes as u64),
        };
        seen["body"] = String::from_utf8_lossy(&body).into();
        seen["bytes"] = counted.map_err(|error| Error::Connection(error.to_string()))?.into();
        Ok(())
    }
}

fn leave_open<T>(resource: T) -> Result<(), Error> {
    mem::forget(resource);
    Ok(())
}
