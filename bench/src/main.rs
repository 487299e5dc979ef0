//! Benchmarks of stipend beside its floors and its peers. `docs/performance.md` describes the method.

mod bare;
mod fsyncs;
mod groups;
mod load;
mod peers;
mod process;
mod report;
mod rig;
mod server;

use std::{
    fs,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};

use crate::{groups::Group, rig::Rig};

/// The binary's, for the library and its floors alike.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: cargo xtask bench [FILTER] [--json] [--chart FILE] [--no-peers] [--smoke]";

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first().map(|(first, rest)| (first.as_str(), rest)) {
        Some((process::WATCH, command)) => return process::watch(command),
        Some((load::ASK, [count])) => return load::ask(count.parse()?),
        _ => {}
    }
    let (mut filter, mut json, mut smoke, mut chart, mut peers) = (None, false, false, None, None);
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--json" => json = true,
            "--smoke" => smoke = true,
            "--chart" => chart = Some(arguments.next().context(USAGE)?),
            // `cargo xtask bench` installs the peers, and names their folder unless it has `--no-peers`.
            "--peers" => peers = Some(PathBuf::from(arguments.next().context(USAGE)?).canonicalize()?),
            name if filter.is_none() && !name.starts_with('-') => filter = Some(name),
            _ => bail!(USAGE),
        }
    }
    let groups: Vec<Group> = groups::all().filter(|group| group.is_chosen(filter)).collect();
    let names = || groups::all().map(|group| group.name).collect::<Vec<_>>().join(", ");
    ensure!(!groups.is_empty(), "no group's name starts like that: the groups are {}", names());
    ensure!(chart.is_none() || peers.is_some(), "the chart is of the peers: leave out `--no-peers` and `--smoke`");

    // A thousand open streams take two descriptors each, since the mock is in this process too.
    let limit = getrlimit(Nofile);
    setrlimit(Nofile, Rlimit { current: limit.maximum, ..limit })?;

    let (rig, mut rows, mut failed) = (Rig::new(smoke, peers)?, Vec::new(), Vec::new());
    for Group { name, measure, .. } in groups {
        let began = Instant::now();
        // The helpers that start servers panic if one fails.
        match catch_unwind(AssertUnwindSafe(|| measure(&rig))).unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(measured) => {
                eprintln!("{name}: {:.1?}", began.elapsed());
                rows.extend(measured);
            }
            // The other groups' minutes are not lost over it.
            Err(error) => {
                eprintln!("{name}: {error:#}");
                failed.push(name);
            }
        }
    }
    // Tiny sizes and unoptimised code say nothing about a target.
    let is_judged = !smoke && !cfg!(debug_assertions);
    let print = if json { report::json } else { report::markdown };
    let machine = report::machine()?;
    println!("{}", print(&rows, &machine, is_judged));
    ensure!(failed.is_empty(), "these groups failed: {}", failed.join(", "));
    if let Some(file) = chart {
        fs::write(file, report::chart(&rows, &machine)?).with_context(|| format!("cannot write `{file}`"))?;
    }
    Ok(())
}
