"""A stand-in for the Hugging Face Hub on loopback, with the faults that the real one cannot be asked for.

It serves ROOT/OWNER/NAME as a model, reads ROOT/faults.json at each request, and logs to ROOT/requests.jsonl.
Like the Hub, it pages its listings, and sends weights from another origin. It needs only the standard library,
so that it can run inside a node: `python3 mock_hub.py ROOT PORT`.

faults.json: `gated` (ids) and `token` (the one with access); `api` (a status for every API call) and `headers`
(of a refusal); `weights` (what befalls the next weight requests: a status, stall, cut, garbage, no-range, no-size, or
nothing); `hold` (weights pause halfway); `rate` (bytes a second for each connection); `git_hash` (sha1 or sha256).
"""

import hashlib
import json
import random
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote

CONFIG = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 256,
    "intermediate_size": 1024,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "num_hidden_layers": 2,
    "max_position_embeddings": 1024,
    "vocab_size": 1000,
    "torch_dtype": "bfloat16",
}
_PAGE = 4
_PIECE = 1 << 18


def make_model(folder: Path, shards: int = 2, size: int = 1_500_000, seed: str = "") -> Path:
    """Write a model of noise in sound safetensors files, with the extras that vLLM does not load."""
    (folder / "original").mkdir(parents=True)
    names = [f"model-{number:05}-of-{shards:05}.safetensors" for number in range(1, shards + 1)]
    for name in names:
        header = json.dumps({name: {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
        noise = random.Random((seed or folder.name) + name).randbytes(size)
        (folder / name).write_bytes(len(header).to_bytes(8, "little") + header + noise)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": {name: name for name in names}}))
    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": "{{ messages }}"}))
    for name in ("README.md", "pytorch_model.bin", "original/model.safetensors"):
        (folder / name).write_text("not loaded")
    return folder


def _is_lfs(path: Path) -> bool:
    return path.suffix in (".safetensors", ".bin")


def tree(folder: Path, git_hash: str = "sha1") -> list[dict[str, Any]]:
    items = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        item = {"type": "file", "path": str(path.relative_to(folder)), "size": len(content)}
        item["oid"] = hashlib.new(git_hash, b"blob %d\0" % len(content) + content).hexdigest()
        if _is_lfs(path):
            item["lfs"] = {"oid": hashlib.sha256(content).hexdigest(), "size": len(content)}
        items.append(item)
    return items


class MockHub:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.url = self.storage_url = ""
        self._lock = threading.Lock()

    @property
    def faults(self) -> dict[str, Any]:
        path = self.root / "faults.json"
        return dict(json.loads(path.read_text())) if path.exists() else {}

    def set_faults(self, **faults: Any) -> None:
        (self.root / "faults.new").write_text(json.dumps(faults))
        (self.root / "faults.new").replace(self.root / "faults.json")

    def next_fault(self) -> str:
        with self._lock:
            faults = self.faults
            if not faults.get("weights"):
                return ""
            self.set_faults(**{**faults, "weights": faults["weights"][1:]})
            return str(faults["weights"][0])

    def requests(self, containing: str = "") -> list[dict[str, str]]:
        """Weights are sent under /storage/."""
        path = self.root / "requests.jsonl"
        logged = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        return [request for request in logged if containing in request["path"]]

    @contextmanager
    def running(self, port: int = 0) -> Iterator["MockHub"]:
        servers = [_Server(("127.0.0.1", number), _Handler) for number in (port, 0)]
        self.url, self.storage_url = (f"http://127.0.0.1:{server.server_port}" for server in servers)
        for server in servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield self
        finally:
            for server in servers:
                server.shutdown()
                server.server_close()


class _Server(ThreadingHTTPServer):
    hub: MockHub
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        headers = {name.lower(): self.headers.get(name, "") for name in ("Range", "Authorization", "User-Agent")}
        with (self.server.hub.root / "requests.jsonl").open("a") as log:
            log.write(json.dumps({"path": self.path, **headers}) + "\n")

    def _answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        hub, faults = self.server.hub, self.server.hub.faults
        path, _, query = self.path.partition("?")
        if path.startswith("/storage/"):
            with suppress(ConnectionError):
                self._weights(hub.root / unquote(path.removeprefix("/storage/")))
            return
        if path == "/api/models":
            self._search(dict(parse_qsl(query)))
            return
        asked = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)/(revision|tree|resolve)/([^/]+)/?(.*)", path)
        assert asked, path
        repo, call, revision, name = (unquote(part) for part in asked.groups())
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if "api" in faults:
            self._answer(faults["api"], headers=faults.get("headers", {"Retry-After": "0"}))
        elif token.startswith("expired"):
            self._answer(401, headers={"X-Error-Message": "Invalid credentials in Authorization header"})
        elif not (hub.root / repo).is_dir():
            self._answer(404 if token else 401, headers={"X-Error-Code": "RepoNotFound"} if token else {})
        elif call == "tree" and faults.get("lists_branches_only") and revision != "main":
            self._answer(404)
        elif call != "resolve":
            self._api(repo, call, revision, int(query.partition("cursor=")[2] or 0))
        elif repo in faults.get("gated", []) and token != faults["token"]:
            self._answer(403 if token else 401, headers={"X-Error-Code": "GatedRepo"})
        elif _is_lfs(hub.root / repo / name):
            self._answer(302, headers={"Location": f"{hub.storage_url}/storage/{repo}/{asked[4]}"})
        elif query:
            self._answer(200, (hub.root / repo / name).read_bytes())
        else:
            self._answer(307, headers={"Location": f"{path}?cached"})

    def _search(self, query: dict[str, str]) -> None:
        root = self.server.hub.root
        names = (str(path.relative_to(root)) for path in root.glob(f"{query.get('author', '*')}/*"))
        found = [{"id": name} for name in names if query.get("search", "").lower() in name.lower()]
        self._answer(200, json.dumps(found).encode())

    def _api(self, repo: str, call: str, revision: str, cursor: int) -> None:
        items = tree(self.server.hub.root / repo, self.server.hub.faults.get("git_hash", "sha1"))
        commit = hashlib.sha1(json.dumps(items).encode()).hexdigest()
        if revision not in ("main", commit):
            self._answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        elif call == "revision":
            self._answer(200, json.dumps({"id": repo, "sha": commit}).encode())
        else:
            link = f'<{self.server.hub.url}{self.path.partition("?")[0]}?cursor={cursor + _PAGE}>; rel="next"'
            more = {"Link": link} if cursor + _PAGE < len(items) else {}
            self._answer(200, json.dumps(items[cursor : cursor + _PAGE]).encode(), more)

    def _weights(self, path: Path) -> None:
        hub = self.server.hub
        fault = hub.next_fault()
        if fault.isdigit():
            self._answer(int(fault), headers=hub.faults.get("headers", {"Retry-After": "0"}))
            return
        size, whole = path.stat().st_size, fault in ("no-range", "no-size")
        first, last, *_ = (0, size) if whole else (*map(int, re.findall(r"\d+", self.headers["Range"])), size)
        if first >= size:
            self._answer(416)
            return
        with path.open("rb") as stream:
            stream.seek(first)
            body = stream.read(last + 1 - first)
        body = body[::-1] if fault == "garbage" else body
        self.send_response(200 if whole else 206)
        if fault != "no-size":
            self.send_header("Content-Length", str(len(body)))
        if not whole:
            self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{size}")
        self.end_headers()
        half = len(body) // 2
        self._send(memoryview(body)[:half])
        if fault == "stall":
            self.rfile.read(1)  # until the client hangs up
        elif fault != "cut":
            while hub.faults.get("hold"):
                time.sleep(0.05)
            self._send(memoryview(body)[half:])

    def _send(self, body: memoryview) -> None:
        rate, began = self.server.hub.faults.get("rate"), time.monotonic()
        for at in range(0, len(body), _PIECE):
            if rate:
                time.sleep(max(began + at / rate - time.monotonic(), 0))
            self.wfile.write(body[at : at + _PIECE])


if __name__ == "__main__":
    with MockHub(Path(sys.argv[1])).running(int(sys.argv[2])):
        threading.Event().wait()
