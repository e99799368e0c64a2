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

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_runs
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_runs import Wait
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Setup
from lab.targets import Targets
from lab_gpu import machine
from lab_gpu.pair import Single

LONG, PREFIX = 250_000, 32_768
HALFWAY = 0.4  # of the cache, of which the longest prompt fills about 0.8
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
    # vLLM wants a block for each sequence, and this cache has 171.
    flags = ("--gpu-memory-utilization", "0.1", "--kv-cache-memory-bytes", "9G", "--max-num-seqs", "8")

    def model(self) -> Path:
        return machine.small_model(layers=48, experts=8)

    def _for_one_card(self, setup: Setup) -> Setup:
        return replace(super()._for_one_card(setup), vision=False)


@dataclass(frozen=True)
class Prefill:
    """The longest one. After so many `steps` it was about halfway, and a short request came `beside` it."""

    own: Wait
    steps: int
    beside: Wait


def asking(api: Api, *texts: str, salt: str = "") -> Callable[[int], Wait]:
    """Return what sends that prompt for so many tokens. It is in the cache from its second time on."""
    return partial(bench_runs.time_wait, api, "", "".join(texts), chats=False, salt=salt or uuid.uuid4().hex)


def text(tokens: int, seed: int = 0) -> str:
    """Return so many of the small model's tokens, which are single letters."""
    return "".join(random.Random(seed).choices(string.ascii_letters, k=tokens))


def warm_up(api: Api) -> None:
    """Have the kernels compiled that a step with both a prefill and an answer takes."""
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(asking(api, text(8)), 32)
        asking(api, text(PREFIX // 2))(1)
    answer.result()


def longest(api: Api, ask: Callable[[int], Wait]) -> Prefill:
    """vLLM counts no step of a prefill, but each one fills the cache further."""
    with ThreadPoolExecutor(1) as pool:
        asked, levels = pool.submit(ask, 1), {0.0}
        while max(levels) < HALFWAY and not wait([asked], 0.05).done:
            levels.add(api.metrics()["kv_cache_usage_perc"])
        beside = bench_runs.short_wait(api, "", chats=False)
    return Prefill(asked.result(), len(levels) - 1, beside)


def lengths(api: Api, *, decodes: bool) -> tuple[Prefill, dict[int, float]]:
    """Return the longest prefill, and the speed of decoding by the prompt's length."""
    warm_up(api)
    decoding = {}
    for tokens in LENGTHS:
        ask = asking(api, text(tokens))
        if tokens == LONG:
            print(f"    {tokens}: {(prefill := longest(api, ask))}", flush=True)
        else:
            print(f"    {tokens}: first token after {ask(1).first_token_ms} ms", flush=True)
        if decodes:
            speeds = [ask(ANSWER).tokens_per_second for _ in range(ROUNDS)]
            decoding[tokens] = median(speeds)
            print(f"    {tokens}: {decoding[tokens]} tokens/s, of {speeds}", flush=True)
    return prefill, decoding


def second_use(api: Api, ending: int) -> int:
    """Return the tokens that hit, of a prefix that was used once with another ending."""
    salt = uuid.uuid4().hex
    _, second = (asking(api, text(PREFIX), text(ending, seed), salt=salt)(1) for seed in (1, 2))
    return second.cached_tokens or 0


def measure(servers: dict[str, Deep], targets: Targets) -> None:
    hits = [servers[DEFAULT].ask(partial(second_use, ending=ending)) for ending in ENDINGS]
    said = f"With endings of {ENDINGS} tokens, {hits} of a prefix of {PREFIX} hit at its second use"
    targets.hold(said, "at least 95%", min(hits) >= 0.95 * PREFIX)
    prefills, decoding = {}, {}
    for name, server in servers.items():
        print(f"==> {name}: {' '.join(server.leader.setup.arguments[4:])}", flush=True)
        # Eager decoding would only time the host.
        prefills[name], decoding[name] = server.ask(partial(lengths, decodes=name != MODERN))
    ours = prefills.pop(DEFAULT)
    for name, theirs in prefills.items():
        ratio = theirs.own.first_token_ms / ours.own.first_token_ms
        targets.hold(f"The first token at 250K comes {ratio:.2f} times as fast as {name}'s", "2.5 times", ratio >= 2.5)
        share = ours.beside.whole_ms / theirs.beside.whole_ms
        targets.hold(f"A short request beside it takes {share:.2f} as long as {name}'s", "a fifth", share <= 0.2)
    for tokens in LENGTHS:
        share, least = decoding[DEFAULT][tokens] / decoding[EARLIER][tokens], 1 if tokens == LONG else 0.85
        targets.hold(f"At {tokens}, decoding has {share:.2f} of {EARLIER}'s speed", f"{least}", share >= least)
    before = prefills[EARLIER].steps
    said = f"A lone prefill is halfway after {ours.steps} steps, and was after {before}"
    targets.hold(said, "within a tenth", 0 < ours.steps <= 1.1 * before)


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
