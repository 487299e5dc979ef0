//! Metering the requests of clients outside. Those of one account are charged to a run that stays open while
//! they keep coming, so that each costs one commit.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::Bytes;
use http::{Request, Response, StatusCode};
use parking_lot::Mutex;
use stipend_meter::{Api, ReplyBody};
use stipend_workflow::{Account, Task, Workflow, is_capped_by_operator, tenant_of, uncapped};

use super::Service;
use crate::{Dimension, Error, RunOptions, accounts::known_chain, session::Door};

const GATEWAY: &str = "gateway";
/// A run ends once no request has come for this long.
const IDLE: Duration = Duration::from_secs(5);

type Slot = Arc<tokio::sync::Mutex<Option<(Door, Instant)>>>;

/// By account: the open run, and when a request last came.
#[derive(Default)]
pub(super) struct Doors(Mutex<HashMap<String, Slot>>);

/// Why a request did not reach the meter, or the provider.
#[derive(Debug)]
pub struct GatewayRefusal(pub StatusCode, pub String);

impl GatewayRefusal {
    /// In a shape that the clients of all three APIs read.
    pub fn into_response(self) -> Response<ReplyBody> {
        use http_body_util::{BodyExt, Full};
        let Self(status, message) = self;
        let error = serde_json::json!({ "type": "error", "error": { "type": "stipend_error", "code": status.as_u16(), "message": format!("stipend: {message}") } });
        let mut response =
            Response::new(Full::new(Bytes::from(error.to_string())).map_err(|never| match never {}).boxed_unsync());
        *response.status_mut() = status;
        response.headers_mut().insert("content-type", http::HeaderValue::from_static("application/json"));
        if status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert("x-should-retry", http::HeaderValue::from_static("false"));
        }
        response
    }

    /// The keys that a request carries, wherever the three APIs' clients put theirs.
    pub fn keys_in(head: &http::request::Parts) -> impl Iterator<Item = &str> {
        let headers = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
        let in_headers = headers.into_iter().filter_map(|name| head.headers.get(name)?.to_str().ok());
        let in_query = head
            .uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter_map(|pair| pair.strip_prefix("key="));
        in_headers.chain(in_query).map(|value| value.split_whitespace().next_back().unwrap_or_default())
    }
}

impl From<Error> for GatewayRefusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Ledger(_) | Error::Sandbox(_) => unavailable(),
            refusal => Self(StatusCode::FORBIDDEN, refusal.to_string()),
        }
    }
}

fn unavailable() -> GatewayRefusal {
    GatewayRefusal(StatusCode::SERVICE_UNAVAILABLE, "the ledger cannot be reached: try again".to_owned())
}

fn check_grant(chain: &[Account], provider: &str) -> Result<(), GatewayRefusal> {
    let cause = match tenant_of(chain) {
        None => "the gateway takes an account's token, not an operator's".to_owned(),
        Some((_, tenant)) if !tenant.terms.providers.iter().any(|granted| granted == provider) => {
            format!("the operator has not granted this tenant the provider `{provider:.100}`")
        }
        Some((path, _)) if !is_capped_by_operator(chain) => uncapped(path),
        Some(_) => return Ok(()),
    };
    Err(GatewayRefusal(StatusCode::FORBIDDEN, cause))
}

impl Service {
    /// Sends a request to `provider` under the budgets of `account`. Its URI is the part after the provider's name.
    pub async fn forward(
        &self,
        account: &str,
        provider: &str,
        mut request: Request<Bytes>,
    ) -> Result<Response<ReplyBody>, GatewayRefusal> {
        let door = self.door(account, provider).await?;
        door.session().peek(|run| check_grant(run.accounts(), provider))?;
        let (gateway, failed) =
            (&self.host().0.gateway, |cause: String| GatewayRefusal(StatusCode::BAD_GATEWAY, cause));
        let grant = gateway.grant(&[provider.to_owned()], &[], &[]).ok().zip(gateway.provider(provider));
        let (grant, info) = grant.ok_or_else(|| failed("the provider is not in this server's settings".to_owned()))?;
        let path = request.uri().path_and_query().map_or("", |path| path.as_str());
        let path =
            path.strip_prefix("/v1").filter(|rest| info.api == Api::OpenAi && rest.starts_with('/')).unwrap_or(path);
        let uri = format!("{}{path}", info.base_url).parse();
        *request.uri_mut() =
            uri.map_err(|_| GatewayRefusal(StatusCode::BAD_REQUEST, "the path is malformed".to_owned()))?;
        match gateway.send(&grant, door.purse(), request).await {
            Ok(response) if response.status() == StatusCode::PAYMENT_REQUIRED && door.session().has_failed() => {
                Err(unavailable())
            }
            sent => sent.map_err(|error| GatewayRefusal(error.status(), error.to_string())),
        }
    }

    async fn door(&self, account: &str, provider: &str) -> Result<Door, GatewayRefusal> {
        let slot = self.0.doors.0.lock().entry(account.to_owned()).or_default().clone();
        let mut open = slot.lock().await;
        if let Some((door, used)) = open.as_mut().filter(|(door, _)| door.is_open()) {
            *used = Instant::now();
            return Ok(door.clone());
        }
        let (path, full) = (account.to_owned(), || {
            GatewayRefusal(StatusCode::PAYMENT_REQUIRED, "the account's budget is used up".to_owned())
        });
        let chain = self.host().read(move |tx| known_chain(tx, &path)).await?;
        check_grant(&chain, provider)?;
        // Or else a client that keeps trying would leave a failed run each time.
        if chain
            .iter()
            .map(Account::scope)
            .any(|scope| scope.stops().next().or(scope.refusal(Dimension::Attempts)).is_some())
        {
            return Err(full());
        }
        let (host, options) =
            (self.host().clone(), RunOptions { account: account.to_owned(), new: true, ..RunOptions::default() });
        let (service, slot) = (self.clone(), slot.clone());
        let (opened, door) = tokio::sync::oneshot::channel();
        // In a task of its own, so that the run is ended even if this client hangs up.
        tokio::spawn(async move {
            let run = host.start(Workflow::new(GATEWAY).task(GATEWAY, Task::gateway()), options).await;
            let door = run.map(|run| run.session().and_then(Door::of));
            let own = door.as_ref().ok().and_then(|door| door.as_ref().map(Door::watcher));
            let _ = opened.send(door);
            if let Some(own) = own {
                service.close_when_idle(own, &slot).await;
            }
        });
        let door = door.await.map_err(|_| unavailable())??.ok_or_else(full)?;
        Ok(open.insert((door, Instant::now())).0.clone())
    }

    async fn close_when_idle(&self, own: Door, slot: &Slot) {
        while own.is_open() {
            tokio::time::sleep(IDLE / 5).await;
            let mut open = slot.lock().await;
            match open.as_ref().filter(|(door, _)| door.is_same(&own)) {
                Some((door, used)) if door.is_in_use() || used.elapsed() < IDLE => continue,
                Some(_) => *open = None,
                None => {}
            }
            own.close();
        }
    }

    /// Ends the gateway's runs, and waits for the replies that are still on their way to be charged.
    pub async fn close_gateway(&self) {
        let slots: Vec<Slot> = self.0.doors.0.lock().values().cloned().collect();
        for slot in slots {
            if let Some((door, _)) = slot.lock().await.take() {
                door.close();
                let _ = door.session().end().await;
            }
        }
    }
}
