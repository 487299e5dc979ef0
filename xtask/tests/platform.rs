//! Code for one operating system stays in the `platform` module of its crate.

use std::process::Command;

const SPECIFIC: &str =
    r"::unix\b|\bos::(fd|linux|windows)\b|\b(rustix|libc)::|\.process_group\(|cfg.*\b(unix|windows|target_os)\b";

#[test]
fn only_platform_modules_know_the_system() {
    let mut grep = Command::new("git");
    grep.args(["grep", "--untracked", "--files-with-matches", "--extended-regexp", SPECIFIC, "--", "host/*/src/*.rs"]);
    let found = String::from_utf8(grep.current_dir("..").output().unwrap().stdout).unwrap();
    let (inside, outside): (Vec<_>, Vec<_>) = found.lines().partition(|file| file.contains("/src/platform"));
    assert!(!inside.is_empty(), "the search found nothing");
    assert!(outside.is_empty(), "move what is specific to a system from {outside:?} to the crate's `platform` module");
}
