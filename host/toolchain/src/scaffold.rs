//! Writes a new project from the templates.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use crate::project::{self, MANIFEST, WORK};
use crate::{Error, Language, assets, files};

const MAX_NAME_BYTES: usize = 64;
/// A package of one of these names would clash with the SDK or with a part of Rust.
const RESERVED_NAMES: [&str; 6] = ["stipend", "stipend-guest", "serde", "core", "std", "test"];

/// Writes a project into `folder`, which is made if need be: a small task, its `workflow.toml`, its
/// test cases and the SDK. If one of its files is already there, nothing is written.
pub fn scaffold(folder: &Path, language: Language) -> Result<(), Error> {
    let name = package_name(&project::absolute(folder)?.file_name().unwrap_or_default().to_string_lossy());
    let own = format!("templates/{language}");
    // A language's own file takes the place of a common one of the same name.
    let templates: BTreeMap<_, _> = assets::under("templates/common")
        .chain(assets::under(&own))
        .map(|(file, bytes)| (folder.join(if file == "gitignore" { ".gitignore" } else { file }), bytes))
        .collect();
    if folder.join(MANIFEST).exists() {
        let problem = "it is a project already, so nothing was written: choose another folder".into();
        return Err(Error::Project { path: folder.to_owned(), problem });
    }
    if let Some(taken) = templates.keys().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Exists(taken.clone()));
    }
    for (path, template) in templates {
        let text =
            String::from_utf8_lossy(template).replace("{{name}}", &name).replace("{{language}}", language.name());
        files::create_folder(path.parent().unwrap_or(folder))?;
        File::create_new(&path)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(Error::io("write", &path))?;
    }
    // An editor can resolve the SDK before the first build.
    language.write_sdk(&folder.join(WORK))
}

/// Makes of a folder's name one that Cargo, npm, pip and Go all accept, and that needs no quoting.
fn package_name(folder: &str) -> String {
    let folder = folder.to_ascii_lowercase();
    let words: Vec<_> = folder.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-");
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || RESERVED_NAMES.contains(&&*name) {
        name.insert_str(0, "task-");
    }
    name.truncate(MAX_NAME_BYTES);
    name.trim_end_matches('-').to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_the_words_of_the_folder() {
        for (folder, name) in
            [("hello", "hello"), ("My Task_2", "my-task-2"), ("2fa", "task-2fa"), ("std", "task-std"), ("日本", "task")]
        {
            assert_eq!(package_name(folder), name);
        }
    }

    #[test]
    fn any_folder_gives_a_plain_name() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let folder: String = (0..random.usize(..200)).map(|_| random.char('\0'..'\u{100}')).collect();
            let name = package_name(&folder);
            assert!(name.starts_with(|c: char| c.is_ascii_lowercase()) && name.len() <= MAX_NAME_BYTES, "{name}");
            assert!(name.split('-').all(|word| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric())));
        }
    }
}
