//! A web server on loopback whose reply describes the request.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Barrier};
use std::thread;

use serde_json::{Map, json};

/// Serves `requests` requests, and answers none before all have come. The status is 418.
pub(crate) fn serve(requests: usize) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let everyone = Arc::new(Barrier::new(requests));
    thread::spawn(move || {
        for connection in listener.incoming().take(requests) {
            let everyone = everyone.clone();
            thread::spawn(move || answer(&connection.unwrap(), &everyone));
        }
    });
    address
}

fn answer(mut connection: &TcpStream, everyone: &Barrier) {
    let mut reader = BufReader::new(connection);
    let head: Vec<_> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let fields = head[1..].iter().map(|line| line.split_once(": ").unwrap());
    let headers: Map<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let length = headers.get("content-length").map_or(0, |length| length.as_str().unwrap().parse().unwrap());
    let mut body = String::new();
    reader.take(length).read_to_string(&mut body).unwrap();
    everyone.wait();
    let reply = json!({ "line": head[0], "headers": headers, "body": body }).to_string();
    let fields = format!("content-type: application/json\r\nconnection: close\r\ncontent-length: {}", reply.len());
    connection.write_all(format!("HTTP/1.1 418 Teapot\r\n{fields}\r\n\r\n{reply}").as_bytes()).unwrap();
}
