//! JavaScript and TypeScript tasks. The SDK's `build.mjs` bundles one and makes its component.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::job::{Job, Tool};
use crate::{Error, assets, files};

const NODE: Tool = Tool { name: "Node.js 20 or later, with npm", install: "see https://nodejs.org/en/download" };
const OLDEST_NODE: u32 = 20;
/// Install scripts mostly compile native code, which no task can use.
const NPM_OPTIONS: [&str; 4] = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];

const MAINS: [&str; 2] = ["main.ts", "main.js"];
/// A project with one of these has another package manager, whose `node_modules` npm would spoil.
const OTHER_LOCK_FILES: [&str; 3] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"];

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    let interfaces = assets::under("sdk/wit").filter(|(name, _)| name.starts_with("deps/"));
    let world = assets::under("sdk/js").filter(|(name, _)| *name == "guest.wit");
    files::mirror(interfaces.chain(world), &work.join("wit"))?;
    assets::unpack("sdk/js", &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    let main = MAINS.into_iter().find(|name| job.folder.join(name).is_file()).ok_or_else(|| Error::Project {
        path: job.folder.clone(),
        problem: "no `main.ts` or `main.js`: add one whose default export is the task function".into(),
    })?;
    require_node(job)?;
    let tools = install_tools(job)?;
    install_dependencies(job)?;
    job.say("Bundling and making the component");
    let component = job.work.join("component.wasm");
    let script = job.work.join("sdk").join("build.mjs");
    match job.run(&NODE, Command::new("node").arg(script).arg(tools).arg(main).arg(&component)) {
        Err(Error::ToolFailed { output, .. }) if !output.is_empty() => {
            Err(Error::Project { path: job.folder.clone(), problem: output })
        }
        outcome => outcome.and_then(|_| files::read(&component)),
    }
}

fn require_node(job: &Job) -> Result<(), Error> {
    let version = job.run(&NODE, Command::new("node").arg("--version"))?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse::<u32>().ok());
    if major.is_some_and(|major| major < OLDEST_NODE) { Err(NODE.missing()) } else { Ok(()) }
}

fn install_tools(job: &mut Job) -> Result<PathBuf, Error> {
    let mut pins = blake3::Hasher::new();
    for (_, bytes) in assets::under("sdk/js/tools") {
        pins.update(bytes);
    }
    job.cached(&format!("javascript-{:.12}", pins.finalize().to_hex()), |job, folder| {
        job.say("Fetching ComponentizeJS and esbuild (once, about 400 MB on disk)");
        assets::unpack("sdk/js/tools", folder)?;
        job.run(&NODE, Command::new("npm").arg("ci").args(NPM_OPTIONS).current_dir(folder)).map(drop)
    })
}

fn install_dependencies(job: &mut Job) -> Result<(), Error> {
    let path = job.folder.join("package.json");
    if !path.exists() {
        return Ok(());
    }
    let text = files::read_text(&path)?;
    let manifest: serde_json::Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::Project { path, problem: error.to_string() })?;
    let lists_any = |key: &str| manifest[key].as_object().is_some_and(|packages| !packages.is_empty());
    let is_npms = !OTHER_LOCK_FILES.iter().any(|name| job.folder.join(name).exists());
    if is_npms && (lists_any("dependencies") || lists_any("devDependencies")) {
        job.say("Installing dependencies with npm");
        job.run(&NODE, Command::new("npm").args(["install", "--prefer-offline"]).args(NPM_OPTIONS))?;
    }
    Ok(())
}
