"""Two deployments on one GPU, with the planner's own shares. See docs/testing.md."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.tasks import probe_of
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Task

PROVED = {
    "chat": "agreed with .*, streamed 512 tokens .*, answered about an image with .*, refused a request .*",
    "embed": "embedded 2 texts in 1024 dimensions, refused a request .*",
}
STREAMS = 256  # as many as vLLM runs at once on a GB10
ANSWER = 64
PATIENCE = 600


def prove(api):
    return probe_of(api).full()


def load(api):
    """Fill every batch, and once the whole context. Returns the tokens that were sent and those that were counted."""
    setup = api.setup

    def ask(length):
        tokens = random.choices(range(5, 100), k=length)  # which both vocabularies have, and no prefix cache
        if setup.task is Task.EMBED:
            path, body = "/v1/embeddings", {"input": tokens}
        else:
            path, body = "/v1/completions", {"prompt": tokens, "max_tokens": ANSWER, "ignore_eos": True}
        return api.json(path, {"model": setup.names[0], **body}, PATIENCE)["usage"]["total_tokens"]

    answer, rounds = (0, 16) if setup.task is Task.EMBED else (ANSWER, 2)
    longest = setup.max_model_len - answer
    lengths = [*[min(longest, 500)] * STREAMS * rounds, longest]
    with ThreadPoolExecutor(STREAMS) as pool:
        return sum(lengths) + answer * len(lengths), sum(pool.map(ask, lengths))


def gib(size):
    return f"{size / 2**30:.2f}"


def figures(setup, uses):
    def began(phase):
        return next(use.seconds for use in uses if use.phase == phase)

    yield f"loads from {began('loading'):.0f} s, has passed the proof after {began('serving'):.0f} s"
    yield f"its share is {gib(setup.needed_bytes)} GiB, with a cache of {gib(setup.cache_bytes)}"
    for stage, is_serving in (("starting", False), ("serving", True)):
        part = [use for use in uses if (use.phase == "serving") == is_serving]
        card, host = max(use.card for use in part), max(part, key=lambda use: use.host)
        together = max(use.card + use.host for use in part)
        on_host = f"{gib(host.host)} on the host ({gib(host.unbacked)} in no file)"
        yield f"{stage}, at most {gib(card)} GiB on the card, {on_host}, {gib(together)} together"


def test_two_servers_share_the_card_each_within_its_planned_share(shared, version):
    assert shared.plan["findings"] == []
    at_the_start = {name: shared.node.status(name)["detail"] for name in PROVED}
    tokens = shared.ask_all(load)
    afterwards = shared.ask_all(prove)
    for name, setup in shared.node.setups.items():
        for line in figures(setup, [moment[name] for moment in shared.course]):
            print(f"{version}, {name}: {line}")

    phases = {frozenset(moment[name].phase for name in PROVED) for moment in shared.course}
    assert {"loading", "queued"} in phases
    assert not any(both <= {"loading", "proving"} for both in phases)
    for name, setup in shared.node.setups.items():
        assert re.fullmatch(PROVED[name], at_the_start[name])
        assert re.fullmatch(PROVED[name], afterwards[name])
        sent, counted = tokens[name]
        assert counted == sent
        # An encoder allocates no cache. With less than this, the driver has not told whose memory is whose.
        least = setup.cache_bytes if setup.task is Task.GENERATE else 0
        assert least < max(moment[name].card for moment in shared.course)
        # On a Spark, both come from one memory.
        assert max(moment[name].card + moment[name].host for moment in shared.course) <= setup.needed_bytes
