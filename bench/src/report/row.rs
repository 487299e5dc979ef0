//! A figure with its floor, its peers and its targets.

use serde::Deserialize;

/// How far above exact proportion a figure may be and still count as in proportion.
pub(crate) const IN_PROPORTION: Target = Target::Ratio(1.2);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Seconds,
    Bytes,
    PerSecond,
    Count,
    /// Of a whole, which is 1.
    Share,
}

impl Unit {
    pub(super) fn show(self, amount: f64) -> String {
        let (scale, suffix) = match self {
            Self::Seconds if amount < 1e-6 => (1e-9, " ns"),
            Self::Seconds if amount < 1e-3 => (1e-6, " µs"),
            Self::Seconds if amount < 1.0 => (1e-3, " ms"),
            Self::Seconds => (1.0, " s"),
            Self::Bytes if amount < 1e6 => (1e3, " kB"),
            Self::Bytes => (1e6, " MB"),
            Self::PerSecond => (1.0, "/s"),
            Self::Count => (1.0, ""),
            Self::Share => return format!("{:.1}%", 100.0 * amount),
        };
        format!("{}{suffix}", rounded(amount / scale))
    }
}

/// To three significant digits, or to a whole number if that has more.
pub(super) fn rounded(number: f64) -> f64 {
    let scale = 10f64.powf((2.0 - number.abs().log10().floor()).clamp(0.0, 3.0));
    (number * scale).round() / scale
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
    Between(f64, f64),
    /// At most so many times the floor.
    Ratio(f64),
    /// At least so many times the floor.
    Gain(f64),
    /// At most so much above the floor.
    Adds(f64),
}

/// Another product's figure for the same work, as its driver prints it.
#[derive(Clone, Deserialize)]
pub(crate) struct Peer {
    pub(crate) name: String,
    pub(crate) figure: f64,
    /// It promises less than stipend does, so it is shown but held to no target.
    #[serde(default)]
    pub(crate) aside: bool,
}

pub(crate) struct Row {
    pub(super) measure: String,
    pub(super) unit: Unit,
    pub(super) figure: f64,
    pub(super) floor: Option<f64>,
    target: Option<Target>,
    pub(super) peers: Vec<Peer>,
    least_lead: Option<f64>,
}

impl Row {
    pub(crate) fn new(measure: impl Into<String>, unit: Unit, figure: f64) -> Self {
        Self { measure: measure.into(), unit, figure, floor: None, target: None, peers: Vec::new(), least_lead: None }
    }

    pub(crate) fn time(measure: impl Into<String>, seconds: f64) -> Self {
        Self::new(measure, Unit::Seconds, seconds)
    }

    pub(crate) fn floor(self, floor: f64) -> Self {
        Self { floor: Some(floor), ..self }
    }

    pub(crate) fn target(self, target: impl Into<Option<Target>>) -> Self {
        Self { target: target.into(), ..self }
    }

    /// Sets it beside `peers`, each of which it should beat `times` over.
    pub(crate) fn beside(self, peers: Vec<Peer>, times: impl Into<Option<f64>>) -> Self {
        Self { peers, least_lead: times.into(), ..self }
    }

    /// How many times better than `peer` the figure is. Below 1, the peer wins.
    pub(super) fn lead(&self, peer: &Peer) -> Option<f64> {
        match self.unit {
            Unit::Seconds | Unit::Bytes => Some(peer.figure / self.figure),
            Unit::PerSecond => Some(self.figure / peer.figure),
            Unit::Count | Unit::Share => None,
        }
    }

    pub(super) fn least_lead(&self, peer: &Peer) -> Option<f64> {
        self.least_lead.filter(|_| !peer.aside)
    }

    pub(super) fn leads(&self, peer: &Peer) -> Option<bool> {
        Some(self.lead(peer)? >= self.least_lead(peer)?)
    }

    pub(super) fn ratio(&self) -> Option<f64> {
        Some(self.figure / self.floor?)
    }

    pub(super) fn is_met(&self) -> Option<bool> {
        Some(match self.target? {
            Target::AtMost(most) => self.figure <= most,
            Target::AtLeast(least) => self.figure >= least,
            Target::Between(least, most) => (least..=most).contains(&self.figure),
            Target::Gain(least) => self.ratio()? >= least,
            Target::Ratio(most) => self.ratio()? <= most,
            Target::Adds(most) => self.figure - self.floor? <= most,
        })
    }

    pub(super) fn shown_target(&self) -> Option<String> {
        Some(match self.target? {
            Target::AtMost(most) => format!("≤ {}", self.unit.show(most)),
            Target::AtLeast(least) => format!("≥ {}", self.unit.show(least)),
            Target::Between(least, most) => {
                format!("{} to {}", self.unit.show(least), self.unit.show(most))
            }
            Target::Gain(least) => format!("≥ {least}×"),
            Target::Ratio(most) => format!("≤ {most}×"),
            Target::Adds(most) => format!("≤ floor + {}", self.unit.show(most)),
        })
    }
}
