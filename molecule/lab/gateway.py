"""The gateway on loopback: Debian's HAProxy, and the router on Debian's Python and aiohttp, as their units say."""

from __future__ import annotations

import os
import re
import shlex
import signal
import socket
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, records
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import gateway, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway import GATEWAY, GatewayContents
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.gateway_files import FORMAT, GatewayFiles
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import Backend, Gateway
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core import runtime
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.gateway import build

from . import debian
from .host import wait_for

HOST = "127.0.0.1"
KEYS = {"default": "main-key", "guest": "a,b\"c'%#$"}
# HAProxy 2.6 with aiohttp 3.8, and 3.0 with 3.11. Ubuntu 24.04 has 2.8 and 3.9.
SUITES = ("bookworm", "trixie")


class LocalGateway:
    """Its processes end with `stack`. `routers` has each release that was started, by its unit's file."""

    def __init__(self, suite: str, stack: ExitStack) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # pytest's is too long for a socket
        folder = str(self.folder)
        self.layout = Layout("nobody", folder, folder, f"{folder}/etc", f"{folder}/run", "first")
        self.paths, self.log, self.stack = GatewayFiles(self.layout), self.folder / "log", stack
        self.routers: dict[Path, subprocess.Popen[bytes]] = {}
        self._root = debian.unpacked("gateway", suite, "haproxy,python3,python3-aiohttp")

    def serve(self, backends: list[Backend], certificate: str = "", **settings: Any) -> None:
        with socket.create_server((HOST, 0)) as free:
            port = free.getsockname()[1]
        self.gateway, self._certificate = Gateway(HOST, port, backends, bool(certificate), **settings), certificate
        contents = self._store(KEYS)
        # The master runs itself anew for a reload, by the name that it was started with.
        *loader, binary = debian.command(self._root, "usr/sbin/haproxy")
        script = self.folder / "haproxy"
        files.write(script, f'#!/bin/sh\nexec {shlex.join(loader)} --argv0 "$0" {binary} "$@"\n', mode=0o755)
        self.haproxy = self._run(contents.units[GATEWAY], [str(script)], self.paths.master_socket)
        self._wait(contents)

    def reload(self, keys: Mapping[str, str], release: str = "", **settings: Any) -> None:
        self.gateway = replace(self.gateway, **settings)
        self.layout = replace(self.layout, runtime_id=release or self.layout.runtime_id)
        contents = self._store(keys)
        self.haproxy.send_signal(signal.SIGUSR2)
        self._wait(contents)
        for unit in (unit for unit in self.routers if unit.name != contents.router):
            unit.unlink(missing_ok=True)

    def peak_megabytes(self) -> float:
        """Return the sum of each process's largest resident size."""
        found = (re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0] for pid in self._pids())
        return sum(map(int, found)) * 1.024e-3

    def processor_seconds(self) -> float:
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) for pid in self._pids()) / 1e9

    def _pids(self) -> list[int]:
        pid = self.haproxy.pid
        workers = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        return [pid, *workers, *(router.pid for router in self.routers.values())]

    def _store(self, keys: Mapping[str, str]) -> GatewayContents:
        contents = build(self.gateway, self.layout, keys=keys, token="token", certificate=self._certificate)
        records.save(self.paths.record, self.gateway, FORMAT)
        files.write(self.paths.config, contents.config)
        files.write(self.paths.certificate, self._certificate)
        if (unit := self.folder / contents.router) not in self.routers:
            files.write(self.layout.runtime, runtime.archive())
            files.write(unit, text := contents.units[contents.router].replace(str(units.FOLDER), str(self.folder)))
            python = debian.command(self._root, "usr/bin/python3")
            self.routers[unit] = self._run(text, python, self.paths.router_socket(contents.router))
        return contents

    def _run(self, unit: str, program: Sequence[str], listens: Path) -> subprocess.Popen[bytes]:
        words = re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)[0].split()[1:]
        env = dict(word.split("=") for line in re.findall(r"^Environment=(.*)", unit, re.M) for word in line.split())
        listens.parent.mkdir(parents=True)
        limit = ["sh", "-c", 'ulimit -n 65536 2> /dev/null || ulimit -n "$(ulimit -Hn)"; exec "$@"', "sh"]
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [*limit, *program, *words], stdout=log, stderr=log, env=env, start_new_session=True
            )
        self.stack.callback(_end, process)
        wait_for(lambda: listens.exists() or process.poll() is not None, listens.name, 60, 0.01)
        assert process.poll() is None, self.log.read_text()
        return process

    def _wait(self, contents: GatewayContents) -> None:
        def is_up() -> bool:
            assert self.haproxy.poll() is None, self.log.read_text()
            return gateway.is_in_force(self.paths, contents.config)

        wait_for(is_up, "HAProxy", 30, 0.01)


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
