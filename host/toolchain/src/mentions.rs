//! Which data files a project's code names, as in `include_str!("prompt.txt")` or `//go:embed prompts`.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// Names of files and folders, and patterns such as `*.txt`.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Mentions(BTreeSet<String>);

impl Mentions {
    /// Adds each of `names` that `code` has between quotes or slashes, and the patterns that it has there.
    pub(crate) fn add(&mut self, code: &str, names: &BTreeSet<&str>) {
        for line in code.lines() {
            let is_directive = line.trim_start().starts_with("//go:embed");
            let pieces = line.split(|c| "\"'`<>/\\".contains(c) || (is_directive && " \t:".contains(c)));
            let mentioned = pieces.skip(1).filter(|piece| piece.starts_with("*.") || names.contains(piece));
            self.0.extend(mentioned.map(String::from));
        }
    }

    /// Whether the file at `path`, from the project's folder, is mentioned or lies in a folder that is.
    pub(crate) fn cover(&self, path: &Path) -> bool {
        path.iter().any(|name| self.0.contains(&*name.to_string_lossy()))
            || path.extension().is_some_and(|extension| self.0.contains(&format!("*.{}", extension.display())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_languages_way_to_read_a_file_is_seen() {
        let names = BTreeSet::from(["prompts", "a.txt", "output", "out.json"]);
        for code in [
            "const A: &str = include_str!(\"../prompts/a.txt\");",
            "output = (Path(__file__).parent / 'prompts' / name).read_text()",
            "texts = glob('**/*.txt')",
            "import a from \"./prompts/a.txt\";",
            "//go:embed logo.png all:prompts",
            "#include <a.txt>",
        ] {
            let mut mentions = Mentions::default();
            mentions.add(code, &names);
            assert!(mentions.cover(Path::new("prompts/a.txt")), "{code}");
            assert!(!mentions.cover(Path::new("output/out.json")), "{code}");
        }
    }
}
