//! From bytes to a component that is linked and ready to instantiate.

use std::{sync::Arc, time::Duration};

use wasmtime::component::Component;
use wasmtime_wasi::p2::bindings::CommandPre;

use crate::{
    Sandbox,
    bindings::TaskPre,
    compiler::{blocking, compile},
    engine::{MAX_MEMORIES, MAX_TABLES, TABLES_PER_SLOT},
    state::State,
};

const HANDLER: &str = "stipend:task/handler@";
const COMMAND: &str = "wasi:cli/run@";

/// A guest that is ready to run.
pub struct Program {
    pub(crate) entry: Entry,
    /// How many of the pool's slots an instance takes.
    pub(crate) slots: u32,
}

pub(crate) enum Entry {
    Task(TaskPre<State>),
    Command(CommandPre<State>),
}

/// How a guest takes its input and gives its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Through `stipend:task/handler`.
    Task,
    /// On standard input and output.
    Command,
}

/// Why some bytes cannot be run.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum LoadError {
    #[error("is not WebAssembly: name the .wasm file that your build makes")]
    NotWasm,
    #[error("is a core module but no WASI program ({0}): build a component, for example with `stipend build`")]
    CoreModule(String),
    #[error("is not a valid component, or is past the sandbox's limits: {0}")]
    Invalid(String),
    #[error("cannot be compiled: {0}")]
    Compiler(String),
    #[error("imports what the host does not have ({0}): a task may import `stipend:task@0.1` and WASI 0.2")]
    Import(String),
    #[error("exports neither `stipend:task/handler@0.1.0` nor `wasi:cli/run`, but {0}: build it for the `task` world")]
    NoEntry(String),
    #[error("has an export that does not fit ({0}): rebuild it against the current WIT")]
    Export(String),
}

/// What a component imports and exports, and whether it fits.
#[derive(Debug)]
pub struct Inspection {
    /// The names of its imports.
    pub imports: Vec<String>,
    /// The names of its exports.
    pub exports: Vec<String>,
    /// How it would be run, or why it cannot be.
    pub fit: Result<Kind, LoadError>,
}

/// A guest chooses its own names, and they can be long.
pub(crate) fn brief(error: impl std::fmt::Display) -> String {
    format!("{error:#}").chars().take(600).collect()
}

impl Sandbox {
    /// The program with this content hash, if it has been compiled before.
    pub fn cached(&self, digest: &[u8; 32]) -> Option<Result<Program, LoadError>> {
        Some(self.link(&self.cache.as_ref()?.load(&self.engine, digest)?))
    }

    /// Compiles `bytes`, whose content hash is `digest`, for at most `time` once it is their turn.
    pub async fn compile(
        self: &Arc<Self>,
        digest: [u8; 32],
        bytes: Arc<Vec<u8>>,
        time: Duration,
    ) -> Result<Program, LoadError> {
        let (sandbox, compiled) = (self.clone(), self.native_code(bytes, time).await?);
        blocking(move || {
            let program = sandbox.link(&sandbox.deserialize(&compiled)?)?;
            // A cache that cannot be written only costs the next process time.
            let _ = sandbox.cache.as_ref().map(|cache| cache.store(&digest, &compiled));
            // The system can take back the pages of a file, so programs that lie idle pin no memory.
            sandbox.cached(&digest).unwrap_or(Ok(program))
        })
        .await
    }

    /// Compiles `bytes` if need be, and says what they are.
    pub async fn inspect(&self, digest: [u8; 32], bytes: Arc<Vec<u8>>) -> Result<Inspection, LoadError> {
        let component = match self.cache.as_ref().and_then(|cache| cache.load(&self.engine, &digest)) {
            Some(component) => component,
            None => {
                let compiled = self.native_code(bytes, Duration::MAX).await?;
                let _ = self.cache.as_ref().map(|cache| cache.store(&digest, &compiled));
                self.deserialize(&compiled)?
            }
        };
        let fit = self
            .link(&component)
            .map(|program| if matches!(program.entry, Entry::Task(_)) { Kind::Task } else { Kind::Command });
        let imports = component.component_type().imports(&self.engine).map(|(name, _)| name.to_owned()).collect();
        Ok(Inspection { imports, exports: self.exports(&component), fit })
    }

    /// Removes a component's compiled code from the disk.
    pub fn forget(&self, digest: &[u8; 32]) {
        self.cache.iter().for_each(|cache| cache.remove(digest));
    }

    async fn native_code(&self, bytes: Arc<Vec<u8>>, time: Duration) -> Result<Vec<u8>, LoadError> {
        let _turn = self.compilers.acquire().await;
        let too_slow = |_| {
            Err(LoadError::Compiler(format!(
                "it took more than {time:?}: make the component, or its largest function, smaller"
            )))
        };
        tokio::time::timeout(time, compile(self.compiler.as_deref(), self.is_pooled(), bytes))
            .await
            .unwrap_or_else(too_slow)
    }

    fn deserialize(&self, compiled: &[u8]) -> Result<Component, LoadError> {
        // SAFETY: the bytes are native code, straight from wasmtime's compiler in this process or in the
        // program that the embedder named for it.
        unsafe { Component::deserialize(&self.engine, compiled) }.map_err(|error| LoadError::Invalid(brief(error)))
    }

    fn exports(&self, component: &Component) -> Vec<String> {
        component.component_type().exports(&self.engine).map(|(name, _)| name.to_owned()).collect()
    }

    fn link(&self, component: &Component) -> Result<Program, LoadError> {
        let linked = self.linker.instantiate_pre(component).map_err(|error| LoadError::Import(brief(error)))?;
        let exports = self.exports(component);
        let entry = match [HANDLER, COMMAND].map(|prefix| exports.iter().any(|name| name.starts_with(prefix))) {
            [true, _] => check_handler(component).and_then(|()| TaskPre::new(linked)).map(Entry::Task),
            [_, true] => CommandPre::new(linked).map(Entry::Command),
            _ if exports.is_empty() => return Err(LoadError::NoEntry("nothing".to_owned())),
            _ => return Err(LoadError::NoEntry(brief(format_args!("`{}`", exports.join("`, `"))))),
        };
        let entry = entry.map_err(|error| LoadError::Export(brief(error)))?;
        component.initialize_copy_on_write_image().map_err(|error| LoadError::Invalid(brief(error)))?;
        let needs =
            component.resources_required().ok_or_else(|| LoadError::Invalid("it imports a core module".to_owned()))?;
        // Only the pool checks this by itself, and a guest that asks for more slots than there are waits for ever.
        if needs.num_memories > MAX_MEMORIES || needs.num_tables > MAX_TABLES {
            return Err(LoadError::Invalid(format!("it has more than {MAX_MEMORIES} memories or {MAX_TABLES} tables")));
        }
        Ok(Program { entry, slots: needs.num_memories.max(needs.num_tables.div_ceil(TABLES_PER_SLOT)).max(1) })
    }
}

/// Wasmtime would only compare the function's type once an attempt had been admitted for it.
fn check_handler(component: &Component) -> wasmtime::Result<()> {
    use wasmtime::component::{Type, types::ComponentItem};
    let handler = component.get_export_index(None, "stipend:task/handler@0.1.0");
    let Some((ComponentItem::ComponentFunc(run), _)) =
        handler.and_then(|handler| component.get_export(Some(&handler), "run"))
    else {
        wasmtime::bail!("`stipend:task/handler@0.1.0` with its function `run` is missing");
    };
    let (takes, gives): (Vec<_>, Vec<_>) = (run.params().map(|(_, kind)| kind).collect(), run.results().collect());
    let is_optional = |kind: &Type, inner| matches!(kind, Type::Option(option) if option.ty() == inner);
    let is_failure = |kind: Type| {
        let Type::Record(record) = kind else { return false };
        match &record.fields().map(|field| (field.name, field.ty)).collect::<Vec<_>>()[..] {
            [("message", Type::String), ("code", code), ("retryable", Type::Bool), ("retry-after-ms", wait)] => {
                is_optional(code, Type::String) && is_optional(wait, Type::U64)
            }
            _ => false,
        }
    };
    match (&takes[..], &gives[..]) {
        ([Type::String], [Type::Result(result)])
            if result.ok() == Some(Type::String) && result.err().is_some_and(is_failure) =>
        {
            Ok(())
        }
        _ => wasmtime::bail!("`run` must be func(input: string) -> result<string, failure>"),
    }
}
