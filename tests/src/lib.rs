//! What the end-to-end tests and the benchmarks share: the built guests, and a way to drive the real
//! binary in a folder of its own. `cargo xtask test` builds both first.

pub mod llama;
mod project;
mod served;
pub mod services;
mod values;

use std::path::{Path, PathBuf};

pub use project::{KEY, Outcome, Project, Running, until};
pub use served::{Reply, Served, digest_of, request};
use stipend::Component;
pub use values::{assert_has, assert_says, cost, with};

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are a folder of the project")
}

/// `target/debug` or `target/release`, whichever this program was built into.
fn profile_folder() -> PathBuf {
    let program = std::env::current_exe().expect("a program knows its path");
    program.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).expect("it is in a folder").to_owned()
}

/// The build folder.
pub fn target() -> PathBuf {
    profile_folder().parent().expect("a profile's folder is in the build folder").to_owned()
}

fn built(path: PathBuf) -> PathBuf {
    assert!(path.exists(), "{} is missing: `cargo xtask test` builds it", path.display());
    path
}

/// A program of this workspace.
pub fn program(name: &str) -> PathBuf {
    built(profile_folder().join(name))
}

/// The `stipend` binary: `$STIPEND`, or else the one built beside this program.
pub fn binary() -> PathBuf {
    std::env::var_os("STIPEND").map_or_else(|| program("stipend"), PathBuf::from)
}

/// The file of a guest from `tests/guests` or `examples`.
pub fn guest_file(name: &str) -> PathBuf {
    built(target().join(format!("guests/wasm32-wasip2/release/{name}.wasm")))
}

/// That guest, for the library.
pub fn guest(name: &str) -> Component {
    Component::from_file(guest_file(name)).expect("a built guest can be read")
}

/// Compiled code and tools, shared by all tests so that each guest is compiled once.
pub fn cache() -> PathBuf {
    target().join("test-cache")
}

/// Runs the library's snippets in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;
