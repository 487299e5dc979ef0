//! A lean HTTP client on kept connections, for stipend's server, its peers and the mock alike.

use std::{
    env,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::{
    HeaderMap, Method, Request, StatusCode, Uri,
    body::Bytes,
    client::conn::http1::{SendRequest, handshake},
    header::{AUTHORIZATION, CONTENT_TYPE, HOST},
};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::{net::TcpStream, task::JoinSet};

use crate::rig::Samples;

/// The first argument that makes this program the one under `exec`.
pub(crate) const ASK: &str = "--ask";

/// A request that can be sent any number of times.
#[derive(Clone)]
pub(crate) struct Call {
    method: Method,
    url: Uri,
    bearer: String,
    kind: &'static str,
    body: Bytes,
}

impl Call {
    pub(crate) fn new(method: Method, url: &str, token: &str) -> Result<Self> {
        let bearer = format!("Bearer {token}");
        Ok(Self { method, url: url.parse()?, bearer, kind: "application/json", body: Bytes::new() })
    }

    pub(crate) fn json(self, body: &Value) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub(crate) fn wasm(self, bytes: Vec<u8>) -> Self {
        Self { kind: "application/wasm", body: bytes.into(), ..self }
    }

    fn address(&self) -> &str {
        self.url.authority().map_or("", |authority| authority.as_str())
    }

    pub(crate) async fn connect(&self) -> Result<Connection> {
        let stream = TcpStream::connect(self.address()).await?;
        stream.set_nodelay(true)?;
        let (sender, connection) = handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(Connection(sender))
    }

    /// Sends it on a connection of its own. It must succeed.
    pub(crate) async fn once(&self) -> Result<Answer> {
        self.connect().await?.send(self).await?.success().with_context(|| format!("{} {}", self.method, self.url))
    }
}

pub(crate) struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    pub(crate) async fn send(&mut self, call: &Call) -> Result<Answer> {
        let request = Request::builder()
            .method(&call.method)
            .uri(call.url.path_and_query().map_or("/", |path| path.as_str()))
            .header(HOST, call.address())
            .header(AUTHORIZATION, &call.bearer)
            .header(CONTENT_TYPE, call.kind)
            .body(Full::new(call.body.clone()))?;
        self.0.ready().await?;
        let began = Instant::now();
        let (head, mut frames) = self.0.send_request(request).await?.into_parts();
        let (mut body, mut arrivals) = (Vec::new(), Vec::new());
        while let Some(frame) = frames.frame().await {
            body.extend_from_slice(frame?.data_ref().map_or(&[], |data| data));
            arrivals.push((body.len(), began.elapsed().as_secs_f64()));
        }
        Ok(Answer {
            status: head.status,
            headers: head.headers,
            body,
            seconds: began.elapsed().as_secs_f64(),
            arrivals,
        })
    }
}

pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    body: Vec<u8>,
    pub(crate) seconds: f64,
    /// How many bytes had come by each moment.
    arrivals: Vec<(usize, f64)>,
}

impl Answer {
    pub(crate) fn success(self) -> Result<Self> {
        ensure!(self.status.is_success(), "status {}: {:.500}", self.status, self.text());
        Ok(self)
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap_or_default()
    }

    pub(crate) fn json(&self) -> Result<Value> {
        Ok(serde_json::from_slice(&self.body)?)
    }

    /// The seconds until `words` had come. The answer must be a success, and have them.
    pub(crate) fn seconds_to(&self, words: &str) -> Result<f64> {
        let start = self.text().find(words).filter(|_| self.status.is_success());
        let arrival = start.and_then(|start| self.arrivals.iter().find(|(bytes, _)| *bytes >= start + words.len()));
        Ok(arrival.with_context(|| format!("no `{words}` with status {}: {:.500}", self.status, self.text()))?.1)
    }
}

/// The seconds until `words` came in each of `count` answers, one at a time with `pause` between.
pub(crate) async fn series(call: &Call, words: &str, count: usize, pause: Duration) -> Result<Samples> {
    let (mut connection, mut seconds) = (call.connect().await?, Vec::new());
    let warm_up = count.div_ceil(10);
    for _ in 0..warm_up + count {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        seconds.push(connection.send(call).await?.seconds_to(words)?);
    }
    Ok(seconds.into_iter().skip(warm_up).collect())
}

/// Answers a second, when `clients` for each of `calls` send it again and again for `time`. Every answer must
/// have `words`. Those still on their way at the end are waited for, and count.
pub(crate) async fn flood(calls: &[Call], words: &'static str, clients: usize, time: Duration) -> Result<f64> {
    let mut connections = Vec::new();
    for call in calls.iter().cycle().take(calls.len() * clients) {
        connections.push((call.connect().await?, call.clone()));
    }
    let (began, mut senders) = (Instant::now(), JoinSet::new());
    for (mut connection, call) in connections {
        senders.spawn(async move {
            let mut answers = 0;
            while answers == 0 || began.elapsed() < time {
                connection.send(&call).await?.seconds_to(words)?;
                answers += 1;
            }
            anyhow::Ok(answers)
        });
    }
    let answers = senders.join_all().await.into_iter().sum::<Result<u32>>()?;
    Ok(f64::from(answers) / began.elapsed().as_secs_f64())
}

/// A request to the mock's model, in a form that OpenAI's Chat and Anthropic's Messages both take.
pub(crate) fn chat(prompt: &str, stream: bool) -> Value {
    json!({ "model": "m", "max_tokens": 1000, "stream": stream, "messages": [{ "role": "user", "content": prompt }] })
}

/// Sends `count` requests to the provider that the environment names, as an agent would.
pub(crate) fn ask(count: usize) -> Result<()> {
    let url = format!("{}/chat/completions", env::var("OPENAI_BASE_URL")?.trim_end_matches('/'));
    let call = Call::new(Method::POST, &url, &env::var("OPENAI_API_KEY")?)?.json(&chat("Hello", false));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut connection = call.connect().await?;
        for _ in 0..count {
            connection.send(&call).await?.success()?;
        }
        Ok(())
    })
}
