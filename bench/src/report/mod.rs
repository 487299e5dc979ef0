//! The figures as tables, as JSON and as a chart.

mod chart;
mod row;

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};

pub(crate) use self::{
    chart::chart,
    row::{IN_PROPORTION, Peer, Row, Target, Unit},
};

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
    let line = |cells: &[Option<String>]| {
        format!(
            "| {} |\n",
            cells.iter().map(|cell| cell.as_deref().unwrap_or_default()).collect::<Vec<_>>().join(" | ")
        )
    };
    let verdict = |is_met: Option<bool>| {
        is_met.filter(|_| is_judged).map(|is_met| if is_met { "met" } else { "**missed**" }.to_owned())
    };
    let mut tables = "| Measure | Figure | Floor | Ratio | Target | Met |\n|---|--:|--:|--:|---|---|\n".to_owned();
    for row in rows {
        tables += &line(&[
            Some(row.measure.clone()),
            Some(row.unit.show(row.figure)),
            row.floor.map(|floor| row.unit.show(floor)),
            row.ratio().map(|ratio| format!("{ratio:.2}×")),
            row.shown_target(),
            verdict(row.is_met()),
        ]);
    }
    if rows.iter().any(|row| !row.peers.is_empty()) {
        tables += "\n| Measure | stipend | Peer | Its figure | Times better | Target | Met |\n";
        tables += "|---|--:|---|--:|--:|---|---|\n";
    }
    for row in rows {
        for (at, peer) in row.peers.iter().enumerate() {
            tables += &line(&[
                (at == 0).then(|| row.measure.clone()),
                (at == 0).then(|| row.unit.show(row.figure)),
                Some(peer.name.clone()),
                Some(row.unit.show(peer.figure)),
                row.lead(peer).map(|lead| format!("{}×", row::rounded(lead))),
                row.least_lead(peer).map(|least| format!("≥ {least}×")),
                verdict(row.leads(peer)),
            ]);
        }
    }
    let caveat = if is_judged { "" } else { " This is a smoke run or a debug build, so its figures mean nothing." };
    format!("{tables}\nMachine: {machine}.{caveat}")
}

pub(crate) fn json(rows: &[Row], machine: &str, is_judged: bool) -> String {
    let row = |row: &Row| {
        let peer = |peer: &Peer| {
            json!({
                "name": peer.name,
                "figure": peer.figure,
                "times_better": row.lead(peer),
                "target": row.least_lead(peer),
                "met": row.leads(peer).filter(|_| is_judged),
            })
        };
        json!({
            "measure": row.measure,
            "unit": format!("{:?}", row.unit).to_lowercase(),
            "figure": row.figure,
            "floor": row.floor,
            "ratio": row.ratio(),
            "target": row.shown_target(),
            "met": row.is_met().filter(|_| is_judged),
            "peers": row.peers.iter().map(peer).collect::<Value>(),
        })
    };
    json!({ "machine": machine, "rows": rows.iter().map(row).collect::<Value>() }).to_string()
}
