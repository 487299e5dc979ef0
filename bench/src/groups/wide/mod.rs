//! Every feature through the library, the command line and the server, at a usual size and at ten times that.

mod cases;
mod interfaces;
mod stage;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub(super) use self::cases::all;
use self::{
    interfaces::Interface,
    stage::{Stage, Step},
};
use crate::{
    report::{IN_PROPORTION, Row, Unit, many},
    rig::{Rig, Samples},
};

/// A case is repeated up to so many times, while it has taken less than so many seconds.
const REPEATS: (usize, f64) = (5, 1.0);

type Steps = Box<dyn Fn(&Stage<'_>, usize) -> Vec<Step>>;
type Fill = Box<dyn Fn(&Stage<'_>, usize) -> Result<()>>;

/// Work of any size. It knows nothing of the interface that does it.
pub(super) struct Case {
    /// With `{}` for the size.
    name: String,
    usual: usize,
    steps: Steps,
    fill: Fill,
    cache: Option<PathBuf>,
    shows_memory: bool,
}

impl Case {
    pub(super) fn new(name: &str, usual: usize, steps: impl Fn(&Stage<'_>, usize) -> Vec<Step> + 'static) -> Self {
        let (steps, fill) = (Box::new(steps), Box::new(|_: &Stage<'_>, _| Ok(())));
        Self { name: name.to_owned(), usual, steps, fill, cache: None, shows_memory: false }
    }

    /// `fill` prepares the folder or the ledger, once for each size and off the clock.
    pub(super) fn after(self, fill: impl Fn(&Stage<'_>, usize) -> Result<()> + 'static) -> Self {
        Self { fill: Box::new(fill), ..self }
    }

    /// Keeps compiled code apart from the shared cache. A relative folder is the stage's own.
    pub(super) fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    fn with_memory(self) -> Self {
        Self { shows_memory: true, ..self }
    }
}

/// The medians of one timed step through one interface.
struct Timing {
    step: Step,
    interface: &'static str,
    seconds: f64,
    peak_bytes: Option<f64>,
}

pub(super) fn measure(rig: &Rig, case: &Case) -> Result<Vec<Row>> {
    let usual = rig.size(case.usual, 2);
    let (small, large) = (time(rig, case, usual)?, time(rig, case, 10 * usual)?);
    let mut rows = Vec::new();
    for (small, large) in small.into_iter().zip(large) {
        let name = format!("{}{}, {}", case.name.replace("{}", &many(10 * usual)), large.step.label, large.interface);
        let target = large.step.target.unwrap_or(IN_PROPORTION);
        rows.push(Row::time(&name, large.seconds).floor(10.0 * small.seconds).target(target));
        if let Some((small, large)) = small.peak_bytes.zip(large.peak_bytes).filter(|_| case.shows_memory) {
            let name = format!("{name}, peak memory");
            rows.push(Row::new(name, Unit::Bytes, large).floor(10.0 * small).target(IN_PROPORTION));
        }
    }
    Ok(rows)
}

fn time(rig: &Rig, case: &Case, size: usize) -> Result<Vec<Timing>> {
    let (mut stage, mut timings) = (Stage::new(rig, case.cache.as_deref())?, Vec::new());
    (case.fill)(&stage, size)?;
    for (name, open) in Interface::ALL {
        let (mut interface, mut rounds) = (open(&stage)?, Vec::new());
        let steps = loop {
            stage.round += 1;
            let steps = (case.steps)(&stage, size);
            let taken = steps.iter().map(|step| take(&mut interface, &stage, step));
            rounds.push(taken.collect::<Result<Vec<_>>>().with_context(|| format!("size {size}, {name}"))?);
            let spent: f64 = rounds.iter().flatten().map(|(seconds, _)| seconds).sum();
            if rounds.len() == rig.size(REPEATS.0, 1) || spent > REPEATS.1 {
                break steps;
            }
        };
        for (at, step) in steps.into_iter().enumerate().filter(|(_, step)| step.is_timed) {
            let seconds = rounds.iter().map(|round| round[at].0).collect::<Samples>().median();
            let peaks = rounds.iter().map(|round| round[at].1).collect::<Option<Samples>>();
            timings.push(Timing { step, interface: name, seconds, peak_bytes: peaks.map(|peaks| peaks.median()) });
        }
    }
    Ok(timings)
}

/// Does one step, and checks what it gave. Returns its seconds, and the peak memory if it was a process.
fn take(interface: &mut Interface<'_>, stage: &Stage<'_>, step: &Step) -> Result<(f64, Option<f64>)> {
    let taken = interface.take(stage, &step.act)?;
    for (pointer, expected) in &step.expected {
        let found = taken.value.pointer(pointer).unwrap_or_default();
        let [shown, wanted, errors] = [found, expected, &taken.value["errors"]].map(|value| value.to_string());
        ensure!(found == expected, "`{pointer}` is {shown:.200}, not {wanted:.200}. Errors: {errors:.500}");
    }
    Ok((taken.seconds, taken.peak_bytes))
}
