//! Answers to requests that are not sent, in each provider's own error shape.

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use serde_json::json;

use crate::{Api, Purse, ReplyBody, reply::whole};

/// Fails the task, for a request that the meter will not send.
pub(crate) fn refuse(api: Api, purse: &dyn Purse, message: String) -> Response<ReplyBody> {
    let response = error(api, StatusCode::BAD_REQUEST, &message);
    purse.refuse(message);
    response
}

pub(crate) fn over_budget(api: Api, purse: &dyn Purse) -> Response<ReplyBody> {
    error(
        api,
        StatusCode::PAYMENT_REQUIRED,
        purse.shortfall().as_deref().unwrap_or("the request does not fit the budget"),
    )
}

fn error(api: Api, status: StatusCode, message: &str) -> Response<ReplyBody> {
    let message = format!("stipend: {message}");
    let (kind, code, google_status) = match status {
        StatusCode::PAYMENT_REQUIRED => ("billing_error", "budget_exceeded", "FAILED_PRECONDITION"),
        _ => ("invalid_request_error", "request_refused", "INVALID_ARGUMENT"),
    };
    let body = match api {
        Api::OpenAi => json!({"error": {"message": message, "type": kind, "param": null, "code": code}}),
        Api::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
        Api::Gemini => json!({"error": {"code": status.as_u16(), "message": message, "status": google_status}}),
    };
    let mut response = Response::new(whole(body.to_string().into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response.headers_mut().insert("x-should-retry", HeaderValue::from_static("false"));
    response
}
