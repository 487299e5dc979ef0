//! Providers that are never called, and the prices of all their models.

use std::sync::{Arc, LazyLock};

use stipend_budget::Money;
use url::Url;

use crate::{
    Api, Caps, PriceSettings, ProviderSettings, Server, prices::PriceBook, provider::Provider, quote::Plan,
    route::Route,
};

pub(super) const ORIGIN: &str = "http://provider.invalid";
pub(super) const PATHS: [&str; 7] = [
    "/v1/chat/completions",
    "/v1/responses",
    "/v1/messages",
    "/v1beta/models/m:generateContent",
    "/v1/embeddings",
    "/v1beta/models/m:streamGenerateContent?alt=sse",
    "/openai/deployments/d/chat/completions?api-version=1",
];
pub(super) const SERVERS: [Server; 5] =
    [Server::Official, Server::Compatible, Server::LlamaCpp, Server::Ollama, Server::OpenRouter];

pub(super) const WINDOW: u64 = 20_000;
/// Above this much input, all of a request costs double.
pub(super) const LONG_INPUT: u64 = 1500;

/// Cents for a million tokens at the standard tier.
pub(super) mod cents {
    pub(crate) const INPUT: u64 = 300;
    pub(crate) const OUTPUT: u64 = 1500;
    pub(crate) const WRITTEN: u64 = 375;
    pub(crate) const WRITTEN_1H: u64 = 600;
}

/// Each tier's prices, in hundredths of the standard ones.
pub(super) mod percent {
    pub(crate) const FLEX: u64 = 50;
    pub(crate) const US: u64 = 110;
    pub(crate) const FAST: u64 = 150;
    pub(crate) const PRIORITY: u64 = 200;
}

pub(super) fn price(cents: u64, percent: u64) -> Money {
    Money::from_nanos(Money::from_cents(cents * percent).nanos() / 100)
}

static PROVIDERS: LazyLock<Vec<Arc<Provider>>> = LazyLock::new(|| {
    let provider = |api, server| {
        let settings =
            ProviderSettings { api: Some(api), server: Some(server), url: Some(ORIGIN.into()), ..Default::default() };
        Arc::new(Provider::new("p", &settings).expect("these settings are valid"))
    };
    SERVERS.into_iter().flat_map(|server| Api::ALL.map(|api| provider(api, server))).collect()
});

static PRICES: LazyLock<Arc<PriceBook>> = LazyLock::new(|| {
    let band = |percent| PriceSettings {
        input: Some(price(cents::INPUT, percent)),
        output: Some(price(cents::OUTPUT, percent)),
        cache_written: Some(price(cents::WRITTEN, percent)),
        cache_written_1h: Some(price(cents::WRITTEN_1H, percent)),
        ..PriceSettings::default()
    };
    let card = |percent| PriceSettings { above: [(LONG_INPUT.to_string(), band(2 * percent))].into(), ..band(percent) };
    let tiers = [
        ("flex", percent::FLEX),
        ("us", percent::US),
        ("fast", percent::FAST),
        ("fast+us", percent::FAST * percent::US / 100),
        ("priority", percent::PRIORITY),
    ];
    let tiers = tiers.map(|(name, percent)| (name.to_owned(), card(percent))).into();
    let prices = [("p/*".to_owned(), PriceSettings { tiers, context_window: Some(WINDOW), ..card(100) })];
    Arc::new(PriceBook::new(&prices.into(), PROVIDERS.iter()).expect("these prices are valid"))
});

pub(super) fn route(server: Server, url: &Url) -> Option<Route> {
    Route::find(&PROVIDERS.iter().filter(|provider| provider.server == server).collect::<Vec<_>>(), url)
}

pub(super) fn plan(server: Server, path: &str, body: &[u8], caps: Caps) -> Option<Plan> {
    let route = Url::parse(&format!("{ORIGIN}{path}")).ok().and_then(|url| route(server, &url));
    Plan::new(route.expect("each path has a route"), body, caps, PRICES.clone()).ok()
}
