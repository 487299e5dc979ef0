//! The languages of tasks. Each has a module with the same two functions: `write_sdk`, which needs
//! no tools, and `build`, which returns the component.

mod c;
mod go;
mod javascript;
mod python;
mod rust;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::Error;
use crate::job::Job;

/// A language that a task can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    /// `rust`
    Rust,
    /// `python`
    Python,
    /// `js`
    JavaScript,
    /// `ts`
    TypeScript,
    /// `go`
    Go,
    /// `c`
    C,
}

impl Language {
    /// Every language.
    pub const ALL: [Self; 6] = [Self::Rust, Self::Python, Self::JavaScript, Self::TypeScript, Self::Go, Self::C];

    /// Its name in `task.toml` and on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::JavaScript => "js",
            Self::TypeScript => "ts",
            Self::Go => "go",
            Self::C => "c",
        }
    }

    /// Whether the file is code or settings in this language, which its build reads unasked.
    pub(crate) fn is_code(self, file: &Path) -> bool {
        let (extensions, names): (&[&str], &[&str]) = match self {
            Self::Rust => (&["rs"], &["Cargo.toml", "Cargo.lock", "config.toml", "rust-toolchain.toml"]),
            Self::Python => (&["py"], &["pyproject.toml", "requirements.txt", "requirements.lock"]),
            Self::JavaScript | Self::TypeScript => (
                &["js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"],
                &[
                    "package.json",
                    "package-lock.json",
                    "tsconfig.json",
                    "jsconfig.json",
                    "pnpm-lock.yaml",
                    "yarn.lock",
                    "bun.lock",
                ],
            ),
            Self::Go => (&["go", "s"], &["go.mod", "go.sum", "go.work"]),
            Self::C => (&["c", "h"], &["compile_flags.txt"]),
        };
        extensions.iter().any(|extension| file.extension().is_some_and(|found| found == *extension))
            || names.iter().any(|name| file.ends_with(name))
    }

    /// Writes the SDK into `work`, a project's `.stipend` folder.
    pub(crate) fn write_sdk(self, work: &Path) -> Result<(), Error> {
        match self {
            Self::Rust => rust::write_sdk(work),
            Self::Go => go::write_sdk(work),
            Self::C => c::write_sdk(work),
            Self::Python => python::write_sdk(work),
            Self::JavaScript | Self::TypeScript => javascript::write_sdk(work),
        }
    }

    pub(crate) fn build(self, job: &mut Job) -> Result<Vec<u8>, Error> {
        match self {
            Self::Rust => rust::build(job),
            Self::Go => go::build(job),
            Self::C => c::build(job),
            Self::Python => python::build(job),
            Self::JavaScript | Self::TypeScript => javascript::build(job),
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|language| language.name() == name)
            .ok_or_else(|| Error::UnknownLanguage(name.into()))
    }
}
