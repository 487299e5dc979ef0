//! Questions and approvals: pausing for a person, and going on with the reply.

use std::time::Duration;

use jiff::Timestamp;

use super::{
    AttemptId, Run, Urgency,
    node::{NodeId, of_task},
};
use crate::{
    Asking, Event, NoticeKind, Problem, ProblemKind, Question, QuestionKind, Reply, RunStatus, Stream, TaskStatus,
    record::SavedQuestion, shortened,
};

const MAX_TEXT_BYTES: usize = 64 << 10;
/// What a task's own approval is about, where an agent's are about a tool call.
const WHOLE_TASK: &str = "";

/// Why a reply is not taken.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ReplyRefusal {
    #[error("the run has no question {0}: `stipend status` shows those that are open")]
    Unknown(u64),
    #[error("question {0} asks for approval: use `stipend approve` or `stipend reject`")]
    NeedsVerdict(u64),
    #[error("question {0} needs words: use `stipend answer`, or `stipend reject` to give none")]
    NeedsWords(u64),
    #[error("question {0} already has another reply, which stands")]
    Answered(u64),
    #[error("question {0} is no longer open: `stipend status` shows where the run stands")]
    Closed(u64),
    #[error("a reply may be at most {MAX_TEXT_BYTES} bytes long")]
    TooLong,
}

impl Run {
    fn moment(&self) -> Timestamp {
        self.began.saturating_add(Duration::from_millis(self.now)).unwrap_or(Timestamp::MAX)
    }

    fn question_about(&self, node: NodeId, about: &str) -> Option<&SavedQuestion> {
        self.nodes[node].more().questions.iter().rfind(|saved| saved.is_current && saved.about == about)
    }

    /// What a person replied about one of an attempt's tool calls.
    pub fn reply_about(&self, attempt: AttemptId, about: &str) -> Option<Reply> {
        self.question_about(self.home(self.attempts.get(&attempt)?.node), about)?.reply.clone()
    }

    /// Whether a task that needs approval has it. If not, it is paused or has failed.
    pub(super) fn is_approved(&mut self, node: NodeId, prompt: &str) -> bool {
        let input = self.own_input(node, self.plan.clone().task(self.nodes[node].order.task).1, None).ok().flatten();
        let prompt =
            if prompt.is_empty() { format!("May task `{}` run?", self.nodes[node].path) } else { prompt.to_owned() };
        let text = shortened(
            &input.map_or_else(|| prompt.clone(), |input| format!("{prompt}\nIts input: {input}")),
            MAX_TEXT_BYTES,
        );
        // An approval is for what was shown.
        match self
            .question_about(node, WHOLE_TASK)
            .filter(|saved| saved.question.text == text)
            .map(|saved| saved.reply.clone())
        {
            Some(Some(Reply::Rejected(reason))) => {
                let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                self.fail(node, Problem::new(ProblemKind::Rejected, format!("a person rejected it{reason}")));
            }
            Some(Some(_)) => return true,
            Some(None) => self.wait_for_person(node),
            None => self.pause(node, Asking { kind: QuestionKind::Approval, about: WHOLE_TASK.to_owned(), text }),
        }
        false
    }

    pub(super) fn pause(&mut self, node: NodeId, Asking { kind, about, text }: Asking) {
        self.state.questions += 1;
        let expires = self.task_of(node).answer_within.and_then(|time| self.moment().checked_add(time).ok());
        let (number, task) = (self.state.questions, self.nodes[node].path.to_string());
        let question = Question { number, task, kind, text: shortened(&text, MAX_TEXT_BYTES), expires };
        self.log_node(node, Stream::Host, format!("question {number}: {}\n", shortened(&text, 4096)).as_bytes());
        self.journal.events.push(Event::Asked { question: question.clone().into() });
        let questions = &mut self.nodes[node].more_mut().questions;
        questions.iter_mut().for_each(|saved| saved.is_current &= saved.reply.is_some());
        questions.push(SavedQuestion { question, about, reply: None, is_current: true });
        self.wait_for_person(node);
    }

    pub(super) fn open_question(&self, node: NodeId) -> Option<&Question> {
        self.nodes[node]
            .more()
            .questions
            .last()
            .filter(|saved| saved.is_current && saved.reply.is_none())
            .map(|saved| &saved.question)
    }

    pub(super) fn wait_for_person(&mut self, node: NodeId) {
        self.nodes[node].state.status = TaskStatus::Paused;
        self.paused.insert(node);
        self.touch(node, Urgency::Now);
        self.expire(node);
    }

    pub(super) fn expire_questions(&mut self) {
        self.paused.clone().into_iter().for_each(|node| self.expire(node));
    }

    fn expire(&mut self, node: NodeId) {
        let is_due = |question: &&Question| question.expires.is_some_and(|expires| expires <= self.moment());
        if let Some(number) = self
            .open_question(node)
            .filter(is_due)
            .filter(|_| self.paused.contains(&node))
            .map(|question| question.number)
        {
            self.nodes[node].more_mut().questions.last_mut().into_iter().for_each(|saved| saved.is_current = false);
            self.fail(
                node,
                Problem::new(
                    ProblemKind::Expired,
                    format!("nobody replied to question {number} within its `answer_within`"),
                ),
            );
        }
    }

    /// Whether `reply` would be new, as opposed to the same again.
    pub fn check_reply(&self, number: u64, reply: &Reply) -> Result<bool, ReplyRefusal> {
        let (node, saved) = self.question(number).ok_or(ReplyRefusal::Unknown(number))?;
        match (&saved.reply, saved.question.kind, reply) {
            (Some(known), ..) if known == reply => Ok(false),
            (Some(_), ..) => Err(ReplyRefusal::Answered(number)),
            _ if !saved.is_current || self.nodes[node].has_ended() => Err(ReplyRefusal::Closed(number)),
            (_, _, Reply::Answer(text) | Reply::Rejected(Some(text))) if text.len() > MAX_TEXT_BYTES => {
                Err(ReplyRefusal::TooLong)
            }
            (_, QuestionKind::Approval, Reply::Answer(_)) => Err(ReplyRefusal::NeedsVerdict(number)),
            (_, QuestionKind::Question, Reply::Approved) => Err(ReplyRefusal::NeedsWords(number)),
            _ => Ok(true),
        }
    }

    fn question(&self, number: u64) -> Option<(NodeId, &SavedQuestion)> {
        self.nodes.iter().enumerate().find_map(|(id, node)| {
            Some((id, node.more().questions.iter().find(|saved| saved.question.number == number)?))
        })
    }

    /// Takes a reply that was given `at` some moment. One that is not wanted, or too late, changes nothing.
    pub fn take_reply(&mut self, number: u64, reply: Reply, at: Timestamp) {
        let Some((node, saved)) = self.question(number).filter(|_| self.check_reply(number, &reply).unwrap_or(false))
        else {
            return;
        };
        if saved.question.expires.is_some_and(|expires| expires <= at) {
            return;
        }
        let is_gate = saved.about == WHOLE_TASK;
        self.log_node(
            node,
            Stream::Host,
            format!("question {number}: {}\n", shortened(&reply.to_string(), 4096)).as_bytes(),
        );
        self.nodes[node]
            .more_mut()
            .questions
            .last_mut()
            .into_iter()
            .for_each(|saved| saved.reply = Some(reply.clone()));
        self.nodes[node].state.status = TaskStatus::Waiting;
        self.touch(node, Urgency::Now);
        match self.paused.remove(&node) {
            true if is_gate => self.unblocked.push_back(self.nodes[node].order.task),
            true => self.next_round(node),
            false => {}
        }
    }

    /// The questions that wait for a person, oldest first.
    pub(super) fn questions(&self) -> Vec<Question> {
        let paused = (0..self.nodes.len()).filter(|&node| self.nodes[node].state.status == TaskStatus::Paused);
        let mut questions: Vec<Question> = paused.filter_map(|node| self.open_question(node).cloned()).collect();
        questions.sort_by_key(|question| question.number);
        questions
    }

    /// Whether the run is paused, and a reply or an expiry by `now` lets it go on.
    pub fn can_proceed(&self, now: Timestamp) -> bool {
        let is_decided = |node: &super::node::Node| {
            let latest = node.more().questions.last().filter(|saved| saved.is_current && !node.has_ended());
            latest.is_some_and(|saved| match saved.reply {
                // An approved batch is paused again when its elements are.
                Some(_) => node.state.status != TaskStatus::Paused,
                None => saved.question.expires.is_some_and(|expires| expires <= now),
            })
        };
        self.state.status == RunStatus::Paused && self.nodes.iter().any(is_decided)
    }

    /// Goes on with a paused or queued run. This is no resume: nothing is counted, and nothing that ended runs again.
    pub fn proceed(&mut self) {
        self.state.status = RunStatus::Running;
    }

    pub(super) fn announce_pause(&mut self) {
        let first = self.paused.first().and_then(|&node| self.open_question(node));
        let about = first.map(|question| {
            format!(": question {} of task `{}`: {}", question.number, question.task, shortened(&question.text, 500))
        });
        for node in self.paused.clone() {
            let task = of_task(self.nodes[node].order.task);
            self.nodes[task].state.status = TaskStatus::Paused;
            self.touch(task, Urgency::Now);
        }
        self.notify(NoticeKind::Paused, format!("the run waits for a person{}", about.unwrap_or_default()));
    }
}
