"""A server on loopback with the routes of vLLM that a benchmark uses. A token is four characters."""

from __future__ import annotations

import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

KEY = "the-scripted-key"
TEMPLATE_TOKENS = 12
DRAFT_TOKENS = 4


@dataclass
class Script:
    """What the server does, and what it has seen. A step after the first makes `accepted` + 1 tokens."""

    context: int = 32768
    has_template: bool = True
    accepted: int = 0
    breaks_on: str = "\0"  # the stream of a prompt with this text ends in an error
    others_tokens: int = 0  # made for other clients during each request
    port: int = 0
    requests: list[dict[str, Any]] = field(default_factory=list)
    refusals: list[tuple[str, int]] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def count(self, **amounts: int) -> None:
        with self.lock:
            self.counters.update(amounts)


def text_of(body: dict[str, Any]) -> str:
    content = body["messages"][0]["content"] if "messages" in body else body["prompt"]
    return content if isinstance(content, str) else str(content[0]["text"])


def tokens_of(body: dict[str, Any]) -> int:
    return (len(text_of(body)) + 3) // 4 + (TEMPLATE_TOKENS if "messages" in body else 0)


class _Handler(BaseHTTPRequestHandler):
    script: Script

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keep quiet."""

    def _answer(self, status: int, text: str = "") -> None:
        if status != 200:
            self.script.refusals.append((self.path, status))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self) -> None:
        if self.headers["Authorization"] != f"Bearer {KEY}":
            self._answer(401)
        elif self.path == "/metrics":
            totals = {"generation_tokens": 0, **self.script.counters}
            if self.script.accepted:
                totals = {"spec_decode_num_drafts": 0, **totals}
            self._answer(200, "".join(f'vllm:{name}_total{{engine="0"}} {n}.0\n' for name, n in totals.items()))
        else:
            self._answer(200, json.dumps({"data": [{"max_model_len": self.script.context}]}))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        wanted = body.get("max_completion_tokens") or body.get("max_tokens")
        if self.headers["Authorization"] != f"Bearer {KEY}":
            self._answer(401)
        elif "messages" in body and not self.script.has_template:
            self._answer(400, f"There is no chat template for {text_of(body)}")
        elif self.path == "/tokenize":
            self._answer(200, json.dumps({"count": tokens_of(body)}))
        elif tokens_of(body) + wanted > self.script.context:
            self._answer(400, "The prompt is too long.")
        else:
            self.script.requests.append({**body, "path": self.path})
            self._answer(200)
            with suppress(ConnectionError):
                for chunk in self._chunks(body, wanted):
                    self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
                self.wfile.write(b"data: [DONE]\n\n")

    def _chunks(self, body: dict[str, Any], wanted: int) -> Iterator[dict[str, Any]]:
        script, made = self.script, 0
        while made < wanted:
            time.sleep(0.002)
            if made and script.breaks_on in text_of(body):
                yield {"error": {"message": "The engine is dead."}}
                return
            if made and script.accepted:
                script.count(
                    spec_decode_num_drafts=1,
                    spec_decode_num_draft_tokens=DRAFT_TOKENS,
                    spec_decode_num_accepted_tokens=script.accepted,
                )
            made = min(wanted, made + 1 + (script.accepted if made else 0))
            # As a model that is still thinking when its tokens are used up.
            yield {"choices": [{"delta": {"reasoning": "hm"}} if "messages" in body else {"text": "so"}]}
        script.count(generation_tokens=made + script.others_tokens)
        yield {"choices": [], "usage": {"prompt_tokens": tokens_of(body), "completion_tokens": made}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(script: Script) -> Iterator[Script]:
    with _Server(("127.0.0.1", 0), type("Handler", (_Handler,), {"script": script})) as server:
        script.port = server.server_port
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield script
        finally:
            server.shutdown()
