//! The HTTP API. Every handler that touches the ledger takes a [`caller::Caller`], which has checked the token
//! and the account.

mod accounts;
mod allowance;
mod caller;
mod components;
mod definition;
mod gateway;
mod pages;
mod refusal;
mod runs;
mod watch;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{MatchedPath, Request, State},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{delete, get, post, put},
};
use http::{HeaderValue, Method, StatusCode, header};
use stipend::{Host, service::Service};

use crate::{
    Telemetry,
    wire::{ErrorKind, Refusal},
};

type Answer<T = Response> = Result<T, Refusal>;

pub(crate) struct Api {
    service: Service,
    telemetry: Arc<Telemetry>,
    callers: caller::Known,
}

impl Api {
    fn host(&self) -> &Host {
        self.service.host()
    }
}

/// A worker has only the routes of health and metrics.
pub(crate) fn router(service: Service, telemetry: Arc<Telemetry>, is_worker: bool) -> Router {
    let api = Arc::new(Api { service, telemetry, callers: caller::Known::default() });
    let watchers = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(pages::ready))
        .route("/metrics", get(pages::metrics));
    let wrong_method = async || {
        (
            StatusCode::METHOD_NOT_ALLOWED,
            ErrorKind::Invalid.because("this path takes another method: see /openapi.json"),
        )
    };
    (if is_worker { watchers } else { watchers.merge(routes()) })
        .fallback(async || ErrorKind::NotFound.because("nothing is served at this path: see /openapi.json"))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(api.clone(), finish))
        .with_state(api)
}

fn routes() -> Router<Arc<Api>> {
    Router::new()
        .route("/", get(pages::index))
        .route("/assets/{name}", get(pages::asset))
        .route("/openapi.json", get(pages::openapi))
        .route("/v1/me", get(accounts::me))
        .route("/v1/components", get(components::list))
        .route("/v1/components/{digest}", put(components::upload).get(components::show).delete(components::delete))
        .route("/v1/runs", post(runs::start).get(runs::list))
        .route("/v1/runs/{id}", get(runs::show).delete(runs::purge))
        .route("/v1/runs/{id}/events", get(watch::events))
        .route("/v1/runs/{id}/outline", get(runs::outline))
        .route("/v1/runs/{id}/spending", get(runs::spending))
        .route("/v1/runs/{id}/logs", get(runs::logs))
        .route("/v1/runs/{id}/output", get(runs::output))
        .route("/v1/runs/{id}/cancel", post(runs::cancel))
        .route("/v1/runs/{id}/resume", post(runs::resume))
        .route("/v1/runs/{id}/questions/{number}", post(runs::reply))
        .route("/v1/runs/{id}/reports", post(runs::report))
        .route("/v1/accounts", get(accounts::list))
        .route("/v1/account", get(accounts::show).patch(accounts::change))
        .route("/v1/usage", get(accounts::usage))
        .route("/v1/tokens", get(accounts::tokens).post(accounts::create_token))
        .route("/v1/tokens/{token}", delete(accounts::revoke_token))
        .route("/gateway/{provider}/{*path}", post(gateway::forward).get(gateway::upgrade))
}

/// No reply, a provider's included, can run script or be framed, and the dashboard can reach nothing but this server.
const POLICY: &str = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; object-src 'none'; \
                      require-trusted-types-for 'script'";

/// Adds the headers that every reply has, and counts it.
async fn finish(State(api): State<Arc<Api>>, request: Request, next: Next) -> Response {
    let (began, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let mut response = next.run(request).await.into_response();
    response.headers_mut().extend(
        [
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-store"),
        ]
        .map(|(name, value)| (name, HeaderValue::from_static(value))),
    );
    // The route's pattern, since a path or a query may hold a secret.
    let (route, status) = (route.as_ref().map_or("other", MatchedPath::as_str), response.status().as_u16());
    api.telemetry.count_request(route, status, began.elapsed());
    if status >= 400 || (method != Method::GET && !route.starts_with("/gateway")) {
        tracing::info!(method = method.as_str(), route, status, ms = began.elapsed().as_millis() as u64, "request");
    }
    response
}
