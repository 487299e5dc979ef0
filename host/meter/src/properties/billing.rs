//! No request makes a provider bill more than the host held.

use http::{HeaderMap, Method};
use serde_json::{Value, json};
use stipend_budget::{Budget, Dimension, Fit, Money, Quote, Scope, Usage, fit};
use stipend_mock::{Call, Reply, Script};

use super::{
    appetite::Appetite,
    replies::relay,
    stage::{self, PATHS, SERVERS},
};
use crate::{Caps, Server, Spent, quote::Plan};

const BUDGETS: [&str; 7] =
    ["cost=100", "cost=0.04", "cost=0.3", "tokens=6000", "output=1500", "input=1400", "requests=1"];
/// What a model writes when nothing stops it.
const ENDLESS: u64 = 10_000_000_000;

/// How far a request came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// The host did not send it.
    Refused,
    /// The provider turned it away.
    Rejected,
    /// It was billed as it was quoted at first.
    Billed,
    /// It was billed after a count.
    Counted,
    /// It was billed under a lowered bound.
    Clamped,
}

/// `input` is three bytes that choose a path, a server and a budget, and then a guest's body.
///
/// The mock reads the body as it would be sent, and bills all that [`Appetite`] says a provider could.
/// That must be within the hold, and must be what the meter reads from the mock's reply.
pub fn billing(input: &[u8]) -> Reach {
    let [path, server, budget, body @ ..] = input else { return Reach::Refused };
    let (path, server) = (choose(*path, &PATHS), choose(*server, &SERVERS));
    let budget: Budget = choose(*budget, &BUDGETS).parse().expect("each budget is valid");
    let caps = Caps { tokens: budget.limits_tokens(), cost: budget.limit(Dimension::Cost).is_some() };
    let Some(plan) = stage::plan(server, path, body, caps) else { return Reach::Refused };
    let Some((quote, bound, reach)) = hold(&plan, &budget) else { return Reach::Refused };
    let (held, is_capped) = (quote.worst_case(bound), caps.tokens || caps.cost);

    let (sent, terms) = plan.finish(bound);
    let mut sent: Value = serde_json::from_slice(&sent).expect("what is sent is JSON");
    if server == Server::Ollama && is_capped && path.contains("chat") {
        ignore_case(&mut sent, 3);
    }
    let appetite = Appetite::of(terms.route.url.path(), &sent, server);
    assert!(!appetite.opens_store, "what is stored was opened by {sent}");
    let (input, prices) = (appetite.input(), appetite.prices());
    let reply = Reply::text("Hi.").tokens(input, ENDLESS).cache(0, input);
    let uri = terms.route.url.as_str().parse().expect("a URL is a URI");
    let call = Call { method: Method::POST, uri, headers: HeaderMap::new(), body: sent.to_string().into() };
    let played = Script::always(reply).prices(prices).play(&call);
    let bill = played.bill;
    if bill.requests == 0 {
        return Reach::Rejected;
    }

    if is_capped {
        let output = u128::from(bill.output + appetite.past_bound);
        let cost = bill.cost.nanos() + u128::from(appetite.past_bound) * prices.output.nanos() / 1_000_000;
        let is_within = u128::from(bill.input) <= held.input && output <= held.output;
        assert!(
            is_within && (!caps.cost || Money::from_nanos(cost) <= held.cost),
            "{sent}\n{appetite:?}\n{bill:?}\n{held:?}"
        );
        if let Some(rates) = quote.rates.filter(|_| caps.cost) {
            // A hold has tokens to spare, which would hide a rate that is too low from all but the longest requests.
            assert!(prices.cache_written <= Some(rates.input) && prices.output <= rates.output, "{sent}\n{rates:?}");
        }
        assert!(budget.limits().all(|(dimension, limit)| held.get(dimension) <= limit), "{held:?} is past {budget}");
    }
    match relay(&terms, played.content_type == "text/event-stream", [&played.body[..]]).spent {
        Spent::Counted(tokens, _) => assert_eq!((tokens.input, tokens.output), (bill.input, bill.output), "{sent}"),
        spent => assert!(spent == Spent::CutOff && server == Server::LlamaCpp, "{spent:?} for {sent}"),
    }
    reach
}

/// The digit `0` chooses the first.
fn choose<T: Copy>(byte: u8, options: &[T]) -> T {
    options[usize::from(byte.wrapping_sub(b'0')) % options.len()]
}

/// The quote and the bound that `budget` grants, when nothing else draws on it.
fn hold(plan: &Plan, budget: &Budget) -> Option<(Quote, u64, Reach)> {
    let counted = plan.needs_count().then(|| count(plan)).flatten();
    let mut reach = if counted.is_some() { Reach::Counted } else { Reach::Billed };
    let mut quote = plan.first_quote(counted, &HeaderMap::new()).ok()?;
    loop {
        match fit(&quote, [Scope { budget, spent: &Usage::ZERO, held: &Usage::ZERO }].into_iter()) {
            Fit::Whole => return Some((quote, quote.bound, reach)),
            Fit::Clamp(bound, _) => return Some((quote, bound, Reach::Clamped)),
            Fit::Recount => (quote, reach) = (plan.second_quote(count(plan)), Reach::Counted),
            Fit::Wait(_) | Fit::Refuse(_) => return None,
        }
    }
}

/// The provider counts only what it is shown, so what the host leaves out of a count is found.
fn count(plan: &Plan) -> Option<u64> {
    let provider = &plan.route.provider;
    let asked = plan.route.endpoint.count_request(&plan.body, &plan.survey, &plan.route)?;
    let tokens = Appetite::of(&asked.path, &asked.body, provider.server).counted;
    asked.most_input(json!({"input_tokens": tokens}).to_string().as_bytes()).filter(|_| provider.can_count())
}

/// Reads a request, its messages and their parts as Go does: the last spelling of a key counts.
fn ignore_case(value: &mut Value, levels: u8) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| ignore_case(item, levels)),
        Value::Object(object) if levels > 0 => {
            *object = std::mem::take(object).into_iter().map(|(key, field)| (key.to_lowercase(), field)).collect();
            let inner = object.iter_mut().filter(|(key, _)| *key == "messages" || *key == "content");
            inner.for_each(|(_, field)| ignore_case(field, levels - 1));
        }
        _ => {}
    }
}
