//! What belongs to whoever runs the host, never to a workflow.

use std::path::Path;

use indexmap::IndexMap;
use serde::Deserialize;
use stipend_meter::{CredentialSettings, EgressSettings, Gateway, PriceSettings, ProviderSettings};
use stipend_workflow::{DefinitionError, Place, Source};

/// The host's settings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// Model providers by name. `openai`, `anthropic` and `gemini` exist without an entry.
    pub providers: IndexMap<String, ProviderSettings>,
    /// Prices by `provider/model` or `model`, on top of the built-in ones.
    pub prices: IndexMap<String, PriceSettings>,
    /// Secrets for other services, by name.
    pub credentials: IndexMap<String, CredentialSettings>,
    /// Rules for what a task's `allow` names.
    pub egress: EgressSettings,
    /// Who is told when a budget needs attention.
    pub notify: NotifySettings,
    /// Whether workflows may run programs outside the sandbox.
    pub commands: CommandSettings,
    #[serde(skip)]
    source: Option<Source>,
}

/// Rules for `command` tasks, which are metered and not sandboxed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CommandSettings {
    /// Lets whoever writes a workflow run any program as this process's user.
    pub enabled: bool,
    /// A program and its arguments to put before each command, such as bubblewrap. In it, `{folder}` is
    /// where the command runs and `{scratch}` the folder of its usage file.
    pub wrapper: Vec<String>,
}

/// Where events go. Either, both or neither may be set.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifySettings {
    /// A program and its arguments. It reads each event as one line of JSON.
    pub command: Vec<String>,
    /// Where each event is posted.
    pub url: Option<String>,
    /// The environment variable with the secret that signs each post.
    pub secret_env: Option<String>,
}

impl Settings {
    /// Reads a settings file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, DefinitionError> {
        let source = Source::read(path.as_ref())?;
        let read: Self = source.parse()?;
        let mut meter = read.for_meter();
        meter.resolve_paths(path.as_ref().parent().unwrap_or(Path::new("")));
        let stipend_meter::Settings { providers, prices, credentials, egress } = meter;
        Ok(Self { providers, prices, credentials, egress, source: Some(source), ..read })
    }

    fn for_meter(&self) -> stipend_meter::Settings {
        let Self { providers, prices, credentials, egress, .. } = self.clone();
        stipend_meter::Settings { providers, prices, credentials, egress }
    }

    pub(crate) fn gateway(&self) -> Result<Gateway, DefinitionError> {
        Gateway::new(&self.for_meter()).map_err(|error| self.fault(&error.place, error.cause))
    }

    /// An error at a dotted `place`.
    pub(crate) fn fault(&self, place: &str, cause: impl std::fmt::Display) -> DefinitionError {
        let error = place.split('.').fold(Place::default(), |place, key| place.join(key)).fault(cause);
        match &self.source {
            Some(source) => source.locate(error),
            None => error,
        }
    }
}
