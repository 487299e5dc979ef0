//! All that a request says about its own cost.

use std::collections::BTreeSet;

use serde_json::Value;

use super::schema::{MOST_STEPS, inlined_size};
use crate::{
    error::excerpt,
    json::{fields, items, size, text},
};

/// Some servers read a bound into 32 bits, where a larger one turns negative, which means none.
const LARGEST_BOUND: u64 = i32::MAX as u64;
/// OpenAI's own limit on `n`.
const MOST_CHOICES: u64 = 128;
/// Providers add a hidden prompt that explains tools. The longest published one has 804 tokens.
const TOOL_PROMPT_TOKENS: u64 = 1024;

/// What bounds a request's input. Each variant but the first names what makes it so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    /// Its bytes: no token is shorter than one.
    #[default]
    Text,
    /// The provider's count, or else the context window.
    Countable(&'static str),
    /// Only the context window, as for a link whose target can change after a count.
    Uncountable(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) struct Survey {
    /// The bound on each choice's output, if the request has one.
    pub(crate) bound: Option<u64>,
    /// The lowest bound that the API takes for this request.
    pub(crate) min_bound: u64,
    pub(crate) choices: u64,
    /// Tokens of each choice that are billed outside the bound.
    pub(crate) extra_output: u64,
    pub(crate) input: Input,
    /// Input that tools and schemas can add beyond their own bytes.
    pub(crate) hidden_input: u64,
    /// The service tier, if not the standard one.
    pub(crate) tier: Option<String>,
    pub(crate) may_write_1h: bool,
    /// Features whose cost has no bound.
    pub(crate) unbounded: BTreeSet<String>,
    /// Features that open what is stored under the host's key.
    pub(crate) stored: BTreeSet<String>,
    /// Why the request's own limits make no sense.
    pub(crate) flaw: Option<String>,
    /// The work that its schemas may still take.
    steps: u32,
}

impl Default for Survey {
    fn default() -> Self {
        Self {
            bound: None,
            min_bound: 1,
            choices: 1,
            extra_output: 0,
            input: Input::Text,
            hidden_input: 0,
            tier: None,
            may_write_1h: false,
            unbounded: BTreeSet::new(),
            stored: BTreeSet::new(),
            flaw: None,
            steps: MOST_STEPS,
        }
    }
}

impl Survey {
    /// Takes one spelling of the bound. The lowest counts, and one of 0 or less is none.
    pub(super) fn read_bound(&mut self, key: &str, value: &Value) {
        if let Some(bound) = self.whole_number(key, value).filter(|bound| *bound > 0) {
            self.bound = Some(bound.min(self.bound.unwrap_or(LARGEST_BOUND)));
        }
    }

    /// Takes one spelling of the number of choices. The highest counts.
    pub(super) fn read_choices(&mut self, key: &str, value: &Value) {
        match self.whole_number(key, value) {
            Some(choices @ 1..=MOST_CHOICES) => self.choices = self.choices.max(choices),
            _ => self.flaw = Some(format!("`{key}` must be a whole number from 1 to {MOST_CHOICES}")),
        }
    }

    /// A negative number is read as 0.
    pub(super) fn whole_number(&mut self, key: &str, value: &Value) -> Option<u64> {
        let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.fract() == 0.0);
        if number.is_none() {
            self.flaw = Some(format!("`{key}` must be a whole number"));
        }
        number.map(|number| number as u64)
    }

    pub(super) fn read_tier(&mut self, value: &Value) {
        match value.as_str() {
            Some(name) => self.tier = join_tiers([self.tier.as_deref().unwrap_or_default(), name]),
            None => self.flaw = Some("a service tier must be a string".to_owned()),
        }
    }

    /// Takes a definition of tools or of the output's shape. Servers render one in their own ways:
    /// indented, escaped, and with its references filled in.
    pub(super) fn read_schema(&mut self, value: &Value) {
        match inlined_size(value, &mut self.steps) {
            _ if items(value).is_empty() => {}
            Some(inlined) => {
                let prompt = if self.hidden_input == 0 { TOOL_PROMPT_TOKENS } else { 0 };
                self.hidden_input += prompt + size(value) + 2 * inlined;
            }
            None => self.note(Input::Uncountable("a schema whose references multiply or cannot be followed")),
        }
    }

    pub(super) fn note(&mut self, input: Input) {
        self.input = self.input.max(input);
    }

    /// Takes an image or a file that is given by a URL, which may be a `data:` one.
    pub(super) fn read_link(&mut self, url: &Value) {
        match text(url).strip_prefix("data:") {
            Some(media_type_and_data) => self.read_inline(media_type_and_data),
            None => self.note(Input::Uncountable("a link")),
        }
    }

    /// Takes an image or a file that is in the request. Sound, a video's included, has a price of its own.
    pub(super) fn read_inline(&mut self, media_type: &str) {
        self.note(Input::Countable("an image or a file"));
        let start = media_type.trim_start().get(..5).unwrap_or_default().to_ascii_lowercase();
        if lists("audio video", &start) {
            self.cannot_bound(&start);
        }
    }

    /// Some models search the web by their name alone.
    pub(super) fn read_model(&mut self, model: &Value) {
        let model = text(model).to_lowercase();
        if ["-search", "deep-research", ":online", "groq/compound"].iter().any(|mark| model.contains(mark)) {
            self.cannot_bound("web_search");
        }
    }

    pub(super) fn cannot_bound(&mut self, feature: &str) {
        self.unbounded.insert(excerpt(feature));
    }

    /// Takes a tool, an item or a part that is not looked into. With no cap it is sent, so it must not
    /// carry the name of something stored.
    pub(super) fn read_unknown(&mut self, feature: &str, value: &Value) {
        self.cannot_bound(feature);
        self.find_stored(value);
    }

    fn find_stored(&mut self, value: &Value) {
        value.as_array().into_iter().flatten().for_each(|item| self.find_stored(item));
        for (key, field) in fields(value) {
            match key {
                _ if !items(field).iter().any(Value::is_string) => self.find_stored(field),
                "file_id" | "file_ids" => self.opens_store("file_id"),
                "vector_store_ids" => self.opens_store("file_search"),
                "container" | "container_id" | "skill_id" => self.opens_store("container"),
                _ => self.find_stored(field),
            }
        }
    }

    pub(super) fn opens_store(&mut self, feature: &str) {
        self.stored.insert(feature.to_owned());
    }

    /// Takes a field that nothing has accounted for. `harmless` has names between spaces.
    pub(super) fn read_other(&mut self, key: &str, harmless: &[&str]) {
        if !harmless.iter().any(|names| lists(names, key)) {
            self.cannot_bound(key);
        }
    }

    /// Checks that `value` hides nothing from a reader that looks for lower-case keys: some servers
    /// ignore case, and some flatten lists.
    pub(super) fn read_shape(&mut self, value: &Value) {
        if value.is_array() {
            self.flaw = Some("a message and its parts must be objects".to_owned());
        }
        for (key, _) in fields(value).filter(|(key, _)| key.bytes().any(|b| b.is_ascii_uppercase() || !b.is_ascii())) {
            self.cannot_bound(key);
        }
    }
}

/// Whether `name` is one of the words of `names`.
pub(super) fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// One name for all of `names` that are not the standard tier, such as `fast+us`.
pub(crate) fn join_tiers<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    const STANDARD: &str = "auto default standard standard_only on_demand global not_available unspecified";
    let names = names.into_iter().flat_map(|name| name.splitn(2, '+'));
    let names = names.map(|name| excerpt(name).to_lowercase().replace("service_tier_", ""));
    let names: BTreeSet<String> = names.filter(|name| !name.is_empty() && !lists(STANDARD, name)).collect();
    names.into_iter().reduce(|joined, name| format!("{joined}+{name}"))
}

/// A tool's type without its version: `web_search_20250305` and `web_search_preview` are `web_search`.
pub(super) fn tool_name(kind: &str) -> &str {
    kind.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_').trim_end_matches("_preview")
}
