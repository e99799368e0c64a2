"""The real HAProxy and the real router, started as their units say, before scripted back ends on loopback."""

import base64
import hashlib
import http.client
import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import haproxy as master
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway import GATEWAY, ROUTER
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway_files import (
    FORMAT,
    GatewayFiles,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.phase_server import PhaseServer
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Task
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Backend, Gateway, Readiness
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._gateway.contents import build
from lab import haproxy, wait_for

HOST = "127.0.0.1"
KEYS = {"default": "main-key", "guest": "a,b\"c'%#$"}


class Handler(BaseHTTPRequestHandler):
    """Says what it got. /hold and /stream go on until the other side hangs up or `release` is set."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        model, body = self.server.model, self.body()
        if self.headers["Upgrade"] and "upgrade" in self.headers["Connection"].lower():
            proof = hashlib.sha1(f"{self.headers['Sec-WebSocket-Key']}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode())
            self.wfile.write(b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n")
            self.wfile.write(b"Sec-WebSocket-Accept: %s\r\n\r\n" % base64.b64encode(proof.digest()))
            self.wfile.write(self.rfile.readline().upper())
        elif self.path in ("/hold", "/stream"):
            self.hold(model)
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
        if self.path == "/stream":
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


class Site:
    def __init__(self, version, stack):
        folder = stack.enter_context(tempfile.TemporaryDirectory())  # pytest's is too long for a socket's path
        self.layout = Layout("nobody", folder, folder, f"{folder}/etc", f"{folder}/run", "test")
        self.paths, self.log = GatewayFiles(self.layout), Path(folder, "log")
        self.stack, self.version, self.models, self.tls = stack, version, {}, None

    def add(self, deployment, *arguments, **more):
        self.models[deployment] = model = Model(deployment, *arguments, **more)
        self.stack.callback(model.close)
        return model

    def start(self, certificate="", backends=None, **settings):
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        backends = backends or [model.backend for model in self.models.values()]
        self.gateway = Gateway(HOST, port, backends, has_tls=bool(certificate), **settings)
        contents = self.store(KEYS, certificate)
        files.write(self.layout.runtime, runtime.archive())
        self.router = self.run(contents.units[ROUTER], [sys.executable], self.paths.router_socket)
        # The master runs itself anew for a reload, by the name that it was started with.
        *loader, binary = haproxy.command(self.version)
        script = Path(self.layout.install_dir, "haproxy")
        files.write(script, f'#!/bin/sh\nexec {shlex.join(loader)} --argv0 "$0" {binary} "$@"\n', mode=0o755)
        self.haproxy = self.run(contents.units[GATEWAY], [script], self.paths.master_socket)
        self.wait(contents)
        return self

    def run(self, unit, program, listens):
        words = re.search(r"^ExecStart=(.*)", unit, re.MULTILINE)[1].split()[1:]
        env = dict(word.split("=") for line in re.findall(r"^Environment=(.*)", unit, re.M) for word in line.split())
        listens.parent.mkdir(parents=True)
        with self.log.open("ab") as log:
            process = subprocess.Popen([*program, *words], stdout=log, stderr=log, env=env, start_new_session=True)
        self.stack.callback(process.wait)
        self.stack.callback(os.killpg, process.pid, signal.SIGKILL)
        wait_for(lambda: listens.exists() or process.poll() is not None, listens.name, 30, 0.01)
        return process

    def store(self, keys, certificate=""):
        contents = build(self.gateway, self.layout, keys=keys, token="token", certificate=certificate)
        records.save(self.paths.record, self.gateway, FORMAT)
        files.write(self.paths.config, contents.config)
        files.write(self.paths.certificate, certificate)
        return contents

    def wait(self, contents):
        def is_up():
            assert self.haproxy.poll() is None, self.log.read_text()
            return master.is_in_force(self.paths, contents.config)

        wait_for(is_up, "HAProxy", 30, 0.01)

    def reload(self, keys, **settings):
        self.gateway = replace(self.gateway, **settings)
        contents = self.store(keys)
        self.haproxy.send_signal(signal.SIGUSR2)
        self.wait(contents)

    def wait_until_down(self, *servers):
        wait_for(lambda: all(f"{name} is DOWN" in self.log.read_text() for name in servers), "the checks", 30, 0.02)

    def send(self, path="/v1/chat/completions", body=None, key=KEYS["default"], method="", headers=None):
        kind, more = (
            (http.client.HTTPSConnection, {"context": self.tls}) if self.tls else (http.client.HTTPConnection, {})
        )
        connection = kind(HOST, self.gateway.port, timeout=30, **more)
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


@pytest.fixture(scope="module", params=haproxy.SUITES)
def version(request):
    return request.param


@pytest.fixture
def empty(version):
    with ExitStack() as stack:
        yield Site(version, stack)


@pytest.fixture(scope="module")
def site(version):
    """For tests that change nothing."""
    with ExitStack() as stack:
        site = Site(version, stack)
        site.add("default", ["org/chat", "chat"])
        site.add("coder", ["org/coder", 'it\'s 100% "é" #1'], adapters=["my-lora"])
        site.add("embed", ["org/embed"], Task.EMBED)
        site.add("speech", ["org/speech"], Task.TRANSCRIBE)
        site.add("slow", ["org/slow"], phase=Phase.LOADING)
        site.start(allowed_origins=["http://localhost:3000"]).wait_until_down("slow:1")
        yield site
