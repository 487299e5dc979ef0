//! Integer prices out of the genai-prices data set.
//!
//! Its crate shows no rates, only what given usage costs in floating point. So each rate is read off
//! the cost of one kind of token, once, and rounded to the billionth of a dollar that it was written in.

use std::time::{Duration, SystemTime};

use genai_prices::{Calculator, PriceCalculation, PriceRequest, Usage, UsageKey};
use stipend_budget::Money;

use super::card::{Band, Card};

/// The data set that the built-in prices come from.
pub const PRICES_SOURCE: &str = "genai-prices 0.2.1";
/// The last day on which that data set records checking a price.
pub const PRICES_DATE: &str = "2026-10-26";

/// The tiers that can have a built-in price.
pub(super) const TIERS: [&str; 4] = ["flex", "priority", "fast", "us"];
/// Above every count at which a price changes.
const LONGEST_INPUT: u64 = 1 << 24;
const SECONDS_A_DAY: u64 = 86_400;

/// Ceilings on output by the start of a model's name, since the data set has none. The first match
/// counts. Anthropic's API requires a bound, so its models need no entry.
const CEILINGS: [(&str, u64); 13] = [
    ("gpt-3.5", 4096),
    ("gpt-4o-2024-05", 4096),
    ("gpt-4o", 16_384),
    ("gpt-4.1", 32_768),
    ("gpt-4", 4096),
    ("gpt-5-pro", 272_000),
    ("gpt-5", 128_000),
    ("gpt-6", 128_000),
    ("o1", 100_000),
    ("o3", 100_000),
    ("o4", 100_000),
    ("gemini-2.5", 65_536),
    ("gemini-3", 65_536),
];

pub(super) fn ceiling(model: &str) -> Option<u64> {
    // These variants have lower ceilings than their families.
    let is_variant = ["-chat", "-image", "-tts", "-computer-use"].iter().any(|mark| model.contains(mark));
    CEILINGS.iter().find(|(start, _)| !is_variant && model.starts_with(start)).map(|(_, ceiling)| *ceiling)
}

/// Days since 1970, in UTC.
pub(super) fn today() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs() / SECONDS_A_DAY)
}

/// A model of the data set.
#[derive(Clone, Debug)]
pub(super) struct Listing {
    pub(super) provider: String,
    pub(super) id: String,
    /// A name that leads to it, which its ID need not.
    name: String,
}

/// The data set's provider at `url`, or else of this name.
pub(super) fn find_provider(name: &str, url: Option<&str>) -> Option<&'static str> {
    let data = Calculator::bundled();
    let at_url = url.and_then(|url| data.find_provider(None, Some(url)).ok()?);
    let id = if name == "gemini" { "google" } else { name };
    at_url.or_else(|| data.providers().find(|provider| provider.id() == id)).map(|provider| provider.id())
}

impl Listing {
    /// With no provider, the model's name says who makes it.
    pub(super) fn find(provider: Option<&str>, model: &str) -> Option<Self> {
        let usage = Usage::new();
        let mut request = PriceRequest::new(model, &usage);
        request.provider_id = provider;
        let found = genai_prices::calculate(&request).ok()?;
        Some(Self { provider: found.provider_id, id: found.model_id, name: model.to_owned() })
    }

    /// The provider and ID of every model.
    pub(super) fn names() -> impl Iterator<Item = (&'static str, &'static str)> {
        let providers = Calculator::bundled().providers();
        providers.flat_map(|provider| provider.models().map(move |model| (provider.id(), model.id())))
    }

    pub(super) fn context_window(&self) -> Option<u64> {
        // A reseller such as Azure lists only some of the models that it serves.
        let (own, others): (Vec<_>, Vec<_>) =
            Calculator::bundled().providers().partition(|it| it.id() == self.provider);
        let mut models = own.into_iter().chain(others).flat_map(|provider| provider.models());
        models.find(|model| model.id() == self.id)?.context_window()
    }

    /// Its standard prices for short requests on `day`.
    pub(super) fn base(&self, day: u64) -> Option<Band> {
        self.probe(day)?.band(1)
    }

    /// `None` for a tier that the data set does not price.
    pub(super) fn card(&self, tier: Option<&str>, day: u64) -> Option<Card> {
        let probe = self.probe(day)?;
        let standard = probe.card()?;
        match tier {
            None => Some(standard),
            Some("us") if self.provider == "anthropic" => Some(a_tenth_dearer(standard)),
            // For a tier that it does not know, the crate answers with standard prices.
            tier => Probe { tier, ..probe }.card().filter(|card| *card != standard),
        }
    }

    /// Where prices change by the hour, those of the dearest hour stand for the day.
    fn probe(&self, day: u64) -> Option<Probe<'_>> {
        let hours = (0..24).step_by(3).map(|hour| Duration::from_secs(day * SECONDS_A_DAY + hour * 3600));
        let probes = hours.map(|since| Probe { listing: self, tier: None, at: SystemTime::UNIX_EPOCH + since });
        probes.max_by_key(|probe| probe.output_rate(1, None))
    }
}

/// Anthropic's price for inference that stays in the US.
fn a_tenth_dearer(mut card: Card) -> Card {
    for band in card.above.iter_mut().map(|(_, band)| band).chain([&mut card.base]) {
        let Band { input, cached, cache_written, cache_written_1h, output } = band;
        for price in [input, cached, cache_written, cache_written_1h, output] {
            *price = Money::from_nanos((price.nanos() * 11).div_ceil(10));
        }
    }
    card
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    listing: &'a Listing,
    tier: Option<&'a str>,
    at: SystemTime,
}

impl Probe<'_> {
    fn calculate(&self, counts: impl IntoIterator<Item = (UsageKey, u64)>) -> Option<PriceCalculation> {
        let mut usage = Usage::new();
        for (key, count) in counts {
            usage.insert(key, count as f64);
        }
        let mut request = PriceRequest::new(&self.listing.name, &usage).with_provider_id(&self.listing.provider);
        request.price_context.extend(self.tier.map(|tier| ("service_tier", tier)));
        genai_prices::calculate(&request.with_timestamp(self.at)).ok()
    }

    /// The rate when all of `input` tokens are of these kinds.
    fn input_rate(&self, input: u64, kinds: &[UsageKey]) -> Option<Money> {
        let counts = kinds.iter().cloned().chain([UsageKey::INPUT_TOKENS]).map(|key| (key, input));
        Some(money(self.calculate(counts)?.input_price * 1e6 / input as f64))
    }

    fn output_rate(&self, input: u64, kind: Option<UsageKey>) -> Option<Money> {
        let counts = kind.into_iter().chain([UsageKey::OUTPUT_TOKENS]).map(|key| (key, 1_000_000));
        Some(money(self.calculate(counts.chain([(UsageKey::INPUT_TOKENS, input)]))?.output_price))
    }

    /// Images and reasoning need no leave, so where they cost more than text, all is priced as they are.
    fn band(&self, input: u64) -> Option<Band> {
        let text = self.input_rate(input, &[])?;
        let cache_written = self.input_rate(input, &[UsageKey::CACHE_WRITE_TOKENS])?;
        let listed_1h = self.input_rate(input, &[UsageKey::CACHE_WRITE_TOKENS, UsageKey::CACHE_WRITE_1H_TOKENS])?;
        // Resellers' entries leave out the hour's price, which is twice the input's.
        let is_left_out = listed_1h == cache_written && cache_written > text;
        let outputs = [None, Some(UsageKey::OUTPUT_IMAGE_TOKENS), Some(UsageKey::OUTPUT_REASONING_TOKENS)];
        Some(Band {
            input: text.max(self.input_rate(input, &[UsageKey::INPUT_IMAGE_TOKENS])?),
            cached: self.input_rate(input, &[UsageKey::CACHE_READ_TOKENS])?,
            cache_written,
            cache_written_1h: if is_left_out { listed_1h.max(text.saturating_add(text)) } else { listed_1h },
            output: outputs.into_iter().filter_map(|kind| self.output_rate(input, kind)).max()?,
        })
    }

    fn card(&self) -> Option<Card> {
        let mut card = Card { base: self.band(1)?, above: Vec::new(), flat: money(self.calculate([])?.total_price) };
        let (mut from, mut current, last) = (1, card.base, self.band(LONGEST_INPUT)?);
        while current != last {
            let (mut same, mut other) = (from, LONGEST_INPUT);
            while other - same > 1 {
                let middle = same.midpoint(other);
                if self.band(middle)? == current { same = middle } else { other = middle }
            }
            (from, current) = (other, self.band(other)?);
            card.above.push((same, current));
        }
        Some(card)
    }
}

fn money(dollars: f64) -> Money {
    // Rounding in two steps keeps a rate with a tenth decimal of 5 from flipping with the error of a division.
    Money::from_nanos(((dollars * 1e12).round() as u128).div_ceil(1000))
}
