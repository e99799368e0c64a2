"""The deployment, as a tuner on its leader starts and measures it. The supervisors follow the slots by themselves."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from .._core import systemd
from .._core.clock import Clock
from .._core.errors import SparkError
from .._core.redact import redact, secrets_in
from .._deploy import secrets, status, switch, trials, tuned
from .._deploy.store import Deployment
from .._runtime.probes.api import Api
from .._runtime.probes.generation import TOKENS, GenerationProbe
from .._schema.deployment import Policy
from .._schema.status import Phase, Service
from .._schema.tuning import Candidate, Tuned
from . import load, soundness
from .load import TooSlowError
from .record import Order, Request

_POLL_S = 0.25
NOTICED_WITHIN_S = 4  # by the supervisors, and then by the gateway
_RESTARTS_WITHIN_S = 45
BESIDE_LOADING_S = 20  # the old ranks' end, Ray, and the first request
_PATIENCE_S = 300


class Stage:
    """The tuned deployment. Methods raise SparkError if the set-up fails, and TooSlowError after `limit` seconds."""

    def __init__(self, deployment: Deployment, order: Order, clock: Clock) -> None:
        self._deployment, self._order, self._clock = deployment, order, clock
        if not (present := deployment.setup(order.present.setup)):
            raise SparkError("The set-up that was to be tuned is no longer stored. Run site.yml.")
        self._present = present
        # All candidates listen at the same address.
        self._api = Api(present, lambda: secrets.load(deployment.layout).key)
        self._policy = deployment.policy() or Policy()
        self._reference: list[soundness.Answer] = []

    def open(self, limit: float) -> float:
        """Have the present set-up serve the tuner alone. Returns the seconds that a start of it takes."""
        self.start(self._order.present, limit)
        until = self._clock.now() + min(self._policy.drain_seconds, limit / 10)
        while self._api.metrics().get("num_requests_running") and self._clock.now() < until:
            self._clock.sleep(1)
        self._reference = soundness.answers(self._api, _PATIENCE_S, is_reference=True)
        running = status.read(self._deployment, Service.VLLM)
        return (running.load_seconds if running else 0) + BESIDE_LOADING_S

    @property
    def proof_seconds(self) -> float:
        speed = self._deployment.slots().speed
        # Judging its answers takes about as long as the stream.
        return (1 + self._policy.judge_answers) * min(TOKENS, self._present.max_model_len) / speed if speed else 0

    def start(self, candidate: Candidate, limit: float) -> None:
        deployment, is_trial = self._deployment, candidate.setup != self._present.id
        before = status.read(deployment, Service.VLLM)
        if not is_trial:
            switch.end_trial(deployment)
        elif trials.unpack(deployment, candidate.setup) and (setup := deployment.setup(candidate.setup)):
            switch.begin(deployment, setup, fallback=self._present.id, ray_only=False, is_trial=True)
        else:
            raise SparkError("Its set-up is not stored.")
        began = seen = self._clock.now()
        if before and before.setup == candidate.setup:  # it may have just seen a trial begin, and be on its way out
            self._clock.sleep(NOTICED_WITHIN_S)
        while True:
            running, slots = status.read(deployment, Service.VLLM), deployment.slots()
            if running and (running.setup, running.phase) == (candidate.setup, Phase.SERVING):
                return
            if slots.active != candidate.setup:
                raise SparkError(self._redacted(str(slots.switch.failure or "It ended before it served.")))
            if self._clock.now() - began > limit:
                phase = f", and was still {running.phase.value}" if running and running != before else ""
                raise TooSlowError(f"It did not serve within {limit:.0f} s{phase}.")
            if running and not status.restarts(deployment).gave_up:
                seen = self._clock.now()
            elif self._clock.now() - seen > _RESTARTS_WITHIN_S:  # vllm_serve_restart_limit was reached
                systemd.ctl("restart", deployment.unit(Service.VLLM), check=False)
                seen = self._clock.now()
            self._clock.sleep(_POLL_S)

    def choose_requests(self, seconds: float, limit: float) -> tuple[list[Request], list[Request]]:
        """Return those of a round at the goal's length, and those at the other length."""
        short = load.short_round(self._api, self._order, seconds, limit / 2)
        prefill = 2 * min(seconds, load.USUAL_ROUND_S)
        long = load.long_round(self._api, self._order, short[0].max_tokens, prefill, limit / 2)
        return (long, short) if self._order.goal == "agents" else (short, long)

    def speed(self, requests: Sequence[Request], limit: float) -> float:
        return load.speed(self._api, requests, self._order.concurrency, limit)

    def acceptance(self) -> float | None:
        return load.acceptance(self._api)

    def flaw(self) -> str:
        """Return what is wrong with its answers, if anything."""
        return soundness.flaw(soundness.answers(self._api, _PATIENCE_S, is_reference=False), self._reference)

    def keep(self, winner: Candidate, limit: float) -> None:
        """Give the trial that serves the whole proof, and then the deployment."""
        probe, pool = GenerationProbe(self._api, self._policy), ThreadPoolExecutor(1)
        proof, began = pool.submit(probe.full), self._clock.now()
        pool.shutdown(wait=False)  # a proof that hangs ends with its server
        while not proof.done():
            if self._clock.now() - began > limit:
                raise TooSlowError(f"Its proof had come to {probe.streamed} tokens after {limit:.0f} s.")
            self._clock.sleep(_POLL_S)
        proof.result()
        if not switch.keep_trial(self._deployment, winner.setup, probe.speed):
            raise SparkError("It ended after its proof.")
        tuned.add(self._deployment, Tuned(self._order.scope, winner, time.time()))

    def cause(self, error: SparkError) -> str:
        """Return the supervisor's reason, if it has one, since a request only knows that it failed."""
        return self._redacted(str(status.restarts(self._deployment).failure or error.message))

    def _redacted(self, text: str) -> str:
        held = secrets.load(self._deployment.layout)
        return redact(text, [held.key, held.token, *secrets_in(self._present.env)])
