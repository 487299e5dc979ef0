//! The host's side of `stipend:task`.

use stipend_budget::{Dimension, Money, Report, Tokens};

use self::stipend::task::{budget, context};
use crate::state::State;

wasmtime::component::bindgen!({
    path: "wit",
    world: "task",
    imports: { "stipend:task/budget.report-usage": trappable, "stipend:task/budget.report-usage-once": trappable },
    exports: { default: async },
});

impl budget::Host for State {
    fn report_usage(&mut self, usage: budget::Usage) -> wasmtime::Result<()> {
        self.report(None, usage).map(drop)
    }

    fn report_usage_once(&mut self, receipt: String, usage: budget::Usage) -> wasmtime::Result<bool> {
        self.report(Some(&receipt), usage)
    }

    fn remaining(&mut self, dimension: budget::Dimension) -> Option<u64> {
        use budget::Dimension as Wit;
        self.outside.remaining(match dimension {
            Wit::Attempts => Dimension::Attempts,
            Wit::Requests => Dimension::Requests,
            Wit::ToolCalls => Dimension::ToolCalls,
            Wit::Resumes => Dimension::Resumes,
            Wit::Input => Dimension::Input,
            Wit::Cached => Dimension::Cached,
            Wit::CacheWritten => Dimension::CacheWritten,
            Wit::Output => Dimension::Output,
            Wit::Tokens => Dimension::Tokens,
            Wit::Cost => Dimension::Cost,
            Wit::Time => Dimension::Time,
            Wit::Cpu => Dimension::Cpu,
        })
    }
}

impl State {
    fn report(&mut self, receipt: Option<&str>, usage: budget::Usage) -> wasmtime::Result<bool> {
        let budget::Usage { input, cached, cache_written, output, provider, model, cost, complete } = usage;
        let (tokens, cost) =
            (Tokens { input, cached, cache_written, output }, cost.map(|nanos| Money::from_nanos(nanos.into())));
        self.interrupt.note_activity();
        Ok(self.outside.report(receipt, &Report { tokens, provider, model, cost, incomplete: !complete })?)
    }
}

impl context::Host for State {
    fn run_id(&mut self) -> String {
        self.outside.run_id()
    }

    fn task_key(&mut self) -> String {
        self.outside.task_key()
    }

    fn attempt(&mut self) -> u32 {
        self.outside.attempt()
    }

    fn idempotency_key(&mut self) -> String {
        self.outside.idempotency_key()
    }

    fn output_of(&mut self, task: String) -> Option<String> {
        self.outside.output_of(&task)
    }

    fn feedback(&mut self) -> Option<String> {
        self.outside.feedback()
    }

    fn progress(&mut self, message: String) {
        self.interrupt.note_activity();
        self.outside.progress(&message);
    }
}
