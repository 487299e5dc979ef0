//! From a guest's bytes to native code. No interrupt or limiter reaches the compiler, so it is best run
//! in a process of its own.

use std::{
    borrow::Cow,
    io::{self, Read, Write},
    path::Path,
    process::{ExitCode, Stdio},
    sync::Arc,
};

use tokio::{io::AsyncWriteExt, process::Command};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmparser::{ElementItems, ElementKind, Parser, Payload};
use wasmtime::Engine;

use crate::{LoadError, engine::for_compiling, platform, program::brief};

/// The argument with which a compiler's program is started. It must then call [`serve_compiler`].
pub const COMPILER_ARGUMENT: &str = "compile-component";
const MAX_MEMORY_GIB: u64 = 4;
const MAX_CPU_MINUTES: u64 = 10;
const MAX_CODE_BYTES: usize = 512 << 20;
/// A few bytes of data, set far apart, compile to an image of 16 MiB for each memory. One such is allowed for.
const FREE_CODE_BYTES: usize = 20 << 20;
/// Far more than the components of any supported language grow by.
const CODE_BYTES_PER_BYTE: usize = 16;
/// Each core instance gets its own copy, at 16 bytes an element, which no limiter sees.
const MAX_PASSIVE_ELEMENTS: u64 = 10_000;

const MAGIC: &[u8] = b"\0asm";
/// A component has another version after the magic number.
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";
/// The exit codes with which the other process says that its output is the cause of a refusal.
const INVALID: u8 = 10;
const NO_WASI_PROGRAM: u8 = 11;

/// Work that takes seconds, and that may panic on hostile bytes without taking the host along.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, LoadError> + Send + 'static,
) -> Result<T, LoadError> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Err(LoadError::Invalid(error.to_string())))
}

/// Compiles in the process of `program` if there is one, which is killed if this is dropped, and otherwise here.
pub(crate) async fn compile(
    program: Option<&Path>,
    is_pooled: bool,
    bytes: Arc<Vec<u8>>,
) -> Result<Vec<u8>, LoadError> {
    match program {
        _ if !bytes.starts_with(MAGIC) => Err(LoadError::NotWasm),
        Some(program) => compile_apart(program, is_pooled, &bytes).await,
        None => blocking(move || compile_here(is_pooled, &bytes)).await,
    }
}

fn compile_here(is_pooled: bool, bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    if passive_elements(bytes) > MAX_PASSIVE_ELEMENTS {
        return Err(LoadError::Invalid(format!("it has more than {MAX_PASSIVE_ELEMENTS} passive elements")));
    }
    let most = bytes.len().saturating_mul(CODE_BYTES_PER_BYTE).saturating_add(FREE_CODE_BYTES).min(MAX_CODE_BYTES);
    let bytes = match bytes.starts_with(CORE_MODULE) {
        true => Cow::Owned(adapt(bytes).map_err(LoadError::CoreModule)?),
        false => Cow::Borrowed(bytes),
    };
    Engine::new(&for_compiling(is_pooled))
        .and_then(|engine| engine.precompile_component(&bytes))
        .map_err(|error| LoadError::Invalid(brief(error)))
        .and_then(|code| match code.len() <= most {
            true => Ok(code),
            false => Err(LoadError::Invalid(format!(
                "it compiles to more than {} MiB, the most for a file of its size",
                most >> 20
            ))),
        })
}

/// In all its modules, as far as they can be read. The compiler says what is wrong with the rest.
fn passive_elements(bytes: &[u8]) -> u64 {
    let sections = Parser::new(0).parse_all(bytes).map_while(Result::ok).filter_map(|payload| match payload {
        Payload::ElementSection(section) => Some(section),
        _ => None,
    });
    let segments = sections.flat_map(|section| section.into_iter().map_while(Result::ok));
    let sizes =
        segments.filter(|segment| matches!(segment.kind, ElementKind::Passive)).map(|segment| match segment.items {
            ElementItems::Functions(items) => items.count(),
            ElementItems::Expressions(_, items) => items.count(),
        });
    // An empty segment takes room too.
    sizes.map(|size| u64::from(size.max(1))).sum()
}

/// Wraps a preview 1 program as a `wasi:cli` component.
fn adapt(module: &[u8]) -> Result<Vec<u8>, String> {
    let encoder = wit_component::ComponentEncoder::default().module(module).map_err(brief)?;
    encoder
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER)
        .map_err(brief)?
        .encode()
        .map_err(brief)
}

async fn compile_apart(program: &Path, is_pooled: bool, bytes: &[u8]) -> Result<Vec<u8>, LoadError> {
    let converse = async {
        let mut command = Command::new(program);
        platform::shield(&mut command).arg(COMPILER_ARGUMENT).env_clear().kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        if let Some(mut input) = child.stdin.take() {
            // It reads all before it writes. If it dies first, its status says more than the broken pipe.
            let _ = input.write_u8(is_pooled.into()).await.and(input.write_all(bytes).await);
        }
        child.wait_with_output().await
    };
    let ended = converse.await.map_err(|error| LoadError::Compiler(format!("`{}`: {error}", program.display())))?;
    let cause = || brief(String::from_utf8_lossy(&ended.stdout));
    match ended.status.code().and_then(|code| u8::try_from(code).ok()) {
        Some(0) => Ok(ended.stdout),
        Some(INVALID) => Err(LoadError::Invalid(cause())),
        Some(NO_WASI_PROGRAM) => Err(LoadError::CoreModule(cause())),
        _ => Err(LoadError::Compiler(format!(
            "the compiler ended early ({}). It may take {MAX_MEMORY_GIB} GiB and {MAX_CPU_MINUTES} minutes of CPU: \
             make the component, or its largest function, smaller",
            ended.status
        ))),
    }
}

/// The whole work of a compiler's process: limits itself, and compiles its standard input.
pub fn serve_compiler() -> ExitCode {
    let serve = || -> io::Result<u8> {
        platform::confine(MAX_MEMORY_GIB << 30, MAX_CPU_MINUTES * 60)?;
        let (mut input, mut is_pooled, mut bytes) = (io::stdin().lock(), [0], Vec::new());
        input.read_exact(&mut is_pooled)?;
        input.read_to_end(&mut bytes)?;
        let (code, output) = match compile_here(is_pooled == [1], &bytes) {
            Ok(compiled) => (0, compiled),
            Err(LoadError::CoreModule(cause)) => (NO_WASI_PROGRAM, cause.into()),
            Err(LoadError::Invalid(cause)) => (INVALID, cause.into()),
            Err(other) => (INVALID, other.to_string().into()),
        };
        io::stdout().write_all(&output)?;
        io::stdout().flush().map(|()| code)
    };
    serve().map_or(ExitCode::FAILURE, ExitCode::from)
}
