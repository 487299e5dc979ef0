//! An SVG of how stipend compares with each peer.

use std::fmt::Write;

use anyhow::{Result, ensure};

use super::row::{Peer, Row, rounded};

const WIDTH: f64 = 880.0;
/// Where the plot begins and ends. Names are to its left, and the longest bar's label to its right.
const PLOT: (f64, f64) = (400.0, 800.0);
const LINE: f64 = 22.0;
const TOP: f64 = 64.0;

/// An image cannot know its page's colour, so it brings its own background for each scheme.
const STYLE: &str = "\
svg{font:13px system-ui,sans-serif;--page:#fff;--ink:#1f2328;--dim:#59636e;--grid:#d1d9e0;--ahead:#0969da;--behind:#bc4c00}\
@media(prefers-color-scheme:dark){\
svg{--page:#0d1117;--ink:#f0f6fc;--dim:#9198a1;--grid:#3d444d;--ahead:#4493f8;--behind:#f0883e}}\
text{fill:var(--ink)}.dim{fill:var(--dim)}.head{font-weight:600}.page{fill:var(--page)}line{stroke:var(--grid)}\
.ahead{fill:var(--ahead)}.behind{fill:var(--behind)}.aside{opacity:.45}";

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('`', "")
}

fn text(x: f64, y: f64, anchor: &str, class: &str, words: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y}\" text-anchor=\"{anchor}\" class=\"{class}\">{}</text>\n", escaped(words))
}

fn leads(row: &Row) -> impl Iterator<Item = (&Peer, f64)> {
    row.peers.iter().filter_map(|peer| Some((peer, row.lead(peer).filter(|lead| lead.is_normal() && *lead > 0.0)?)))
}

/// One bar for each peer of each row, from 1× to stipend's lead, on a logarithmic axis.
pub(crate) fn chart(rows: &[Row], machine: &str) -> Result<String> {
    let rows: Vec<&Row> = rows.iter().filter(|row| leads(row).next().is_some()).collect();
    ensure!(!rows.is_empty(), "there is nothing to chart: none of these groups has a peer");
    let powers = || rows.iter().flat_map(|row| leads(row)).map(|(_, lead)| lead.log10());
    let (lowest, highest) = (powers().fold(0.0, f64::min).floor(), powers().fold(1.0, f64::max).ceil());
    let x = |power: f64| PLOT.0 + (PLOT.1 - PLOT.0) * (power - lowest) / (highest - lowest);

    let (mut bars, mut y) = (String::new(), TOP);
    for row in &rows {
        y += 1.3 * LINE;
        bars += &text(16.0, y, "start", "head", &format!("{}: {}", row.measure, row.unit.show(row.figure)));
        for (peer, lead) in leads(row) {
            y += LINE;
            let (left, right) = (x(lead.log10().min(0.0)), x(lead.log10().max(0.0)));
            let (side, kind) = (if lead < 1.0 { "behind" } else { "ahead" }, if peer.aside { " aside" } else { "" });
            bars += &text(28.0, y, "start", "dim", &format!("{}: {}", peer.name, row.unit.show(peer.figure)));
            let (top, width) = (y - 12.0, (right - left).max(1.0));
            writeln!(
                bars,
                r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="15" class="{side}{kind}"/>"#
            )?;
            bars += &text(right + 6.0, y, "start", "", &format!("{}×", rounded(lead)));
        }
    }

    let (bottom, height) = (y + 12.0, (y + 60.0).ceil());
    let title = "How many times faster stipend is than each peer";
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" width=\"{WIDTH}\" height=\"{height}\">\n\
         <title>{title}</title>\n<style>{STYLE}</style>\n<rect width=\"100%\" height=\"100%\" rx=\"6\" class=\"page\"/>\n"
    );
    svg += &text(16.0, 28.0, "start", "head", &format!("{title}, on a logarithmic scale"));
    for power in lowest as i32..=highest as i32 {
        let at = x(power.into());
        writeln!(svg, r#"<line x1="{at:.1}" x2="{at:.1}" y1="{TOP}" y2="{bottom:.1}"/>"#)?;
        svg += &text(at, TOP - 6.0, "middle", "dim", &format!("{}×", rounded(10f64.powi(power))));
    }
    svg += &bars;
    svg += &text(
        16.0,
        height - 28.0,
        "start",
        "dim",
        "A pale bar is a peer in a mode that promises less. Below 1×, the peer wins.",
    );
    Ok(svg + &text(16.0, height - 10.0, "start", "dim", machine) + "</svg>\n")
}
