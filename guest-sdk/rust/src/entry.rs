//! Between the host's JSON and a task's types.

use serde::{Serialize, de::DeserializeOwned};

use crate::{Failure, Result};

/// Reads a task's input.
pub fn decode<T: DeserializeOwned>(input: &str) -> Result<T> {
    from_json(input.as_bytes())
        .map_err(|problem| Failure::permanent(format!("the input {problem}")).with_code("invalid-input"))
}

/// The error completes a sentence about the text, and names the field at fault.
pub(crate) fn from_json<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(json)).map_err(|error| {
        let place = if error.path().iter().len() == 0 { String::new() } else { format!(" at `{}`", error.path()) };
        let (error, cause) = (error.inner(), error.inner().to_string());
        // Lines and columns would point into JSON that the author has never seen.
        let position = format!(" at line {} column {}", error.line(), error.column());
        format!("does not fit{place}: {}", cause.strip_suffix(&position).unwrap_or(&cause))
    })
}

/// What a task may return.
#[diagnostic::on_unimplemented(
    message = "a task cannot return `{Self}`",
    label = "expected a `Result` of a type that implements `Serialize`",
    note = "return `stipend_guest::Result<Output>`"
)]
pub trait Outcome {
    /// The output as JSON.
    fn encode(self) -> Result<String>;
}

impl<T: Serialize, E: Into<Failure>> Outcome for Result<T, E> {
    fn encode(self) -> Result<String> {
        serde_json::to_string(&self.map_err(Into::into)?)
            .map_err(|error| Failure::permanent(format!("the output cannot be written as JSON: {error}")))
    }
}
