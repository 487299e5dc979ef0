//! What a model is sent, in no provider's dialect.

use std::borrow::Cow;

use serde_json::{Map, Value, json};
use stipend_workflow::{ASK_TOOL, AgentStep, Json};

use crate::{Conversation, Entry};

/// One request to a model.
#[derive(Debug)]
pub struct Prompt<'a> {
    pub(crate) system: String,
    pub(crate) entries: Cow<'a, [Entry]>,
    pub(crate) tools: Vec<ToolOffer<'a>>,
    pub(crate) max_output: u64,
    /// The JSON Schema that the provider is asked to hold the reply to.
    pub(crate) form: Option<Value>,
}

impl Prompt<'_> {
    /// The size of its tools' definitions, which the meter holds three times over beside their bytes.
    pub fn tool_bytes(&self) -> usize {
        const FRAME_BYTES: usize = 80;
        self.tools
            .iter()
            .map(|tool| FRAME_BYTES + tool.name.len() + tool.description.len() + tool.parameters.to_string().len())
            .sum()
    }
}

#[derive(Debug)]
pub(crate) struct ToolOffer<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a str,
    pub(crate) parameters: Value,
}

/// A string as its text, and any other value as JSON.
pub(crate) fn as_text(value: &Json) -> String {
    value.read().unwrap_or_else(|_| value.to_string())
}

/// The first message: an agent's own prompt, then its input.
pub fn opening(prompt: &str, input: &Json) -> String {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Job {
        prompt: String,
    }
    let job = input.read::<Job>().ok().filter(|_| input.as_str().starts_with('{'));
    let input = (*input != Json::null()).then(|| job.map_or_else(|| as_text(input), |job| job.prompt));
    // Providers refuse a message with nothing in it.
    let parts: Vec<&str> =
        [prompt].into_iter().chain(input.as_deref()).filter(|text| !text.trim().is_empty()).collect();
    if parts.is_empty() { "Begin.".to_owned() } else { parts.join("\n\n") }
}

/// Providers refuse a tool whose schema does not say that its arguments are an object.
fn as_parameters(schema: &Json) -> Value {
    let mut schema: Map<String, Value> = schema.read().unwrap_or_default();
    schema.entry("type").or_insert_with(|| "object".into());
    schema.into()
}

/// An agent's next request.
pub fn agent_prompt<'a>(agent: &'a AgentStep, conversation: &'a Conversation) -> Prompt<'a> {
    let persona = &agent.persona;
    let form = persona.schema.as_ref().map(|schema| {
        format!(
            "Your final answer must be one JSON value, with nothing around it, that fits this JSON Schema: {schema}"
        )
    });
    let offers = agent.tools.iter().map(|tool| ToolOffer {
        name: &tool.name,
        description: &tool.description,
        parameters: as_parameters(&tool.parameters),
    });
    let ask = persona.interactive.then(|| ToolOffer {
        name: ASK_TOOL,
        description: "Ask the person whom you work for one question, and get their answer. Use it only when you cannot go on without.",
        parameters: json!({ "type": "object", "properties": { "question": { "type": "string" } }, "required": ["question"] }),
    });
    let system: Vec<String> =
        [Some(persona.instructions.clone()), form].into_iter().flatten().filter(|text| !text.is_empty()).collect();
    Prompt {
        system: system.join("\n\n"),
        entries: conversation.entries().into(),
        tools: offers.chain(ask).collect(),
        max_output: persona.max_output,
        form: None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_message_is_the_prompt_then_the_input_and_never_blank() {
        let cases = [
            ("Plan.", json!({ "city": "Oslo" }), "Plan.\n\n{\"city\":\"Oslo\"}"),
            ("", json!({ "prompt": "Check." }), "Check."),
            ("", json!(["Check."]), "[\"Check.\"]"),
            ("Plan.", json!(null), "Plan."),
            ("", json!(" "), "Begin."),
            (" ", json!({ "prompt": "" }), "Begin."),
        ];
        for (prompt, input, first) in cases {
            assert_eq!(opening(prompt, &input.into()), first);
        }
    }
}
