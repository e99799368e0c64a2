"""The real HAProxy and the real router, started as their units say, before scripted back ends on loopback."""

import base64
import hashlib
import http.client
import json
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.heartbeat import PhaseServer
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Task
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Backend, Readiness
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from lab import wait_for
from lab.gateway import HOST, KEYS, SUITES, LocalGateway


class Handler(BaseHTTPRequestHandler):
    """Says what it got. /hold and /stream go on until the other side hangs up or `release` is set."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        model, body = self.server.model, self.body()
        if self.headers["Upgrade"] and "upgrade" in self.headers["Connection"].lower():
            proof = hashlib.sha1(f"{self.headers['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
            self.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n")
            self.wfile.write(b"By: %s\r\n" % model.backend.deployment.encode())
            self.wfile.write(b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(proof.digest()))
            self.wfile.write(self.rfile.readline().upper())
        elif self.path.endswith(("hold", "stream")):
            self.hold(model)
        elif self.path.startswith("/v1/responses/") and self.path.split("/")[3] not in model.responses:
            self.wfile.write(b"HTTP/1.1 404 Not Found\r\nContent-Length: 2\r\n\r\n{}")
        elif self.path.startswith("/bytes/"):
            size = int(self.path.split("/")[2])
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (size, b"x" * size))
        elif self.path != "/die":
            got = {"by": model.backend.deployment, "path": self.path, "sum": hashlib.sha256(body).hexdigest()}
            got["headers"] = {name.lower(): value for name, value in self.headers.items()}
            cards = [{"id": name, "root": "own"} for name in (*model.state.names, *model.adapters)]
            text = json.dumps({"data": cards} if self.path == "/v1/models" else got).encode()
            head = b"HTTP/1.1 200 OK\r\nAccess-Control-Allow-Origin: *\r\nContent-Length: %d\r\n\r\n" % len(text)
            self.wfile.write(head + text)

    do_GET = do_POST = do_OPTIONS = answer

    def body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return b"".join(iter(lambda: self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2], b""))

    def hold(self, model):
        if self.path.endswith("stream"):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
        model.holding.set()
        self.connection.settimeout(0.02)
        while not model.release.is_set():
            with suppress(TimeoutError):
                with suppress(ConnectionError):
                    self.connection.recv(1)
                model.hung_up.set()
                return
        self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


class Model:
    """A back end, with the real server of its supervisor."""

    def __init__(self, deployment, names, task=Task.GENERATE, phase=Phase.SERVING, adapters=()):
        self.state, self.adapters = Readiness(phase, phase is Phase.SERVING, names, task), adapters
        self.responses = set()
        self.holding, self.hung_up, self.release = (threading.Event() for _ in range(3))
        while True:
            self.api = Server((HOST, 0), Handler)
            with suppress(OSError):
                self.supervisor = PhaseServer(HOST, self.api.server_port + 1, lambda: self.state)
                break
            self.api.server_close()
        self.api.model, self.backend = self, Backend(deployment, HOST, self.api.server_port, names, task, 512)
        threading.Thread(target=self.api.serve_forever, args=(0.02,), daemon=True).start()

    def kill(self):
        self.api.shutdown()
        self.api.server_close()

    def close(self):
        self.release.set()
        self.kill()
        self.supervisor.close()


class Site(LocalGateway):
    def __init__(self, suite, stack):
        super().__init__(suite, stack)
        self.models, self.tls = {}, None

    def add(self, deployment, *arguments, **more):
        self.models[deployment] = model = Model(deployment, *arguments, **more)
        self.stack.callback(model.close)
        return model

    def start(self, certificate="", backends=None, **settings):
        self.serve(backends or [model.backend for model in self.models.values()], certificate, **settings)
        return self

    def wait_for_status(self, status, *arguments, **more):
        """The router hears of a change within half a second."""
        wait_for(lambda: self.ask(*arguments, **more).status == status, f"a {status}", 30, 0.05)
        return self.ask(*arguments, **more).json

    def send(self, path="/v1/chat/completions", body=None, key=KEYS["default"], method="", headers=None, source=HOST):
        kind, more = (
            (http.client.HTTPSConnection, {"context": self.tls}) if self.tls else (http.client.HTTPConnection, {})
        )
        connection = kind(HOST, self.gateway.port, timeout=30, source_address=(source, 0), **more)
        headers = {**({"Authorization": f"Bearer {key}"} if key else {}), **(headers or {})}
        body = json.dumps(body, ensure_ascii=False).encode() if isinstance(body, dict) else body
        with suppress(ConnectionError):  # a refusal can come before the body's end
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
        return connection

    def ask(self, *arguments, **more):
        connection = self.send(*arguments, **more)
        answer = connection.getresponse()
        answer.json = json.loads(answer.read() or "null")
        connection.close()
        return answer


@pytest.fixture(scope="module", params=SUITES)
def suite(request):
    return request.param


@pytest.fixture
def empty(suite):
    with ExitStack() as stack:
        yield Site(suite, stack)


@pytest.fixture(scope="module")
def site(suite):
    """For tests that change nothing."""
    with ExitStack() as stack:
        site = Site(suite, stack)
        site.add("default", ["org/chat", "chat"])
        site.add("coder", ["org/coder", 'it\'s 100% "é" #1'], adapters=["my-lora"])
        site.add("embed", ["org/embed"], Task.EMBED)
        site.add("speech", ["org/speech"], Task.TRANSCRIBE)
        site.add("slow", ["org/slow"], phase=Phase.LOADING)
        site.start(allowed_origins=["http://localhost:3000"])
        yield site
