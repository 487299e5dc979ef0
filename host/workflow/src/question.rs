//! What a run asks of a person, and what they reply.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Something that a task waits for a person to decide.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// From 1 within the run. A reply names it, so that one sent twice cannot land on the next question.
    pub number: u64,
    /// The task or element that waits.
    pub task: String,
    /// What kind of reply it needs.
    pub kind: QuestionKind,
    /// For people. It may hold a model's text: see [`crate::printable`].
    pub text: String,
    /// When it stops taking replies.
    pub expires: Option<Timestamp>,
}

named_enum! {
    /// What a [`Question`] needs.
    QuestionKind {
        /// Words.
        Question = "question",
        /// Leave to run a task or call a tool.
        Approval = "approval",
    }
}

/// What an agent's turn ends on.
#[derive(Clone, Debug)]
pub struct Asking {
    /// What it needs.
    pub kind: QuestionKind,
    /// Names the tool call, to find the reply by in the next turn.
    pub about: String,
    /// For people.
    pub text: String,
}

/// A person's reply to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// These words.
    Answer(String),
    /// Go ahead.
    Approved,
    /// No, perhaps with a reason. A task fails. An agent is told, and goes on.
    Rejected(Option<String>),
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Answer(text) => write!(f, "answered: {text}"),
            Self::Approved => f.write_str("approved"),
            Self::Rejected(None) => f.write_str("rejected"),
            Self::Rejected(Some(reason)) => write!(f, "rejected: {reason}"),
        }
    }
}
