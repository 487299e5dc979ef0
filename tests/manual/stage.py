"""A folder, a home and a shell in which one page's commands run."""

import os
import re
import select
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
BINARY = Path(os.environ.get("STIPEND", TARGET / "debug/stipend")).resolve()

# The mock's and the server's. A stage uses free ones in their place.
PORTS = ("8099", "7420")
# Only ends a hang: a first build on a busy machine takes minutes.
PATIENCE_SECONDS = 1200
# What would lead to the user's own ledger, settings, keys or collectors.
PRIVATE = re.compile(r"STIPEND.*|XDG_.*|OTEL_.*|.*_API_KEY|.*_BASE_URL")


def free_ports() -> dict[str, str]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return {port: str(held.getsockname()[1]) for port, held in zip(PORTS, (a, b), strict=True)}


def environment(folder: Path) -> dict[str, str]:
    """A new home, with the compilers and download caches of the real one."""
    home = Path.home()
    tools = {
        "CARGO_HOME": home / ".cargo",
        "RUSTUP_HOME": home / ".rustup",
        "NPM_CONFIG_USERCONFIG": home / ".npmrc",
        "NPM_CONFIG_CACHE": home / ".npm",
        "GOCACHE": home / ".cache/go-build",
        "UV_CACHE_DIR": home / ".cache/uv",
    }
    inherited = {name: value for name, value in os.environ.items() if not PRIVATE.fullmatch(name)}
    own = {
        "HOME": folder / "home",
        "TMPDIR": folder / "tmp",
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "CHECKOUT": ROOT,
        "STIPEND_CACHE": TARGET / "test-cache",
        "CARGO_TARGET_DIR": TARGET / "test-projects/manual/cargo",
        "no_proxy": "127.0.0.1",
    }
    return {name: str(value) for name, value in (tools | inherited | own).items()}


class Stage:
    """Variables and the working folder last from one command to the next, as in a terminal."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.ports, self.count = folder, free_ports(), 0
        for name in ("bin", "home", "tmp", "printed", "work"):
            (folder / name).mkdir()
        (folder / "bin/stipend").symlink_to(BINARY)
        self.copy_examples()
        self.shell = subprocess.Popen(
            ["bash", "-o", "pipefail"],
            cwd=folder / "work",
            env=environment(folder),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def copy_examples(self) -> None:
        for source in filter(Path.is_file, ROOT.glob("examples/*/*")):
            copy = self.folder / "work" / source.relative_to(ROOT)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.suffix == ".toml":
                copy.write_text(self.localized(source.read_text()))
            else:
                copy.symlink_to(source)

    def close(self) -> None:
        """Ends the shell, and the servers that it started."""
        os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()

    def localized(self, text: str) -> str:
        return re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self.ports[port[0]], text)

    def write(self, path: str, text: str, mode: str = "w") -> None:
        """`path` starts from the shell's working folder."""
        file = Path(self.run("pwd").strip()) / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open(mode) as opened:
            opened.write(self.localized(text))

    def run(self, command: str, expected: int = 0) -> str:
        """What `command` printed, on both streams. If it ends in `&`, waits until it listens."""
        assert self.shell.stdin and self.shell.stdout
        self.count += 1
        printed = self.folder / f"printed/{self.count}"
        is_server = re.search(r" &( +#.*)?$", command)
        ports = [free for port, free in self.ports.items() if port in command]
        if is_server and not ports:
            raise AssertionError(f"`{command}` must name one of the ports {PORTS}")
        quoted = shlex.quote(self.localized(command))
        self.shell.stdin.write(f"eval {quoted} </dev/null >{shlex.quote(str(printed))} 2>&1\n")
        self.shell.stdin.write("echo $?\n")
        self.shell.stdin.flush()
        has_ended = select.select([self.shell.stdout], [], [], PATIENCE_SECONDS)[0]
        code = self.shell.stdout.readline().strip() if has_ended else "nothing"
        if code != str(expected):
            said = printed.read_text()
            raise AssertionError(f"`{command}` exited with {code}, not {expected}:\n{said}")
        if is_server:
            self.await_port(int(ports[0]), printed)
        return printed.read_text()

    def await_port(self, port: int, printed: Path) -> None:
        while self.run("kill -0 $! && echo alive || true").strip() == "alive":
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return
            time.sleep(0.05)
        raise AssertionError(f"the server ended before it listened:\n{printed.read_text()}")
