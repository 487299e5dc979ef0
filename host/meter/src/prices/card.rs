//! One model's prices at one service tier, in integers.

use stipend_budget::{Money, Rates, Tokens};

use crate::{PriceSettings, SettingsError};

/// Dollars for a million tokens of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Band {
    pub(crate) input: Money,
    pub(crate) cached: Money,
    pub(crate) cache_written: Money,
    pub(crate) cache_written_1h: Money,
    pub(crate) output: Money,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Card {
    pub(crate) base: Band,
    /// Each prices a whole request whose input is above its count. The lowest count is first.
    pub(crate) above: Vec<(u64, Band)>,
    /// For each request.
    pub(crate) flat: Money,
}

impl Card {
    /// `None` if `settings` state no price.
    pub(crate) fn from_settings(settings: &PriceSettings, place: &str) -> Result<Option<Self>, SettingsError> {
        let PriceSettings { input, output, cached, cache_written, cache_written_1h, .. } = *settings;
        if [input, output, cached, cache_written, cache_written_1h] == [None; 5] && settings.above.is_empty() {
            return Ok(None);
        }
        let mut above = Vec::new();
        for (count, prices) in &settings.above {
            let place = format!("{place}.above.{count}");
            let count = count.replace('_', "").parse::<u64>();
            let count = count.map_err(|_| SettingsError::new(&place, "name it by a count of tokens, like 200_000"))?;
            if !prices.above.is_empty() || !prices.tiers.is_empty() {
                return Err(SettingsError::new(place, "it takes only prices: move `above` and `tiers` up"));
            }
            above.push((count, band(prices, &place)?));
        }
        above.sort_by_key(|(count, _)| *count);
        Ok(Some(Self { base: band(settings, place)?, above, flat: Money::ZERO }))
    }

    /// The bands that a request with at most `input` tokens can fall in.
    fn bands(&self, input: u64) -> impl Iterator<Item = &Band> {
        let reached = self.above.iter().filter(move |(count, _)| input > *count);
        std::iter::once(&self.base).chain(reached.map(|(_, band)| band))
    }

    /// `written_1h` is the part of `tokens.cache_written` that is kept for an hour.
    pub(crate) fn cost(&self, tokens: Tokens, written_1h: u64) -> Money {
        let band = self.bands(tokens.input).last().unwrap_or(&self.base);
        let written_1h = written_1h.min(tokens.cache_written);
        let lines = [
            (tokens.input.saturating_sub(tokens.cached).saturating_sub(tokens.cache_written), band.input),
            (tokens.cached, band.cached),
            (tokens.cache_written - written_1h, band.cache_written),
            (written_1h, band.cache_written_1h),
            (tokens.output, band.output),
        ];
        Money::for_tokens(lines.map(|(count, price)| (count.into(), price))).saturating_add(self.flat)
    }

    /// Raises `rates` to the dearest that a request with at most `input` tokens can be billed at.
    /// Providers write to their caches unasked, but never for an hour.
    pub(crate) fn raise(&self, rates: Rates, input: u64, may_write_1h: bool) -> Rates {
        self.bands(input).fold(rates, |rates, band| {
            let written_1h = if may_write_1h { band.cache_written_1h } else { Money::ZERO };
            Rates {
                input: rates.input.max(band.input).max(band.cached).max(band.cache_written).max(written_1h),
                output: rates.output.max(band.output),
                flat: rates.flat.max(self.flat),
            }
        })
    }
}

fn band(settings: &PriceSettings, place: &str) -> Result<Band, SettingsError> {
    let required = |price: Option<Money>, key: &str| {
        let cause = "missing: write the dollars for a million tokens, or 0 if they are free";
        price.ok_or_else(|| SettingsError::new(format!("{place}.{key}"), cause))
    };
    let (input, output) = (required(settings.input, "input")?, required(settings.output, "output")?);
    let cache_written = settings.cache_written.unwrap_or(input);
    let cache_written_1h = settings.cache_written_1h.unwrap_or(cache_written);
    Ok(Band { input, output, cached: settings.cached.unwrap_or(input), cache_written, cache_written_1h })
}
