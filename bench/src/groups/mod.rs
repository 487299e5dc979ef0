//! The benchmarks, in the order of the table.

mod attempts;
mod batches;
mod cancel;
mod durable;
mod languages;
mod ledger;
mod metering;
mod shapes;

use anyhow::Result;

use crate::{report::Row, rig::Rig};

type Measure = Box<dyn Fn(&Rig) -> Result<Vec<Row>>>;

pub(crate) struct Group {
    pub(crate) name: String,
    pub(crate) measure: Measure,
    runs_by_default: bool,
}

impl Group {
    pub(crate) fn is_chosen(&self, filter: Option<&str>) -> bool {
        filter.map_or(self.runs_by_default, |filter| self.name.starts_with(filter))
    }
}

pub(crate) fn all() -> impl Iterator<Item = Group> {
    let usual: [(&str, Measure); 7] = [
        ("attempts", Box::new(attempts::measure)),
        ("cancel", Box::new(cancel::measure)),
        ("durable", Box::new(durable::measure)),
        ("ledger", Box::new(ledger::measure)),
        ("metering", Box::new(metering::measure)),
        ("batches", Box::new(batches::measure)),
        ("shapes", Box::new(shapes::measure)),
    ];
    let languages = languages::ALL.map(|language| Group {
        name: format!("languages/{language}"),
        measure: Box::new(move |rig| languages::measure(rig, language)),
        runs_by_default: false,
    });
    usual
        .into_iter()
        .map(|(name, measure)| Group { name: name.into(), measure, runs_by_default: true })
        .chain(languages)
}
