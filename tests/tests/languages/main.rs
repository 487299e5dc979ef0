//! Tasks in every language, made and run with the `stipend` binary as their authors would.
//!
//! Needs each language's tools and `docker-registry`; `.ci/toolchains` installs them.

/// For each function of a language's name, a module with one test for each language.
macro_rules! in_every_language {
    ($($check:ident),* $(,)?) => {
        in_languages!([rust, python, js, ts, go, c]: $($check),*);
    };
}

macro_rules! in_languages {
    ($languages:tt: $($check:ident),* $(,)?) => {
        $(mod $check { in_languages!(@tests $check $languages); })*
    };
    (@tests $check:ident [$($language:ident),*]) => {
        $(#[test] fn $language() { super::$check(stringify!($language)) })*
    };
}

mod commands;
mod conformance;
mod echo;
mod http;
mod limits;
mod llama;
mod official_sdks;
mod polyglot;
mod registry;
mod snapshots;
mod workshop;
