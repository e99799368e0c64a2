"""The goal's default plan at 250K tokens, beside the flags of version 0.2.0 and those of the profile `modern`.

Each is one rank of the same release. The model has all 48 layers, so that its MTP layer weighs as little as the goal's.
"""

import argparse
import random
import string
import sys
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_agent
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_agent import Wait
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Setup
from lab.targets import Targets
from lab_gpu import machine
from lab_gpu.pair import Single

LONG, PREFIX = 250_000, 32_768
LENGTHS, ENDINGS, ANSWER, ROUNDS = (1024, PREFIX, LONG), (200, 6000, 20_000), 256, 3
DEFAULT, EARLIER, MODERN = "default", "0.2.0", "modern"
_NEW = dict.fromkeys(("long-prefill-token-threshold", "prefix-cache-retention-interval"))
_TRITON = {"attention-backend": "triton_attn", **_NEW}
# What each baseline's command line has otherwise than the default's.
FLAGS = {
    DEFAULT: {},
    EARLIER: _TRITON,
    MODERN: {**_TRITON, "enforce-eager": True, "speculative-config": None, "max-num-batched-tokens": None},
}
# Nothing here depends on the proof's verdict or on the compile's time.
SETTINGS = {"vllm_serve_judge_answers": False, "vllm_serve_env": {"MAX_JOBS": 6}}


class Deep(Single):
    flags = ("--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", "9G")

    def model(self) -> Path:
        return machine.small_model(layers=48, experts=8)

    def _for_one_card(self, setup: Setup) -> Setup:
        return replace(super()._for_one_card(setup), vision=False)


@dataclass(frozen=True)
class Figures:
    """By the prompt's length. `steps` are those of the longest prefill."""

    first: dict[int, Wait]
    decoding: dict[int, float]
    steps: int


def text(tokens: int, seed: int = 0) -> str:
    """Return so many of the small model's tokens, which are single letters."""
    return "".join(random.Random(seed).choices(string.ascii_letters, k=tokens))


def in_steps(api: Api, ask: Callable[[], Wait]) -> tuple[Wait, int]:
    """Return a request's wait, and the steps of its prefill. vLLM counts none of those, but each fills the cache."""
    with ThreadPoolExecutor(1) as pool:
        asked, levels = pool.submit(ask), set()
        while not wait([asked], 0.1).done:
            levels.add(api.metrics()["kv_cache_usage_perc"])
    return asked.result(), len(levels - {0})


def lengths(api: Api, *, decodes: bool) -> Figures:
    """Time each prompt afresh, and then its answer from the cache."""
    bench_agent.timed(api, "", text(PREFIX // 2), ANSWER // 4, chats=False)
    first, decoding, steps = {}, {}, 0
    for tokens in LENGTHS:
        ask = partial(bench_agent.timed, api, "", text(tokens), chats=False, salt=uuid.uuid4().hex)
        first[tokens], steps = in_steps(api, partial(ask, 1))
        print(f"    {tokens}: first token after {first[tokens].first_token_ms / 1000:.2f} s", flush=True)
        if decodes:
            speeds = [ask(ANSWER).tokens_per_second for _ in range(ROUNDS)]
            decoding[tokens] = median(speeds)
            print(f"    {tokens}: {decoding[tokens]} tokens/s, of {speeds}", flush=True)
    return Figures(first, decoding, steps)


def second_use(api: Api, ending: int) -> int:
    """Return the tokens that hit, of a prefix that was used once with another ending."""
    ask = partial(bench_agent.timed, api, "", answer=1, chats=False, salt=uuid.uuid4().hex)
    ask(text(PREFIX) + text(ending, 1))
    return ask(text(PREFIX) + text(ending, 2)).cached_tokens or 0


def measure(servers: dict[str, Deep], targets: Targets) -> None:
    figures, waits = {}, {}
    for name, server in servers.items():
        print(f"==> {name}: {' '.join(server.leader.setup.arguments[4:])}", flush=True)
        figures[name] = server.ask(partial(lengths, decodes=name != MODERN))  # eager steps only time the host
        if name != MODERN:  # whose prefill leaves no room in its steps, so that a request waits for all the rest
            beside = partial(bench_agent.beside, document=text(LONG), alone=figures[name].first[LONG], chats=False)
            waits[name] = server.ask(beside)
            print(f"    beside it: first token {waits[name].first_token_ms} ms, all {waits[name].whole_ms}", flush=True)
            hits = {ending: server.ask(partial(second_use, ending=ending)) for ending in ENDINGS}
            print(f"    a prefix's second use hits, by the ending's length: {hits}", flush=True)
        if name == DEFAULT:
            said = f"With an ending of {ENDINGS} tokens, {list(hits.values())} of a prefix of {PREFIX} hit"
            targets.hold(said, "at least 95%", min(hits.values()) >= 0.95 * PREFIX)
    ours = figures[DEFAULT]
    for name in (EARLIER, MODERN):
        ratio = figures[name].first[LONG].first_token_ms / ours.first[LONG].first_token_ms
        targets.hold(f"The first token at 250K comes {ratio:.2f} times as fast as {name}'s", "2.5 times", ratio >= 2.5)
    for tokens in LENGTHS:
        share, least = ours.decoding[tokens] / figures[EARLIER].decoding[tokens], 1 if tokens == LONG else 0.85
        targets.hold(f"At {tokens}, decoding has {share:.2f} of {EARLIER}'s speed", f"{least}", share >= least)
    share = waits[DEFAULT].whole_ms / waits[EARLIER].whole_ms
    targets.hold(f"A short request beside that prefill takes {share:.2f} as long", "a fifth", share <= 0.2)
    now, before = ours.steps, figures[EARLIER].steps
    targets.hold(f"A lone prefill takes {now} steps, and took {before}", "within a tenth", 0 < now <= 1.1 * before)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="a new one, for the nodes' files and logs, which are kept")
    folder = (parser.parse_args().folder or Path(mkdtemp(prefix="long-context-"))).resolve()
    card, version, targets = machine.card(), machine.versions()[0], Targets()
    print(f"{card['name']}, driver {card['driver']}, vLLM {version}. The nodes' logs are in {folder}.", flush=True)
    servers = {name: Deep(folder / name, version, vllm_serve_args=own, **SETTINGS) for name, own in FLAGS.items()}
    with ExitStack() as stack, ThreadPoolExecutor(len(servers)) as pool:
        list(pool.map(lambda server: stack.enter_context(server.serving()), servers.values()))
        measure(servers, targets)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
