//! What has been said, and what follows from it.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One thing that happened in a conversation. The ledger keeps these, so their form is part of its format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Entry {
    /// A new conversation, on the piece of work that `work` names. What came before is forgotten.
    Start { work: String, prompt: String },
    /// The work was sent back, and the conversation goes on.
    Feedback { work: String, text: String },
    /// The host has something to tell the model.
    Note(String),
    /// The budget has come close to its end, or has been raised again.
    Budget { is_low: bool, text: String },
    /// The router's pick for the next request.
    Routed(String),
    /// The model replied.
    Reply(ModelReply),
    /// The first call that had no result has one.
    Result { name: String, text: String, is_error: bool },
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelReply {
    /// `provider/model`.
    pub model: String,
    /// Its words.
    pub text: String,
    /// The tools that it wants called.
    pub calls: Vec<ToolCall>,
    /// Its content as it came, where that holds signed reasoning which the same model must be sent back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed: Option<Value>,
    /// Why it did not end by itself, if it did not.
    #[serde(skip)]
    pub unfinished: Option<String>,
}

/// One call that a model asks for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The provider's name for the call, which may be empty or repeated.
    pub id: String,
    /// The tool.
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

/// What an agent must do next.
#[derive(Debug, PartialEq)]
pub enum Next<'a> {
    /// Ask a model: this one, if the router has picked already.
    Request(Option<&'a str>),
    /// Make this call.
    Call(&'a ToolCall),
    /// Judge this final answer.
    Answer(&'a str),
}

/// The entries since the last start.
#[derive(Debug, Default)]
pub struct Conversation {
    entries: Vec<Entry>,
    /// How many there have ever been.
    count: usize,
}

impl Conversation {
    /// Adds an entry.
    pub fn push(&mut self, entry: Entry) {
        if matches!(entry, Entry::Start { .. }) {
            self.entries.clear();
        }
        self.entries.push(entry);
        self.count += 1;
    }

    /// Its entries.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// A number that no other moment of this conversation, or of an earlier one in its place, has.
    pub fn position(&self) -> usize {
        self.count
    }

    /// What must be added for it to be about `work` and `prompt`. Nothing, if it is already: a retry or a
    /// resume goes on where the last turn stopped.
    pub fn opening(&self, work: &str, prompt: &str, feedback: Option<&str>) -> Vec<Entry> {
        let is_same_prompt =
            matches!(self.entries.first(), Some(Entry::Start { prompt: known, .. }) if known == prompt);
        let latest_work = self.entries.iter().rev().find_map(|entry| match entry {
            Entry::Start { work, .. } | Entry::Feedback { work, .. } => Some(work.as_str()),
            _ => None,
        });
        let start = Entry::Start { work: work.to_owned(), prompt: prompt.to_owned() };
        let feedback = feedback.filter(|text| !text.trim().is_empty());
        match feedback.map(|text| Entry::Feedback { work: work.to_owned(), text: text.to_owned() }) {
            _ if is_same_prompt && latest_work == Some(work) => Vec::new(),
            Some(feedback) if is_same_prompt && matches!(self.next(), Next::Answer(_)) => vec![feedback],
            feedback => [start].into_iter().chain(feedback).collect(),
        }
    }

    /// What its agent must do next.
    pub fn next(&self) -> Next<'_> {
        let results = self.entries.iter().rev().take_while(|entry| matches!(entry, Entry::Result { .. })).count();
        match self.entries.iter().rev().nth(results) {
            Some(Entry::Reply(reply)) if reply.calls.is_empty() => Next::Answer(&reply.text),
            Some(Entry::Reply(reply)) => reply.calls.get(results).map_or(Next::Request(None), Next::Call),
            Some(Entry::Routed(model)) => Next::Request(Some(model)),
            _ => Next::Request(None),
        }
    }

    /// Whether the model was last told that little is left.
    pub fn was_told_low(&self) -> bool {
        let said = |entry: &Entry| if let Entry::Budget { is_low, .. } = entry { Some(*is_low) } else { None };
        self.entries.iter().rev().find_map(said).unwrap_or(false)
    }
}

/// As the log shows it.
impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Start { prompt, .. } => write!(f, "prompt: {prompt}"),
            Self::Feedback { text, .. } => write!(f, "feedback: {text}"),
            Self::Note(text) | Self::Budget { text, .. } => write!(f, "host: {text}"),
            Self::Routed(model) => write!(f, "router: {model}"),
            Self::Reply(reply) => {
                let calls = reply.calls.iter().map(|call| format!("→ {} {}", call.name, call.arguments));
                let lines: Vec<String> =
                    Some(reply.text.clone()).filter(|text| !text.is_empty()).into_iter().chain(calls).collect();
                write!(f, "{}: {}", reply.model, lines.join("\n"))
            }
            Self::Result { name, text, is_error } => {
                write!(f, "← {name}{} {text}", if *is_error { " failed:" } else { "" })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(calls: &[&str]) -> Entry {
        let call = |name: &&str| ToolCall { id: String::new(), name: (*name).to_owned(), arguments: "{}".to_owned() };
        Entry::Reply(ModelReply {
            text: "words".into(),
            calls: calls.iter().map(call).collect(),
            ..ModelReply::default()
        })
    }

    fn result() -> Entry {
        Entry::Result { name: String::new(), text: String::new(), is_error: false }
    }

    fn begun(entries: impl IntoIterator<Item = Entry>) -> Conversation {
        let mut conversation = Conversation::default();
        conversation
            .opening("work", "prompt", None)
            .into_iter()
            .chain(entries)
            .for_each(|entry| conversation.push(entry));
        conversation
    }

    #[test]
    fn calls_are_made_in_order_and_then_the_model_is_asked() {
        let mut conversation = begun([reply(&["a", "b"])]);
        for name in ["a", "b"] {
            assert!(matches!(conversation.next(), Next::Call(call) if call.name == name));
            conversation.push(result());
        }
        assert_eq!(conversation.next(), Next::Request(None));
        conversation.push(Entry::Routed("p/m".into()));
        assert_eq!(conversation.next(), Next::Request(Some("p/m")));
        conversation.push(reply(&[]));
        assert_eq!(conversation.next(), Next::Answer("words"));
    }

    #[test]
    fn only_feedback_on_an_answer_to_the_same_prompt_continues_other_work() {
        let (answered, calling) = (begun([reply(&[])]), begun([reply(&["a"])]));
        let start = |prompt: &str| Entry::Start { work: "redo".into(), prompt: prompt.into() };
        let feedback = || Entry::Feedback { work: "redo".into(), text: "shorter".into() };
        assert_eq!(calling.opening("work", "prompt", Some("shorter")), []);
        assert_eq!(answered.opening("redo", "prompt", Some("shorter")), [feedback()]);
        assert_eq!(answered.opening("redo", "prompt", None), [start("prompt")]);
        assert_eq!(answered.opening("redo", "prompt", Some(" ")), [start("prompt")]);
        assert_eq!(answered.opening("redo", "other", Some("shorter")), [start("other"), feedback()]);
        assert_eq!(calling.opening("redo", "prompt", Some("shorter")), [start("prompt"), feedback()]);
    }

    #[test]
    fn a_new_start_forgets_the_note_and_repeats_no_position() {
        let mut conversation = begun([Entry::Budget { is_low: true, text: String::new() }]);
        assert!(conversation.was_told_low());
        conversation.push(Entry::Start { work: "redo".into(), prompt: "prompt".into() });
        assert_eq!((conversation.was_told_low(), conversation.entries().len(), conversation.position()), (false, 1, 3));
    }
}
