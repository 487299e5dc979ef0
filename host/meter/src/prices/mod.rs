//! What a model costs: the settings' prices, over the built-in ones.

mod built_in;
mod card;

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use stipend_budget::{Money, Tokens};

pub use self::built_in::{PRICES_DATE, PRICES_SOURCE};
pub(crate) use self::card::Card;
use self::{
    built_in::{Listing, today},
    card::Band,
};
use crate::{PriceSettings, SettingsError, provider::Provider};

/// Guests choose the names, so what is remembered of them must have an end.
const MOST_REMEMBERED: usize = 1024;
const MOST_PROVIDERS_A_NAME: usize = 8;

/// One model's standard prices, in dollars for a million tokens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PriceRow {
    /// Who serves it at this price. `None` is anybody.
    pub provider: Option<String>,
    /// Its name.
    pub model: String,
    /// Prompt tokens.
    pub input: Money,
    /// Generated tokens.
    pub output: Money,
    /// Prompt tokens read from the cache.
    pub cached: Money,
    /// Prompt tokens written to the cache.
    pub cache_written: Money,
    /// The most that it writes in one reply, if that is known.
    pub max_output: Option<u64>,
    /// `settings` or `built-in`.
    pub source: &'static str,
}

/// One table of the settings' `prices`.
struct Stated {
    standard: Option<Arc<Card>>,
    tiers: HashMap<String, Arc<Card>>,
    max_output: Option<u64>,
    context_window: Option<u64>,
}

/// A look-up of a standard price.
struct Remembered {
    provider: Option<String>,
    /// The day that it holds for, if it is not from the settings.
    day: Option<u64>,
    card: Option<Arc<Card>>,
}

/// By the data set's provider and ID, and tier, with the day that each was read for.
type BuiltInCards = HashMap<(String, String, Option<&'static str>), (u64, Option<Arc<Card>>)>;

pub(crate) struct PriceBook {
    stated: IndexMap<String, Stated>,
    urls: HashMap<String, String>,
    by_name: RwLock<HashMap<String, Vec<Remembered>>>,
    built_in: Mutex<BuiltInCards>,
}

impl PriceBook {
    pub(crate) fn new<'a>(
        prices: &IndexMap<String, PriceSettings>,
        providers: impl Iterator<Item = &'a Arc<Provider>>,
    ) -> Result<Self, SettingsError> {
        let stated = prices.iter().map(|(key, settings)| Ok((key.clone(), Stated::new(key, settings)?)));
        Ok(Self {
            stated: stated.collect::<Result<_, _>>()?,
            urls: providers.map(|provider| (provider.name.clone(), provider.url.to_string())).collect(),
            by_name: RwLock::default(),
            built_in: Mutex::default(),
        })
    }

    /// The tables that speak of a model, the most particular first.
    fn stated(&self, provider: Option<&str>, model: &str) -> impl Iterator<Item = &Stated> {
        let of_provider = |name: &str| self.stated.get(&format!("{}/{name}", provider?));
        [of_provider(model), of_provider("*"), self.stated.get(model)].into_iter().flatten()
    }

    fn listing(&self, provider: Option<&str>, model: &str) -> Option<Listing> {
        let url = provider.and_then(|name| self.urls.get(name)).map(String::as_str);
        let known = provider.and_then(|name| built_in::find_provider(name, url));
        Listing::find(known, model)
    }

    /// A model's prices at a service tier, or at the standard one.
    pub(crate) fn card(&self, provider: &str, model: &str, tier: Option<&str>) -> Option<Arc<Card>> {
        match tier {
            None => self.with_standard(Some(provider), model, Arc::clone),
            Some(_) => self.look_up(Some(provider), model, tier).1,
        }
    }

    pub(crate) fn price_report(&self, provider: Option<&str>, model: &str, tokens: Tokens) -> Option<Money> {
        self.with_standard(provider, model, |card| card.cost(tokens, 0))
    }

    fn with_standard<T>(&self, provider: Option<&str>, model: &str, read: impl FnOnce(&Arc<Card>) -> T) -> Option<T> {
        let is_current =
            |it: &&Remembered| it.provider.as_deref() == provider && it.day.is_none_or(|day| day == today());
        if let Some(found) = self.by_name.read().get(model).and_then(|all| all.iter().find(is_current)) {
            return found.card.as_ref().map(read);
        }
        let (day, card) = self.look_up(provider, model, None);
        let answer = card.as_ref().map(read);
        let mut by_name = self.by_name.write();
        if by_name.len() >= MOST_REMEMBERED {
            by_name.clear();
        }
        let all = by_name.entry(model.to_owned()).or_default();
        all.truncate(MOST_PROVIDERS_A_NAME - 1);
        all.insert(0, Remembered { provider: provider.map(str::to_owned), day, card });
        answer
    }

    /// The card, after the day that it holds for if it is built in.
    fn look_up(&self, provider: Option<&str>, model: &str, tier: Option<&str>) -> (Option<u64>, Option<Arc<Card>>) {
        for stated in self.stated(provider, model) {
            let card = tier.map_or(stated.standard.as_ref(), |tier| stated.tiers.get(tier));
            if card.is_some() || stated.standard.is_some() {
                return (None, card.cloned());
            }
        }
        let day = today();
        (Some(day), self.built_in_card(provider, model, tier, day))
    }

    fn built_in_card(&self, provider: Option<&str>, model: &str, tier: Option<&str>, day: u64) -> Option<Arc<Card>> {
        let tier = match tier {
            Some(tier) => Some(built_in::TIERS.into_iter().find(|known| *known == tier)?),
            None => None,
        };
        let listing = self.listing(provider, model)?;
        let mut cards = self.built_in.lock();
        let entry = cards.entry((listing.provider.clone(), listing.id.clone(), tier)).or_insert((u64::MAX, None));
        if entry.0 != day {
            *entry = (day, listing.card(tier, day).map(Arc::new));
        }
        entry.1.clone()
    }

    /// The ceiling that the settings state, which a request's own bound is lowered to.
    pub(crate) fn stated_max_output(&self, provider: &str, model: &str) -> Option<u64> {
        self.stated(Some(provider), model).find_map(|stated| stated.max_output)
    }

    pub(crate) fn max_output(&self, provider: &str, model: &str) -> Option<u64> {
        self.stated_max_output(provider, model).or_else(|| built_in::ceiling(model))
    }

    pub(crate) fn context_window(&self, provider: &str, model: &str) -> Option<u64> {
        let stated = self.stated(Some(provider), model).find_map(|stated| stated.context_window);
        stated.or_else(|| self.listing(Some(provider), model)?.context_window())
    }

    pub(crate) fn rows(&self, filter: Option<&str>) -> Vec<PriceRow> {
        let wanted = filter.unwrap_or_default().to_lowercase();
        // `provider/model`, as results name a model, also finds the entries that price it.
        let (provider, model) = wanted.split_once('/').unwrap_or_default();
        let prices_it = |key: &str| key == model || key.strip_suffix("/*") == Some(provider);
        let stated = self
            .stated
            .iter()
            .filter(|(key, _)| key.to_lowercase().contains(&wanted) || prices_it(&key.to_lowercase()));
        let stated = stated.filter_map(|(key, stated)| {
            let split = key.split_once('/').filter(|(provider, _)| self.urls.contains_key(*provider));
            let (provider, model) = split.map_or((None, key.as_str()), |(provider, model)| (Some(provider), model));
            let max_output = stated.max_output.or_else(|| built_in::ceiling(model));
            Some(row(provider, model, stated.standard.as_ref()?.base, max_output, "settings"))
        });

        let exact = filter.and_then(|name| {
            Listing::find(None, name)
                .or_else(|| name.split_once('/').and_then(|(by, name)| self.listing(Some(by), name)))
        });
        let is_exact =
            |provider: &str, id: &str| exact.as_ref().is_some_and(|it| it.provider == provider && it.id == id);
        let named = Listing::names()
            .filter(|(provider, id)| {
                !is_exact(provider, id) && format!("{provider}/{id}").to_lowercase().contains(&wanted)
            })
            .filter_map(|(provider, id)| Listing::find(Some(provider), id).filter(|listing| listing.id == id));
        let day = today();
        let listed = exact.clone().into_iter().chain(named).filter_map(|it| {
            Some(row(Some(&it.provider), &it.id, it.base(day)?, self.max_output(&it.provider, &it.id), "built-in"))
        });
        stated.chain(listed).collect()
    }
}

fn row(provider: Option<&str>, model: &str, band: Band, max_output: Option<u64>, source: &'static str) -> PriceRow {
    let Band { input, output, cached, cache_written, .. } = band;
    let (provider, model) = (provider.map(str::to_owned), model.to_owned());
    PriceRow { provider, model, input, output, cached, cache_written, max_output, source }
}

impl Stated {
    fn new(key: &str, settings: &PriceSettings) -> Result<Self, SettingsError> {
        let place = format!("prices.{key:?}");
        let no_price = |place: &str| SettingsError::new(place, "it has no price: write `input` and `output`");
        let mut tiers = HashMap::new();
        for (tier, prices) in &settings.tiers {
            let place = format!("{place}.tiers.{tier}");
            if !prices.tiers.is_empty() {
                return Err(SettingsError::new(place, "tiers do not nest: name a pair of them like \"fast+us\""));
            }
            tiers.insert(tier.clone(), Arc::new(Card::from_settings(prices, &place)?.ok_or_else(|| no_price(&place))?));
        }
        let PriceSettings { max_output, context_window, .. } = *settings;
        for (key, limit) in [("max_output", max_output), ("context_window", context_window)] {
            if limit == Some(0) {
                return Err(SettingsError::new(format!("{place}.{key}"), "it cannot be 0: write a count of tokens"));
            }
        }
        let standard = Card::from_settings(settings, &place)?.map(Arc::new);
        if standard.is_none() && tiers.is_empty() && max_output.or(context_window).is_none() {
            return Err(no_price(&place));
        }
        Ok(Self { standard, tiers, max_output, context_window })
    }
}
