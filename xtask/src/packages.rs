//! Proof that stipend works away from its checkout: from the packaged crates, and from a git URL.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use crate::shell::{self, LICENSES, Outcome, Scratch, VERSION, command, empty_folder, output, root, run, target};

/// Cargo packages these with the rest, but they are no part of a release.
const UNPUBLISHED: [&str; 4] = ["embed", "stipend-bench", "stipend-tests", "xtask"];
/// What the task of a new project says.
const GREETING: &str = "Hello, world!";

/// Checks the last commit, so Cargo refuses a checkout with changes.
pub(crate) fn check() -> Outcome {
    let (scratch, began) = (Scratch::new("packages")?, Instant::now());
    let step = |name: &str| eprintln!("\n== {name} ({} s in)", began.elapsed().as_secs());

    step("packaging and verifying the crates");
    let (crates, folder) = (package()?, scratch.join("crates"));
    unpack(&crates, &folder)?;

    step("the command, from the crates");
    let cli = folder.join(format!("stipend-cli-{VERSION}"));
    // Its lock file expects the other crates in the registry. This changes no other entry.
    run(cargo(&cli).args(["update", "--workspace"]))?;
    let component = install_and_run(&folder, &["--path", &cli.to_string_lossy()])?;
    step("the library, from the crates");
    embed(&folder, &format!("{VERSION:?}"), &component)?;

    step("the command, from git");
    let (url, folder) = (format!("file://{}", root().display()), scratch.join("git"));
    fs::create_dir(&folder)?;
    let component = install_and_run(&folder, &["--git", &url, "stipend-cli"])?;
    step("the library, from git");
    embed(&folder, &format!("{{ git = {url:?} }}"), &component)?;

    step("done");
    Ok(())
}

fn build_folder() -> PathBuf {
    target().join("packages")
}

fn cargo(folder: &Path) -> Command {
    let mut cargo = shell::cargo();
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", build_folder());
    cargo.arg("--config").arg(root().join("xtask/packages/config.toml"));
    cargo
}

/// Returns the name and the file of each crate that a release publishes.
fn package() -> Outcome<Vec<(String, PathBuf)>> {
    let folder = build_folder().join("package");
    empty_folder(&folder)?;
    forget_last_verification()?;
    run(cargo(root()).args(["package", "--workspace", "--locked"]))?;
    let mut crates = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if let Some(name) = entry.file_name().to_string_lossy().strip_suffix(&format!("-{VERSION}.crate"))
            && !UNPUBLISHED.contains(&name)
        {
            crates.push((name.to_owned(), entry.path()));
        }
    }
    Ok(crates)
}

/// Cargo verifies each crate against the others in a registry of its own, and takes a version there to be final.
/// It would go on using what it first unpacked and compiled.
fn forget_last_verification() -> Outcome {
    let home = env::var_os("CARGO_HOME").ok_or("CARGO_HOME is not set: run this as `cargo xtask packages`")?;
    let inside = |folder: PathBuf, prefix: &'static str| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
    };
    // A registry's folder is named by its host and a hash, and a local one has no host.
    let registries = inside(Path::new(&home).join("registry/src"), "-");
    registries.flat_map(|registry| inside(registry, "stipend-")).try_for_each(fs::remove_dir_all)?;
    run(cargo(root()).args(["clean", "--workspace"]))
}

/// For whatever is built under `folder`, the unpacked crates then take the place of the registry's.
fn unpack(crates: &[(String, PathBuf)], folder: &Path) -> Outcome {
    fs::create_dir_all(folder.join(".cargo"))?;
    let mut patches = String::from("[patch.crates-io]\n");
    for (name, file) in crates {
        run(command("tar").arg("-xzf").arg(file).current_dir(folder))?;
        let unpacked = format!("{name}-{VERSION}");
        if let Some(license) = LICENSES.iter().find(|license| !folder.join(&unpacked).join(license).is_file()) {
            return Err(format!("the crate `{name}` has no {license}: add a link to it in the crate's folder").into());
        }
        patches += &format!("{name}.path = {unpacked:?}\n");
    }
    Ok(fs::write(folder.join(".cargo/config.toml"), patches)?)
}

/// Installs the command from `source`, takes a new task through it, and returns the task's component.
fn install_and_run(folder: &Path, source: &[&str]) -> Outcome<PathBuf> {
    run(cargo(folder).args(["install", "--debug", "--locked", "--root", "."]).args(source))?;
    fs::write(folder.join("settings.toml"), "")?;
    let stipend = |arguments: &[&str]| {
        let mut stipend = command(folder.join("bin/stipend"));
        stipend.args(arguments).args(["--ledger", "ledger.db", "--config", "settings.toml", "--cache-dir", "cache"]);
        output(stipend.current_dir(folder).env("CARGO_TARGET_DIR", build_folder().join("tasks")))
    };
    stipend(&["new", "hello", "--lang", "rust"])?;
    stipend(&["build", "hello"])?;
    expect_greeting(&stipend(&["run", "hello", "--json"])?)?;
    Ok(folder.join("hello/task.wasm"))
}

/// Runs `component` in a new crate that has `stipend = DEPENDENCY`.
fn embed(folder: &Path, dependency: &str, component: &Path) -> Outcome {
    let folder = folder.join("embedder");
    fs::create_dir_all(folder.join("src"))?;
    fs::copy(root().join("xtask/packages/embedder.rs"), folder.join("src/main.rs"))?;
    // With the project's versions of all else, what is compiled already serves again.
    fs::copy(root().join("Cargo.lock"), folder.join("Cargo.lock"))?;
    let manifest = format!(
        r#"[package]
name = "embedder"
edition = "2024"

[dependencies]
anyhow = "1"
stipend = {dependency}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}
"#
    );
    fs::write(folder.join("Cargo.toml"), manifest)?;
    expect_greeting(&output(cargo(&folder).args(["run", "--"]).arg(component))?)
}

fn expect_greeting(printed: &str) -> Outcome {
    if printed.contains(GREETING) { Ok(()) } else { Err(format!("expected {GREETING:?} in: {printed}").into()) }
}
