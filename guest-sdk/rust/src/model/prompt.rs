use serde::{Deserialize, Serialize};

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
pub enum Message {
    /// What the model is asked.
    User(String),
    /// What it answered.
    Assistant(String),
}

/// What to ask: made from a text, or from a list of [`Message`]s.
#[derive(Clone, Debug)]
pub struct Prompt(pub(super) Vec<Message>);

impl From<String> for Prompt {
    fn from(text: String) -> Self {
        Self(vec![Message::User(text)])
    }
}

impl From<&String> for Prompt {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&str> for Prompt {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Vec<Message>> for Prompt {
    fn from(messages: Vec<Message>) -> Self {
        Self(messages)
    }
}
