//! Tighter bounds on a request's input than its bytes.

use std::{collections::HashSet, time::Duration};

use http::HeaderMap;
use tokio::sync::Semaphore;

use crate::{Server, dialect::Prompt, quote::Plan, reply::Incoming};

const COUNT_TIMEOUT: Duration = Duration::from_secs(20);
/// No context window holds more, and tokenizing it would take many seconds.
const MOST_BYTES_TOKENIZED: usize = 8 << 20;

/// Tokenizing cannot be interrupted, so guests that ask and hang up must not pile it up.
static TOKENIZERS: Semaphore = Semaphore::const_new(2);

/// The most that the input can be, by the model's own tokenizer or the provider's own count.
pub(crate) async fn input(plan: &Plan, client: &reqwest::Client, headers: &HeaderMap) -> Option<u64> {
    if !plan.route.provider.can_count() {
        return None;
    }
    match by_tokenizer(plan).await {
        Some(tokens) => Some(tokens),
        None => by_endpoint(plan, client, headers).await,
    }
}

async fn by_tokenizer(plan: &Plan) -> Option<u64> {
    // Elsewhere, an OpenAI model's name may stand for any model.
    if !matches!(plan.route.provider.server, Server::Official | Server::Azure) {
        return None;
    }
    let tokenizer = tiktoken_rs::tokenizer::get_tokenizer(&plan.model)?;
    let Prompt { texts, media, left_out } = plan.route.endpoint.prompt(&plan.body, &plan.survey)?;
    if !media.is_empty() || texts.iter().map(String::len).sum::<usize>() > MOST_BYTES_TOKENIZED {
        return None;
    }
    let permit = TOKENIZERS.acquire().await.ok()?;
    let counted = tokio::task::spawn_blocking(move || {
        let _permit = permit;
        let encoding = tiktoken_rs::bpe_for_tokenizer(tokenizer).ok()?;
        texts.iter().map(|text| encoding.count(text, &HashSet::new()).ok()).sum::<Option<usize>>()
    });
    Some(counted.await.ok()?? as u64 + left_out)
}

async fn by_endpoint(plan: &Plan, client: &reqwest::Client, headers: &HeaderMap) -> Option<u64> {
    let asked = plan.route.endpoint.count_request(&plan.body, &plan.survey, &plan.route)?;
    let request = client.post(plan.route.sibling(&asked.path)).headers(headers.clone()).body(asked.body.to_string());
    let mut incoming = Incoming::fetch(request.timeout(COUNT_TIMEOUT), None).await.ok()?;
    let reply = incoming.read_to_end().await.ok()?;
    asked.most_input(&reply).filter(|_| incoming.status().is_success())
}
