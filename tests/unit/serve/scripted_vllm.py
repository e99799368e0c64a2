"""Stands where vLLM would, for faults that take the real one minutes. Files in its HOME tell it what to do."""

import json
import os
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HOME = Path(os.environ["HOME"])


def hang_while(name):
    while (HOME / name).exists():
        time.sleep(0.02)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        key = (HOME / "key").read_text()
        if self.path != "/health" and self.headers.get("Authorization") != f"Bearer {key}":
            self.send_error(401)
            return
        answer = "{}"
        if self.path == "/tokenize":
            answer = json.dumps({"count": 4, "max_model_len": 8})
        elif self.path == "/v1/completions":
            hang_while("hangs")
            if b'"stream"' in self.rfile.read(int(self.headers["Content-Length"])):
                answer = 'data: {"choices": [{}], "usage": {"completion_tokens": 4}}\n'
        self.send_response(200)
        self.end_headers()
        self.wfile.write(answer.encode())

    def do_POST(self):
        if self.path == "/tokenize":
            self.rfile.read(int(self.headers["Content-Length"]))
        self.do_GET()

    def log_message(self, *_):
        pass


with (HOME / "starts").open("a") as starts:
    print(json.dumps(sys.argv[1:]), file=starts)
# Each entry: with this word on the command line, or without it after a !, log these lines and end, or hang.
for word, lines, ends in json.loads((HOME / "failures").read_text()):
    if (word.lstrip("!") in sys.argv) != word.startswith("!"):
        print(lines, flush=True)
        sys.exit(1) if ends else time.sleep(600)
hang_while("loads-for-ever")
if "--headless" in sys.argv:
    time.sleep(600)
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
