//! The meter on a loopback port, for one attempt of a native command.

use std::{convert::Infallible, io, net::Ipv4Addr, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use stipend_ledger::random;
use stipend_meter::{Api, MAX_REQUEST_BYTES, ReplyBody};
use stipend_workflow::Digest;
use tokio::{net::TcpListener, task::JoinSet};

use crate::{service::GatewayRefusal, session::attempt::Attempt};

const NO_PROVIDER: &str =
    "the command has no provider of this API: name one in `providers`, or with --provider, and set its key";
const MAX_CONNECTIONS: usize = 256;
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Where each API is served, and the variables that lead its clients there.
struct Door {
    api: Api,
    prefix: &'static str,
    url_variables: &'static [&'static str],
    key_variables: &'static [&'static str],
}

const DOORS: [Door; 3] = [
    Door {
        api: Api::OpenAi,
        prefix: "/openai/v1",
        url_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        // Codex reads only the second, and without it would use its own login.
        key_variables: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    },
    Door {
        api: Api::Anthropic,
        prefix: "/anthropic",
        url_variables: &["ANTHROPIC_BASE_URL"],
        key_variables: &["ANTHROPIC_API_KEY"],
    },
    Door {
        api: Api::Gemini,
        prefix: "/gemini",
        url_variables: &["GOOGLE_GEMINI_BASE_URL"],
        key_variables: &["GEMINI_API_KEY"],
    },
];

/// Serves until it is dropped.
pub(super) struct Gateway {
    origin: String,
    key: String,
    _server: JoinSet<()>,
}

impl Gateway {
    pub(super) async fn open(attempt: Arc<Attempt>) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (origin, key) =
            (format!("http://{}", listener.local_addr()?), format!("sk-stipend-{:016x}{:016x}", random(), random()));
        let mut server = JoinSet::new();
        server.spawn(serve(listener, attempt, Digest::of(&key)));
        Ok(Self { origin, key, _server: server })
    }

    /// Every API leads here, granted or not, so that no client falls back to the real address unseen.
    pub(super) fn environment(&self) -> Vec<(&'static str, String)> {
        let urls = DOORS
            .iter()
            .flat_map(|door| door.url_variables.iter().map(|&name| (name, format!("{}{}", self.origin, door.prefix))));
        let keys = DOORS.iter().flat_map(|door| door.key_variables).map(|&name| (name, self.key.clone()));
        let direct = ["NO_PROXY", "no_proxy"].map(|name| {
            (name, std::env::var(name).into_iter().chain(["127.0.0.1".to_owned()]).collect::<Vec<_>>().join(","))
        });
        urls.chain(keys).chain(direct).collect()
    }
}

async fn serve(listener: TcpListener, attempt: Arc<Attempt>, key: Digest) {
    let mut connections = JoinSet::new();
    loop {
        // Descriptors may run out for a moment, which must not cut off the replies on their way.
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let attempt = attempt.clone();
        let service = service_fn(move |request| {
            let attempt = attempt.clone();
            async move {
                Ok::<_, Infallible>(
                    answer(&attempt, key, request)
                        .await
                        .unwrap_or_else(|(status, cause)| GatewayRefusal(status, cause).into_response()),
                )
            }
        });
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
    }
}

async fn answer(
    attempt: &Arc<Attempt>,
    key: Digest,
    request: Request<Incoming>,
) -> Result<Response<ReplyBody>, (StatusCode, String)> {
    let (mut head, body) = request.into_parts();
    // Hashes are compared, so that the time it takes says nothing of the key.
    if !GatewayRefusal::keys_in(&head).any(|given| Digest::of(given) == key) {
        return Err((StatusCode::UNAUTHORIZED, "use the key that the command was given in its environment".to_owned()));
    }
    // Codex takes this status to mean that it should use plain requests, and retries any other.
    if head.method == Method::GET && head.headers.contains_key(http::header::UPGRADE) {
        return Err((StatusCode::UPGRADE_REQUIRED, "WebSockets are not metered: send plain requests".to_owned()));
    }
    let asked = head.uri.path_and_query().map_or("", |path| path.as_str());
    let door = DOORS
        .iter()
        .find_map(|door| Some((door.api, asked.strip_prefix(door.prefix).filter(|rest| rest.starts_with('/'))?)));
    let (api, rest) = door
        .filter(|_| head.method == Method::POST)
        .ok_or((StatusCode::NOT_FOUND, "only inference is served here".to_owned()))?;
    let mut granted =
        attempt.step().reach.providers.iter().filter_map(|name| attempt.session.host.0.gateway.provider(name));
    let provider = granted.find(|provider| provider.api == api).ok_or_else(|| {
        attempt.explain(NO_PROVIDER);
        (StatusCode::FORBIDDEN, NO_PROVIDER.to_owned())
    })?;
    head.uri = format!("{}{rest}", provider.base_url)
        .parse()
        .map_err(|_| (StatusCode::BAD_REQUEST, "the path is malformed".to_owned()))?;
    let body = Limited::new(body, MAX_REQUEST_BYTES)
        .collect()
        .await
        .map_err(|error| (StatusCode::PAYLOAD_TOO_LARGE, error.to_string()))?;

    let sent = attempt.forward(Request::from_parts(head, body.to_bytes())).await;
    sent.map_err(|error| match attempt.interrupt.has_fired() {
        true => (StatusCode::PAYMENT_REQUIRED, "the budget is used up".to_owned()),
        false => (error.status(), error.to_string()),
    })
}
