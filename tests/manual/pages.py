"""Reads Markdown: fenced blocks with the comments above them, links and anchors."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

FENCE = r"^(?P<indent> *)(?P<fence>```+|~~~+)(?P<language>.*)\n(?P<text>(?s:.*?))^ *(?P=fence)$"
COMMENT = r"^<!-- (?P<mark>[a-z-]+):?(?P<value>(?s:.*?))-->$"
PIECE = re.compile(f"{FENCE}|{COMMENT}", re.MULTILINE)
LINK = re.compile(r"\]\(([^)\s]+)|(?:src|srcset|href)=\"([^\"]+)\"|^\[[^\]]+\]: +(\S+)", re.M)


@dataclass
class Block:
    line: int
    language: str
    text: str
    marks: dict[str, str] = field(default_factory=dict)
    is_hidden: bool = False

    @property
    def whole(self) -> str:
        """The text, in place of the `…` of its `within`, or else after that."""
        before, _, after = self.marks.get("within", "").partition("…")
        return f"{before}\n{self.text}{after}\n".lstrip("\n")


def blocks(page: str) -> Iterator[Block]:
    """Each fenced block, and as a hidden block each `sh` comment."""
    marks: dict[str, str] = {}
    end = 0
    for piece in PIECE.finditer(page):
        line = page.count("\n", 0, piece.start()) + 1
        if marks and page[end : piece.start()].strip():
            break
        end = piece.end()
        if piece["fence"]:
            text = re.sub(f"(?m)^{piece['indent']}", "", piece["text"])
            yield Block(line, piece["language"].strip(), text, marks)
            marks = {}
        elif piece["mark"] == "sh":
            yield Block(line, "sh", piece["value"].strip(), marks, is_hidden=True)
            marks = {}
        else:
            marks[piece["mark"]] = piece["value"].strip()
    if marks:
        raise ValueError(f"the comments {list(marks)} have no block right under them")


def commands(script: str) -> list[str]:
    """A command is a line, with the indented lines that follow it."""
    found = (command.strip() for command in re.split(r"\n(?=\S)", script))
    return [command for command in found if command and not command.startswith("#")]


def links(page: str) -> list[str]:
    prose = re.sub(r"`[^`]*`", "", PIECE.sub("", page))
    return ["".join(groups) for groups in LINK.findall(prose)]


def anchors(page: str) -> set[str]:
    """As GitHub makes them."""
    found: set[str] = set()
    for heading in re.findall(r"(?m)^#+ +(.*)", PIECE.sub("", page)):
        words = re.sub(r"\]\([^)]*\)", "", heading).lower()
        slug = anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in found:
            repeats += 1
            anchor = f"{slug}-{repeats}"
        found.add(anchor)
    return found


def broken_links(file: Path) -> list[str]:
    def is_broken(link: str) -> bool:
        path, _, anchor = link.partition("#")
        target = file.parent / path if path else file
        return not target.exists() or bool(anchor and anchor not in anchors(target.read_text()))

    relative = (link for link in links(file.read_text()) if not re.match(r"[a-z]+:", link))
    return [link for link in relative if is_broken(link)]
