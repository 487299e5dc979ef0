//! What a request is charged, by how its reply ended. No I/O.

use std::sync::Arc;

use http::StatusCode;
use stipend_budget::Money;

use crate::{
    Server, Spent,
    dialect::{Counts, Reading, Survey},
    prices::PriceBook,
    quote::{DEFAULT_BOUND, price_table},
    route::Route,
};

/// What must be remembered of a request to charge for its reply.
pub(crate) struct Terms {
    pub(crate) route: Route,
    pub(crate) model: String,
    pub(crate) survey: Survey,
    /// The bound that was sent, if any.
    pub(crate) bound: Option<u64>,
    /// It is neither the guest's, nor the model's, nor the budget's.
    pub(crate) bound_is_default: bool,
    /// The host asked for the stream's chunk of usage, and the guest did not.
    pub(crate) hides_usage: bool,
    pub(crate) surcharge: Money,
    pub(crate) prices: Arc<PriceBook>,
}

/// How far an exchange came.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    NeverSent,
    /// With the status, if that had come.
    CutOff(Option<StatusCode>),
    Whole(StatusCode),
}

impl Terms {
    pub(crate) fn spent(&self, ending: Ending, reading: &Reading) -> Spent {
        // After one of these timeouts, the model may well have gone on.
        let is_turned_away = |status: StatusCode| !status.is_success() && !matches!(status.as_u16(), 408 | 504 | 524);
        let is_undercounted =
            self.survey.choices > 1 && (reading.counts_one_choice || self.route.provider.server == Server::LlamaCpp);
        match (ending, reading.counts()) {
            _ if self.route.is_count => Spent::Free,
            (Ending::NeverSent, _) => Spent::Free,
            (Ending::Whole(_), Some(_)) if is_undercounted => Spent::CutOff,
            (Ending::Whole(_), Some(counts)) => Spent::Counted(counts.tokens, self.cost(counts, reading)),
            (Ending::Whole(status) | Ending::CutOff(Some(status)), _) if is_turned_away(status) => Spent::Free,
            (Ending::Whole(status), None) if status.is_success() => Spent::NoUsage,
            _ => Spent::CutOff,
        }
    }

    fn cost(&self, counts: Counts, reading: &Reading) -> Option<Money> {
        let tier = reading.tier.as_ref().unwrap_or(&self.survey.tier);
        let card = self.prices.card(&self.route.provider.name, &self.model, tier.as_deref());
        let listed = card.map(|card| card.cost(counts.tokens, counts.written_1h).saturating_add(self.surcharge));
        // OpenRouter's price depends on who served the request, and may be above the listed one.
        listed.max(counts.billed.filter(|_| self.route.provider.server == Server::OpenRouter))
    }

    /// llama.cpp calls a response complete though it was cut short, so the count is checked too.
    pub(crate) fn hit_bound(&self, reading: &Reading) -> bool {
        let all = self.bound.filter(|bound| *bound > 0).map(|bound| bound.saturating_mul(self.survey.choices));
        reading.truncated || all.zip(reading.counts()).is_some_and(|(all, counts)| counts.tokens.output >= all)
    }

    /// For a reply that used up a bound which nobody chose.
    pub(crate) fn default_bound_message(&self) -> String {
        let (provider, model) = (&self.route.provider.name, &self.model);
        format!(
            "a reply from `{provider}` was cut short at {DEFAULT_BOUND} tokens, the bound for a request that has none \
             when the model's ceiling is not known. Give the request a bound, or set `max_output` under {} in the \
             host's settings",
            price_table(provider, model, None)
        )
    }
}
