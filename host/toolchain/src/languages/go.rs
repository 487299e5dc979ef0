//! Go tasks, compiled by the standard Go toolchain for `wasip1`.

use std::path::Path;
use std::process::Command;

use wit_bindgen_go::{Format, Opts};

use crate::job::{Job, Tool};
use crate::{Error, assets, bindings, files};

/// The release that the SDK's `go.mod` asks for.
const OLDEST_MINOR: u32 = 25;

const GO: Tool = Tool {
    name: "Go 1.25 or later",
    install: "`brew install go`, `conda install -c conda-forge go-nocgo`, or an installer from https://go.dev/dl",
};

/// Where the generated code expects its support package, and where the SDK has its own.
const SUPPORT: (&str, &str) = ("\"go.bytecodealliance.org/pkg/", "\"stipend/internal/");

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    let options = Opts {
        format: Format::False,
        pkg_name: Some("stipend/internal/bindings".into()),
        export_pkg_name: Some("stipend/internal".into()),
        ..Opts::default()
    };
    let generated = bindings::generate(options.build())?.into_iter().map(|(path, bytes)| {
        let source = String::from_utf8_lossy(&bytes).replace(SUPPORT.0, SUPPORT.1);
        (format!("internal/bindings/{path}"), source.into_bytes())
    });
    let written = assets::under("sdk/go").map(|(path, bytes)| (path.to_owned(), bytes.to_owned()));
    files::mirror(written.chain(generated), &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    if is_too_old(&job.run(&GO, &mut go(&["env", "GOVERSION"]))?) {
        return Err(GO.missing());
    }
    // net/http makes a component several times larger, so only a task that uses it gets the transport.
    let uses_http =
        job.run(&GO, &mut go(&["list", "-deps", r#"-f={{if eq .ImportPath "net/http"}}net/http{{end}}"#]))?;
    let tags = if uses_http.lines().any(|line| line == "net/http") { "-tags=stipend_http" } else { "-tags=" };

    job.say("Compiling with Go");
    let module = job.work.join("module.wasm");
    // The allocator of the bindings calls `runtime.sbrk`, which the linker refuses by default.
    let mut build =
        go(&["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -checklinkname=0", tags]);
    job.run(&GO, build.arg("-o").arg(&module))?;
    job.say("Making the component");
    bindings::componentize(files::read(&module)?)
}

fn go(arguments: &[&str]) -> Command {
    let mut command = Command::new("go");
    command.args(arguments).envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0")]);
    command
}

/// A version that cannot be read, such as that of a development build, is given a try.
fn is_too_old(printed: &str) -> bool {
    let version = printed.lines().last().and_then(|line| line.strip_prefix("go1."));
    let minor = version.and_then(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok());
    minor.is_some_and(|minor| minor < OLDEST_MINOR)
}

#[cfg(test)]
mod tests {
    use super::is_too_old;

    #[test]
    fn versions_before_the_oldest_are_refused() {
        for old in ["go1.19.8", "go1.24", "go1.9"] {
            assert!(is_too_old(old), "{old}");
        }
        for usable in ["go1.25.0", "go1.26rc1", "go: downloading go1.25.0\ngo1.25.0", "devel go1.27-abc"] {
            assert!(!is_too_old(usable), "{usable}");
        }
    }
}
