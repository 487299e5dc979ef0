//! CEL expressions over the run's input, the dependencies' outputs and an element.

mod bounds;
mod rewrite;
mod values;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use cel::{
    Context, Deadline, ExecutionError, Value,
    common::value::{CowVal, Val},
    context::VariableResolver,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use stipend_budget::near_miss;

use self::rewrite::{Compiled, INPUT, ITEM, TASKS, output_name};
use crate::{Json, text::shortened};

const MAX_SOURCE_BYTES: usize = 16 << 10;
/// Behind the bounds on steps and copying, which make no promise about each step's length.
const MAX_TIME: Duration = Duration::from_secs(10);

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
pub(crate) struct Converted(HashMap<String, Box<dyn Val>>);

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
    for name in names {
        if let (false, Some(json)) = (converted.0.contains_key(&name), bindings.get(&name)) {
            converted.0.insert(name, values::from_json(json)?);
        }
    }
    let deadline = Deadline::after(MAX_TIME);
    let mut context = Context::with_env(bounds::environment());
    context.set_variable_resolver(converted);
    context.set_interrupt(&deadline);
    if let (true, Some(item)) = (compiled.reads(ITEM), bindings.item) {
        context.add_variable_as_val(ITEM, values::from_json(item)?);
    }
    if compiled.reads(TASKS) {
        let outputs: HashMap<&str, Option<&Json>> =
            bindings.after.iter().map(|key| (&**key, (bindings.output)(key))).collect();
        context.add_variable_as_val(TASKS, values::from_json(&Json::of(&outputs).map_err(|error| error.to_string())?)?);
    }
    let value =
        bounds::within_allowance(|| Value::resolve_val(&compiled.tree, &context))?.map_err(|error| match error {
            ExecutionError::NoSuchKey(key) => format!("there is no key `{key}`: test for it with has(…)"),
            other => other.to_string(),
        })?;
    values::to_json(value.as_ref())
}

impl<'a> Bindings<'a> {
    fn get(&self, name: &str) -> Option<&'a Json> {
        if name == INPUT { Some(self.input) } else { (self.output)(rewrite::output_key(name)?) }
    }
}

impl VariableResolver for Converted {
    fn resolve<'b>(&'b self, name: &str) -> Option<CowVal<'b, 'b>> {
        self.0.get(name).map(|value| CowVal::Borrowed(value.as_ref()))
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
