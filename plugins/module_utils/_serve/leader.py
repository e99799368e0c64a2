"""The leader's part of a start: gather the followers, load, prove, and then watch the tokens."""

from __future__ import annotations

import json
import threading
import time
from concurrent.futures import Future
from dataclasses import replace
from pathlib import Path

from .._core import files
from .._core.errors import SparkError
from . import board, link, setups
from .api import Api
from .child import Child
from .proof import Proof
from .shift import TICK_S, Absence, Shift
from .watchdog import Stall, Stillness, Watchdog

_ROW_ENDS_AFTER_S = 1800
_LOOK_UP_AGAIN_S = 60


class Leader(Shift):
    _watchdog: Watchdog | None = None

    def run(self) -> None:
        self._gather()
        self.began = self.says["go"] = True
        env = self.rank.vllm_environment
        # vLLM copies the leader's variables to Ray's workers, except those that this file names.
        config = Path(
            env.get("VLLM_CONFIG_ROOT") or Path(env.get("XDG_CONFIG_HOME") or f"{env['HOME']}/.config", "vllm")
        )
        files.write(config / "ray_non_carry_over_env_vars.json", json.dumps(self.setup.own_variables))
        self.child = Child(self.rank.vllm, env)
        api = Api(self.rank.layout.config_dir, self.setup)
        self._load(api, self.child)
        self._serve(api, self._prove(api))

    def evidence(self) -> dict[str, str]:
        metrics = self._watchdog.metrics.items() if self._watchdog else ()
        gauges = (f"{name} {value:g}" for name, value in metrics if not name.endswith(("_bucket", "_created")))
        return {"Metrics": "\n".join(gauges), **super().evidence()}

    def _post(self, phase: str, detail: str) -> None:
        self.says["phase"] = phase
        self.notice.post(phase, detail, quiet=True)

    def _gather(self) -> None:
        self.make_room()
        if not (followers := [node["host"] for node in self.setup.nodes[1:]]):
            return
        hub, began = link.Hub(self.rank.address, self.setup.cluster_port, self.password, self.says), time.monotonic()
        while True:
            lines = hub.gather(self.policy.peer_seconds)
            waits = [f"for {host}" for host in followers if host not in lines]
            if waits and self.setup.dynamic and time.monotonic() - began > _LOOK_UP_AGAIN_S:
                raise Absence(f"No follower has come to {self.rank.address}.")
            for host, line in lines.items():
                waits += [] if line.heard.get("ready") else [f"with {host} {line.heard.get('waits') or 'for memory'}"]
            if not waits and self.ray_is_formed():
                self.lines = lines
                hub.close()
                return
            self.notice.post("waiting", ", ".join(waits) or "for Ray")
            time.sleep(TICK_S)

    def _everyones(self, *names: str) -> list[object]:
        return [said.get(name) for said in (self.says, *(line.heard for line in self.lines.values())) for name in names]

    def _stalled(self, stall: Stall, tokens: object, limit: int) -> int:
        progress = [tokens, *self._everyones("compiles")]
        return stall.seconds(progress, self._everyones("silent_compiles"), limit, self.policy.load_stall_seconds)

    def _load(self, api: Api, child: Child) -> None:
        stillness = Stillness()

        def is_up() -> bool:
            self._post("loading", child.latest)
            limit = self.policy.load_stall_seconds
            if stillness.note([child.news, *self._everyones("work", "compiles", "news")]) > limit:
                raise SparkError(
                    f"The start has shown no progress for {limit} s [engine-stall]. {self.setup.stall_advice}"
                )
            return api.is_listening()

        self.watch(is_up)

    def _prove(self, api: Api) -> str:
        proof, stall = Proof(api, self.policy.require_key), Stall()
        outcome: Future[str] = Future()
        served_before = setups.choice(self.rank.layout).good == self.setup.id

        def attempt() -> None:
            try:
                outcome.set_result(proof.brief() if served_before else proof.full())
            except Exception as error:  # an answer of an unknown shape must end the start too
                outcome.set_exception(SparkError(f"vLLM started, and then failed a request. {error}"))

        def is_done() -> bool:
            self._post("proving", f"{proof.streamed // 64 * 64} tokens")
            # The first token can wait for kernels to be tuned.
            limit = (self.policy.hang_seconds if proof.streamed else 0) or self.policy.load_stall_seconds
            if seconds := self._stalled(stall, proof.streamed, limit):
                raise SparkError(
                    f"The stream stalled after {proof.streamed} tokens, for {seconds} s [engine-stall]. "
                    f"{self.setup.stall_advice}"
                )
            return outcome.done()

        threading.Thread(target=attempt, daemon=True).start()
        self.watch(is_done)
        return outcome.result()

    def _serve(self, api: Api, shown: str) -> None:
        self._post("serving", shown)
        watchdog = self._watchdog = Watchdog(api, lambda: self.policy.hang_seconds)
        watchdog.start()
        stall, began = Stall(), time.monotonic()

        def check_tokens() -> None:
            limit = self.policy.hang_seconds
            if seconds := self._stalled(stall, [limit, watchdog.signs], limit):
                raise SparkError(f"vLLM made no token for {seconds} s [engine-stall]. {self.setup.stall_advice}")

        def has_lasted() -> bool:
            check_tokens()
            return time.monotonic() - began > _ROW_ENDS_AFTER_S

        self.watch(has_lasted)
        board.save_restarts(replace(board.restarts(), row=0))
        self.watch(check_tokens)
