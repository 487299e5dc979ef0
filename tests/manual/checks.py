"""What is done with each kind of block. README.md in this folder lists the marks."""

import json
import re
import shlex
import shutil
from pathlib import Path

from pages import Block, commands
from stage import ROOT, TARGET, Stage

# Blocks whose every command is one of these need no mark.
UNRUNNABLE = {
    r"cargo xtask |sh \.ci/toolchains ": "is `cargo xtask` itself",
    r"(pip|npm) install .*\./stipend-": "needs a release; `cargo xtask dist` installs these",
}
MAIN_FILES = ("main.py", "main.ts", "main.go", "task.c")
DOCTEST_HOSTS = ("tests/src/lib.rs", "guest-sdk/rust/Cargo.toml")
NOOP = TARGET / "guests/wasm32-wasip2/release/noop.wasm"

# `check` sends nothing, but wants each provider to be known and to have a key.
KEYS = "OPENAI_API_KEY=unused ANTHROPIC_API_KEY=unused GEMINI_API_KEY=unused"
SETTINGS = """
providers.local = { api = "openai", url = "http://127.0.0.1:8099" }
commands.enabled = true
"""
ONE_TASK = """
budget.requests = 5
tasks.only = { component = "task.wasm", providers = ["openai"] }
"""


def reason_to_skip(block: Block) -> str | None:
    if block.marks.get("skip"):
        return block.marks["skip"]
    for pattern, reason in UNRUNNABLE.items():
        if block.language == "sh" and all(re.match(pattern, each) for each in commands(block.text)):
            return reason
    return None


class Reader:
    """Follows one page from top to bottom."""

    def __init__(self, stage: Stage, page: Path) -> None:
        self.stage, self.page, self.printed, self.tasks = stage, page, "", 0
        self.aside = stage.folder / "tmp"

    def follow(self, block: Block) -> None:
        actions = {
            "file": self.write,
            "append": self.append,
            "prints": self.compare,
            "workflow": self.check_workflow,
            "settings": self.check_settings,
            "mock-script": self.check_mock_script,
            "task": self.run_task,
            "doctest": self.find_doctest,
        }
        if unknown := block.marks.keys() - actions.keys() - {"within", "exits", "case"}:
            raise AssertionError(f"{sorted(unknown)} is no mark, or `skip` has no reason")
        chosen = [action for mark, action in actions.items() if mark in block.marks]
        if block.language == "json":
            json.loads(block.text)
        elif block.language == "sh" and not chosen:
            self.run(block)
        elif not chosen:
            raise AssertionError("nothing tests this block: see tests/manual/README.md")
        for action in chosen:
            action(block)

    def run(self, block: Block) -> None:
        script = commands(block.text)
        codes = block.marks.get("exits", "0 " * len(script)).split()
        runs = zip(script, codes, strict=True)
        self.printed = "".join(self.stage.run(command, int(code)) for command, code in runs)

    def write(self, block: Block) -> None:
        self.stage.write(block.marks["file"], block.whole)

    def append(self, block: Block) -> None:
        self.stage.write(block.marks["append"], block.whole, "a")

    def compare(self, block: Block) -> None:
        printed = (" ".join(line.split()) for line in self.printed.splitlines())
        for line in filter(str.strip, block.text.splitlines()):
            parts = " ".join(self.stage.localized(line).split()).split("…")
            pattern = ".*".join(map(re.escape, parts))
            if not any(re.fullmatch(pattern, found) for found in printed):
                raise AssertionError(f"`{line}` is not in its place in:\n{self.printed}")

    def check(self, workflow: str, settings: str) -> None:
        for name in re.findall(r'"([\w-]+\.wasm)"', workflow):
            shutil.copy(NOOP, self.aside / name)
        self.stage.write(f"{self.aside}/workflow.toml", workflow)
        self.stage.write(f"{self.aside}/settings.toml", settings)
        secrets = " ".join(f"{name}=unused" for name in re.findall(r'_env = "(\w+)"', settings))
        self.stage.run(f'{KEYS} {secrets} stipend check "$TMPDIR" --config "$TMPDIR/settings.toml"')

    def check_workflow(self, block: Block) -> None:
        self.check(block.whole, SETTINGS)

    def check_settings(self, block: Block) -> None:
        self.check(ONE_TASK, block.whole)

    def check_mock_script(self, block: Block) -> None:
        self.stage.write(f"{self.aside}/script.toml", block.whole)
        start = 'exec stipend mock --port 0 --script "$TMPDIR/script.toml"'
        self.stage.run(f"read -r url < <({start}) && kill $!")

    def run_task(self, block: Block) -> None:
        """The project is kept, so it is built again only when it or its SDK has changed."""
        self.tasks += 1
        model = ROOT / "tests/languages" / block.marks["task"]
        project = TARGET / f"test-projects/manual/{self.page.stem}-{self.tasks}"
        project.mkdir(parents=True, exist_ok=True)
        for source in filter(Path.is_file, model.iterdir()):
            text = block.whole if source.name in MAIN_FILES else source.read_text()
            (project / source.name).write_text(text)
        (project / "workflow.toml").write_text(ONE_TASK)
        (project / "cases.toml").write_text(f'case = [{{ name = "page", {block.marks["case"]} }}]')
        for command in ("build", "test"):
            self.stage.run(f"stipend {command} {shlex.quote(str(project))}")

    def find_doctest(self, block: Block) -> None:
        included = f'../{self.page.relative_to(ROOT)}"'
        is_included = any(included in (ROOT / host).read_text() for host in DOCTEST_HOSTS)
        if block.language != "rust" or not is_included:
            raise AssertionError(f"`cargo test --doc` does not get this block from {DOCTEST_HOSTS}")
