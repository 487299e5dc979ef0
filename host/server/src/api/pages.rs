//! What is no part of `/v1`: the dashboard, the API's description, health and metrics.

use std::{sync::Arc, time::Duration};

use axum::{extract::State, response::IntoResponse};
use http::header::CONTENT_TYPE;

use super::{
    Answer, Api,
    caller::{Caller, Segments},
};
use crate::wire::ErrorKind;

const DASHBOARD: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/dashboard.rs"));
const READY_TIME: Duration = Duration::from_secs(2);

pub(super) async fn index() -> Answer {
    asset(Segments("index.html".to_owned())).await
}

pub(super) async fn asset(Segments(name): Segments<String>) -> Answer {
    let (_, text) = DASHBOARD
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| ErrorKind::NotFound.because("there is no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    Ok(([(CONTENT_TYPE, kind)], *text).into_response())
}

pub(super) async fn openapi() -> impl IntoResponse {
    ([(CONTENT_TYPE, "application/json")], include_str!("../../openapi.json"))
}

pub(super) async fn ready(State(api): State<Arc<Api>>) -> Answer<&'static str> {
    if api.service.is_draining() {
        return Err(ErrorKind::Unavailable.because("the process is draining"));
    }
    let pinged = tokio::time::timeout(READY_TIME, api.host().ping()).await;
    pinged.map_err(|_| ErrorKind::Unavailable.because("the ledger does not answer"))??;
    Ok("ok\n")
}

pub(super) async fn metrics(caller: Caller) -> Answer {
    if !caller.is_operator() {
        return Err(ErrorKind::Forbidden.because("metrics are for operators"));
    }
    let service = &caller.api.service;
    let text = caller.api.telemetry.metrics(service.live_runs(), service.waiting_runs().await?);
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text).into_response())
}
