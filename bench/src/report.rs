//! Figures, their targets, and the table of them.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

/// How far above exact proportion a figure may be and still count as in proportion.
pub(crate) const IN_PROPORTION: Target = Target::Ratio(1.2);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Unit {
    Seconds,
    Bytes,
    PerSecond,
    Count,
}

impl Unit {
    fn show(self, amount: f64) -> String {
        let (scale, suffix) = match self {
            Self::Seconds if amount < 1e-6 => (1e-9, " ns"),
            Self::Seconds if amount < 1e-3 => (1e-6, " µs"),
            Self::Seconds if amount < 1.0 => (1e-3, " ms"),
            Self::Seconds => (1.0, " s"),
            Self::Bytes if amount < 1e6 => (1e3, " kB"),
            Self::Bytes => (1e6, " MB"),
            Self::PerSecond => (1.0, "/s"),
            Self::Count => (1.0, ""),
        };
        format!("{}{suffix}", rounded(amount / scale))
    }
}

/// To three significant digits, or to a whole number if that has more.
fn rounded(number: f64) -> f64 {
    let scale = 10f64.powf((2.0 - number.log10().floor()).clamp(0.0, 3.0));
    (number * scale).round() / scale
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// At most so many times the floor.
    Ratio(f64),
    /// At most so much above the floor.
    Adds(f64),
}

pub(crate) struct Row {
    measure: String,
    unit: Unit,
    figure: f64,
    floor: Option<f64>,
    target: Option<Target>,
}

impl Row {
    pub(crate) fn new(measure: impl Into<String>, unit: Unit, figure: f64) -> Self {
        Self { measure: measure.into(), unit, figure, floor: None, target: None }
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

    fn ratio(&self) -> Option<f64> {
        Some(self.figure / self.floor?)
    }

    fn is_met(&self) -> Option<bool> {
        Some(match self.target? {
            Target::AtMost(most) => self.figure <= most,
            Target::AtLeast(least) => self.figure >= least,
            Target::Ratio(most) => self.ratio()? <= most,
            Target::Adds(most) => self.figure - self.floor? <= most,
        })
    }

    fn shown_target(&self) -> Option<String> {
        Some(match self.target? {
            Target::AtMost(most) => format!("≤ {}", self.unit.show(most)),
            Target::AtLeast(least) => format!("≥ {}", self.unit.show(least)),
            Target::Ratio(most) => format!("≤ {most}×"),
            Target::Adds(most) => format!("≤ floor + {}", self.unit.show(most)),
        })
    }
}

/// A count with commas between its thousands.
pub(crate) fn many(count: usize) -> String {
    stipend::Dimension::Attempts.show(count as u128)
}

pub(crate) fn machine() -> Result<String> {
    let field = |file: &str, name: &str| -> Result<String> {
        let text = fs::read_to_string(file)?;
        let value = text.lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim()));
        Ok(value.unwrap_or(std::env::consts::ARCH).to_owned())
    };
    let memory_kib: f64 = field("/proc/meminfo", "MemTotal")?.trim_end_matches(" kB").parse()?;
    Ok(format!(
        "{}, {} cores, {:.0} GiB, Linux {}",
        field("/proc/cpuinfo", "model name")?,
        std::thread::available_parallelism()?,
        memory_kib / f64::from(1 << 20),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim()
    ))
}

pub(crate) fn markdown(rows: &[Row], machine: &str, is_judged: bool) -> String {
    let mut table = "| Measure | Figure | Floor | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|\n".to_owned();
    for row in rows {
        let cells = [
            Some(row.measure.clone()),
            Some(row.unit.show(row.figure)),
            row.floor.map(|floor| row.unit.show(floor)),
            row.ratio().map(|ratio| format!("{ratio:.2}×")),
            row.shown_target(),
            row.is_met().filter(|_| is_judged).map(|is_met| if is_met { "met" } else { "**missed**" }.to_owned()),
        ];
        table += &format!("| {} |\n", cells.map(Option::unwrap_or_default).join(" | "));
    }
    let caveat = if is_judged { "" } else { " This is a smoke run or a debug build, so its figures mean nothing." };
    format!("{table}\nMachine: {machine}.{caveat}")
}

pub(crate) fn json(rows: &[Row], machine: &str, is_judged: bool) -> String {
    let row = |row: &Row| {
        json!({
            "measure": row.measure,
            "unit": format!("{:?}", row.unit).to_lowercase(),
            "figure": row.figure,
            "floor": row.floor,
            "ratio": row.ratio(),
            "target": row.shown_target(),
            "met": row.is_met().filter(|_| is_judged),
        })
    };
    json!({ "machine": machine, "rows": rows.iter().map(row).collect::<Value>() }).to_string()
}
