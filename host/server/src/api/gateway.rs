//! The meter, for any client of a model provider. An account's token stands in for the provider's key.

use std::sync::Arc;

use axum::{
    body::Body,
    extract::{Request, State},
    response::{IntoResponse, Response},
};
use http::StatusCode;
use http_body_util::BodyExt;
use stipend::service::GatewayRefusal;
use stipend_meter::MAX_REQUEST_BYTES;

use super::Api;
use crate::wire::Refusal;

impl From<Refusal> for GatewayRefusal {
    fn from(refusal: Refusal) -> Self {
        Self(refusal.kind.status(), refusal.message)
    }
}

fn refused(refusal: GatewayRefusal) -> Response {
    refusal.into_response().map(Body::new)
}

pub(super) async fn forward(State(api): State<Arc<Api>>, request: Request) -> Response {
    send(&api, request).await.unwrap_or_else(refused)
}

/// Codex takes this status to mean that it should use plain requests, and retries any other.
pub(super) async fn upgrade(request: Request) -> Response {
    refused(match request.headers().contains_key(http::header::UPGRADE) {
        true => {
            GatewayRefusal(StatusCode::UPGRADE_REQUIRED, "WebSockets are not metered: send plain requests".to_owned())
        }
        false => GatewayRefusal(StatusCode::NOT_FOUND, "only inference is served here".to_owned()),
    })
}

async fn send(api: &Api, request: Request) -> Result<Response, GatewayRefusal> {
    let (mut head, body) = request.into_parts();
    let identity = api.identify(GatewayRefusal::keys_in(&head).find(|key| stipend::is_token(key))).await?;
    let admitted = identity.allowance.admit()?;
    let asked = head.uri.path_and_query().map_or("", |path| path.as_str()).trim_start_matches("/gateway/");
    let (provider, rest) = asked.split_at(asked.find('/').unwrap_or(asked.len()));
    let provider = provider.to_owned();
    head.uri = rest.parse().map_err(|_| GatewayRefusal(StatusCode::BAD_REQUEST, "the path is malformed".to_owned()))?;
    let (body, _room) = identity.allowance.receive(body, MAX_REQUEST_BYTES).await?;
    let reply = api.service.forward(&identity.bearer.token.account, &provider, Request::from_parts(head, body)).await?;
    // The request is open for as long as its reply is.
    let keep = move |frame| (frame, &admitted).0;
    Ok(reply.map(|body| Body::new(body.map_frame(keep))).into_response())
}
