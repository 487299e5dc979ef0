use anyhow::{Result, bail};
use indexmap::{IndexMap, IndexSet};
use serde_json::value::RawValue;
use stipend::{Json, TaskStatus, files::Cell};

use crate::{context::Context, show};

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16_384;
/// The column of the elements that are not objects.
const VALUE: &str = "value";

#[derive(clap::Args)]
pub(crate) struct Output {
    /// The run's ID
    id: String,
    /// The task's key, or one element of it, like rows[3]
    task: String,
    /// Print a list as one line of JSON for each element
    #[arg(long, group = "format")]
    jsonl: bool,
    /// Print a list as one row for each element, with a column for each key
    #[arg(long, group = "format")]
    csv: bool,
    /// Print one JSON value, which is the default
    #[arg(long, group = "format")]
    json: bool,
}

impl Output {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (id, task) = (context.run_id(&self.id), &self.task);
        let (status, output) = context.backend()?.output(&id, task).await?;
        let Some(output) = output else {
            bail!("task `{task}` is {status}, so it has no output: see `stipend status {id}`")
        };
        if status != TaskStatus::Done {
            show::warning(&format!(
                "task `{task}` is {status}: its unfinished elements are {}",
                if self.csv { "empty rows" } else { "null" }
            ));
        }
        match (self.jsonl, self.csv) {
            (true, _) => show::json_lines(&elements(&output)?),
            (_, true) => table(&elements(&output)?),
            _ => show::json(&output),
        }
    }
}

fn elements(output: &Json) -> Result<Vec<&RawValue>> {
    let text = output.as_str();
    Ok(if text.starts_with('[') { serde_json::from_str(text)? } else { vec![serde_json::from_str(text)?] })
}

fn fields(element: &RawValue) -> IndexMap<String, &RawValue> {
    match element.get() {
        "null" => IndexMap::new(),
        text => serde_json::from_str(text).unwrap_or_else(|_| IndexMap::from([(VALUE.to_owned(), element)])),
    }
}

fn table(elements: &[&RawValue]) -> Result<()> {
    let mut columns = IndexSet::new();
    for element in elements {
        columns.extend(fields(element).into_keys());
        if columns.len() > MAX_COLUMNS {
            bail!("the elements have more than {MAX_COLUMNS} different keys, which no spreadsheet takes: use --jsonl");
        }
    }
    columns.extend(columns.is_empty().then(|| VALUE.to_owned()));
    let cell = |value: Option<&&RawValue>| match value.map_or("null", |value| value.get()) {
        "null" => Cell::Text(String::new()),
        number if number.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => Cell::Number(number.to_owned()),
        other => Cell::Text(serde_json::from_str(other).unwrap_or_else(|_| other.to_owned())),
    };
    let rows = elements.iter().map(|element| {
        let fields = fields(element);
        columns.iter().map(|column| cell(fields.get(column))).collect()
    });
    show::csv([columns.iter().cloned().map(Cell::Text).collect()].into_iter().chain(rows))
}
