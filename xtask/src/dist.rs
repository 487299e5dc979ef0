//! The files of a release, in `target/artifacts`.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use crate::{
    sdks,
    shell::{
        LICENSES, Outcome, Scratch, VERSION, command, copy_from_root, empty_folder, host_binary, output, run, target,
    },
};

/// Each shell, and the name under which it looks for the script.
const COMPLETIONS: [(&str, &str); 3] = [("bash", "stipend.bash"), ("fish", "stipend.fish"), ("zsh", "_stipend")];

pub(crate) fn make() -> Outcome {
    let binary = match env::var_os("STIPEND") {
        Some(given) => path::absolute(given)?,
        None => host_binary("dist")?,
    };
    let version = output(command(&binary).arg("--version"))?;
    if version.trim() != format!("stipend {VERSION}") {
        return Err(format!("{} is `{}`, not stipend {VERSION}", binary.display(), version.trim()).into());
    }
    let (scratch, release) = (Scratch::new("dist")?, target().join("artifacts"));
    empty_folder(&release)?;

    let archive = archive(&binary, &scratch, &release)?;
    // The rest is made with the binary as a user gets it.
    let installed = scratch.join("installed");
    fs::create_dir(&installed)?;
    run(command("tar").arg("-xzf").arg(&archive).arg("--strip-components=1").current_dir(&installed))?;
    let binary = installed.join("stipend");
    let files = [archive, sdks::wheel(&binary, &scratch, &release)?, sdks::npm_package(&binary, &scratch, &release)?];

    let names = files.iter().filter_map(|file| file.file_name());
    let sums = output(command("sha256sum").args(names).current_dir(&release))?;
    fs::write(release.join("SHA256SUMS"), &sums)?;
    print!("{}:\n{sums}", release.display());
    Ok(())
}

fn archive(binary: &Path, scratch: &Path, release: &Path) -> Outcome<PathBuf> {
    let name = format!("stipend-{VERSION}-{}", output(command("rustc").arg("--print=host-tuple"))?.trim());
    let folder = scratch.join(&name);
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(binary, folder.join("stipend"))?;
    copy_from_root(&LICENSES, &folder)?;
    copy_from_root(&["README.md", "CHANGELOG.md"], &folder)?;
    for (shell, file) in COMPLETIONS {
        fs::write(folder.join("completions").join(file), output(command(binary).args(["completions", shell]))?)?;
    }
    run(command(binary).arg("man").arg(folder.join("man")))?;

    let archive = release.join(format!("{name}.tar.gz"));
    let mut tar = command("tar");
    tar.args(["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "-czf"]);
    run(tar.arg(&archive).arg(name).current_dir(scratch))?;
    Ok(archive)
}
