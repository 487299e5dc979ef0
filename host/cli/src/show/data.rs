//! JSON and CSV on stdout.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;
use stipend::printable;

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

pub(crate) enum Cell {
    Text(String),
    Number(String),
}

impl Cell {
    /// Text that a spreadsheet would run as a formula gets a `'` before it.
    fn written(self, is_terminal: bool) -> String {
        match self {
            Self::Number(digits) => digits,
            Self::Text(text) => {
                let is_formula = text.starts_with(['\t', '\r', '\n'])
                    || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
                let text = if is_formula { format!("'{text}") } else { text };
                if is_terminal { printable(&text).into_owned() } else { text }
            }
        }
    }
}

pub(crate) fn csv<'a>(
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<Cell>>,
) -> Result<()> {
    let (is_terminal, mut writer) = (io::stdout().is_terminal(), csv::Writer::from_writer(io::stdout().lock()));
    for row in [headings.into_iter().map(|heading| Cell::Text(heading.to_owned())).collect()].into_iter().chain(rows) {
        let written = writer.write_record(row.into_iter().map(|cell| cell.written(is_terminal)));
        written.map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    Ok(writer.flush()?)
}
