//! Pushing to and pulling from scripted registries on loopback, which do what a real one cannot be made to.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;

use stipend_toolchain::{pull, push};
use tempfile::TempDir;

const MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// A status with any headers, and a body. `None` is spaces without end.
type Reply = (String, Option<Vec<u8>>);

fn reply(head: impl Into<String>, body: impl Into<Vec<u8>>) -> Reply {
    (head.into(), Some(body.into()))
}

/// Answers each request's head and body with `answer`, and returns its host and port.
fn serve(mut answer: impl FnMut(&str, Vec<u8>) -> Reply + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let lines: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let length = lines.iter().find_map(|line| line.strip_prefix("content-length: "));
            let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let ((head, body), mut stream) = (answer(&lines.join("\n"), body), stream.into_inner());
            write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\n\r\n").unwrap();
            thread::spawn(move || match body {
                Some(body) => drop(stream.write_all(&body)),
                None => while stream.write_all(&[b' '; 8192]).is_ok() {},
            });
        }
    });
    address
}

fn target(head: &str) -> &str {
    head.split(' ').nth(1).unwrap()
}

fn challenge(realm: &str) -> Reply {
    reply(format!("401 X\r\nwww-authenticate: Basic realm=\"a\", Bearer service=\"s\",realm=\"{realm}\""), "")
}

async fn failure(registry: &str) -> String {
    pull(&format!("oci://{registry}/a:1"), TempDir::new().unwrap().path()).await.unwrap_err().to_string()
}

#[tokio::test]
async fn tokens_are_renewed_and_stay_with_the_registry() {
    let issued = Arc::new(Mutex::new(Vec::new()));
    let log = issued.clone();
    let issuer = serve(move |head, _| {
        let mut log = log.lock().unwrap();
        log.push(target(head).to_owned());
        reply("200 X", format!(r#"{{"access_token": "t{}"}}"#, log.len()))
    });
    let mut blobs = HashMap::new();
    let store = serve(move |head, body| match target(head).rsplit_once("sha256").unwrap().1.replace("%3A", ":") {
        _ if head.contains("authorization") => reply("400 X", ""),
        digest if head.starts_with("PUT /up?state=1&digest=") => {
            blobs.insert(digest, body);
            reply("201 X", "")
        }
        digest => reply("200 X", blobs[&digest].clone()),
    });
    let (mut manifest, mut served) = (Vec::new(), 0);
    let registry = serve(move |head, body| {
        // Each token is good for one request.
        if !head.contains(&format!("Bearer t{}", served + 1)) {
            return challenge(&format!("http://{issuer}/token"));
        }
        served += 1;
        match target(head).strip_prefix("/v2/a/").unwrap() {
            "blobs/uploads/" => reply(format!("202 X\r\nlocation: //{store}/up?state=1"), ""),
            "manifests/1" if head.starts_with("PUT") => {
                manifest = body;
                reply("201 X", "")
            }
            "manifests/1" => reply("200 X", manifest.clone()),
            blob => reply(format!("307 X\r\nlocation: http://{store}/{blob}"), ""),
        }
    });

    let reference = format!("oci://{registry}/a:1");
    let pinned = push(&reference, MODULE).await.unwrap();
    let pulled = pull(&reference, TempDir::new().unwrap().path()).await.unwrap();
    assert_eq!((&pulled.bytes[..], pulled.pinned), (MODULE, pinned));
    let asked = ["%2Cpush", "%2Cpush", "%2Cpush", "", ""]
        .map(|more| format!("/token?scope=repository%3Aa%3Apull{more}&service=s"));
    assert_eq!(*issued.lock().unwrap(), asked);
}

#[tokio::test]
async fn no_reply_is_read_without_end() {
    let endless = |status: &'static str| serve(move |_, _| (status.into(), None));
    let issuer = endless("200 X");
    for (registry, cause) in [
        (endless("200 X"), "larger than 4 MiB"),
        (endless("500 X"), "answered 500"),
        (serve(move |_, _| challenge(&format!("http://{issuer}"))), "more than 64 KiB"),
        (serve(|_, _| reply("302 X\r\nlocation: again", "")), "more than 10 times"),
        (serve(|_, _| reply("200 X", vec![b' '; 4 << 20])), "not a Wasm artifact"),
        (serve(|_, _| reply("200 X", vec![b' '; (4 << 20) + 1])), "larger than 4 MiB"),
    ] {
        let message = failure(&registry).await;
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn what_a_registry_says_is_one_line_of_text() {
    let registry = serve(|_, _| reply("429 X", r#"{"errors": [{"code": "NEW", "message": "slow\u001b\ndown"}]}"#));
    assert!(failure(&registry).await.ends_with("429 Too Many Requests: slow  down"));
}

#[tokio::test]
async fn a_container_image_is_not_taken_for_nothing() {
    let registry = serve(|head, _| match head.contains("application/vnd.oci.image.index.v1+json") {
        true => reply("200 X", r#"{"schemaVersion": 2, "manifests": []}"#),
        false => reply("404 X", ""),
    });
    assert!(failure(&registry).await.contains("not a Wasm artifact"));
}
