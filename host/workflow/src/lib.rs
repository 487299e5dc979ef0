//! Workflow definitions and the scheduler of stipend.
//!
//! A [`Workflow`] is checked into a [`Plan`]. A [`Run`] is the state machine that carries one out: it
//! is told what happened and what time it is, and answers with [`Changes`] to write and [`Command`]s
//! to carry out once they are written.

/// Defines an enum whose variants have one name in JSON and in text.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            /// Its name in results.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(name: &str) -> Result<Self, String> {
                match name {
                    $($text => Ok(Self::$variant),)*
                    _ => Err(stipend_budget::near_miss(name, [$($text),*])),
                }
            }
        }
    };
}

mod account;
mod data;
mod definition;
mod digest;
mod expression;
mod json;
mod problem;
mod question;
mod record;
mod result;
mod run;
mod source;
mod tenant;
mod text;

pub use account::{Account, Period, is_account_path, is_plain_name, is_within, lineage, top_of};
pub use data::{Cell, InputFormat, read_input, read_input_file, write_csv};
pub use definition::*;
pub use digest::Digest;
pub use json::{Json, JsonError, MAX_DEPTH};
pub use problem::{Amount, Notice, NoticeKind, Problem, ProblemKind, ScopeKind};
pub use question::{Asking, Question, QuestionKind, Reply};
pub use record::*;
pub use result::*;
pub use run::*;
pub use source::{DefinitionError, Place, Source};
pub use tenant::{Tenant, Terms, is_capped_by_operator, tenant_of, tenant_path, uncapped};
pub use text::{printable, read_text, shortened};
