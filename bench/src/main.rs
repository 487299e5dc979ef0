//! Benchmarks of stipend beside its floors. `docs/performance.md` describes the method.

mod bare;
mod fsyncs;
mod groups;
mod process;
mod report;
mod rig;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};

use crate::{groups::Group, rig::Rig};

const USAGE: &str = "usage: cargo xtask bench [FILTER] [--json] [--smoke]";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let Some((process::WATCH, command)) = arguments.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        return process::watch(command);
    }
    let (mut filter, mut json, mut smoke) = (None, false, false);
    for argument in &arguments {
        match argument.as_str() {
            "--json" => json = true,
            "--smoke" => smoke = true,
            name if filter.is_none() && !name.starts_with('-') => filter = Some(name),
            _ => bail!(USAGE),
        }
    }
    let groups: Vec<Group> = groups::all().filter(|group| group.is_chosen(filter)).collect();
    let names = || groups::all().map(|group| group.name).collect::<Vec<_>>().join(", ");
    ensure!(!groups.is_empty(), "no group's name starts like that: the groups are {}", names());

    // A thousand open streams take two descriptors each, since the mock is in this process too.
    let limit = getrlimit(Nofile);
    setrlimit(Nofile, Rlimit { current: limit.maximum, ..limit })?;

    let (rig, mut rows) = (Rig::new(smoke)?, Vec::new());
    for Group { name, measure, .. } in groups {
        let began = Instant::now();
        rows.extend(measure(&rig).with_context(|| format!("the group `{name}` failed"))?);
        eprintln!("{name}: {:.1?}", began.elapsed());
    }
    // Tiny sizes and unoptimised code say nothing about a target.
    let is_judged = !smoke && !cfg!(debug_assertions);
    let print = if json { report::json } else { report::markdown };
    println!("{}", print(&rows, &report::machine()?, is_judged));
    Ok(())
}
