//! The commands that reply to a run's questions, and go on with it.

use anyhow::Result;
use stipend::Reply;

use crate::{Exit, context::Context, follow::Display, show};

#[derive(clap::Args)]
pub(crate) struct Asked {
    /// The run's ID
    id: String,
    /// The question's number, as `status` shows it
    #[arg(value_parser = question_number)]
    question: u64,
    #[command(flatten)]
    display: Display,
}

fn question_number(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "the question's number comes after the run's ID, and `stipend status ID` shows it")
}

impl Asked {
    pub(super) async fn reply(self, reply: Reply, context: &Context) -> Result<Exit> {
        let (id, number) = (context.run_id(&self.id), self.question);
        self.display
            .follow(context, context.backend()?, async |host| host.reply(&id, number, reply).await, show::summary)
            .await
    }
}
