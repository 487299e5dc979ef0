//! The commands for people who write tasks.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use stipend::{Kind, printable};
use stipend_toolchain::Language;

use crate::{Exit, context::Context, show};

#[derive(clap::Args)]
pub(crate) struct New {
    /// The folder to make
    folder: PathBuf,
    /// rust, python, js, ts, go or c
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(clap::Args)]
pub(crate) struct Build {
    /// The project's folder
    #[arg(default_value = ".")]
    folder: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Inspect {
    /// A .wasm file, a project's folder, or oci://REFERENCE
    #[arg(default_value = ".")]
    component: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Push {
    /// A .wasm file, or a project's folder
    component: String,
    /// Where to, like oci://registry.example.com/team/task:1.0
    reference: String,
}

impl New {
    pub(super) fn run(self) -> Result<()> {
        stipend_toolchain::scaffold(&self.folder, self.lang)?;
        let folder = show::shell_word(&self.folder.to_string_lossy());
        show::out(format!(
            "Made a task in {folder} ({}). Next:\n\n  stipend build {folder}\n  stipend run {folder}\n  stipend test {folder}\n",
            self.lang
        ))
    }
}

impl Build {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let built = stipend_toolchain::build(&self.folder, &context.cache()?, &mut |step| show::note(step))?;
        let component = built.component.display();
        show::out(if built.rebuilt { format!("Built {component}\n") } else { format!("{component} is up to date\n") })
    }
}

impl Inspect {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let component = context.component(&self.component)?;
        let found = context.builder(context.settings()?)?.build()?.inspect(&component).await?;
        let verdict = match &found.fit {
            Ok(Kind::Task) => "fits, as a task".to_owned(),
            Ok(Kind::Command) => "fits, as a WASI program: its input is on stdin and its output on stdout".to_owned(),
            Err(cause) => format!("does not fit: it {cause}"),
        };
        let (name, bytes) = (component.name(), component.bytes().map_or(0, |bytes| bytes.len()));
        if self.json {
            let (imports, exports, fits) = (&found.imports, &found.exports, found.fit.is_ok());
            show::json(
                &serde_json::json!({ "component": name, "bytes": bytes, "fits": fits, "verdict": verdict, "imports": imports, "exports": exports }),
            )?;
        } else {
            let list = |names: &[String], note: fn(&str) -> &str| {
                names.iter().map(|name| format!("  {name}{}\n", note(name))).collect::<String>()
            };
            let (imports, exports) = (list(&found.imports, what_it_gets), list(&found.exports, |_| ""));
            show::out(printable(&format!(
                "{name} ({}) {verdict}\n\nimports\n{imports}\nexports\n{exports}",
                indicatif::HumanBytes(bytes as u64)
            )))?;
        }
        Ok(if found.fit.is_ok() { Exit::Done } else { Exit::Failed })
    }
}

fn what_it_gets(import: &str) -> &str {
    match import.split(['/', '@']).next() {
        Some("wasi:sockets") => "  (linked, but every use is denied)",
        Some("wasi:filesystem") => "  (linked, but there are no files)",
        Some("wasi:http") => "  (reaches only what the task is granted)",
        _ => "",
    }
}

impl Push {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let component = context.component(&self.component)?;
        let pinned =
            stipend_toolchain::push(&self.reference, component.bytes().context("the component has no bytes")?).await?;
        show::out(format!("{pinned}\n"))
    }
}
