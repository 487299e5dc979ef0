//! TOML files that people write, and errors that point into them.

use std::{fmt, ops::Range, path::Path};

use serde::de::DeserializeOwned;
use stipend_budget::near_miss;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::text::{printable, read_text_file};

/// The largest workflow or settings file.
const MAX_FILE_BYTES: u64 = 128 << 20;
/// How much of a long line is shown on each side of a fault, in characters.
const CONTEXT: usize = 50;

/// The keys and list positions that lead to a value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place(Vec<String>);

impl Place {
    /// The place one step further in.
    #[must_use]
    pub fn join(&self, step: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }

    /// The place of another key in the same table.
    #[must_use]
    pub fn beside(&self, key: &str) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec()).join(key)
    }

    /// An error here.
    pub fn fault(&self, cause: impl fmt::Display) -> DefinitionError {
        DefinitionError(Box::new(Fault {
            place: self.clone(),
            cause: cause.to_string(),
            position: None,
            excerpt: None,
        }))
    }
}

/// What is wrong with a workflow, settings or input, and where.
#[derive(Clone, Debug, thiserror::Error)]
pub struct DefinitionError(Box<Fault>);

#[derive(Clone, Debug)]
struct Fault {
    place: Place,
    cause: String,
    position: Option<String>,
    excerpt: Option<String>,
}

impl DefinitionError {
    /// An error about a whole file, or about a position such as `rows.csv:3`.
    pub fn in_file(position: impl fmt::Display, cause: impl fmt::Display) -> Self {
        let mut error = Place::default().fault(cause);
        error.0.position = Some(position.to_string());
        error
    }
}

impl fmt::Display for DefinitionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { place, cause, position, excerpt } = &*self.0;
        let place = Some(place.0.join(".")).filter(|place| !place.is_empty());
        for prefix in [position, &place].into_iter().flatten() {
            write!(f, "{}: ", printable(prefix))?;
        }
        write!(f, "{}{}", printable(cause), excerpt.as_deref().unwrap_or_default())
    }
}

/// The text of a TOML file.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    /// False if nobody has seen the text, so that its lines mean nothing.
    is_written: bool,
}

impl Source {
    /// TOML `text`, called `name` in errors.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        // Or else a multi-line string would change with the editor that saved it.
        Self { name: name.into(), text: text.into().replace("\r\n", "\n"), is_written: true }
    }

    /// The file that has the keys of a JSON `object`.
    pub fn of_json(object: &serde_json::Value) -> Result<Self, DefinitionError> {
        let text = toml::to_string(object).map_err(|error| {
            Place::default().fault(format_args!(
                "{error}: a workflow holds only what TOML can, so send a null or a very large number in the run's `input`"
            ))
        })?;
        Ok(Self { name: String::new(), text, is_written: false })
    }

    /// Its text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Reads a file.
    pub fn read(path: &Path) -> Result<Self, DefinitionError> {
        let name = path.display().to_string();
        match read_text_file(path, MAX_FILE_BYTES) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) => Err(DefinitionError::in_file(name, format!("cannot be read: {error}"))),
        }
    }

    /// Deserializes it.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, DefinitionError> {
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or_default();
            let place = self.tree().and_then(|tree| place_of(tree.get_ref(), &span)).unwrap_or_default();
            self.point(Place(place.into_iter().rev().collect()).fault(reword(error.message())), span)
        })
    }

    /// Adds this file's name and the offending line to an error that only has a place.
    pub fn locate(&self, error: DefinitionError) -> DefinitionError {
        let (None, Some(tree)) = (&error.0.position, self.tree()) else { return error };
        let mut value = &tree;
        for step in &error.0.place.0 {
            let by_position = step.parse::<usize>().ok().and_then(|position| value.get_ref().get(position));
            let Some(next) = by_position.or_else(|| value.get_ref().get(step.as_str())) else { break };
            value = next;
        }
        self.point(error, value.span())
    }

    fn tree(&self) -> Option<Spanned<DeValue<'_>>> {
        let table = DeTable::parse(&self.text).ok()?;
        Some(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    fn point(&self, mut error: DefinitionError, span: Range<usize>) -> DefinitionError {
        if !self.is_written {
            return error;
        }
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let (line, lead) = (before.split('\n').count(), before.rsplit('\n').next().unwrap_or_default());
        let column = lead.chars().count();
        let lead: String = lead.chars().skip(column.saturating_sub(CONTEXT)).collect();
        let rest: String = after.lines().next().unwrap_or_default().chars().take(2 * CONTEXT).collect();
        let carets = "^".repeat(rest[..rest.floor_char_boundary(span.len())].chars().count().max(1));
        let [lead, rest] = [lead, rest].map(|part| printable(&part).replace('\t', " "));
        let (gutter, indent) = (" ".repeat(line.to_string().len()), " ".repeat(lead.chars().count()));
        error.0.position = Some(format!("{}:{line}:{}", self.name, column + 1));
        error.0.excerpt = Some(format!("\n {line} | {lead}{rest}\n {gutter} | {indent}{carets}"));
        error
    }
}

/// The steps to the value at `span`, innermost first.
fn place_of(value: &DeValue<'_>, span: &Range<usize>) -> Option<Vec<String>> {
    let within = |step: &dyn ToString, child: &Spanned<DeValue<'_>>| {
        let mut steps = place_of(child.get_ref(), span).or_else(|| (child.span() == *span).then(Vec::new))?;
        steps.push(step.to_string());
        Some(steps)
    };
    match value {
        DeValue::Table(table) => table
            .iter()
            .find_map(|(key, child)| within(key.get_ref(), child).or_else(|| (key.span() == *span).then(Vec::new))),
        DeValue::Array(items) => items.iter().enumerate().find_map(|(position, child)| within(&position, child)),
        _ => None,
    }
}

/// Turns serde's list of every expected name into the near miss.
fn reword(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let noun = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(lead, _)| message.starts_with(lead));
    match (noun, quoted.next()) {
        (Some(_), Some(name @ ("depends_on" | "needs" | "dependencies"))) => {
            format!("unknown key `{name}`: did you mean `after`?")
        }
        (Some((_, "key")), Some(name)) if name.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("unknown key `{name}`: put a name with a dot in quotes, like [prices.\"gpt-4.1\"]")
        }
        (Some((_, noun)), Some(name)) => format!("unknown {noun} `{name}`: {}", near_miss(name, quoted)),
        _ => message.replace("missing field", "missing key").replace("a sequence", "a list"),
    }
}
