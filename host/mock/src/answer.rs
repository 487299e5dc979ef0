//! What the model generates for a question, in terms common to all dialects.

use crate::{
    Reply, ToolCall,
    question::{BYTES_PER_TOKEN, Question},
};

const DEFAULT_TEXT: &str = "This is a mock reply.";
/// One token of filler.
const FILLER: &str = "bla ";
/// Filler stops here, over all choices, while the count goes on: a script may ask for billions of tokens.
const MOST_FILLER_TOKENS: u64 = 16_384;
/// Keeps every sum of counts, over the most choices, within a `u64`.
const MOST_TOKENS: u64 = 1 << 54;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) cache_written: u64,
    pub(crate) output: u64,
    pub(crate) reasoning: u64,
}

impl Counts {
    pub(crate) fn uncached(self) -> u64 {
        self.input - self.cached - self.cache_written
    }

    pub(crate) fn total(self) -> u64 {
        self.input + self.output
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Finished,
    ToolCalls,
    /// The request's bound was reached.
    Cut,
}

#[derive(Debug)]
pub(crate) struct Answer<'a> {
    /// Makes identifiers unique.
    pub(crate) serial: u64,
    pub(crate) question: &'a Question,
    pub(crate) text: String,
    pub(crate) tool_calls: &'a [ToolCall],
    pub(crate) ending: Ending,
    /// Over all choices.
    pub(crate) counts: Counts,
    no_usage: bool,
}

impl<'a> Answer<'a> {
    pub(crate) fn new(serial: u64, question: &'a Question, reply: &'a Reply) -> Self {
        let mut text = match (&reply.text, reply.output) {
            (Some(text), _) => text.clone(),
            (None, _) if !reply.tool_calls.is_empty() => String::new(),
            (None, None) => DEFAULT_TEXT.to_owned(),
            (None, Some(output)) => FILLER
                .repeat(output.saturating_sub(reply.reasoning).min(MOST_FILLER_TOKENS / question.choices) as usize),
        };
        let call_bytes = reply.tool_calls.iter().map(|call| call.name.len() + call.arguments.to_string().len());
        let said = ((text.len() + call_bytes.sum::<usize>()) as u64).div_ceil(BYTES_PER_TOKEN);
        let wanted = reply.output.unwrap_or(said.saturating_add(reply.reasoning)).min(MOST_TOKENS);
        let output = question.bound.filter(|_| !reply.ignore_bound).map_or(wanted, |bound| bound.min(wanted));
        // A model reasons first, so a low bound can leave no text at all.
        let reasoning = reply.reasoning.min(output);

        let ending = if output < wanted {
            let share = (output - reasoning) as f64 / (wanted - reasoning) as f64;
            text.truncate(text.floor_char_boundary((text.len() as f64 * share) as usize));
            Ending::Cut
        } else if reply.tool_calls.is_empty() {
            Ending::Finished
        } else {
            Ending::ToolCalls
        };

        let (cached, cache_written) = (reply.cached.min(MOST_TOKENS), reply.cache_written.min(MOST_TOKENS));
        let counts = Counts {
            input: reply.input.unwrap_or(question.prompt_tokens).min(MOST_TOKENS).max(cached + cache_written),
            cached,
            cache_written,
            output: output * question.choices,
            reasoning: reasoning * question.choices,
        };
        let tool_calls = if ending == Ending::ToolCalls { &reply.tool_calls[..] } else { &[] };
        Self { serial, question, text, tool_calls, ending, counts, no_usage: reply.no_usage }
    }

    /// The counts that the client is told.
    pub(crate) fn usage(&self) -> Option<Counts> {
        (!self.no_usage).then_some(self.counts)
    }

    /// The text as a stream delivers it.
    pub(crate) fn words(&self) -> impl Iterator<Item = &str> {
        self.text.split_inclusive(' ')
    }

    pub(crate) fn id(&self, prefix: &str) -> String {
        format!("{prefix}mock{}", self.serial)
    }

    /// The identifier of one of several tool calls or items.
    pub(crate) fn part_id(&self, prefix: &str, index: usize) -> String {
        format!("{}x{index}", self.id(prefix))
    }
}
