//! Writing CSV that a spreadsheet only shows.

use std::io;

/// One cell of a sheet.
#[derive(Clone, Debug)]
pub enum Cell {
    /// If a spreadsheet would run it as a formula, it gets a `'` before it.
    Text(String),
    /// Digits, which are written as they are.
    Number(String),
}

impl Cell {
    fn written(self) -> String {
        match self {
            Self::Text(text)
                if text.starts_with(['\t', '\r', '\n'])
                    || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) =>
            {
                format!("'{text}")
            }
            Self::Text(text) | Self::Number(text) => text,
        }
    }
}

/// Writes `rows`, the first of which is the headings.
pub fn write_csv(out: impl io::Write, rows: impl IntoIterator<Item = Vec<Cell>>) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in rows {
        writer.write_record(row.into_iter().map(Cell::written)).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })?;
    }
    writer.flush()
}
