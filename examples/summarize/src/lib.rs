//! Summarizes a document through a model, in any dialect, plain or streamed.

use stipend_guest::{
    Result, Usage,
    model::{Dialect, Model},
    progress, task,
};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Input {
    text: String,
    model: String,
    #[serde(default)]
    dialect: Dialect,
    #[serde(default)]
    stream: bool,
    max_tokens: Option<u64>,
}

#[derive(serde::Serialize)]
struct Output {
    summary: String,
    cut: bool,
    /// The provider's own counts, to compare with the run's.
    usage: Option<Usage>,
}

#[task]
fn summarize(input: Input) -> Result<Output> {
    let model = Model::new(input.dialect, input.model)
        .system("Summarize the user's document in two sentences.")
        .max_tokens(input.max_tokens.unwrap_or(200));
    let reply = if input.stream {
        let mut characters = 0;
        model.stream(input.text, |piece| {
            characters += piece.chars().count();
            progress(format!("{characters} characters"));
        })?
    } else {
        model.ask(input.text)?
    };
    Ok(Output { summary: reply.text, cut: reply.cut, usage: reply.usage })
}
