//! How much a JSON schema grows when a server fills in its references.

use serde_json::Value;

use crate::json::{fields, items};

/// For all of a request: enough for any real schemas, and little enough that references which multiply
/// waste no time.
pub(super) const MOST_STEPS: u32 = 1_000_000;
const MOST_DEPTH: usize = 256;

/// About the bytes that filling in every reference adds, or `None` if one cannot be followed or that
/// takes more than the `steps` left. A reference to what is being filled in already adds nothing.
pub(super) fn inlined_size(value: &Value, steps: &mut u32) -> Option<u64> {
    Walk { ancestors: Vec::new(), steps }.added(value, false)
}

struct Walk<'a> {
    ancestors: Vec<&'a Value>,
    steps: &'a mut u32,
}

impl<'a> Walk<'a> {
    fn added(&mut self, value: &'a Value, is_copy: bool) -> Option<u64> {
        *self.steps = self.steps.checked_sub(1).filter(|_| self.ancestors.len() < MOST_DEPTH)?;
        let own = |bytes: usize| if is_copy { bytes as u64 + 4 } else { 0 };
        let mut added = own(value.as_str().map_or(4, str::len));
        self.ancestors.push(value);
        if value.is_array() {
            for item in items(value) {
                added += self.added(item, is_copy)?;
            }
        }
        for (key, field) in fields(value) {
            added += own(key.len()) + self.added(field, is_copy)?;
        }
        for reference in references(value) {
            // Servers differ in how they read anchors, addresses and escapes.
            let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'))?;
            let work = (self.ancestors.len() * (1 + pointer.len() / 16)).try_into().ok()?;
            *self.steps = self.steps.checked_sub(work)?;
            // Which ancestor is the schema's root depends on the API, so any that fits is taken.
            let targets: Vec<_> = self.ancestors.iter().filter_map(|root| root.pointer(pointer)).collect();
            targets.first()?;
            for target in targets {
                if !self.ancestors.iter().any(|open| std::ptr::eq(*open, target)) {
                    added += self.added(target, true)?;
                }
            }
        }
        self.ancestors.pop();
        Some(added)
    }
}

fn references(schema: &Value) -> impl Iterator<Item = &str> {
    // Gemini spells it without the `$`, as an example's own data may.
    let of_gemini = schema["ref"].as_str().filter(|reference| reference.starts_with("#/"));
    ["$ref", "$dynamicRef", "$recursiveRef"].into_iter().filter_map(|key| schema[key].as_str()).chain(of_gemini)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn inlined_size(schema: &Value) -> Option<u64> {
        super::inlined_size(schema, &mut { MOST_STEPS })
    }

    #[test]
    fn every_spelling_of_a_reference_is_followed_or_has_no_size() {
        let size = |reference| inlined_size(&json!({"defs": {"a": {"$anchor": "a"}, "%61": {}}, "items": reference}));
        assert!(size(json!({"ref": "#/defs/a"})) > Some(0) && size(json!({"ref": "main"})) == Some(0));
        for reference in ["#a", "#/defs/%61", "#/defs/b", "a.json"] {
            assert_eq!([size(json!({"$ref": reference})), size(json!({"$dynamicRef": reference}))], [None; 2]);
        }
    }

    #[test]
    fn each_reference_adds_its_target() {
        let (reference, long) = (json!({"$ref": "#/$defs/a"}), "x".repeat(1000));
        let schema = json!([{"parameters": {"$defs": {"a": {"description": long}}, "anyOf": [reference, reference]}}]);
        assert!((2000..2200).contains(&inlined_size(&schema).unwrap()));
        assert_eq!(inlined_size(&json!({"items": {"$ref": "#"}, "description": long})), Some(0));
    }

    #[test]
    fn references_that_multiply_have_no_size() {
        let level = |n: u32| (n.to_string(), json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 4]}));
        assert_eq!(inlined_size(&json!({"$defs": (0..30).map(level).collect::<Value>()})), None);
    }
}
