"""The deployment, as a tuner on its leader starts, measures and judges it. The supervisors follow the slots."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from .._core import systemd
from .._core.clock import Clock
from .._core.errors import SparkError
from .._core.safe_text import redact, secrets_in
from .._deploy import secrets, status, switch, trials, tuned
from .._deploy.store import Deployment
from .._runtime.probes.api import Api
from .._runtime.probes.tasks import TOKENS, GenerationProbe
from .._schema.deployment import Policy
from .._schema.status import Phase, Service
from .._schema.tuning import Candidate, Tuned
from . import load
from .load import TooSlowError
from .record import TuneOrder, TuneRequest

_POLL_S = 0.25
NOTICED_WITHIN_S = 4  # by the supervisors, and then by the gateway
_RESTARTS_WITHIN_S = 45
BESIDE_LOADING_S = 20  # the old ranks' end, Ray, and the first request
_PATIENCE_S = 300

# The greedy answers by which a set-up is judged.
_TOKENS, _ALTERNATIVES = 24, 5
_NEAR_TIE = 1.0  # in log probability
_MOST_ODD = 1  # one expert more or less can move a token that far
# Some repeat themselves, so that drafts are accepted too.
_PROMPTS = (
    "The three largest oceans of the world are",
    "def is_even(number):\n    return",
    "2, 4, 6, 8, 10, 12,",
    "red, green, blue, red, green, blue, red,",
    "To boil an egg, first",
    "Le matin, je bois",
    '{"name": "bolt", "size": 4}\n{"name":',
    "Monday, Tuesday, Wednesday,",
)


class Stage:
    """The tuned deployment. Methods raise SparkError if the set-up fails, and TooSlowError after `limit` seconds."""

    def __init__(self, deployment: Deployment, order: TuneOrder, clock: Clock) -> None:
        self._deployment, self._order, self._clock = deployment, order, clock
        if not (present := deployment.setup(order.present.setup)):
            raise SparkError("The set-up that was to be tuned is no longer stored. Run site.yml.")
        self._present = present
        # All candidates listen at the same address.
        self._api = Api(present, lambda: secrets.load(deployment.layout).key)
        self._policy = deployment.policy() or Policy()
        self._reference: list[GreedyAnswer] = []

    def open(self, limit: float) -> float:
        """Have the present set-up serve the tuner alone. Returns the seconds that a start of it takes."""
        self.start(self._order.present, limit)
        until = self._clock.now() + min(self._policy.drain_seconds, limit / 10)
        while self._api.metrics().get("num_requests_running") and self._clock.now() < until:
            self._clock.sleep(1)
        self._reference = greedy_answers(self._api, _PATIENCE_S, is_reference=True)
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

    def choose_requests(self, seconds: float, limit: float) -> tuple[list[TuneRequest], list[TuneRequest]]:
        """Return those of a round at the goal's length, and those at the other length."""
        short = load.short_round(self._api, self._order, seconds, limit / 2)
        prefill = 2 * min(seconds, load.USUAL_ROUND_S)
        long = load.long_round(self._api, self._order, short[0].max_tokens, prefill, limit / 2)
        return (long, short) if self._order.goal == "agents" else (short, long)

    def speed(self, requests: Sequence[TuneRequest], limit: float) -> float:
        return load.speed(self._api, requests, self._order.concurrency, limit)

    def acceptance(self) -> float | None:
        return load.acceptance(self._api)

    def flaw(self) -> str:
        """Return what is wrong with its answers, if anything."""
        return find_flaw(greedy_answers(self._api, _PATIENCE_S, is_reference=False), self._reference)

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


@dataclass(frozen=True)
class GreedyAnswer:
    """A greedy answer. `near` has, for each of its tokens, those that were about as likely."""

    tokens: list[int]
    near: list[set[int]]


def greedy_answers(api: Api, limit: float, *, is_reference: bool) -> list[GreedyAnswer]:
    options: dict[str, Any] = {"temperature": 0, "return_token_ids": True, "ignore_eos": True}
    if is_reference:
        options.update(logprobs=_ALTERNATIVES, return_tokens_as_token_ids=True)

    def ask(prompt: str) -> GreedyAnswer:
        asked = {"model": api.setup.names[0], "prompt": prompt}
        counted = api.json("/tokenize", asked, limit)
        most = min(_TOKENS, counted["max_model_len"] - counted["count"])
        (choice,) = api.json("/v1/completions", {**asked, **options, "max_tokens": most}, limit)["choices"]
        places = choice["logprobs"]["top_logprobs"] if is_reference else []
        return GreedyAnswer(choice["token_ids"], list(map(_near, places)))

    with ThreadPoolExecutor(len(_PROMPTS)) as pool:
        return list(pool.map(ask, _PROMPTS))


def _near(likeliest: dict[str, float]) -> set[int]:
    least = max(likeliest.values()) - _NEAR_TIE
    return {int(token.removeprefix("token_id:")) for token, logprob in likeliest.items() if logprob >= least}


def find_flaw(given: list[GreedyAnswer], reference: list[GreedyAnswer]) -> str:
    """Return what is wrong with the answers, or nothing if they are sound.

    Other kernels round differently, so greedy answers may part. That is sound only where the present set-up found the
    other token nearly as likely as its own.
    """
    odd = sum(map(_is_odd, given, reference))
    said = f"{odd} of {len(reference)} answers took a token that the present set-up finds unlikely."
    return said if odd > _MOST_ODD else ""


def _is_odd(given: GreedyAnswer, reference: GreedyAnswer) -> bool:
    for token, expected, near in zip(given.tokens, reference.tokens, reference.near, strict=False):
        if token != expected:
            return token not in near
    return len(given.tokens) != len(reference.tokens)
