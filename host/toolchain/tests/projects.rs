//! Scaffolding, building and staleness, on C projects because they build in a second.

use std::fs::{self, File};
use std::path::Path;
use std::thread;
use std::time::SystemTime;

use stipend_toolchain::{Error, Language, build, is_stale, scaffold};
use tempfile::TempDir;

fn project() -> TempDir {
    let folder = TempDir::with_prefix("a task's folder ").unwrap();
    scaffold(folder.path(), Language::C).unwrap();
    folder
}

fn rebuilds(folder: &Path) -> Result<bool, Error> {
    build(folder, &folder.join(".cache"), &mut |_| {}).map(|built| built.rebuilt)
}

fn write(folder: &Path, file: &str, text: &str) {
    fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
    fs::write(folder.join(file), text).unwrap();
}

#[test]
fn every_language_gets_a_whole_project() {
    for language in Language::ALL {
        assert_eq!(language.to_string().parse::<Language>().unwrap(), language);
        let parent = TempDir::new().unwrap();
        let folder = parent.path().join("My Task");
        scaffold(&folder, language).unwrap();
        let read = |file| fs::read_to_string(folder.join(file)).unwrap();
        let table = |file| toml::from_str::<toml::Table>(&read(file)).unwrap();
        assert_eq!(table("task.toml")["language"].as_str(), Some(language.name()));
        assert_eq!(table("workflow.toml")["name"].as_str(), Some("my-task"));
        assert!(table("cases.toml")["case"].is_array());
        assert!(read(".gitignore").contains(".stipend"));
        assert!(folder.join(".stipend/sdk").is_dir());
        assert!(is_stale(&folder));
    }
}

#[test]
fn scaffolding_writes_nothing_if_a_file_is_in_the_way() {
    let folder = TempDir::new().unwrap();
    write(folder.path(), "workflow.toml", "mine");
    let error = scaffold(folder.path(), Language::Rust).unwrap_err();
    assert!(matches!(&error, Error::Exists(path) if path.ends_with("workflow.toml")), "{error}");
    assert_eq!(fs::read_to_string(folder.path().join("workflow.toml")).unwrap(), "mine");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_build_is_stale_exactly_when_its_files_differ() {
    let project = project();
    let folder = project.path();
    let shared = TempDir::new().unwrap();
    write(folder, "task.toml", &format!("\u{feff}language = \"c\"\r\nwatch = [{:?}]\r\n", shared.path()));
    assert!(rebuilds(folder).unwrap());

    for unread in ["workflow.toml", "cases.toml", ".git/HEAD", "node_modules/a/b.js", "other/task.toml", "task.c~"] {
        write(folder, unread, "changed");
    }
    File::options().append(true).open(folder.join("task.c")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(!is_stale(folder));
    assert!(!rebuilds(folder).unwrap());

    for added in [folder.join("more.h"), shared.path().join("shared.txt")] {
        fs::write(&added, "").unwrap();
        assert!(is_stale(folder), "{}", added.display());
        fs::remove_file(added).unwrap();
    }
    for file in ["task.c", "task.wasm"] {
        let path = folder.join(file);
        let before = fs::read(&path).unwrap();
        fs::write(&path, before.to_ascii_uppercase()).unwrap();
        assert!(is_stale(folder), "{file} edited");
        fs::remove_file(&path).unwrap();
        assert!(is_stale(folder), "{file} removed");
        fs::write(&path, before).unwrap();
        assert!(!is_stale(folder), "{file} restored");
    }
}

#[test]
fn data_makes_a_build_stale_only_if_the_code_names_it() {
    let project = project();
    let folder = project.path();
    write(folder, "limit.c", "int limit =\n#include \"data/limit.txt\"\n;");
    write(folder, "data/limit.txt", "1");
    write(folder, "old.json", "1");
    assert!(rebuilds(folder).unwrap());

    for output in ["old.json", "new.csv", "output/1.txt", "plot.py"] {
        write(folder, output, "saved");
        assert!(!is_stale(folder), "{output}");
    }
    assert!(rebuilds(folder).unwrap(), "a build takes no chances");
    write(folder, "data/limit.txt", "22");
    assert!(is_stale(folder));
}

#[test]
fn an_edit_during_a_build_leaves_it_stale() {
    let project = project();
    let folder = project.path();
    let mut edit = |step: &str| {
        if step == "Making the component" {
            write(folder, "task.c", "// edited");
        }
    };
    assert!(build(folder, &folder.join(".cache"), &mut edit).unwrap().rebuilt);
    assert!(is_stale(folder));
}

#[test]
fn of_builds_at_the_same_time_one_does_the_work() {
    let project = project();
    let rebuilt = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| rebuilds(project.path()).unwrap())).map(|build| build.join().unwrap())
    });
    assert_eq!(rebuilt.iter().filter(|rebuilt| **rebuilt).count(), 1);
}

#[test]
fn a_failed_build_shows_the_compilers_message_and_keeps_the_component() {
    let project = project();
    let folder = project.path();
    rebuilds(folder).unwrap();
    let component = fs::read(folder.join("task.wasm")).unwrap();
    write(folder, "src/more.c", "int number = oops; // \u{1b}[2J\n");
    let message = rebuilds(folder).unwrap_err().to_string();
    assert!(message.contains("src/more.c:1:14: error") && !message.contains('\u{1b}'), "{message}");
    assert_eq!(fs::read(folder.join("task.wasm")).unwrap(), component);
    assert!(is_stale(folder));
}

#[test]
fn a_folder_without_a_sound_manifest_is_refused_and_never_stale() {
    let folder = TempDir::new().unwrap();
    assert!(matches!(rebuilds(folder.path()), Err(Error::NotAProject(_))));
    assert!(!is_stale(folder.path()));
    for (manifest, problem) in [
        ("language = \"cobol\"", "choose rust"),
        ("lang = \"c\"", "unknown field `lang`"),
        (&"#".repeat(70_000), "64 KiB"),
    ] {
        write(folder.path(), "task.toml", manifest);
        let message = rebuilds(folder.path()).unwrap_err().to_string();
        assert!(message.contains("task.toml: ") && message.contains(problem), "{message}");
        assert!(!is_stale(folder.path()));
    }
}
