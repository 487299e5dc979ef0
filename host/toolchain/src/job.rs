//! One build in progress: where it works, and how it runs and installs tools.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::project::{self, WORK};
use crate::{Error, files};

/// How much of a tool's output is kept: its last lines, cut where they are longer.
const MAX_LINES: usize = 400;
const MAX_LINE_BYTES: u64 = 4096;

/// A program that the author has to install.
pub(crate) struct Tool {
    /// Completes "this build needs …".
    pub(crate) name: &'static str,
    /// Completes "to install it: …".
    pub(crate) install: &'static str,
}

impl Tool {
    pub(crate) fn missing(&self) -> Error {
        Error::MissingTool { tool: self.name.into(), install: self.install.into() }
    }
}

/// All paths are absolute. No other job runs in the same project.
pub(crate) struct Job<'a> {
    /// The project.
    pub(crate) folder: PathBuf,
    /// The project's `.stipend` folder, which exists.
    pub(crate) work: PathBuf,
    /// Shared by all projects, and by builds that run at the same time.
    pub(crate) cache: PathBuf,
    progress: &'a mut dyn FnMut(&str),
}

impl<'a> Job<'a> {
    pub(crate) fn new(folder: &Path, cache: &Path, progress: &'a mut dyn FnMut(&str)) -> Result<Self, Error> {
        Ok(Self { folder: folder.to_owned(), work: folder.join(WORK), cache: project::absolute(cache)?, progress })
    }

    /// Tells the author which step begins, as in "Compiling with Go".
    pub(crate) fn say(&mut self, step: &str) {
        (self.progress)(step);
    }

    /// Runs `command`, in the project's folder unless it names another, and returns the end of
    /// what it printed on both streams. `tool` is what to install if the program is not found.
    pub(crate) fn run(&self, tool: &Tool, command: &mut Command) -> Result<String, Error> {
        let program = PathBuf::from(command.get_program());
        let failed = || Error::io("run", &program);
        if command.get_current_dir().is_none() {
            command.current_dir(&self.folder);
        }
        let (reader, writer) = io::pipe().map_err(failed())?;
        let spawned = command.stdin(Stdio::null()).stdout(writer.try_clone().map_err(failed())?).stderr(writer).spawn();
        // The command holds the pipe's writing ends, and reading would never finish while it does.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = match spawned {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(tool.missing()),
            other => other.map_err(failed())?,
        };
        let output = last_lines(reader);
        let status = child.wait().map_err(failed())?;
        let output = output.map_err(failed())?;
        if status.success() {
            return Ok(output);
        }
        let command = program.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Err(Error::ToolFailed { command, status: status.to_string(), output })
    }

    /// The cache's folder for a pinned tool, whose `name` holds its version. `install` fills the
    /// empty folder in its final place, once, however many builds ask at the same time.
    pub(crate) fn cached(
        &mut self,
        name: &str,
        install: impl FnOnce(&mut Self, &Path) -> Result<(), Error>,
    ) -> Result<PathBuf, Error> {
        let tools = self.cache.join("tools");
        let folder = tools.join(name);
        let complete = folder.join(".complete");
        let _lock = files::lock(&tools.join(format!("{name}.lock")), || {
            self.say(&format!("Waiting for another build to install {name}"));
        })?;
        if !complete.exists() {
            files::empty_folder(&folder)?;
            install(self, &folder)?;
            files::write(&complete, b"")?;
        }
        Ok(folder)
    }
}

/// Reads to the end. Compilers quote source text, so control characters are replaced.
fn last_lines(stream: impl Read) -> io::Result<String> {
    let mut stream = BufReader::new(stream);
    let mut lines = VecDeque::new();
    loop {
        let mut line = Vec::new();
        if stream.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(Vec::from(lines).join("\n"));
        }
        if !line.ends_with(b"\n") {
            stream.skip_until(b'\n')?;
        }
        if lines.len() == MAX_LINES {
            lines.pop_front();
        }
        lines.push_back(
            String::from_utf8_lossy(&line).trim_end().replace(|c: char| c.is_control() && c != '\t', "\u{fffd}"),
        );
    }
}
