//! Parses an expression, notes what it reads, and threads the bounds through its tree.

use std::{collections::BTreeSet, mem};

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators},
    parser::PrattParser,
};
use stipend_budget::near_miss;

use super::{
    arithmetic,
    bounds::{ORDERED, WEIGH},
};

pub(super) const INPUT: &str = "input";
pub(super) const ITEM: &str = "item";
pub(super) const TASKS: &str = "tasks";
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
/// The interpreter recurses, so the tree's depth is what its stack must hold.
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 2_000;

pub(super) struct Compiled {
    pub(super) tree: IdedExpr,
    /// The keys in `tasks.KEY`. Each becomes a variable of its own, so that only they are converted.
    pub(super) outputs: BTreeSet<String>,
    /// The variable and fields, if the expression is no more than that.
    pub(super) path: Option<(String, Vec<String>)>,
    variables: BTreeSet<&'static str>,
}

impl Compiled {
    pub(super) fn reads(&self, variable: &str) -> bool {
        self.variables.contains(variable)
    }
}

/// No name in an expression can start with `@`.
pub(super) fn output_name(key: &str) -> String {
    format!("@tasks:{key}")
}

pub(super) fn output_key(name: &str) -> Option<&str> {
    name.strip_prefix("@tasks:")
}

pub(super) fn compile(source: &str) -> Result<Compiled, String> {
    let parser = PrattParser::new().max_recursion_depth(MAX_DEPTH as u16).max_expression_node_count(MAX_NODES);
    let mut tree = parser.parse(source).map_err(|errors| match errors.errors.first() {
        Some(error) => format!("the expression does not parse at its column {}: {}", error.pos.1, error.msg),
        None => "the expression does not parse".to_owned(),
    })?;
    let mut walk = Walk::default();
    walk.visit(&mut tree, 0)?;
    Ok(Compiled { path: path(&tree), tree, outputs: walk.outputs, variables: walk.variables })
}

fn path(node: &IdedExpr) -> Option<(String, Vec<String>)> {
    match &node.expr {
        Expr::Ident(name) => Some((name.clone(), Vec::new())),
        Expr::Select(select) if !select.test => {
            let (root, mut fields) = path(&select.operand)?;
            fields.push(select.field.clone());
            Some((root, fields))
        }
        _ => None,
    }
}

#[derive(Default)]
struct Walk {
    outputs: BTreeSet<String>,
    variables: BTreeSet<&'static str>,
    /// The variables of the comprehensions around the current node.
    bound: Vec<String>,
}

impl Walk {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("the expression is nested more than {MAX_DEPTH} deep: move the logic into a task"));
        }
        if let Some(key) = self.output_read_by(&node.expr) {
            node.expr = match node.expr {
                // `has(tasks.KEY)`: a task only gets this far once all in its `after` are done.
                Expr::Select(ref select) if select.test => Expr::Literal(LiteralValue::Boolean(true.into())),
                _ => Expr::Ident(output_name(&key)),
            };
            self.outputs.insert(key);
            return Ok(());
        }
        let depth = depth + 1;
        match &mut node.expr {
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.visit(&mut select.operand, depth),
            Expr::Call(call) => {
                let copies = call.func_name == operators::ADD;
                let function = arithmetic::function_for(&call.func_name);
                if let Some(function) = function.filter(|_| !call.args.iter().any(is_accumulator)) {
                    call.func_name = function.to_owned();
                }
                let mut operands = call.target.as_deref_mut().into_iter().chain(&mut call.args);
                operands.try_for_each(|operand| {
                    if copies { self.visit_copied(operand, depth) } else { self.visit(operand, depth) }
                })
            }
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit_copied(element, depth)),
            Expr::Map(map) => map.entries.iter_mut().try_for_each(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => {
                    [&mut entry.key, &mut entry.value].into_iter().try_for_each(|part| self.visit_copied(part, depth))
                }
                EntryExpr::StructField(_) => Ok(()),
            }),
            Expr::Comprehension(fold) => {
                self.visit(&mut fold.iter_range, depth)?;
                wrap(&mut fold.iter_range, ORDERED);
                self.bound.push(fold.iter_var.clone());
                self.visit(&mut fold.loop_step, depth)?;
                self.bound.pop();
                Ok(())
            }
            Expr::Literal(_) => Ok(()),
            Expr::Struct(_) | Expr::Unspecified => {
                Err("there are no message types here: write a map, like {'a': 1}".to_owned())
            }
        }
    }

    /// Visits a value that is copied into a larger one, which is the only way that values grow.
    fn visit_copied(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        self.visit(node, depth)?;
        // A macro's accumulator grows in place, and a list's elements are weighed already.
        if !matches!(&node.expr, Expr::List(_)) && !is_accumulator(node) {
            wrap(node, WEIGH);
        }
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<(), String> {
        if name.starts_with('@') || self.bound.iter().any(|bound| bound == name) || TYPES.contains(&name) {
            return Ok(());
        }
        let known = [INPUT, ITEM, TASKS];
        let variable = known.into_iter().find(|known| *known == name);
        self.variables
            .insert(variable.ok_or_else(|| format!("there is no variable `{name}`: {}", near_miss(name, known)))?);
        Ok(())
    }

    /// The key in `tasks.KEY` or `tasks['KEY']`.
    fn output_read_by(&self, expr: &Expr) -> Option<String> {
        let (operand, key) = match expr {
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == operators::INDEX => match &call.args[..] {
                [operand, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => (operand, key.inner()),
                _ => return None,
            },
            _ => return None,
        };
        let is_tasks = matches!(&operand.expr, Expr::Ident(name) if name == TASKS && !self.bound.contains(name));
        is_tasks.then(|| key.to_owned())
    }
}

fn is_accumulator(node: &IdedExpr) -> bool {
    matches!(&node.expr, Expr::Ident(name) if name == "@result")
}

fn wrap(node: &mut IdedExpr, function: &str) {
    node.expr = Expr::Call(CallExpr { func_name: function.to_owned(), target: None, args: vec![mem::take(node)] });
}
