//! A web server on loopback that remembers what it was asked: a record of events that stipend cannot edit.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex},
    thread,
    time::Duration,
};

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::task_with;

#[derive(Clone, Debug)]
pub(crate) struct Visit {
    /// Without its first `/`.
    pub(crate) path: String,
    pub(crate) headers: BTreeMap<String, String>,
    pub(crate) body: String,
}

#[derive(Default)]
struct Record {
    visits: Vec<Visit>,
    gate_is_open: bool,
}

/// Answers `gate` once [`Self::open_gate`] has been called, `status/N` with that status, and all else with 200.
pub(crate) struct Witness {
    pub(crate) address: SocketAddr,
    shared: Arc<(Mutex<Record>, Condvar)>,
}

impl Witness {
    /// Starts one, and lets the project's tasks name it.
    pub(crate) fn of(project: &Project) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let witness = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        project.write_toml("settings.toml", &json!({ "egress": { "private": [witness.address] } }));
        let shared = witness.shared.clone();
        thread::spawn(move || {
            for (stream, shared) in listener.incoming().flatten().zip(std::iter::repeat(shared)) {
                // A caller that is killed halfway has asked nothing.
                thread::spawn(move || answer(&stream, &shared).ok());
            }
        });
        witness
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The step that visits `path`.
    pub(crate) fn call(&self, path: &str) -> Value {
        json!({ "http": { "url": format!("{}/{path}", self.url()), "check": true } })
    }

    /// A task that may visit.
    pub(crate) fn task(&self, steps: Value) -> Value {
        task_with(steps, json!({ "allow": [self.url()] }))
    }

    pub(crate) fn visits(&self) -> Vec<Visit> {
        self.shared.0.lock().unwrap().visits.clone()
    }

    pub(crate) fn paths(&self) -> Vec<String> {
        self.shared.0.lock().unwrap().visits.iter().map(|visit| visit.path.clone()).collect()
    }

    /// Whether it has had `count` visits, waiting a moment for them.
    pub(crate) fn has_had(&self, count: usize) -> bool {
        let (record, changed) = &*self.shared;
        let too_few = |record: &mut Record| record.visits.len() < count;
        !changed.wait_timeout_while(record.lock().unwrap(), Duration::from_millis(50), too_few).unwrap().1.timed_out()
    }

    pub(crate) fn open_gate(&self) {
        self.shared.0.lock().unwrap().gate_is_open = true;
        self.shared.1.notify_all();
    }
}

fn answer(mut stream: &TcpStream, (record, changed): &(Mutex<Record>, Condvar)) -> io::Result<()> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while !head.ends_with("\r\n\r\n") {
        if reader.read_line(&mut head)? == 0 {
            return Ok(());
        }
    }
    let path = head.split(' ').nth(1).unwrap_or_default().trim_start_matches('/').to_owned();
    let headers: BTreeMap<String, String> = head
        .lines()
        .filter_map(|line| line.split_once(": "))
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    let mut body = String::new();
    reader.take(headers.get("content-length").map_or(0, |length| length.parse().unwrap())).read_to_string(&mut body)?;

    let mut record = record.lock().unwrap();
    record.visits.push(Visit { path: path.clone(), headers, body });
    changed.notify_all();
    drop(changed.wait_while(record, |record| path == "gate" && !record.gate_is_open));
    let status = path.strip_prefix("status/").unwrap_or("200");
    stream.write_all(format!("HTTP/1.1 {status} -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").as_bytes())
}
