//! A request to a provider, up to the moment when its hold is granted.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, header};
use url::Url;

use crate::{
    Answer, Api, Purse, ReplayKey, ReplyBody, SendError, StoredReply,
    client::Clients,
    count,
    error::excerpt,
    exchange::Exchange,
    prices::PriceBook,
    provider::Provider,
    quote::Plan,
    refusal::{over_budget, refuse},
    reply::{is_encoded, whole},
    route::Route,
    secret::Key,
};

/// All that passes of a guest's headers. Others could choose the account or the project that pays.
const GUEST_HEADERS: [&str; 8] = [
    "accept",
    "user-agent",
    "anthropic-version",
    "anthropic-beta",
    "x-goog-api-client",
    "x-client-request-id",
    "http-referer",
    "x-title",
];
/// A longer body takes more than a fraction of a millisecond to read, and leaves the async threads.
const MOST_BYTES_INLINE: usize = 128 << 10;

/// `providers` are those that `url` may mean, and there is at least one.
pub(crate) async fn send(
    clients: &Clients,
    prices: &Arc<PriceBook>,
    providers: &[&Arc<Provider>],
    purse: Arc<dyn Purse>,
    url: &Url,
    request: Request<Bytes>,
) -> Result<Response<ReplyBody>, SendError> {
    let (head, body) = request.into_parts();
    let refused = |provider: &Provider, cause: String| {
        Ok(refuse(provider.api, &*purse, format!("a request to `{}` was not sent: {cause}", provider.name)))
    };
    let Some(route) = Route::find(providers, url).filter(|_| head.method == Method::POST) else {
        let asked = excerpt(&format!("{} {}", head.method, url.path()));
        return refused(
            providers[0],
            format!("`{asked}` is not an inference endpoint, and the host's key opens no other"),
        );
    };
    let provider = route.provider.clone();
    if is_encoded(&head.headers) {
        return refused(&provider, "its body is compressed: send it as plain JSON".to_owned());
    }
    let replay_key = replay_key(&provider.name, url, &body);
    if let Some(reply) = purse.replay(replay_key).await {
        return Ok(replayed(reply));
    }
    let key = provider.key.as_ref().map_err(|error| SendError::Denied(error.to_string()))?;

    let (caps, prices, is_long) = (purse.caps(), prices.clone(), body.len() > MOST_BYTES_INLINE);
    let plan = move || Plan::new(route, &body, caps, prices);
    let plan = if is_long {
        tokio::task::spawn_blocking(plan).await.map_err(|error| SendError::Broken(error.to_string()))?
    } else {
        plan()
    };
    let plan = match plan {
        Ok(plan) => plan,
        Err(cause) => return refused(&provider, cause),
    };
    let client = clients.get(&provider.profile).await?;
    let headers = provider_headers(&head.headers, provider.api, key.as_ref());
    let counted = if plan.needs_count() { count::input(&plan, &client, &headers).await } else { None };
    let mut quote = match plan.first_quote(counted, &headers) {
        Ok(quote) => quote,
        Err(cause) => return refused(&provider, cause),
    };

    let label = format!("{}/{}", provider.name, plan.model);
    let (bound, hold) = loop {
        match purse.hold(quote, &label).await {
            Answer::Granted(bound, hold) => break (bound, hold),
            Answer::Recount if quote.input_is_loose => {
                quote = plan.second_quote(count::input(&plan, &client, &headers).await);
            }
            Answer::Recount | Answer::Refused => return Ok(over_budget(provider.api, &*purse)),
        }
    };
    let (body, terms) = plan.finish(bound);
    let request = client.post(terms.route.url.clone()).headers(headers).body(body);
    Exchange { terms, purse, replay_key }.start(request, hold, head.extensions).await
}

fn replay_key(provider: &str, url: &Url, body: &[u8]) -> ReplayKey {
    let mut hasher = blake3::Hasher::new();
    for part in [provider.as_bytes(), url[url::Position::BeforePath..].as_bytes(), body] {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().into()
}

fn replayed(reply: StoredReply) -> Response<ReplyBody> {
    let mut response = Response::new(whole(reply.body));
    *response.status_mut() = StatusCode::from_u16(reply.status).unwrap_or_default();
    response.headers_mut().extend(reply.content_type.try_into().map(|value| (header::CONTENT_TYPE, value)));
    response
}

fn provider_headers(guest: &HeaderMap, api: Api, key: Option<&Key>) -> HeaderMap {
    let passed = guest.iter().filter(|(name, _)| GUEST_HEADERS.contains(&name.as_str()));
    let mut headers: HeaderMap = passed.map(|(name, value)| (name.clone(), value.clone())).collect();
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    // Usage could not be read from a compressed reply.
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    if api == Api::Anthropic {
        headers.entry("anthropic-version").or_insert(HeaderValue::from_static("2023-06-01"));
    }
    headers.extend(key.map(|key| (key.name.clone(), key.value.clone())));
    headers
}
