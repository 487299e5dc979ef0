//! A project with all that its guests may reach: a mock provider, a provider whose replies never end, and a site.

use std::{
    io::Write,
    net::{SocketAddr, TcpStream},
    ops::Deref,
};

use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{Project, Reply, Served, digest_of, with};

use crate::site;

pub(crate) struct Stage {
    project: Project,
    pub(crate) mock: Mock,
    site: SocketAddr,
    endless: SocketAddr,
}

impl Deref for Stage {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self::with_script(json!({}))
    }

    pub(crate) fn with_script(script: Value) -> Self {
        let mock = Mock::start_blocking(serde_json::from_value(script).unwrap());
        let stage = Self { project: Project::on_sqlite(), mock, site: site::start(), endless: site::start() };
        let provider = |url| json!({ "api": "openai", "url": url, "drain": "10m" });
        let settings = json!({
            "providers": { "mock": provider(stage.mock.url()), "endless": provider(format!("http://{}", stage.endless)) },
            "prices": { "m": { "input": 3, "output": 15 } },
            "egress": { "private": [stage.site] },
        });
        stage.write_toml("settings.toml", &settings);
        stage
    }

    pub(crate) fn site(&self) -> String {
        format!("http://{}", self.site)
    }

    /// The puppet's step that sends a request to the site, and fails if that does.
    pub(crate) fn fetch(&self, path: &str, keys: Value) -> Value {
        json!({ "http": with(json!({ "url": self.site() + path, "read": "count", "check": true }), keys) })
    }

    /// The same for a provider. `body` is added to a sound one.
    pub(crate) fn ask(&self, provider: &str, body: Value, keys: Value) -> Value {
        let origin = if provider == "mock" { self.mock.address() } else { self.endless };
        let sound = json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": "{i} {n}" }] });
        let request =
            json!({ "url": format!("http://{origin}/v1/chat/completions"), "body": with(sound, body), "check": true });
        json!({ "http": with(request, keys) })
    }

    /// Makes a tenant that may reach all of the stage, and returns its token.
    pub(crate) fn granted(&self, tenant: &str, terms: &[&str]) -> String {
        self.stipend(&["account", "set", tenant, "requests=1000000000"]).exits(0);
        self.tenant(tenant, &[&["--provider", "mock,endless", "--origin", &self.site()], terms].concat())
    }
}

pub(crate) fn upload(server: &Served, token: &str, bytes: &[u8]) -> Reply {
    server.send(token, &format!("PUT /v1/components/{}", digest_of(bytes)), bytes.to_vec())
}

/// Sends a request and reads nothing. Dropping the stream hangs up.
pub(crate) fn begin_request(server: &Served, token: &str, line: &str, body: &[u8], length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let head =
        format!("{line} HTTP/1.1\r\nhost: test\r\nauthorization: Bearer {token}\r\ncontent-length: {length}\r\n\r\n");
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
    stream
}
