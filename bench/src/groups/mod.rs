//! The benchmarks, in the order of the table.

mod attempts;
mod batches;
mod cancel;
mod cluster;
mod cores;
mod durable;
mod gateway;
mod languages;
mod ledger;
mod metering;
mod serve;
mod startup;
mod wide;

use anyhow::Result;

use crate::{report::Row, rig::Rig};

type Measure = Box<dyn Fn(&Rig) -> Result<Vec<Row>>>;

pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) measure: Measure,
    runs_by_default: bool,
}

impl Group {
    fn new(name: impl Into<String>, measure: impl Fn(&Rig) -> Result<Vec<Row>> + 'static) -> Self {
        Self { name: name.into(), measure: Box::new(measure), runs_by_default: true }
    }

    pub(crate) fn is_chosen(&self, filter: Option<&str>) -> bool {
        filter.map_or(self.runs_by_default, |filter| self.name.starts_with(filter))
    }
}

pub(crate) fn all() -> impl Iterator<Item = Group> {
    let usual = [
        Group::new("attempts", attempts::measure),
        Group::new("cores", cores::measure),
        Group::new("cancel", cancel::measure),
        Group::new("durable/sqlite", durable::sqlite),
        Group::new("durable/postgres", durable::postgres),
        Group::new("startup", startup::measure),
        Group::new("ledger", ledger::measure),
        Group::new("metering", metering::measure),
        Group::new("gateway", gateway::measure),
        Group::new("serve/runs", serve::runs),
        Group::new("serve/sleepers", serve::sleepers),
        Group::new("serve/neighbours", serve::neighbours),
        Group::new("cluster/accounts", cluster::accounts),
        Group::new("cluster/worker", cluster::worker),
        Group::new("batches", batches::measure),
    ];
    let wide = wide::all().map(|(name, case)| Group::new(format!("wide/{name}"), move |rig| wide::measure(rig, &case)));
    let languages = languages::ALL.map(|language| Group {
        runs_by_default: false,
        ..Group::new(format!("languages/{language}"), move |rig| languages::measure(rig, language))
    });
    usual.into_iter().chain(wide).chain(languages)
}
