//! One turn of an agent. All its state is its conversation, so a turn that was cut short goes on from
//! the last entry that reached the disk.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use futures_util::future::BoxFuture;
use stipend_agent::{Conversation, Entry, Next, ToolCall, agent_prompt, opening, router_question};
use stipend_budget::{Dimension, Usage, near_miss};
use stipend_workflow::{
    ASK_TOOL, AgentStep, Asking, Code, Json, Outcome, Part, ProblemKind, QuestionKind, Reply, Run, Stream, ToolStep,
    shortened,
};

use super::{
    attempt::Attempt,
    model::{Ending, RETRY_DELAYS},
};

const MAX_TOOL_RESULT_BYTES: usize = 256 << 10;
const MAX_LOGGED_BYTES: usize = 8 << 10;
/// Little is left when a budget would not see this many more requests like the last. The last of them needs
/// room for its hold, which can be many times what it spends.
const REQUESTS_IN_HAND: u128 = 3;

struct Turn<'a> {
    part: &'a Arc<Attempt>,
    agent: &'a AgentStep,
    name: Arc<str>,
    conversation: Conversation,
    began: Instant,
    timeout: Duration,
    /// What the last request spent. `None` before this turn's first.
    last_request: Option<Usage>,
    repairs: u32,
}

impl Attempt {
    /// Boxed, because a subagent's turn is inside its agent's.
    pub(super) fn take_turn<'a>(
        self: &'a Arc<Self>,
        agent: &'a AgentStep,
        input: &'a Json,
        timeout: Duration,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(async move {
            let Some(entered) = self.enter(Part::Turn, self.step, self.call.clone()) else {
                return Outcome::Interrupted;
            };
            let (timeout, too_long) = self.turn_timeout(timeout);
            let turn = async { Turn::open(&entered.0, agent, input, timeout).await?.converse().await };
            let work = async {
                tokio::time::timeout(timeout, turn)
                    .await
                    .map_or(too_long, |ended| ended.map_or_else(|ending| ending, Outcome::Output))
            };
            let outcome = entered.watch(work).await;
            entered.leave(outcome)
        })
    }

    async fn conversation(&self, name: Arc<str>) -> Ending<Conversation> {
        let (session, mut conversation) = (&self.session, Conversation::default());
        let run = session.claim.row().key;
        let unreadable = |cause: &dyn std::fmt::Display| {
            Outcome::failed(ProblemKind::Trap, format!("its transcript cannot be read: {cause}"))
        };
        for entry in
            session.host.0.ledger.read(move |tx| tx.transcript(run, &name)).await.map_err(|error| unreadable(&error))?
        {
            conversation.push(entry.read().map_err(|error| unreadable(&error))?);
        }
        Ok(conversation)
    }
}

impl<'a> Turn<'a> {
    async fn open(part: &'a Arc<Attempt>, agent: &'a AgentStep, input: &Json, timeout: Duration) -> Ending<Self> {
        let (path, work, feedback) = part
            .session
            .peek(|run| Some((run.standing(part.id)?.0, run.idempotency_key(part.id), run.feedback(part.id))))
            .ok_or(Outcome::Interrupted)?;
        // Each call of a subagent is a conversation of its own, and the task's feedback is not for it.
        let (name, feedback) = part.call.as_deref().map_or((path, feedback), |call| (call.into(), None));
        let conversation = part.conversation(name.clone()).await?;
        let first = conversation.opening(&work, &opening(&agent.persona.prompt, input), feedback.as_deref());
        let mut turn =
            Self { part, agent, name, conversation, began: Instant::now(), timeout, last_request: None, repairs: 0 };
        first.into_iter().for_each(|entry| turn.say(entry));
        Ok(turn)
    }

    fn say(&mut self, entry: Entry) {
        self.part.session.update(|run| self.record(run, &entry));
        self.conversation.push(entry);
    }

    fn record(&self, run: &mut Run, entry: &Entry) {
        let logged = shortened(&entry.to_string(), MAX_LOGGED_BYTES) + "\n";
        run.transcribe(self.part.id, self.name.clone(), serde_json::json!(entry).into());
        run.log(self.part.id, Stream::Transcript, logged.as_bytes());
    }

    async fn converse(mut self) -> Ending<Json> {
        loop {
            match self.conversation.next() {
                Next::Request(routed) => self.request(routed.map(str::to_owned)).await?,
                Next::Call(call) => self.call(call.clone()).await?,
                Next::Answer(text) => match self.part.prepared().answer.as_ref().map(|schema| schema.read(text)) {
                    None => return Ok(text.into()),
                    Some(Ok(answer)) => return Ok(answer),
                    Some(Err(cause)) => {
                        // Said either way, so that a resume asks for a repair.
                        self.say(Entry::Note(format!(
                            "Your answer cannot be used, because {cause}. Give it again, corrected, as JSON alone."
                        )));
                        self.repairs += 1;
                        if self.repairs > self.agent.persona.repairs {
                            let message = format!(
                                "the answer cannot be used after {} repairs, because {cause}",
                                self.repairs - 1
                            );
                            return Err(Outcome::failed(ProblemKind::InvalidOutput, message));
                        }
                    }
                },
            }
        }
    }

    fn spent(&self) -> Usage {
        self.part.session.peek(|run| run.standing(self.part.id)).map(|(_, usage)| usage).unwrap_or_default()
    }

    async fn request(&mut self, routed: Option<String>) -> Ending<()> {
        let (persona, before) = (&self.agent.persona, self.spent());
        let idle = self.part.idle();
        if routed.is_none() {
            self.mind_the_budget();
        }
        let model = match (routed.filter(|routed| persona.models().any(|model| model == routed)), &persona.router) {
            (Some(model), _) => model,
            (None, None) => persona.model.clone(),
            (None, Some(router)) => {
                let (decider, subject) = router_question(router, &self.conversation);
                let pick = match self.part.ask_decider(&decider, &subject, idle, &[]).await {
                    _ if self.part.interrupt.has_fired() => return Err(Outcome::Interrupted),
                    pick => pick.ok().and_then(|pick| pick.as_str().map(str::to_owned)),
                };
                let model = pick.unwrap_or_else(|| persona.model.clone());
                self.say(Entry::Routed(model.clone()));
                model
            }
        };
        self.part.session.update(|run| run.show(self.part.id, format!("asking {model}")));
        let reply =
            self.part.ask_model(&model, &agent_prompt(self.agent, &self.conversation), idle, &RETRY_DELAYS).await?;
        self.say(Entry::Reply(reply));
        let mut spent = self.spent();
        spent.release(&before);
        self.last_request = Some(spent);
        Ok(())
    }

    /// Tells the model when little is left, and when that is over. Before a turn's first request it only
    /// takes the warning back, and not where a reply is stored, which only the same body finds.
    fn mind_the_budget(&mut self) {
        use Dimension::*;
        if self.last_request.is_none() && (self.part.replays.is_some() || !self.conversation.was_told_low()) {
            return;
        }
        let session = &self.part.session;
        let next = self.part.likely_hold(
            &self.agent.persona.model,
            &agent_prompt(self.agent, &self.conversation),
            self.last_request.map_or(0, |last| last.output.try_into().unwrap_or(u64::MAX)),
        );
        let last = self.last_request.unwrap_or(Usage { requests: 1, ..next });
        let is_short = |dimension: Dimension| {
            let left = session.update(|run| run.remaining(self.part.id, dimension, session.now()))?;
            let is_short = match dimension {
                ToolCalls => left == 0,
                Time => left < self.began.elapsed().as_millis() / 5,
                _ => {
                    let (spent, held) = (last.get(dimension), next.get(dimension));
                    left < spent.saturating_mul(REQUESTS_IN_HAND - 1).saturating_add(spent.max(held))
                }
            };
            is_short.then(|| format!("{dimension}: {}", dimension.show(left)))
        };
        let clock = Some(self.timeout.saturating_sub(self.began.elapsed())).filter(|left| *left < self.timeout / 6);
        let clock = clock.map(|left| format!("time: {}s", left.as_secs()));
        let short: Vec<String> = [Requests, ToolCalls, Input, Output, Tokens, Cost, Time]
            .into_iter()
            .filter_map(is_short)
            .chain(clock)
            .collect();
        let text = match (short.is_empty(), self.conversation.was_told_low()) {
            (false, false) => format!(
                "Little of your budget is left ({}). Wrap up: give your best final answer now.",
                short.join(", ")
            ),
            (true, true) => "Your budget has room again, so go on as the work needs.".to_owned(),
            _ => return,
        };
        self.say(Entry::Budget { is_low: !short.is_empty(), text });
    }

    async fn call(&mut self, call: ToolCall) -> Ending<()> {
        let (tools, about) = (&self.agent.tools, format!("{}#{}", self.name, self.conversation.position()));
        let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
        let result = match tools.iter().position(|tool| tool.name == call.name) {
            Some(position) => match self.part.prepared().parameters[position].read(arguments) {
                Ok(arguments) => return self.call_tool(position, &tools[position], arguments, about).await,
                Err(cause) => Err(format!("the arguments cannot be used, because {cause}")),
            },
            None if call.name == ASK_TOOL && self.agent.persona.interactive => {
                let question = serde_json::from_str::<serde_json::Value>(arguments)
                    .ok()
                    .and_then(|value| Some(value["question"].as_str()?.to_owned()));
                match question.map(|text| self.ask_person(QuestionKind::Question, &about, text)).transpose()? {
                    Some(Reply::Answer(text)) => Ok(text),
                    Some(reply) => Err(format!("the person gave no answer ({reply})")),
                    None => Err("give a `question`".to_owned()),
                }
            }
            None => {
                Err(format!("there is no such tool: {}", near_miss(&call.name, tools.iter().map(|tool| &*tool.name))))
            }
        };
        self.say(result_entry(call.name, result));
        Ok(())
    }

    /// The person's reply. If there is none yet, the turn ends here, and the next one comes back to it.
    fn ask_person(&self, kind: QuestionKind, about: &str, text: String) -> Ending<Reply> {
        let reply = self.part.session.peek(|run| run.reply_about(self.part.id, about));
        reply.ok_or_else(|| Outcome::Paused(Asking { kind, about: about.to_owned(), text }.into()))
    }

    async fn call_tool(&mut self, position: usize, tool: &ToolStep, arguments: Json, about: String) -> Ending<()> {
        if let Some(question) = &tool.approval {
            let question =
                if question.is_empty() { format!("May the agent call `{}`?", tool.name) } else { question.clone() };
            let reply =
                self.ask_person(QuestionKind::Approval, &about, format!("{question}\nIts arguments: {arguments}"))?;
            if reply != Reply::Approved {
                self.say(result_entry(tool.name.clone(), Err(format!("a person did not allow this call ({reply})"))));
                return Ok(());
            }
        }
        let (caller, step) = (self.part, self.part.session.plan.step(tool.step));
        let is_subagent = matches!(step.code, Code::Agent(_));
        // Calling a subagent is its caller's tool call, and one that is under way was counted when it began.
        if is_subagent
            && caller.conversation(about.as_str().into()).await?.position() == 0
            && !caller.admit_tool_call().await
        {
            return Err(Outcome::Interrupted);
        }
        caller.session.update(|run| run.show(caller.id, format!("calling {}", tool.name)));
        let entered = caller.enter(Part::Tool(position), tool.step, Some(about)).ok_or(Outcome::Interrupted)?;
        let outcome = entered.watch(async {
            match is_subagent || entered.0.admit_tool_call().await {
                true => entered.0.perform(&arguments, step.timeout).await,
                false => Outcome::Interrupted,
            }
        });
        let outcome = outcome.await;
        // In one step with leaving, so that no commit has the tool finished and its result missing.
        let said = entered.leave_with(outcome, |run, outcome| {
            let result = match outcome {
                Outcome::Output(output) => Ok(output.read().unwrap_or_else(|_| output.to_string())),
                // A limit above the tool has ended this turn too, and the call stays open for the next.
                _ if !run.is_live(caller.id) => return Err(Outcome::Interrupted),
                Outcome::Failed { problem, .. } => Err(problem.to_string()),
                ending => return Err(ending),
            };
            let entry = result_entry(tool.name.clone(), result);
            self.record(run, &entry);
            Ok(entry)
        });
        self.conversation.push(said?);
        Ok(())
    }
}

fn result_entry(name: String, result: Result<String, String>) -> Entry {
    let (Ok(text) | Err(text)) = &result;
    Entry::Result { name, text: shortened(text, MAX_TOOL_RESULT_BYTES), is_error: result.is_err() }
}
