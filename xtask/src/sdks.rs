//! The Python and TypeScript SDKs as packages. Each is taken from a project that the binary has built, which has
//! the generated bindings too, and is then installed and checked apart from that project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::shell::{LICENSES, Outcome, VERSION, command, copy_from_root, root, run, virtual_environment};

const MYPY: &str = "mypy==2.5.0";
const NPM_OPTIONS: [&str; 4] = ["--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];

pub(crate) fn wheel(binary: &Path, scratch: &Path, release: &Path) -> Outcome<PathBuf> {
    let (project, source) = built_project(binary, scratch, "python")?;
    copy_from_root(&["guest-sdk/packages/python/pyproject.toml"], &source)?;
    fs::copy(root().join("docs/languages/python.md"), source.join("README.md"))?;
    // Without the mark, a type checker would take everything from the bindings as `Any`.
    fs::write(source.join("bindings/stipend_bindings/py.typed"), "")?;
    let python = virtual_environment(&scratch.join("venv"))?;
    let mut pip = command(&python);
    pip.args(["-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir"]).args([release, &source]);
    run(pip.env("STIPEND_VERSION", VERSION))?;
    let wheel = release.join(format!("stipend-{VERSION}-py3-none-any.whl"));

    let user = scratch.join("python-user");
    fs::create_dir(&user)?;
    fs::copy(project.join("main.py"), user.join("main.py"))?;
    copy_from_root(&["guest-sdk/packages/python/check.py"], &user)?;
    run(command(&python).args(["-m", "pip", "install", "--quiet", "--no-compile", MYPY]).arg(&wheel))?;
    run(command(&python).args(["-m", "mypy", "--strict", "main.py", "check.py"]).current_dir(&user))?;
    run(command(&python).arg("check.py").current_dir(&user))?;
    Ok(wheel)
}

pub(crate) fn npm_package(binary: &Path, scratch: &Path, release: &Path) -> Outcome<PathBuf> {
    let (project, source) = built_project(binary, scratch, "ts")?;
    copy_from_root(&["package.json", "tsconfig.json", "no-host.js"].map(npm_file), &source)?;
    fs::copy(root().join("docs/languages/javascript.md"), source.join("README.md"))?;
    let npm =
        |folder: &Path, arguments: &[&str]| run(command("npm").args(NPM_OPTIONS).args(arguments).current_dir(folder));
    npm(&source, &["pkg", "set", &format!("version={VERSION}")])?;
    npm(&source, &["install"])?;
    npm(&source, &["run", "build"])?;
    npm(&source, &["pack", "--pack-destination", &release.to_string_lossy()])?;
    let package = release.join(format!("stipend-{VERSION}.tgz"));

    let user = scratch.join("npm-user");
    fs::create_dir(&user)?;
    for file in ["package.json", "main.ts"] {
        fs::copy(project.join(file), user.join(file))?;
    }
    copy_from_root(&[npm_file("check.mts")], &user)?;
    npm(&user, &["install", &package.to_string_lossy()])?;
    let mut tsc = command(source.join("node_modules/.bin/tsc"));
    run(tsc.args(["--strict", "--module", "nodenext", "main.ts", "check.mts"]).current_dir(&user))?;
    run(command("node").arg("check.mjs").current_dir(&user))?;
    Ok(package)
}

fn npm_file(name: &str) -> String {
    format!("guest-sdk/packages/npm/{name}")
}

/// Returns a new project, and the folder in it that has the SDK, the bindings and the licences.
fn built_project(binary: &Path, scratch: &Path, language: &str) -> Outcome<(PathBuf, PathBuf)> {
    let project = scratch.join(language);
    run(command(binary).args(["new", "--lang", language]).arg(&project))?;
    run(command(binary).arg("build").arg(&project))?;
    let source = project.join(".stipend");
    copy_from_root(&LICENSES, &source)?;
    Ok((project, source))
}
