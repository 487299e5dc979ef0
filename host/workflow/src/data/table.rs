//! CSV as spreadsheets save it.

use std::collections::HashSet;

use csv::{ReaderBuilder, StringRecord};
use serde::{Serialize, Serializer};

use crate::{DefinitionError, Json};

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// How many rows decide which separator a file uses.
const SAMPLE: usize = 200;

struct Row {
    line: u64,
    cells: StringRecord,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.trim().is_empty()).count()
    }

    /// Whether a space follows each separator, as people type it and no spreadsheet does.
    fn is_spaced(&self) -> bool {
        self.cells.len() > 1 && self.cells.iter().skip(1).all(|cell| cell.starts_with(' '))
    }

    /// Up to its last cell that holds anything.
    fn width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count()
    }
}

/// The line at fault, and the cause.
type Fault = (u64, String);

/// The rows as a list of objects, keyed by the header. Every cell is a string.
pub(super) fn read(name: &str, text: &str) -> Result<Json, DefinitionError> {
    let at_line = |(line, cause): Fault| DefinitionError::in_file(format!("{name}:{line}"), cause);
    if text.starts_with("```") {
        return Err(at_line((1, "the table is inside a Markdown fence: remove the ``` lines".to_owned())));
    }
    let declared = text.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep=")?.bytes().next());
    let separator = declared.map_or_else(|| separator(text), Ok).map_err(at_line)?;
    let rows: Vec<Row> = rows(text, separator).skip(declared.iter().len()).collect();
    check_quotes(text, separator, &rows).map_err(at_line)?;
    let Some((header, body)) = rows[header_position(&rows).map_err(at_line)?..].split_first() else {
        return Err(at_line((1, "the file is empty: it needs a header row".to_owned())));
    };
    let columns = columns(header, body).map_err(at_line)?;
    let is_spaced = header.is_spaced();
    let objects: Vec<_> = body.iter().map(|row| Object { columns: &columns, row, is_spaced }).collect();
    Json::of(&objects).map_err(|error| at_line((1, error.to_string())))
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader =
        ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes());
    // With any number of fields allowed, text in memory cannot fail to read.
    let rows = reader.into_records().map_while(Result::ok).scan((0, 1), |(counted, line), cells| {
        let position = cells.position().map_or(0, |position| position.byte() as usize);
        let start = text.len() - text[position..].trim_start_matches(['\r', '\n']).len();
        *line += text[*counted..start].matches('\n').count() as u64;
        *counted = start;
        Some(Row { line: *line, cells })
    });
    rows.filter(|row| row.filled() > 0)
}

/// The separator that splits the most rows into as many cells as the first row that it splits at all.
fn separator(text: &str) -> Result<u8, Fault> {
    let score = |separator: u8| {
        let sample: Vec<Row> = rows(text, separator).take(SAMPLE).collect();
        let first = sample.iter().position(|row| row.cells.len() > 1)?;
        let width = sample[first].cells.len();
        let regular = sample[first..].iter().filter(|row| row.cells.len() == width).count();
        // In a single column, a stray separator splits a few rows but not the header.
        (first == 0 || regular * 2 > sample.len()).then_some(((regular, width), separator))
    };
    let mut scores: Vec<_> = SEPARATORS.into_iter().filter_map(score).collect();
    scores.sort_unstable_by(|a, b| b.cmp(a));
    match scores[..] {
        [(best, one), (second, other), ..] if best == second => {
            let [one, other] = [one, other].map(char::from);
            Err((
                1,
                format!(
                    "the separator could be {one:?} or {other:?}: quote the cells, or start the file with `sep={one}`"
                ),
            ))
        }
        [(_, separator), ..] => Ok(separator),
        // One column, and no byte of UTF-8 is 0xFF.
        [] => Ok(0xFF),
    }
}

/// A quote that is never closed would swallow every later row without a word.
fn check_quotes(text: &str, separator: u8, rows: &[Row]) -> Result<(), Fault> {
    let Some(last) = rows.last() else { return Ok(()) };
    let start = last.cells.position().map_or(0, |position| position.byte() as usize);
    match self::rows(&format!("{}\nend", &text[start..]), separator).count() {
        1 => Err((
            last.line,
            "a quote is never closed: add the closing \", and write a quote inside a cell as \"\"".to_owned(),
        )),
        _ => Ok(()),
    }
}

/// Passes over titles: rows of one cell above a wider table.
fn header_position(rows: &[Row]) -> Result<usize, Fault> {
    let position = rows.iter().take(SAMPLE).position(|row| row.width() > 1).unwrap_or(0);
    let Some(title) = position.checked_sub(1).map(|above| &rows[above]) else { return Ok(0) };
    let header = &rows[position];
    // In a single column, sentences with commas in them look like a wider table.
    let is_table = header.width() > 2 && !header.is_spaced();
    if header.line > title.line + 1 || is_table {
        return Ok(position);
    }
    let cause = "this row could be a title or the header: if a title, put an empty line under it; if the header, name \
                 every column and quote the cells that hold a separator";
    Err((title.line, cause.to_owned()))
}

/// The position and name of each column that has one.
fn columns<'a>(header: &'a Row, body: &[Row]) -> Result<Vec<(usize, &'a str)>, Fault> {
    let columns: Vec<_> = header.cells.iter().map(str::trim).enumerate().filter(|(_, name)| !name.is_empty()).collect();
    let mut seen = HashSet::new();
    if let Some((_, name)) = columns.iter().find(|(_, name)| !seen.insert(*name)) {
        return Err((header.line, format!("two columns are called `{name}`: rename one")));
    }
    for row in body {
        let unnamed = |&(at, cell): &(usize, &str)| {
            !cell.trim().is_empty() && header.cells.get(at).is_none_or(|name| name.trim().is_empty())
        };
        if let Some((at, _)) = row.cells.iter().enumerate().find(unnamed) {
            let remedy = "name it there, or quote the cell that holds a separator";
            return Err((
                row.line,
                format!("column {} has no name in the header on line {}: {remedy}", at + 1, header.line),
            ));
        }
    }
    Ok(columns)
}

struct Object<'a> {
    columns: &'a [(usize, &'a str)],
    row: &'a Row,
    is_spaced: bool,
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.columns.iter().map(|&(at, name)| {
            let cell = self.row.cells.get(at).unwrap_or_default();
            (name, cell.strip_prefix(' ').filter(|_| self.is_spaced && at > 0).unwrap_or(cell))
        }))
    }
}
