"""Runs the manual: `python3 tests/manual/test_manual.py [PAGE]...`"""

import os
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from contextlib import closing
from pathlib import Path

from checks import Reader, reason_to_skip
from pages import blocks, broken_links, links
from stage import BINARY, ROOT, Stage

MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def follow(page: Path) -> Counter[str]:
    """Fails at the first block that does, since the rest build on it."""
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, closing(Stage(Path(folder))) as stage:
        reader = Reader(stage, page)
        for block in blocks(page.read_text()):
            place = f"{os.path.relpath(page)}:{block.line}"
            if reason := reason_to_skip(block):
                tally[f"skipped {place}: {reason}"] += 1
                continue
            try:
                reader.follow(block)
            except (AssertionError, ValueError) as error:
                raise AssertionError(f"{place}: {error}") from None
            kind = "blocks left to doctests" if "doctest" in block.marks else "blocks tested"
            tally["hidden steps" if block.is_hidden else kind] += 1
    return tally


class Page(unittest.TestCase):
    def __init__(self, page: Path, tally: Counter[str]) -> None:
        super().__init__()
        self.page, self.tally = page, tally

    def __str__(self) -> str:
        return os.path.relpath(self.page)

    def runTest(self) -> None:
        self.tally.update(follow(self.page))
        self.assertEqual(broken_links(self.page), [])


class Whole(unittest.TestCase):
    def test_the_readme_links_to_every_page(self) -> None:
        linked = {ROOT / link.partition("#")[0] for link in links(MANUAL[0].read_text())}
        self.assertEqual(set(MANUAL[1:]) - linked, set())

    def test_the_links_of_all_other_markdown_lead_somewhere(self) -> None:
        listed = subprocess.check_output(["git", "ls-files", "*.md"], cwd=ROOT, text=True)
        files = {ROOT / name for name in listed.splitlines()} - set(MANUAL)
        self.assertEqual([(file, link) for file in files for link in broken_links(file)], [])


class Runner(unittest.TestCase):
    """Each check can fail."""

    def page(self, text: str) -> Path:
        page = Path(self.enterContext(tempfile.TemporaryDirectory())) / "page.md"
        page.write_text(text)
        return page

    def test_a_faulty_block_fails(self) -> None:
        faults = {
            "```toml\na = 1\n```": "nothing tests",
            "- A list:\n\n  ~~~\n  a\n  ~~~": "nothing tests",
            "<!-- skip -->\n```sh\ntrue\n```": "no reason",
            "<!-- skip: astray -->\nProse.\n```sh\ntrue\n```": "no block right under",
            "```sh\nfalse | cat\ntrue\n```": "exited with 1, not 0",
            "<!-- exits: 3 -->\n```sh\ntrue\n```": "exited with 0, not 3",
            "```sh\nstipend mock --port 8099 --script absent &\n```": "before it listened",
            "```sh\necho a; echo b\n```\n<!-- prints -->\n```text\nb\na\n```": "not in its place",
            "```json\n{,}\n```": "Expecting",
            "<!-- workflow -->\n```toml\ntasks.a.compnent = 'a'\n```": "compnent",
            "<!-- settings -->\n```toml\nproviders.a.api = 'morse'\n```": "morse",
            "<!-- mock-script -->\n```toml\nreplys = []\n```": "replys",
        }
        for text, cause in faults.items():
            with self.subTest(text), self.assertRaisesRegex((AssertionError, ValueError), cause):
                follow(self.page(text))

    def test_a_broken_link_is_found(self) -> None:
        text = '# A `b`\'s c\n[1](#a-bs-c) [2](page.md#d) [3](absent.md) <img src="absent.png">'
        self.assertEqual(broken_links(self.page(text)), ["page.md#d", "absent.md", "absent.png"])


def main() -> int:
    if not BINARY.exists():
        sys.exit(f"{BINARY} is missing: `cargo xtask test` builds it, or $STIPEND names another")
    chosen = [Path(name).resolve() for name in sys.argv[1:]]
    tally: Counter[str] = Counter()
    suite = unittest.TestSuite(Page(page, tally) for page in chosen or MANUAL)
    if not chosen:
        suite.addTests(map(unittest.defaultTestLoader.loadTestsFromTestCase, (Whole, Runner)))
    result = unittest.TextTestRunner(verbosity=2).run(suite)
    for what, count in sorted(tally.items()):
        print(what if what.startswith("skipped") else f"{count} {what}")
    return int(not result.wasSuccessful())


if __name__ == "__main__":
    sys.exit(main())
