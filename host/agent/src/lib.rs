//! Conversations with models for stipend's agents and decisions, free of I/O.
//!
//! A [`Conversation`] is a list of [`Entry`]s, which the ledger keeps, and says what its agent must do
//! [`Next`]. A [`Prompt`] becomes a request in any provider's dialect, and the answer a [`ModelReply`].

mod conversation;
mod decision;
mod dialect;
mod prompt;
mod schema;

pub use conversation::{Conversation, Entry, ModelReply, Next, ToolCall};
pub use decision::{decision_prompt, read_decision, router_question};
pub use dialect::{error_message, read_reply, request};
pub use prompt::{Prompt, agent_prompt, opening};
pub use schema::{Schema, json_in};
