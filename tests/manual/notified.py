"""Has the manual's `is_genuine`, in hook.py of the working folder, judge a real notification."""

import os
import runpy
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

SECRET = b"a secret of the hook"
received: list[tuple[str, bytes]] = []


class Hook(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        received.append((self.headers["stipend-signature"], body))
        self.send_response(204)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Hook)
threading.Thread(target=server.serve_forever, daemon=True).start()
url = f"http://127.0.0.1:{server.server_port}"
Path("hook.toml").write_text(f'notify = {{ url = "{url}", secret_env = "HOOK_SECRET" }}')
command = ["stipend", "run", "examples/resume", "--new", "--config", "hook.toml"]
subprocess.run(command, env=os.environ | {"HOOK_SECRET": SECRET.decode()}, check=False)

is_genuine = runpy.run_path("hook.py")["is_genuine"]
header, body = received[0]
assert is_genuine(SECRET, header, body)
assert not is_genuine(SECRET, header, body + b" ")
