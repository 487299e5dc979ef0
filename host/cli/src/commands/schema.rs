use anyhow::Result;

use crate::show;

#[derive(clap::Args)]
pub(crate) struct Schema {
    /// The kind of file
    #[arg(value_name = "KIND")]
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    Workflow,
    Settings,
}

impl Schema {
    pub(super) fn run(self) -> Result<()> {
        show::out(match self.file {
            File::Workflow => include_str!("../../schema/workflow.json"),
            File::Settings => include_str!("../../schema/settings.json"),
        })
    }
}
