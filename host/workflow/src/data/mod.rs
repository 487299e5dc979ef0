//! A run's input, from the files that people have.

mod sheet;
mod table;

pub use self::sheet::{Cell, write_csv};

use std::{fs::File, io::Read, path::Path, str::FromStr};

use stipend_budget::near_miss;

use crate::{DefinitionError, Json, JsonError, Source, WrittenJson, text::read_text};

/// The largest input.
const MAX_INPUT_BYTES: u64 = 512 << 20;

/// How an input is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputFormat {
    /// One JSON value.
    Json,
    /// A JSON value on each line, read as a list.
    Jsonl,
    /// A TOML table.
    Toml,
    /// A header and rows, read as a list of objects of strings.
    Csv,
}

impl FromStr for InputFormat {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match &*name.to_ascii_lowercase() {
            "json" => Ok(Self::Json),
            "jsonl" | "ndjson" => Ok(Self::Jsonl),
            "toml" => Ok(Self::Toml),
            "csv" | "tsv" => Ok(Self::Csv),
            _ => Err(near_miss(name, ["json", "jsonl", "toml", "csv"])),
        }
    }
}

/// Reads an input file, in `format` or else the one that its extension names.
pub fn read_input_file(path: &Path, format: Option<InputFormat>) -> Result<Json, DefinitionError> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| DefinitionError::in_file(&name, format!("cannot be read: {error}")))?;
    read_input(&name, file, format.or_else(|| path.extension()?.to_str()?.parse().ok()))
}

/// Reads an input called `name`. With no `format`, its first line decides.
pub fn read_input(name: &str, source: impl Read, format: Option<InputFormat>) -> Result<Json, DefinitionError> {
    let fault = |cause: &dyn std::fmt::Display| DefinitionError::in_file(name, cause);
    let text = read_text(source, MAX_INPUT_BYTES).map_err(|error| fault(&format!("cannot be read: {error}")))?;
    let unknown =
        || fault(&"is not plainly JSON, JSONL, TOML or CSV: correct it, or name its format with --input-format");
    match format.or_else(|| recognise(&text)).ok_or_else(unknown)? {
        InputFormat::Json => Json::parse(&text).map_err(|error| fault(&cause_of(error, ""))),
        InputFormat::Toml => Ok(Source::new(name, text).parse::<WrittenJson>()?.0),
        InputFormat::Csv => table::read(name, &text),
        InputFormat::Jsonl => {
            let lines = text.lines().enumerate().filter(|(_, line)| !line.trim().is_empty());
            let rows = lines.map(|(at, line)| {
                let cause = |error| cause_of(error, ". Each line must be one whole value");
                Json::parse(line).map_err(|error| DefinitionError::in_file(format!("{name}:{}", at + 1), cause(error)))
            });
            Ok(Json::list(rows.collect::<Result<Vec<_>, _>>()?.iter().map(Some)))
        }
    }
}

fn cause_of(error: JsonError, remedy: &str) -> String {
    match error {
        JsonError::Syntax(error) => format!("is not JSON: {error}{remedy}"),
        JsonError::TooDeep => error.to_string(),
    }
}

fn recognise(text: &str) -> Option<InputFormat> {
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    let (Some(first), more) = (lines.next(), lines.next().is_some()) else { return Some(InputFormat::Json) };
    match Json::parse(first) {
        Ok(_) if !more => Some(InputFormat::Json),
        Ok(_) => Some(InputFormat::Jsonl),
        _ if toml::de::DeTable::parse(text).is_ok() => Some(InputFormat::Toml),
        _ if first.starts_with(['{', '[']) => Some(InputFormat::Json),
        // Any text is a table of one column, faulty TOML and YAML too, so only a likely header counts.
        _ if first.starts_with("sep=") => Some(InputFormat::Csv),
        _ if ["# ", "-"].iter().any(|mark| first.starts_with(mark)) || first.contains('=') || first.contains(": ") => {
            None
        }
        _ => (more || first.contains([',', ';', '\t'])).then_some(InputFormat::Csv),
    }
}
