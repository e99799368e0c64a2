"""An agent's waits, the tuner's rounds, and the causes of a slow server."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.gpu import Activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.processes import Rival
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl.stored_proof import AllReduce, StoredProof
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_runs
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_client import Fitter
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune import load
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import bench, prompts
from lab import facts, goal
from lab.facts import typed_setup
from lab.scripted_openai import KEY, Script, serving, text_of, tokens_of

SETUP = goal.ranks(goal.plan(goal.sparks()))[0].setup
WELL = Activity(2400, 60, 96, 70, {"sw_power_cap": True})


def api(script):
    known = {"api_port": script.port, "has_chat_template": script.has_template, "max_model_len": script.context}
    return Api(replace(SETUP, api_host="127.0.0.1", **known), lambda: KEY)


def waits(script, tokens=512):
    return bench_runs.measure_waits(
        api(script), Fitter(api(script), script.context, 16), prompts.passages(), tokens, print
    )


@pytest.mark.parametrize("has_template", [True, False])
@pytest.mark.parametrize(("context", "asked", "long"), [(262144, 512, 65536), (262144, 99000, 99000), (1024, 512, 912)])
def test_only_the_next_turn_may_find_the_long_context_in_the_cache(has_template, context, asked, long):
    with serving(Script(context, has_template)) as script:
        found = waits(script, asked)
    assert (found[0].input_tokens, script.refusals) == (long, [])
    assert [0 < one.first_token_ms < one.whole_ms and one.tokens_per_second > 0 for one in found] == [True] * 4
    first, turn, alone, prefill, beside = script.requests
    assert text_of(turn).startswith(text_of(first))
    assert (text_of(prefill), text_of(beside)) == (text_of(first), text_of(alone))
    assert [one["cache_salt"] for one in script.requests].count(first["cache_salt"]) == 2
    assert first["cache_salt"] == turn["cache_salt"]


def test_a_request_that_fails_is_the_last_and_a_tiny_context_has_none():
    with serving(Script(2048, breaks_on="Begin with the last")) as script:
        assert [bool(one.whole_ms) for one in waits(script)] == [True, False]
    with serving(Script(128)) as script:
        assert waits(script) == []


@pytest.mark.parametrize(
    ("speed", "concurrency", "seconds", "count", "answer"),
    [(7, 1, 7.2, 3, 12), (7, 1, 54, 3, 120), (30, 1, 54, 4, 128), (500, 1, 6, 21, 128), (60, 16, 7.2, 32, 12)],
)
def test_a_round_is_sized_by_time(monkeypatch, speed, concurrency, seconds, count, answer):
    """Each request also takes 20 ms for its prefill."""

    def timed(_api, requests, *_):
        return 0, sum(one.max_tokens / speed + 0.02 + len(one.document) / 4 / (80 * speed) for one in requests)

    monkeypatch.setattr(load, "_round", timed)
    sets = prompts.load(["prose", "code", "edits"], [])
    order = SimpleNamespace(prompts=sets, passages=prompts.passages(), concurrency=concurrency, output_tokens=128)
    with serving(Script(262144)) as script:
        short = load.short_round(api(script), order, seconds, 60)
        long = load.long_round(api(script), order, answer, 2 * seconds, 60)
    assert (len(short), short[0].max_tokens) == (pytest.approx(count, abs=1), pytest.approx(answer, rel=0.1))
    assert timed(None, short)[1] < 1.1 * seconds
    assert long[0].document_tokens == pytest.approx(min(160 * speed * seconds, 65536), rel=0.3)


def test_the_tuners_long_round_fits_a_short_context():
    order = SimpleNamespace(prompts=prompts.load(["edits"], []), passages=prompts.passages())
    with pytest.MonkeyPatch.context() as patch, serving(Script(1024)) as script:
        patch.setattr(load, "_round", lambda *_: (0, 0.001))
        long = load.long_round(api(script), order, 128, 10, 60)
        assert load.long_round(api(replace(script, context=1023)), order, 128, 10, 60) == []
    sizes = [tokens_of({"messages": [{"content": one.document + one.prompt}]}) + one.max_tokens for one in long]
    assert (len(long), long[0].document_tokens > 300, max(sizes) <= 1024) == (3, True, True)


def likely(watched=(WELL,), arguments=(), safer=(), proof=None, **system):
    nodes = facts.typed(goal.sparks())
    nodes = {host: replace(one, system=replace(one.system, **system), proof=proof) for host, one in nodes.items()}
    return bench.likely_causes(typed_setup("id", list(nodes), safer=list(safer)), nodes, arguments, watched)


def test_a_sound_spark_has_no_cause_though_its_power_is_capped_or_it_rests():
    idle = Activity(208, 4, 0, 40, {})
    assert likely([WELL, idle, idle]) == likely([]) == likely([replace(WELL, clock_mhz=2190)], clock_cap_mhz=2200) == []


@pytest.mark.parametrize(
    ("seen", "said"),
    [
        ({"watched": [Activity(611, 12, 96, 50, {})]}, "spark-01: the GPU is stuck at 611 MHz"),
        ({"watched": [WELL, Activity(1900, 70, 96, 94, {"sw_thermal_slowdown": True})]}, "by heat, at up to 94 C"),
        ({"watched": [replace(WELL, clock_mhz=1400)]}, "ran at 1400 MHz"),
        ({"watched": [replace(WELL, clock_mhz=1495)], "clock_cap_mhz": 1500}, "caps the GPU at 1500 MHz"),
        ({"rivals": [Rival("Ollama", "ollama", 7, 9 << 30, "sudo kill 7")]}, "Ollama (pid 7) holds 9"),
        ({"proof": StoredProof("", 0, "", [], AllReduce("nccl", "socket"), "", [])}, "over TCP"),
        ({"proof": StoredProof("", 0, "", [], AllReduce(), "", ["13 Gb/s"])}, "warned: 13 Gb/s"),
        ({"arguments": ["--enforce-eager"]}, "eager mode"),
        ({"arguments": ["--pipeline-parallel-size", "2"]}, "stages take turns"),
        ({"arguments": ["--enforce-eager"], "safer": SETUP.safer_choices[-2:-1]}, "failed start, it runs in eager"),
    ],
)
def test_each_cause_is_named_alone(seen, said):
    assert {said in cause for cause in likely(**seen)} == {True}
