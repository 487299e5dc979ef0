//! A gateway with one provider, and a purse that remembers what it is told.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};
use stipend_budget::{Budget, Dimension, Fit, Money, Quote, Scope, Tokens, Usage, fit};
use stipend_meter::*;
use stipend_mock::{Mock, Reply, Script};
use tokio::sync::watch;

pub(crate) const KEY: &str = "sk-host/only-7f3a";
pub(crate) const CHAT: &str = "/v1/chat/completions";
pub(crate) const RESPONSES: &str = "/v1/responses";
pub(crate) const MESSAGES: &str = "/v1/messages";
pub(crate) const GENERATE: &str = "/v1beta/models/m:generateContent";
pub(crate) const PATHS: [&str; 4] = [CHAT, RESPONSES, MESSAGES, GENERATE];
const PRICES: &str = "[prices.m]\ninput = 3\noutput = 15\ncached = 0.3\ncache_written = 3.75\nmax_output = 4000\n";

#[derive(Default)]
pub(crate) struct Book {
    pub(crate) quotes: Vec<Quote>,
    pub(crate) holds: Vec<Usage>,
    pub(crate) refusals: Vec<String>,
    pub(crate) replays: Vec<(ReplayKey, StoredReply)>,
    pub(crate) heard: usize,
}

/// Each request has the whole budget to itself.
#[derive(Default)]
pub(crate) struct TestPurse {
    budget: Budget,
    pub(crate) book: Mutex<Book>,
    pub(crate) settlements: watch::Sender<Vec<Settlement>>,
}

struct TestHold {
    settlements: watch::Sender<Vec<Settlement>>,
    is_clamped: bool,
}

impl Purse for TestPurse {
    fn caps(&self) -> Caps {
        Caps { tokens: self.budget.limits_tokens(), cost: self.budget.limit(Dimension::Cost).is_some() }
    }

    fn replay(&self, key: ReplayKey) -> BoxFuture<'_, Option<StoredReply>> {
        let replays = &mut self.book.lock().replays;
        let found = replays.iter().position(|stored| stored.0 == key).map(|at| replays.remove(at).1);
        Box::pin(async { found })
    }

    fn hold<'a>(&'a self, quote: Quote, _: &'a str) -> BoxFuture<'a, Answer> {
        let mut book = self.book.lock();
        book.quotes.push(quote);
        let mut grant = |bound| {
            book.holds.push(quote.worst_case(bound));
            let hold = TestHold { settlements: self.settlements.clone(), is_clamped: bound < quote.bound };
            Answer::Granted(bound, Box::new(hold))
        };
        let scope = Scope { budget: &self.budget, spent: &Usage::ZERO, held: &Usage::ZERO };
        let answer = match fit(&quote, [scope].into_iter()) {
            Fit::Whole => grant(quote.bound),
            Fit::Clamp(bound, _) => grant(bound),
            Fit::Recount => Answer::Recount,
            Fit::Wait(_) | Fit::Refuse(_) => Answer::Refused,
        };
        Box::pin(async { answer })
    }

    fn refuse(&self, message: String) {
        self.book.lock().refusals.push(message);
    }

    fn heard(&self) {
        self.book.lock().heard += 1;
    }
}

impl Hold for TestHold {
    fn settle(self: Box<Self>, settlement: Settlement) -> bool {
        let goes_on = !(self.is_clamped && settlement.hit_bound);
        self.settlements.send_modify(|all| all.push(settlement));
        goes_on
    }
}

impl TestPurse {
    pub(crate) fn new(budget: &str) -> Arc<Self> {
        Arc::new(Self {
            budget: if budget.is_empty() { Budget::new() } else { budget.parse().unwrap() },
            ..Self::default()
        })
    }

    /// The latest settlement, once there is one.
    pub(crate) async fn settlement(&self) -> Settlement {
        self.settlements.subscribe().wait_for(|all| !all.is_empty()).await.unwrap().last().unwrap().clone()
    }

    pub(crate) fn is_settled(&self) -> bool {
        !self.settlements.borrow().is_empty()
    }

    pub(crate) fn held(&self) -> Usage {
        *self.book.lock().holds.last().unwrap()
    }

    pub(crate) fn refusal(&self) -> String {
        self.book.lock().refusals.last().expect("a refusal").clone()
    }
}

/// A reply as a guest reads it.
#[derive(Debug)]
pub(crate) struct Seen {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) text: String,
    pub(crate) error: Option<SendError>,
}

pub(crate) async fn read(response: Response<ReplyBody>) -> Seen {
    let (head, mut body) = response.into_parts();
    let (mut bytes, mut error) = (Vec::new(), None);
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => bytes.extend(frame.into_data().unwrap()),
            Err(cause) => error = Some(cause),
        }
    }
    Seen { status: head.status.as_u16(), headers: head.headers, text: String::from_utf8(bytes).unwrap(), error }
}

pub(crate) fn post(url: &str, body: impl ToString) -> Request<Bytes> {
    Request::post(url).body(body.to_string().into()).unwrap()
}

/// Every provider and credential gets [`KEY`].
pub(crate) fn gateway(settings: &str) -> Gateway {
    let mut settings: Settings = toml::from_str(settings).unwrap();
    settings.providers.values_mut().for_each(|provider| provider.key = Some(KEY.into()));
    settings.credentials.values_mut().for_each(|credential| credential.value = Some(format!("Token {KEY}").into()));
    Gateway::new(&settings).unwrap()
}

pub(crate) fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

pub(crate) fn counted(input: u64, cached: u64, cache_written: u64, output: u64, dollars: &str) -> Spent {
    Spent::Counted(Tokens { input, cached, cache_written, output }, dollars.parse::<Money>().ok())
}

/// A short request with a bound of 1,000, and `fields` laid over it.
pub(crate) fn ask(path: &str, fields: Value) -> Value {
    let messages = json!([{"role": "user", "content": "Say something."}]);
    let mut body = match path {
        CHAT | MESSAGES => json!({"model": "m", "messages": messages, "max_tokens": 1000}),
        RESPONSES => json!({"model": "m", "input": messages, "max_output_tokens": 1000}),
        _ => {
            json!({"contents": [{"parts": [{"text": "Say something."}]}], "generationConfig": {"maxOutputTokens": 1000}})
        }
    };
    body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    body
}

/// The path and body of [`ask`], as a stream.
pub(crate) fn ask_stream(path: &'static str) -> (&'static str, Value) {
    match path {
        GENERATE => ("/v1beta/models/m:streamGenerateContent?alt=sse", ask(path, json!({}))),
        _ => (path, ask(path, json!({"stream": true}))),
    }
}

/// One server, as the providers `o`, `a` and `g` of the three APIs.
pub(crate) struct Rig {
    pub(crate) gateway: Gateway,
    pub(crate) grant: Grant,
    pub(crate) url: String,
}

impl Rig {
    /// `provider` goes into each provider's table, and `rest` after the table of the model `m`.
    pub(crate) fn at(url: &str, provider: &str, rest: &str) -> Self {
        let tables = [("o", "openai"), ("a", "anthropic"), ("g", "gemini")]
            .map(|(name, api)| format!("[providers.{name}]\napi = '{api}'\nurl = '{url}'\n{provider}\n"));
        let gateway = gateway(&format!("{}{PRICES}{rest}", tables.concat()));
        let grant = gateway.grant(&names(&["o", "a", "g"]), &[], &[]).unwrap();
        Self { gateway, grant, url: url.to_owned() }
    }

    pub(crate) async fn mock(reply: Reply) -> (Self, Mock) {
        Self::mock_with(reply, "", "").await
    }

    pub(crate) async fn mock_with(reply: Reply, provider: &str, rest: &str) -> (Self, Mock) {
        let mock = Mock::start(Script::always(reply)).await;
        (Self::at(&mock.url(), provider, rest), mock)
    }

    pub(crate) async fn open(
        &self,
        purse: &Arc<TestPurse>,
        path: &str,
        body: impl ToString,
    ) -> Result<Response<ReplyBody>, SendError> {
        self.gateway.send(&self.grant, purse.clone(), post(&format!("{}{path}", self.url), body)).await
    }

    /// Sends one request under a budget of its own, and reads the reply.
    pub(crate) async fn play(&self, budget: &str, path: &str, body: impl ToString) -> (Seen, Arc<TestPurse>) {
        let purse = TestPurse::new(budget);
        (read(self.open(&purse, path, body).await.unwrap()).await, purse)
    }
}

pub(crate) fn last_body(mock: &Mock) -> Value {
    mock.calls().last().unwrap().json()
}
