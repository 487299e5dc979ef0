//! JSON and CSV on stdout.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;
use stipend::{
    files::{Cell, write_csv},
    printable,
};

pub(crate) fn json(value: &impl Serialize) -> Result<()> {
    json_lines(std::slice::from_ref(value))
}

pub(crate) fn json_lines(values: &[impl Serialize]) -> Result<()> {
    let (is_terminal, mut stdout) =
        (io::stdout().is_terminal(), BufWriter::with_capacity(1 << 16, io::stdout().lock()));
    for value in values {
        if is_terminal {
            // JSON lets through some controls that a terminal obeys. Their escapes mean the same.
            for c in serde_json::to_string(value)?.chars() {
                let is_hidden = printable(c.encode_utf8(&mut [0; 4])).len() > c.len_utf8();
                if is_hidden { write!(stdout, "\\u{:04x}", u32::from(c)) } else { write!(stdout, "{c}") }?;
            }
        } else {
            serde_json::to_writer(&mut stdout, value).map_err(io::Error::from)?;
        }
        stdout.write_all(b"\n")?;
    }
    Ok(stdout.flush()?)
}

pub(crate) fn csv(rows: impl Iterator<Item = Vec<Cell>>) -> Result<()> {
    if !io::stdout().is_terminal() {
        return Ok(write_csv(io::stdout().lock(), rows)?);
    }
    let shown = |cell| if let Cell::Text(text) = &cell { Cell::Text(printable(text).into_owned()) } else { cell };
    Ok(write_csv(io::stdout().lock(), rows.map(|row| row.into_iter().map(shown).collect()))?)
}
