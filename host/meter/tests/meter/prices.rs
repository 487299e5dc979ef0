//! Built-in prices, and the settings over them.

use genai_prices::{PriceRequest, Usage, UsageKey};
use serde_json::json;
use stipend_budget::{Money, Tokens};
use stipend_meter::{Gateway, PRICES_SOURCE};
use stipend_mock::Reply;

use crate::rig::*;

fn price(gateway: &Gateway, provider: Option<&str>, model: &str, input: u64, output: u64) -> Option<String> {
    gateway.price_report(provider, model, Tokens { input, output, ..Tokens::default() }).map(|cost| cost.to_string())
}

#[test]
fn the_stated_source_is_the_locked_one() {
    let lock = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../Cargo.lock")).unwrap();
    let lock: toml::Table = lock.parse().unwrap();
    let packages = lock["package"].as_array().unwrap();
    let locked = packages.iter().find(|package| package["name"].as_str() == Some("genai-prices")).unwrap();
    let version = locked["version"].as_str().unwrap();
    assert_eq!(PRICES_SOURCE, format!("genai-prices {version}"), "update PRICES_SOURCE and PRICES_DATE");
}

#[test]
fn a_long_context_is_priced_from_the_first_token_past_its_edge() {
    let gateway = gateway("");
    assert_eq!(price(&gateway, Some("gemini"), "gemini-2.5-pro", 200_000, 1000).unwrap(), "0.26");
    assert_eq!(price(&gateway, None, "gemini-2.5-pro", 200_001, 1000).unwrap(), "0.5150025");
    assert_eq!(price(&gateway, None, "unheard-of", 1, 1), None);
}

#[test]
fn integer_prices_agree_with_the_data_set() {
    let (gateway, mut random) = (gateway(""), fastrand::Rng::with_seed(5));
    let rows = gateway.prices(None);
    let mut exact = 0;
    for row in random.choose_multiple(&rows, 300) {
        let (input, provider) = (random.u64(1..600_000), row.provider.as_deref().unwrap());
        let tokens = Tokens { input, cached: input / 3, cache_written: input / 4, output: random.u64(..9000) };
        let usage = Usage::from([
            (UsageKey::INPUT_TOKENS, input as f64),
            (UsageKey::CACHE_READ_TOKENS, tokens.cached as f64),
            (UsageKey::CACHE_WRITE_TOKENS, tokens.cache_written as f64),
            (UsageKey::OUTPUT_TOKENS, tokens.output as f64),
        ]);
        let theirs = genai_prices::calculate(&PriceRequest::new(&row.model, &usage).with_provider_id(provider));
        let ours = gateway.price_report(Some(provider), &row.model, tokens).unwrap();
        let excess = ours.nanos() as f64 - theirs.unwrap().total_price * 1e9;
        assert!(excess > -1.0, "{row:?}");
        exact += u32::from(excess < 2.0);
    }
    // The others are priced by the hour, or have dearer images.
    assert!(rows.len() > 2000 && exact > 285, "{} rows, {exact} exact", rows.len());
}

#[test]
fn the_most_particular_setting_wins() {
    let gateway = gateway(
        "providers.local = { api = 'openai', url = 'http://127.0.0.1:1' }
        [prices]
        'gpt-4o' = { input = 1, output = 0 }
        'local/gpt-4o' = { input = 2, output = 0 }
        'local/*' = { input = 0, output = 0 }
        'gpt-4o-mini' = { max_output = 99 }",
    );
    let million = |provider, model| price(&gateway, provider, model, 1_000_000, 0).unwrap();
    assert_eq!(
        [million(None, "gpt-4o"), million(Some("local"), "gpt-4o"), million(Some("local"), "x")],
        ["1", "2", "0"]
    );
    assert_eq!(million(Some("openai"), "gpt-4o-mini"), "0.15");

    let rows = gateway.prices(Some("gpt-4o-mini-2024-07-18"));
    assert_eq!(
        (&*rows[0].model, rows[0].cached.to_string(), rows[0].max_output),
        ("gpt-4o-mini", "0.075".into(), Some(99))
    );
    let rows = gateway.prices(Some("local/gpt"));
    assert_eq!((rows[0].provider.as_deref(), rows[0].source), (Some("local"), "settings"));
}

#[tokio::test]
async fn a_hold_is_at_the_dearest_rate_that_the_request_can_reach() {
    let (rig, _mock) = Rig::mock(Reply::text("Hi.")).await;
    let hour = json!({"type": "ephemeral", "ttl": "1h"});
    let cases = [
        (CHAT, json!({"model": "gpt-4o"}), Some(("2.5", "10"))),
        (CHAT, json!({"model": "gpt-4o", "service_tier": "priority"}), Some(("4.25", "17"))),
        (CHAT, json!({"model": "gpt-4o", "service_tier": "flex"}), None),
        (CHAT, json!({"model": "gpt-4o", "service_tier": "ultrafast"}), None),
        (CHAT, json!({"model": "gpt-5.4", "user": "u".repeat(272_000)}), Some(("5", "22.5"))),
        (MESSAGES, json!({"model": "claude-haiku-4-5"}), Some(("1.375", "5.5"))),
        (MESSAGES, json!({"model": "claude-haiku-4-5", "cache_control": hour}), Some(("2.2", "5.5"))),
        (MESSAGES, json!({"model": "claude-haiku-4-5", "speed": "fast"}), None),
    ];
    for (at, (path, fields, expected)) in cases.into_iter().enumerate() {
        let (_, purse) = rig.play("cost=100", path, ask(path, fields)).await;
        let rates = purse.book.lock().quotes.first().map(|quote| quote.rates.unwrap());
        let expected = expected.map(|(input, output)| [input, output].map(|price| price.parse::<Money>().unwrap()));
        assert_eq!(rates.map(|rates| [rates.input, rates.output]), expected, "case {at}");
    }
}
