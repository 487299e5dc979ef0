//! CEL expressions over the run's input, the dependencies' outputs and an element.

mod arithmetic;
mod bounds;
mod rewrite;
mod values;

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    sync::{Arc, OnceLock},
};

use cel::{
    Context, ExecutionError, Value,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stipend_budget::near_miss;

use self::rewrite::{Compiled, INPUT, ITEM, TASKS, output_name};
use crate::{Json, text::shortened};

const MAX_SOURCE_BYTES: usize = 16 << 10;
const EFFORT_BETWEEN_PAUSES: usize = 4 << 20;

/// Compiled on first use: showing a stored run evaluates nothing.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Expression {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Result<Arc<Compiled>, String>>,
}

/// What an expression can read.
pub(crate) struct Bindings<'a> {
    pub(crate) input: &'a Json,
    pub(crate) item: Option<&'a Json>,
    pub(crate) after: &'a [String],
    pub(crate) output: &'a dyn Fn(&str) -> Option<&'a Json>,
}

/// The input and outputs in CEL's form, each converted once a run.
#[derive(Default)]
pub(crate) struct Converted {
    values: HashMap<String, Box<dyn Val>>,
    /// The dependencies whose outputs `tasks` has among the values now.
    tasks_of: Option<Vec<String>>,
    /// The allowance that expressions have used since the last pause.
    effort: usize,
}

impl Converted {
    /// Whether expressions have run for so long that the run must see to its limits and its ledger first.
    pub(crate) fn take_pause(&mut self) -> bool {
        let is_due = self.effort >= EFFORT_BETWEEN_PAUSES;
        if is_due {
            self.effort = 0;
        }
        is_due
    }
}

impl Expression {
    fn compiled(&self) -> Result<&Compiled, String> {
        let compile = || match self.source.len() {
            0..=MAX_SOURCE_BYTES => rewrite::compile(&self.source).map(Arc::new),
            _ => Err(format!("the expression is longer than {MAX_SOURCE_BYTES} bytes: move the logic into a task")),
        };
        self.compiled.get_or_init(compile).as_deref().map_err(Clone::clone)
    }

    /// Refuses an expression that does not parse, or reads what it cannot have.
    pub(crate) fn check(&self, after: &[String], has_item: bool) -> Result<(), String> {
        self.check_names(after, has_item).map_err(|cause| {
            let is_misread = |key: &&String| key.contains('-') && self.source.contains(&format!("tasks.{key}"));
            let remedy = |key| format!("CEL reads the `-` in `tasks.{key}` as a minus: write tasks['{key}']");
            after.iter().find(is_misread).map_or(cause, remedy)
        })
    }

    fn check_names(&self, after: &[String], has_item: bool) -> Result<(), String> {
        let compiled = self.compiled()?;
        if let Some(key) = compiled.outputs.iter().find(|key| !after.contains(key)) {
            let hint = if after.is_empty() {
                String::new()
            } else {
                format!(" Or {}", near_miss(key, after.iter().map(AsRef::as_ref)))
            };
            return Err(format!("`tasks.{key}` is not in this task's `after`: add it there.{hint}"));
        }
        if compiled.reads(ITEM) && !has_item {
            return Err("`item` exists only in the `input_from` of a task with `each`".to_owned());
        }
        Ok(())
    }

    pub(crate) fn evaluate(&self, bindings: &Bindings<'_>, converted: &mut Converted) -> Result<Json, String> {
        let compiled = self.compiled()?;
        let result = match compiled.path.as_ref().and_then(|(root, fields)| follow(root, fields, bindings)) {
            Some(json) => Ok(json),
            None => interpret(compiled, bindings, converted),
        };
        result.map_err(|cause| format!("`{}`: {}", shortened(&self.source, 200), shortened(&cause, 500)))
    }
}

/// Answers `input.a.b` and its like from the JSON text, which keeps key order and every digit.
fn follow(root: &str, fields: &[String], bindings: &Bindings<'_>) -> Option<Json> {
    let start = match (root, bindings.item) {
        (ITEM, item) => item?,
        // Each element would read the same large text again.
        (_, Some(_)) if !fields.is_empty() => return None,
        _ => bindings.get(root)?,
    };
    let Some((first, rest)) = fields.split_first() else { return Some(start.clone()) };
    fn field<'a>(object: &'a str, name: &str) -> Option<&'a RawValue> {
        serde_json::from_str::<HashMap<String, &RawValue>>(object).ok()?.remove(name)
    }
    rest.iter().try_fold(field(start.as_str(), first)?, |object, name| field(object.get(), name)).map(Json::from_raw)
}

fn interpret(compiled: &Compiled, bindings: &Bindings<'_>, converted: &mut Converted) -> Result<Json, String> {
    let mut names: Vec<String> = compiled.outputs.iter().map(|key| output_name(key)).collect();
    names.extend(compiled.reads(INPUT).then(|| INPUT.to_owned()));
    let mut bytes_read = 0;
    for (json, name) in names.into_iter().filter_map(|name| Some((bindings.get(&name)?, name))) {
        bytes_read += json.as_str().len();
        if let Entry::Vacant(entry) = converted.values.entry(name) {
            entry.insert(values::from_json(json)?);
        }
    }
    if compiled.reads(TASKS) {
        let outputs: HashMap<&str, Option<&Json>> =
            bindings.after.iter().map(|key| (&**key, (bindings.output)(key))).collect();
        bytes_read +=
            outputs.iter().map(|(key, json)| key.len() + json.map_or(0, |json| json.as_str().len())).sum::<usize>();
        if converted.tasks_of.as_deref() != Some(bindings.after) {
            let all = Json::of(&outputs).map_err(|error| error.to_string())?;
            converted.values.insert(TASKS.to_owned(), values::from_json(&all)?);
            converted.tasks_of = Some(bindings.after.to_vec());
        }
    }
    let item = bindings.item.filter(|_| compiled.reads(ITEM));
    bytes_read += item.map_or(0, |item| item.as_str().len());
    let (result, effort) = bounds::within_allowance(bytes_read, |interrupt| {
        let mut context = Context::with_env(bounds::environment());
        context.set_variable_resolver(converted);
        context.set_interrupt(interrupt);
        if let Some(item) = item {
            context.add_variable_as_val(ITEM, values::from_json(item)?);
        }
        values::to_json(Value::resolve_val(&compiled.tree, &context).map_err(explain)?.as_ref())
    });
    converted.effort = converted.effort.saturating_add(effort);
    result?
}

fn explain(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("there is no key `{key}`: test for it with has(…)"),
        ExecutionError::UnsupportedBinaryOperator(..) => {
            format!("convert one side with int(…), double(…) or string(…). {error}")
        }
        other => other.to_string(),
    }
}

impl<'a> Bindings<'a> {
    fn get(&self, name: &str) -> Option<&'a Json> {
        if name == INPUT { Some(self.input) } else { (self.output)(rewrite::output_key(name)?) }
    }
}

impl VariableResolver for Converted {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        self.values.get(name).map(|value| CowVal::Borrowed(value.as_ref()))
    }
}

impl From<&str> for Expression {
    fn from(source: &str) -> Self {
        Self { source: source.to_owned(), compiled: OnceLock::new() }
    }
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl fmt::Debug for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source.fmt(f)
    }
}
