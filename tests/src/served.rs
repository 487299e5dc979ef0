//! `stipend serve` for a project, and calls of its API.

use std::sync::LazyLock;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::runtime::Runtime;

use crate::{Outcome, Project, Running, guest_file, until};

/// A server on a free port of loopback. It is killed if it is dropped.
pub struct Served {
    /// Its origin.
    pub url: String,
    /// An operator's token.
    pub operator: String,
    /// Its process.
    pub process: Running,
}

/// What a call of the API gave.
#[derive(Debug)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its headers.
    pub headers: reqwest::header::HeaderMap,
    /// Its body.
    pub text: String,
}

impl Reply {
    /// Asserts the status, and parses the body, which is null if there is none.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.3000}", self.text);
        serde_json::from_str(if self.text.is_empty() { "null" } else { &self.text }).expect("the body is JSON")
    }

    /// Asserts that it is a refusal with this status and kind, and returns its message.
    #[track_caller]
    pub fn refused(&self, status: u16, kind: &str) -> String {
        let error = &self.json(status)["error"];
        assert_eq!(error["kind"], kind, "{error}");
        error["message"].as_str().expect("a refusal has a message").to_owned()
    }
}

/// What the API calls a component with these bytes.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", stipend::Digest(Sha256::digest(bytes).into()))
}

/// Sends one request. `None` if no whole reply came.
pub fn request(method: &str, url: &str, headers: &[(&str, &str)], body: Vec<u8>) -> Option<Reply> {
    static HTTP: LazyLock<(Runtime, reqwest::Client)> = LazyLock::new(|| {
        (Runtime::new().expect("a runtime"), stipend_meter::http_client_builder().build().expect("a client"))
    });
    let request = HTTP.1.request(method.parse().expect("a method"), url).body(body);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let (tell, told) = std::sync::mpsc::channel();
    // On its own runtime, so that async tests can call this too.
    HTTP.0.spawn(async move {
        let reply = async {
            let response = request.send().await.ok()?;
            Some(Reply {
                status: response.status().as_u16(),
                headers: response.headers().clone(),
                text: response.text().await.ok()?,
            })
        };
        tell.send(reply.await)
    });
    told.recv().ok().flatten()
}

impl Project {
    /// Starts `stipend serve` with `more` arguments, on this project's ledger and settings.
    pub fn serve(&self, more: &[&str]) -> Served {
        Served::start(self, self.command(&[&["serve", "--listen", "127.0.0.1:0"], more].concat()))
    }

    /// Makes `account` a tenant with these arguments of `tenant set`, and returns a token for it.
    pub fn tenant(&self, account: &str, terms: &[&str]) -> String {
        self.stipend(&[&["tenant", "set", account], terms].concat()).exits(0);
        self.token(&["--account", account])
    }

    /// The secret that `token create` gives with these arguments.
    pub fn token(&self, arguments: &[&str]) -> String {
        self.stipend(&[&["token", "create"], arguments].concat()).exits(0).stdout.trim().to_owned()
    }
}

impl Served {
    /// Starts `command`, which is a `serve` or a `worker` that listens, and waits until it does.
    pub fn start(project: &Project, command: std::process::Command) -> Self {
        let (operator, mut process) = (project.token(&["--operator"]), Running::spawn(command));
        until(|| process.has_ended() || process.printed()[0].ends_with('\n'));
        let [url, log] = process.printed();
        assert!(url.starts_with("http://"), "the server did not start: {log}");
        Self { url: url.trim().to_owned(), operator, process }
    }

    /// Calls the API, with `body` unless that is null. `line` is like `GET /v1/runs`.
    #[track_caller]
    pub fn call(&self, token: &str, line: &str, body: Value) -> Reply {
        self.send(token, line, if body.is_null() { Vec::new() } else { body.to_string().into() })
    }

    /// Calls the API with any body.
    #[track_caller]
    pub fn send(&self, token: &str, line: &str, body: Vec<u8>) -> Reply {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let reply =
            request(method, &format!("{}{path}", self.url), &[("authorization", &format!("Bearer {token}"))], body);
        reply.unwrap_or_else(|| panic!("{line} got no reply. The server's log: {:.3000}", self.process.printed()[1]))
    }

    /// The body of a `GET` that must succeed.
    #[track_caller]
    pub fn get(&self, token: &str, path: &str) -> Value {
        self.call(token, &format!("GET {path}"), Value::Null).json(200)
    }

    /// Uploads the built guest `name`, and returns `components` that names it `NAME.wasm`.
    #[track_caller]
    pub fn upload(&self, token: &str, name: &str) -> Value {
        let bytes = std::fs::read(guest_file(name)).expect("a built guest can be read");
        let digest = digest_of(&bytes);
        let reply = self.send(token, &format!("PUT /v1/components/{digest}"), bytes);
        assert!(matches!(reply.status, 200 | 201), "{reply:?}");
        json!({ format!("{name}.wasm"): digest })
    }

    /// The binary, working through this server with `token`.
    pub fn command(&self, project: &Project, token: &str, arguments: &[&str]) -> std::process::Command {
        let mut command = project.command(arguments);
        command.env("STIPEND_SERVER", &self.url).env("STIPEND_TOKEN", token);
        command
    }

    /// Runs that to its end.
    pub fn stipend(&self, project: &Project, token: &str, arguments: &[&str]) -> Outcome {
        Running::spawn(self.command(project, token, arguments)).wait()
    }
}
