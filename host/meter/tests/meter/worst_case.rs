//! No body makes a server bill more than was held.
//!
//! Random bodies go through the gateway. What arrives is billed by models of real servers, each of
//! which reads the bound in its own way and writes all that it may.

use fastrand::Rng;
use serde_json::Value;
use stipend_budget::Money;

use crate::{
    rig::*,
    site::{Site, chunked},
};

const PRICES: &str = "cache_written_1h = 6\ncontext_window = 3000\nabove.250 = { input = 7, output = 20 }
    tiers.priority = { input = 11, output = 40 }\ntiers.fast = { input = 12, output = 50 }";
const WINDOW: u128 = 3000;
/// What a server writes when nothing stops it.
const ENDLESS: u128 = 1_000_000;

/// Which spellings of the bound a server reads, the first winning, and whether it ignores case.
const CHAT_SERVERS: [(&[&str], bool); 4] = [
    (&["n_predict", "max_completion_tokens", "max_tokens"], false),
    (&["max_completion_tokens", "max_tokens"], false),
    (&["max_tokens"], false),
    (&["max_tokens"], true),
];

fn pick<'a>(random: &mut Rng, words: &'a str) -> &'a str {
    random.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
}

fn random_fields(random: &mut Rng, keys: &str) -> String {
    const NUMBERS: &str = r#"1 2 3 2 16 300 300 5000 0 -1 null null 2.0 2.5 1e3 1e30 4294967295 "7" "-1" true [9]"#;
    let fields = (0..random.usize(..4)).map(|_| format!(r#""{}":{},"#, pick(random, keys), pick(random, NUMBERS)));
    fields.collect()
}

fn random_body(random: &mut Rng, path: &str) -> String {
    let words = "é".repeat(random.usize(..300));
    if path == GENERATE {
        let keys = "maxOutputTokens max_output_tokens candidateCount candidate_count MaxOutputTokens";
        let configs: String = (0..random.usize(..3))
            .map(|_| {
                let name = pick(random, "generationConfig generation_config");
                format!(r#""{name}":{{{}"topK":1}},"#, random_fields(random, keys))
            })
            .collect();
        let more = pick(random, r#""labels":{} "labels":{} "service_tier":"priority" "tools":[{"google_search":{}}]"#);
        let part = pick(random, r#"{"text":"a"} {"text":"a"} {"inline_data":{"data":"A"}}"#);
        return format!(r#"{{{configs}{more},"contents":[{{"parts":[{{"text":"{words}"}},{part}]}}]}}"#);
    }
    let (keys, list, parts) = match path {
        CHAT => (
            r"max_tokens max_completion_tokens n_predict n n_cmpl max_token\u0073 MAX_TOKENS best_of",
            "messages",
            r#"{"type":"image_url","image_url":{"url":"data:,"}} {"type":"text","image_url":"http://a"} {"Image_url":"a"}"#,
        ),
        RESPONSES => (
            "max_output_tokens max_output_tokens max_output_tokens max_tokens n_predict n MAX_OUTPUT_TOKENS",
            "input",
            r#"{"type":"input_image","image_url":"data:,"} {"image_url":"a"}"#,
        ),
        _ => (
            "max_tokens max_tokens max_tokens n_predict n Max_Tokens",
            "messages",
            r#"{"type":"image","source":{"type":"url"}} {"type":"tool_result","content":[{"type":"image","source":{}}]}"#,
        ),
    };
    let more = r#""top_p":1 "top_p":1 "top_p":1 "top_p":1 "service_tier":"priority" "speed":"fast" "cache_control":{"ttl":"1h"} "prediction":{"content":"abcdefgh"} "tools":[{"type":"web_search"}]"#;
    let (fields, more) = (random_fields(random, keys), pick(random, more));
    let part = if random.u8(..4) == 0 { pick(random, parts) } else { r#"{"type":"text","text":"a"}"# };
    let content = format!(r#"[{{"type":"text","text":"{words}"}},{part}]"#);
    format!(r#"{{{fields}{more},"model":"m","{list}":[{{"role":"user","content":{content}}}]}}"#)
}

/// The first of `keys` that is set. Where case is ignored, the last spelling of a key counts.
fn number(body: &Value, keys: &[&str], ignores_case: bool) -> Option<f64> {
    let value = keys.iter().find_map(|wanted| {
        let mut fields = body.as_object()?.iter();
        let found = fields.rfind(|(key, _)| key == wanted || ignores_case && key.eq_ignore_ascii_case(wanted));
        found.map(|(_, value)| value).filter(|value| !value.is_null())
    })?;
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// The input, output and cost of a request to a server that bills all it can.
fn bill(path: &str, text: &str, bounds: &[&str], ignores_case: bool) -> (u128, u128, Money) {
    let body: Value = serde_json::from_str(text).unwrap();
    let limits = match path {
        GENERATE => body.get("generation_config").unwrap_or(&body["generationConfig"]),
        _ => &body,
    };
    let bound = number(limits, bounds, ignores_case).filter(|bound| (1.0..=f64::from(i32::MAX)).contains(bound));
    let choices = number(limits, &["best_of", "n_cmpl", "n", "candidate_count", "candidateCount"], ignores_case);
    let predicted = body["prediction"]["content"].as_str().map_or(0, str::len) as u128;
    let output = (bound.map_or(ENDLESS, |bound| bound as u128) + predicted) * choices.map_or(1, |n| n.max(1.0) as u128);
    let input = match text.to_lowercase() {
        text if text.contains("search") => ENDLESS,
        text if text.contains("image") || text.contains("inline") => WINDOW,
        text => 200 + 2 * text.matches('é').count() as u128,
    };
    let tier = if path == MESSAGES { &body["speed"] } else { body.get("serviceTier").unwrap_or(&body["service_tier"]) };
    let (input_cents, output_cents) = match tier.as_str() {
        Some("priority") => (1100, 4000),
        Some("fast") => (1200, 5000),
        _ if input > 250 => (700, 2000),
        _ if text.contains("\"1h\"") => (600, 1500),
        _ => (375, 1500),
    };
    (
        input,
        output,
        Money::for_tokens([(input, Money::from_cents(input_cents)), (output, Money::from_cents(output_cents))]),
    )
}

#[tokio::test]
async fn no_body_is_billed_more_than_was_held() {
    let site = Site::start(chunked("200 OK", ["{}"])).await;
    let rig = Rig::at(&site.url(), "", PRICES);
    let mut random = Rng::with_seed(3);
    for path in PATHS {
        let servers: &[(&[&str], bool)] = match path {
            CHAT => &CHAT_SERVERS,
            RESPONSES => &[(&["n_predict", "max_tokens", "max_output_tokens"], false), (&["max_output_tokens"], true)],
            MESSAGES => &[(&["n_predict", "max_tokens"], false), (&["max_tokens"], true)],
            _ => &[(&["max_output_tokens", "maxOutputTokens"], false)],
        };
        let (mut sent, mut clamped) = (0, 0);
        for _ in 0..1500 {
            let body = random_body(&mut random, path);
            let (_, purse) = rig.play(pick(&mut random, "cost=1 cost=0.04 cost=0.02"), path, &body).await;
            let arrived = std::mem::take(&mut site.log.lock().requests);
            let Some(request) = arrived.iter().find(|request| request.starts_with(&format!("POST {path} "))) else {
                assert!(!purse.is_settled(), "{body}");
                continue;
            };
            let (held, quote) = (purse.held(), *purse.book.lock().quotes.last().unwrap());
            (sent, clamped) = (sent + 1, clamped + u32::from(held != quote.worst_case(quote.bound)));
            for (bounds, ignores_case) in servers {
                let (input, output, cost) =
                    bill(path, request.split_once("\r\n\r\n").unwrap().1, bounds, *ignores_case);
                assert!(
                    input <= held.input && output <= held.output && cost <= held.cost,
                    "{body}\n{request}\n{held:?}"
                );
            }
        }
        assert!(sent > 200 && clamped > 50, "{path}: {sent} sent, {clamped} clamped");
    }
}

#[tokio::test]
async fn no_shape_of_body_panics_the_meter() {
    const KEYS: &str = "model messages input contents parts content tools type source thinking budget_tokens reasoning \
        stream stream_options generationConfig generation_config max_tokens image_url file text system output $ref \
        functionResponse inlineData cache_control service_tier context_management edits generateContentRequest";
    fn object(random: &mut Rng, depth: u8) -> Value {
        (0..random.usize(..5)).map(|_| (pick(random, KEYS), value(random, depth))).collect()
    }
    fn value(random: &mut Rng, depth: u8) -> Value {
        match random.u8(..if depth == 0 { 4 } else { 9 }) {
            0 => Value::Null,
            1 => random.choice([0, -1, 2000, i64::MAX]).into(),
            2 | 3 => pick(random, "m text image document tool_result function reasoning data:, # #/tools").into(),
            4 | 5 => (0..random.usize(..3)).map(|_| value(random, depth - 1)).collect(),
            _ => object(random, depth - 1),
        }
    }
    let site = Site::start(chunked("200 OK", ["{}"])).await;
    let (rig, mut random) = (Rig::at(&site.url(), "", PRICES), Rng::with_seed(4));
    for path in PATHS.into_iter().chain(["/v1/embeddings"]).cycle().take(4000) {
        let body = object(&mut random, 5);
        let (seen, purse) = rig.play(pick(&mut random, "requests=1 tokens=900 output=1500"), path, &body).await;
        assert_eq!(seen.status == 200, purse.is_settled(), "{body}");
    }
}
