//! What a short run costs from the command line.

use anyhow::{Result, ensure};
use stipend_tests::{Project, root};

use crate::{
    process,
    report::{Row, Target, Unit},
    rig::{Rig, Samples},
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let project = Project::on_sqlite();
    project.add_guest("meter");
    project.write("workflow.toml", std::fs::read(root().join("examples/meter/workflow.toml"))?);
    let [floor_seconds, floor_bytes, seconds, bytes] = Samples::take(rig.size(31, 1), || {
        let floor = process::measure(&project.command(&["--version"]), 0)?;
        let run = process::measure(&project.command(&["run", ".", "--json"]), 0)?;
        ensure!(run.json()?["usage"]["tokens"]["output"] == 5);
        Ok([floor.seconds, floor.peak_bytes, run.seconds, run.peak_bytes])
    })?
    .map(|samples| samples.median());
    let name = "A warm `stipend run` of `meter`";
    Ok(vec![
        Row::time(name, seconds).floor(floor_seconds).target(Target::AtMost(30e-3)),
        Row::new(format!("{name}, peak memory"), Unit::Bytes, bytes).floor(floor_bytes).target(Target::AtMost(50e6)),
    ])
}
