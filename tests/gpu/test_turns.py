"""Whether drafts and the prefix cache leave the answers as they are, and what else one rank can show."""

import json
from functools import partial
from itertools import pairwise

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_runs
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_client import Prompt
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_runs import Run, RunKind
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.answers import Judge
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import wait_for
from lab_gpu import turns

REFUSAL = "min_p and logit_bias sampling parameters are not yet supported"


def rpc(api, method):
    """Return how many tensors it has spoilt."""
    return int(api.json("/collective_rpc", {"method": method})["results"][0])


def test_turns_with_neither_drafts_nor_the_cache_differ_by_rounding(plain, version):
    talks, use = plain.ask(turns.counted)
    gap = plain.ask(partial(turns.gap, talks=talks))
    print(f"\n{version}, one rank, no MTP, no cache: {gap}")
    assert (use.drafted, use.cached) == (0, 0)
    assert gap.worst < turns.ROUNDING


@pytest.mark.parametrize("is_cached", [False, True])
def test_turns_with_drafts_differ_no_more(drafting, plain, version, is_cached):
    talks, use = drafting.ask(partial(turns.counted, is_cached=is_cached))
    gap = plain.ask(partial(turns.gap, talks=talks))
    print(f"\n{version}, one rank, {use}: {gap}")
    assert 0.5 < use.accepted / use.drafted < 0.95
    assert use.has_resumed if is_cached else not use.cached
    assert gap.worst < turns.ROUNDING


def test_a_damaged_state_in_the_cache_shows(drafting, plain, version):
    def converse(api, is_cached):
        assert rpc(api, "forget_states")
        return turns.converse(api, 0, is_cached=is_cached, before_turn=partial(rpc, api, "forget_states"))

    gaps = {}
    for is_cached in (False, True):
        talk = drafting.ask(partial(converse, is_cached=is_cached))
        gaps[is_cached] = plain.ask(partial(turns.gap, talks=[talk]))
        print(f"\n{version}, states zeroed between turns, {'with' if is_cached else 'no'} hits: {gaps[is_cached]}")
    assert gaps[False].worst < turns.ROUNDING < gaps[True].worst / 2


def test_min_p_and_logit_bias_are_honoured_or_a_stream_says_why_not(drafting, version):
    def tokens(api, **options):
        asked = {"model": api.setup.names[0], "prompt": [0], "max_tokens": 64, "temperature": 1, "seed": 1}
        return api.json("/v1/completions", {**asked, "return_token_ids": True, **options})["choices"][0]["token_ids"]

    def last_event(api):
        asked = {"model": api.setup.names[0], "input": "Hello", "max_output_tokens": 16, "min_p": 0.5, "stream": True}
        with api.open("/v1/responses", asked) as response:
            lines = [line for line in response.read().decode().splitlines() if line.startswith("data: {")]
        return json.loads(lines[-1].removeprefix("data: "))

    usual = [7 * place % turns.LETTERS for place in range(1, 65)]
    print(f"\n{version}, a Responses stream with min_p ends with {(event := drafting.ask(last_event))['type']}")
    if event["type"] == "response.failed":
        assert (REFUSAL in event["error"]["message"], version == catalog.default().version) == (True, False)
        with pytest.raises(SparkError, match=REFUSAL):
            drafting.ask(partial(tokens, logit_bias={"5": 100}))
    else:
        assert event["type"] in ("response.completed", "response.incomplete")
        assert drafting.ask(tokens) != usual
        # The usual letter is nearly always the likeliest.
        narrowed = [0, *drafting.ask(partial(tokens, min_p=1))]
        assert sum((later - earlier) % turns.LETTERS != 7 for earlier, later in pairwise(narrowed)) < 3
        assert drafting.ask(partial(tokens, logit_bias={"5": 100})) == [5] * 64


def test_the_benchmark_gets_every_answer_and_the_last_hour_its_figures(drafting):
    node = drafting.leader
    run = Run(RunKind.MIX, "mix", 4, [Prompt("one two three " * 500, 7000)] * 12, 16, chats=False)
    done = drafting.ask(partial(bench_runs.measure, run=run))
    assert (sum(bool(one.output_tokens) for one in done.samples), done.drafts.steps > 0) == (12, True)
    deployment = Deployment(node.layout)
    wait_for(lambda: activity.last_hour(deployment).tokens_per_second, "the last hour's figures")
    hour = activity.last_hour(deployment)
    assert (hour.first_token_seconds > 0, hour.draft_acceptance > 0) == (True, True)


def test_weights_that_hold_nans_fail_the_proof(drafting, version):
    """The drafts then kill the engine, which the first token can lose the race with."""
    assert drafting.ask(partial(rpc, method="spoil_weights"))
    with pytest.raises(SparkError, match=r"answers-not-finite|ended its stream with .*500") as verdict:
        drafting.ask(lambda api: Judge(api).verdict())
    print(f"\n{version}, NaNs: {verdict.value}")
