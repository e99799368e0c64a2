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


def setting(name, default):
    """The file has a value for each of some words. That of the first one on the command line counts."""
    values = json.loads((HOME / name).read_text()) if (HOME / name).exists() else {}
    return next((value for word, value in values.items() if word in sys.argv), default)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, asked=None):
        key = (HOME / "key").read_text()
        if self.path != "/health" and self.headers.get("Authorization") != f"Bearer {key}":
            self.send_error(401)
            return
        answer, pace = {}, setting("seconds-a-token", 0)
        if self.path == "/tokenize":
            answer = {"tokens": [1] * 4, "count": 4, "max_model_len": 12}
        elif self.path.endswith("/completions"):
            hang_while("hangs")
            tokens = [setting("token", 1)] * asked["max_tokens"]
            likeliest = [{"token_id:1": setting("logprob", -0.1)}] * len(tokens)
            logprobs = {"tokens": ["token_id:1"] * len(tokens), "top_logprobs": likeliest}
            choice = {"token_ids": tokens, "logprobs": logprobs}
            answer = {"choices": [choice], "usage": {"completion_tokens": len(tokens)}}
            pace = 0 if asked.get("stream") and "logprobs" in asked else pace  # the judge's requests are not timed
            time.sleep(0 if asked.get("stream") else pace * len(tokens))
        self.send_response(200)
        self.end_headers()
        for _ in range(asked["max_tokens"] if asked and asked.get("stream") else 0):
            time.sleep(pace)
            self.wfile.write(f"data: {json.dumps(answer)}\n".encode())
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def log_message(self, *_):
        pass


with (HOME / "starts").open("a") as starts:
    print(json.dumps(sys.argv[1:]), file=starts)
# Each entry: with this argument or variable, or without it after a !, log these lines and end, or hang.
for word, lines, ends in json.loads((HOME / "failures").read_text()):
    if (word.lstrip("!") in (*sys.argv, *os.environ)) != word.startswith("!"):
        print(lines, flush=True)
        sys.exit(1) if ends else time.sleep(600)
hang_while("loads-for-ever")
if "--headless" in sys.argv:
    time.sleep(600)
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
