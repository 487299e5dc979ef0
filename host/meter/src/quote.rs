//! From a guest's body to its worst case, and on to the body that is sent. No I/O.

use std::sync::Arc;

use http::HeaderMap;
use serde_json::Value;
use stipend_budget::{MAX_NAME_BYTES, Money, Quote, Rates};

use crate::{
    Caps, ExtraSettings, Server,
    dialect::{Endpoint, Input, Survey, force_usage, join_tiers},
    json,
    prices::{Card, PriceBook},
    route::Route,
    terms::Terms,
};

/// For a request that has no bound, to a model whose ceiling is not known. Servers reject a bound
/// above their model's ceiling, and few have one below this.
pub(crate) const DEFAULT_BOUND: u64 = 8192;
/// What a server adds to a prompt of plain text: its template, and a system prompt of its own.
const TEMPLATE_TOKENS: u64 = 1000;

/// A request that may be sent if the budget has room for it.
pub(crate) struct Plan {
    pub(crate) route: Route,
    pub(crate) body: Value,
    pub(crate) survey: Survey,
    pub(crate) model: String,
    /// A token or cost limit covers it.
    is_capped: bool,
    /// The most that its input can be if all of it is text.
    text_input: u64,
    /// The bound that it asks for, or else the model's ceiling if that is known.
    bound: Option<u64>,
    /// The sum of the extras that it uses.
    extras: ExtraSettings,
    /// Each tier that it may be billed at. Empty if the one that it asks for has no price.
    cards: Vec<Arc<Card>>,
    prices: Arc<PriceBook>,
}

impl Plan {
    /// The error says why the request is refused, and how to allow it.
    pub(crate) fn new(route: Route, body: &[u8], caps: Caps, prices: Arc<PriceBook>) -> Result<Self, String> {
        let mut body = json::parse_object(body)?;
        let bytes = json::size(&body);
        let model = route.model.clone().unwrap_or_else(|| json::text(&body["model"]).to_owned());
        if model.len() > MAX_NAME_BYTES || model.contains(char::is_control) {
            return Err(format!("a model's name must be at most {MAX_NAME_BYTES} bytes of plain text"));
        }
        if route.model.is_some() {
            // Whichever of the two a server goes by, it is the one that is priced.
            body["model"] = model.as_str().into();
        }
        let survey = route.endpoint.survey(&mut body);
        let is_capped = (caps.tokens || caps.cost) && !route.is_count;
        if let Some(flaw) = survey.flaw.as_ref().filter(|_| is_capped) {
            return Err(format!("{flaw}, or its cost cannot be bounded"));
        }
        let extras = sum_extras(&route, &survey, is_capped)?;

        let provider = &route.provider;
        let tier = survey.tier.as_deref();
        let mut cards = Vec::from_iter(prices.card(&provider.name, &model, tier));
        if cards.is_empty() && caps.cost && is_capped {
            return Err(unpriced(&provider.name, &model, tier));
        }
        if !cards.is_empty() {
            // A provider may serve the standard tier instead, and an Anthropic workspace may keep to the US.
            let mut others = Vec::from_iter(tier.map(|_| None));
            if route.endpoint == Endpoint::Messages {
                others.extend([tier, None].map(|speed| join_tiers(speed.into_iter().chain(["us"]))));
            }
            cards.extend(others.iter().filter_map(|tier| prices.card(&provider.name, &model, tier.as_deref())));
        }
        let is_openai =
            provider.server == Server::Official && matches!(route.endpoint, Endpoint::Chat | Endpoint::Responses);
        if is_openai && is_capped && caps.cost && tier.is_none() {
            // Or else the project's own setting decides, which may be dearer.
            body["service_tier"] = "default".into();
        }

        let bound = match survey.bound {
            Some(bound) if !is_capped => Some(bound),
            Some(bound) => Some(bound.min(prices.stated_max_output(&provider.name, &model).unwrap_or(bound))),
            None => prices.max_output(&provider.name, &model),
        };
        let text_input = bytes + survey.hidden_input + TEMPLATE_TOKENS;
        Ok(Self { route, body, survey, model, is_capped, text_input, bound, extras, cards, prices })
    }

    /// Whether to count before the first quote: holding a whole context window would keep others waiting.
    pub(crate) fn needs_count(&self) -> bool {
        self.is_capped && matches!(self.survey.input, Input::Countable(_))
    }

    /// `counted` is the most that the input can be, if [`Self::needs_count`] and a count could be had.
    pub(crate) fn first_quote(&self, counted: Option<u64>, headers: &HeaderMap) -> Result<Quote, String> {
        Ok(match (self.survey.input, counted) {
            _ if !self.is_capped => self.quote(self.text_input, false),
            (Input::Text, _) => self.quote(self.text_input, self.route.provider.can_count()),
            (Input::Countable(_), Some(counted)) => self.quote(counted, false),
            _ => self.quote(self.context_window()?.max(window_asked_for(headers)), false),
        })
    }

    /// For text whose bytes did not fit.
    pub(crate) fn second_quote(&self, counted: Option<u64>) -> Quote {
        self.quote(counted.unwrap_or(u64::MAX).min(self.text_input), false)
    }

    /// The most that the input can be when it is not all text and has not been counted.
    fn context_window(&self) -> Result<u64, String> {
        let (provider, model) = (&self.route.provider.name, &self.model);
        self.prices.context_window(provider, model).ok_or_else(|| {
            let what = match self.survey.input {
                Input::Countable(what) | Input::Uncountable(what) => what,
                Input::Text => "text",
            };
            format!(
                "it has {what}, whose tokens the host could not count. To hold the model's whole context window \
                 for it, set `context_window` under {} in the host's settings",
                price_table(provider, model, None)
            )
        })
    }

    /// The worst case, if the request's own input is at most `input`.
    fn quote(&self, input: u64, input_is_loose: bool) -> Quote {
        if self.route.is_count {
            let rates = Some(Rates::default());
            return Quote {
                input: 0,
                input_is_loose: false,
                bound: 0,
                min_bound: 0,
                choices: 1,
                extra_output: 0,
                rates,
            };
        }
        let Survey { choices, may_write_1h, .. } = self.survey;
        let input = input.saturating_add(self.extras.input);
        let rates = self.cards.iter().fold(Rates::default(), |rates, card| card.raise(rates, input, may_write_1h));
        let bound = self.bound.unwrap_or(DEFAULT_BOUND);
        Quote {
            input,
            input_is_loose,
            bound,
            min_bound: if self.is_capped { self.survey.min_bound.min(bound) } else { bound },
            choices,
            extra_output: self.survey.extra_output.saturating_mul(choices).saturating_add(self.extras.output),
            rates: (!self.cards.is_empty())
                .then(|| Rates { flat: rates.flat.saturating_add(self.extras.price), ..rates }),
        }
    }

    /// The body to send with the `bound` that was granted, and how to charge for its reply.
    pub(crate) fn finish(self, bound: u64) -> (Vec<u8>, Terms) {
        let Self { route, mut body, survey, .. } = self;
        if self.is_capped {
            route.endpoint.set_bound(&mut body, bound, &survey, &route.provider);
        }
        let terms = Terms {
            hides_usage: route.endpoint == Endpoint::Chat && force_usage(&mut body),
            bound: if self.is_capped { Some(bound) } else { survey.bound },
            bound_is_default: self.is_capped && self.bound.is_none() && bound == DEFAULT_BOUND,
            surcharge: self.extras.price,
            model: self.model,
            prices: self.prices,
            route,
            survey,
        };
        (body.to_string().into_bytes(), terms)
    }
}

/// One of Anthropic's betas widens the context window beyond the listed one.
fn window_asked_for(headers: &HeaderMap) -> u64 {
    let mut betas = headers.get_all("anthropic-beta").iter();
    if betas.any(|betas| memchr::memmem::find(betas.as_bytes(), b"context-1m").is_some()) { 1_000_000 } else { 0 }
}

/// What is stored under the host's key is closed whatever the budget. The rest only needs a bound.
fn sum_extras(route: &Route, survey: &Survey, is_capped: bool) -> Result<ExtraSettings, String> {
    let mut sum = ExtraSettings::default();
    for name in survey.stored.union(&survey.unbounded) {
        let is_stored = survey.stored.contains(name);
        match route.provider.extras.get(name) {
            Some(extra) => {
                sum.price = sum.price.saturating_add(extra.price);
                sum.input = sum.input.saturating_add(extra.input);
                sum.output = sum.output.saturating_add(extra.output);
            }
            None if is_stored || is_capped => {
                let cause =
                    if is_stored { "opens what is stored under the host's key" } else { "has no bound on its cost" };
                return Err(format!(
                    "it uses `{name}`, which {cause}. To allow it, write `\"{name}\" = {{ price = DOLLARS }}` under \
                     [providers.{}.extras] in the host's settings",
                    route.provider.name
                ));
            }
            None => {}
        }
    }
    Ok(ExtraSettings { price: if route.is_count { Money::ZERO } else { sum.price }, ..sum })
}

fn unpriced(provider: &str, model: &str, tier: Option<&str>) -> String {
    let at_tier = tier.map(|tier| format!(" at the tier `{tier}`")).unwrap_or_default();
    format!(
        "the model `{model}` has no price{at_tier}, and a `cost` limit needs one. Set `input` and `output`, in dollars \
         for a million tokens, under {} in the host's settings",
        price_table(provider, model, tier)
    )
}

pub(crate) fn price_table(provider: &str, model: &str, tier: Option<&str>) -> String {
    let key = format!("{provider}/{}", if model.is_empty() { "*" } else { model });
    format!("[prices.{key:?}{}]", tier.map(|tier| format!(".tiers.{tier:?}")).unwrap_or_default())
}
