//! A client that shows exactly what was on the wire.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};
use stipend_mock::Mock;

pub(crate) const CHAT: &str = "/v1/chat/completions";

pub(crate) fn chat(model: &str, prompt: &str) -> Value {
    json!({"model": model, "messages": [{"role": "user", "content": prompt}]})
}

pub(crate) fn merged(mut body: Value, more: Value) -> Value {
    body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    body
}

#[derive(Debug, Default)]
pub(crate) struct Received {
    /// 0 if no headers came.
    pub(crate) status: u16,
    pub(crate) head: String,
    pub(crate) chunks: Vec<String>,
    pub(crate) whole: bool,
}

impl Received {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.chunks.concat()).unwrap()
    }

    /// The body, or each event of a stream.
    pub(crate) fn objects(&self) -> Vec<Value> {
        if !self.head.contains("text/event-stream") {
            return vec![self.json()];
        }
        self.chunks
            .concat()
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect()
    }

    pub(crate) fn chat_text(&self) -> String {
        self.json()["choices"][0]["message"]["content"].as_str().unwrap().to_owned()
    }
}

pub(crate) fn open(mock: &Mock, method: &str, path: &str, body: &str) -> TcpStream {
    let mut socket = TcpStream::connect(mock.address()).unwrap();
    let headers = format!("connection: close\r\nauthorization: Bearer sk-test\r\ncontent-length: {}", body.len());
    socket.write_all(format!("{method} {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
    socket
}

pub(crate) fn receive(mut socket: TcpStream) -> Received {
    let mut wire = String::new();
    socket.read_to_string(&mut wire).unwrap();
    let Some((head, mut body)) = wire.split_once("\r\n\r\n") else { return Received::default() };
    let mut received = Received { status: head[9..12].parse().unwrap(), head: head.into(), ..Received::default() };
    if !head.contains("transfer-encoding: chunked") {
        return Received { chunks: vec![body.into()], whole: true, ..received };
    }
    while let Some((size, rest)) = body.split_once("\r\n") {
        let size = usize::from_str_radix(size, 16).unwrap();
        received.whole = size == 0;
        received.chunks.extend((size > 0).then(|| rest[..size].to_owned()));
        body = &rest[size + 2..];
    }
    received
}

pub(crate) fn post(mock: &Mock, path: &str, body: &Value) -> Received {
    receive(open(mock, "POST", path, &body.to_string()))
}
