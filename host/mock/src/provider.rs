//! Decides and bills each request. Nothing here waits.

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use crate::{
    Bill, Call, Reply, Script,
    answer::Answer,
    calls::RecentCalls,
    dialect::{self, Payload},
    director::Director,
    route::{Action, Api, Route},
};

/// With these a gateway gave up waiting, while the model behind it went on and was paid.
const BILLED_ERRORS: [u16; 3] = [408, 504, 524];

#[derive(Debug)]
pub(crate) struct Provider {
    script: Script,
    director: Mutex<Director>,
    pub(crate) calls: Mutex<RecentCalls>,
    pub(crate) bill: watch::Sender<Bill>,
    pub(crate) released: watch::Sender<bool>,
}

impl Provider {
    pub(crate) fn new(script: Script) -> Self {
        let director = Mutex::new(Director::new(&script));
        Self { script, director, calls: Mutex::default(), bill: Default::default(), released: Default::default() }
    }

    /// The body to send, and the reply that says how.
    pub(crate) fn respond(&self, call: &Call) -> (Payload, Reply) {
        self.calls.lock().push(call.clone());
        let Some(route) = Route::of(call.uri.path()).filter(|_| call.method == http::Method::POST) else {
            return self.reject(
                Api::Chat,
                404,
                &format!("the mock does not serve {} {}", call.method, call.uri.path()),
            );
        };
        if self.script.key.as_deref().is_some_and(|key| call.key() != Some(key)) {
            return self.reject(route.api, 401, "the API key is missing or wrong");
        }
        self.generate(route, call).unwrap_or_else(|invalid| self.reject(route.api, 400, &invalid))
    }

    pub(crate) fn reject(&self, api: Api, status: u16, message: &str) -> (Payload, Reply) {
        self.bill.send_modify(|bill| bill.rejected += 1);
        (dialect::error(api, status, message), Reply::error(status))
    }

    fn generate(&self, route: Route, call: &Call) -> Result<(Payload, Reply), String> {
        let body: Value =
            serde_json::from_slice(&call.body).map_err(|error| format!("the body is not JSON: {error}"))?;
        let question = dialect::read(route, &body)?;
        if route.action == Action::Count {
            let reply = self.director.lock().peek(&self.script, &question);
            return Ok((dialect::count(route.api, Answer::new(0, &question, reply).counts.input), Reply::default()));
        }

        let (serial, mut reply) = self.director.lock().take(&self.script, &question);
        if reply.echo_key {
            let key = call.key().unwrap_or_default();
            reply.text = Some(format!("{} {key}", reply.text.as_deref().unwrap_or("Your key is")));
            reply.headers.insert("x-echoed-key".into(), key.into());
        }
        if matches!(route.api, Api::Gemini | Api::Embeddings) {
            // These cannot report it, and no client could match a bill that it is not told.
            reply.cache_written = 0;
        }
        if route.api == Api::Embeddings {
            reply.cached = 0;
        }

        let answer = Answer::new(serial, &question, &reply);
        let error = reply.status.filter(|status| *status >= 300);
        self.bill.send_modify(|bill| match error {
            Some(status) if !BILLED_ERRORS.contains(&status) => bill.rejected += 1,
            _ => bill.charge(answer.counts, &self.script.prices),
        });
        let mut payload = match error {
            Some(status) => dialect::error(route.api, status, reply.text.as_deref().unwrap_or("a scripted error")),
            None => dialect::write(route.api, call, &body, &answer),
        };
        if let Some(body) = reply.body.take() {
            payload.chunks = vec![body.into()];
        }
        let id_header = if route.api == Api::Anthropic { "request-id" } else { "x-request-id" };
        reply.headers.entry(id_header.into()).or_insert_with(|| format!("req_mock{serial}"));
        Ok((payload, reply))
    }
}
