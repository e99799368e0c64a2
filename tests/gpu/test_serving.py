"""The goal model's planned ranks, under the collection's services, on one GPU. See docs/testing.md."""

import os
import re
import signal
import time
from dataclasses import replace
from itertools import pairwise

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import argument_check
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_serve
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_runs import Kind, Prompt, Run
from lab import wait_for
from lab_gpu import machine
from lab_gpu.node import KEY
from lab_gpu.pair import Pair

PROVED = "streamed 512 tokens at .*, answered about an image with .*, refused a request without the key"
OLDEST = machine.versions()[0]


def seconds(course):
    listening = next(when for when, phase, _ in course if phase in ("proving", "serving"))
    return f"listens after {listening:.0f} s, has passed the proof after {course[-1][0]:.0f} s"


def steps(course):
    """Those that the leader showed while it loaded. A short one can pass unseen."""
    return [detail.split()[1] for _, phase, detail in course if phase == "loading" and detail]


@pytest.mark.parametrize("executor", ["ray", "native"])
@pytest.mark.parametrize("version", machine.versions())
def test_the_planned_ranks_pass_the_proof_cold_and_warm(tmp_path, version, executor):
    pair = Pair(tmp_path, version, **({} if executor == "ray" else {"spark_executor": executor}))
    assert (pair.plan["deployments"]["default"]["engine"]["executor"], pair.plan["findings"]) == (executor, [])
    for caches, shown in (("cold", PROVED), ("warm", "answered a request at .*")):
        with pair.serving() as course:
            print(f"{version}, {executor}, {caches}: {seconds(course)}")
            assert re.fullmatch(shown, course[-1][2])
            assert re.search("InstantTensor", pair.leader.log)
            assert re.search("Graph capturing finished", pair.leader.log)
            assert "Read-only file system" not in pair.leader.log + pair.follower.log
            # What tells a failure of the loader from one of the graphs.
            loader = pair.leader.setup.safer_choices[0]
            assert any(mark in pair.leader.log for mark in loader.begins_at)
            assert loader.ends_at in pair.leader.log
            assert {"1", "2", "4", "5"} <= set(steps(course))
    # The driver keeps here whatever PTX it has compiled. One file of FlashAttention 2 comes to 14 MB.
    assert sum(path.stat().st_size for path in pair.leader.layout.cache.glob("cuda/*/*/*")) < 100_000


@pytest.mark.parametrize("version", machine.versions())
def test_the_safest_command_line_passes_the_proof(tmp_path, version):
    pair = Pair(tmp_path, version)
    setup, deployment = pair.leader.setup, Deployment(pair.leader.layout)
    deployment.save_slots(replace(deployment.slots(), safer={setup.id: [one.name for one in setup.safer_choices]}))
    with pair.serving() as course:
        print(f"{version}, ray, every safer choice: {seconds(course)}")
        assert re.fullmatch(PROVED, course[-1][2])
        assert not re.search("InstantTensor|Graph capturing finished", pair.leader.log)


def test_vllms_parser_is_asked_beside_a_gpu(tmp_path):
    pair = Pair(tmp_path, OLDEST)
    leader = pair.leader
    setup = replace(leader.setup, venv=str(machine.venv(OLDEST)))
    call, typo = Call(leader.layout, ""), replace(setup, arguments=[*setup.arguments, "--max-num-seq5", "8"])
    assert argument_check.check(call, argument_check.Proposed("default", setup)).skipped_because == ""
    with pytest.raises(SparkError, match="unrecognized arguments: --max-num-seq5 8"):
        argument_check.check(call, argument_check.Proposed("default", typo))


def test_the_benchmark_gets_every_answer_and_a_real_hang_is_caught(tmp_path):
    pair = Pair(tmp_path, OLDEST)
    with pair.serving() as course:
        print(f"{OLDEST}, ray, cold: {seconds(course)}")
        setup = pair.leader.setup
        runs = [Run(Kind.MIX, "mix", 4, [Prompt("one two three " * 2000, 6000)] * 12, 16, chats=False)]
        pair.leader.run(bench_serve.command(setup, runs, tmp_path), {**setup.env, "OPENAI_API_KEY": KEY})
        (done,) = bench_serve.outcomes(tmp_path)
        assert (sum(map(bool, done.output_lens)), done.spec_decode_num_drafts > 0) == (12, True)
        assert re.findall(r'"\w+ (\S+) HTTP/1.1" 401', pair.leader.log) == ["/version"]  # the proof's own
        print(*(f"{when:.0f} s: {phase} {detail}" for when, phase, detail in course if phase == "loading"), sep="\n")
        assert {"1", "2", "3", "4", "5"} <= set(steps(course))
        assert any(re.search(r"weights, \d+%", detail) for _, _, detail in course)
        deployment = Deployment(pair.leader.layout)
        wait_for(lambda: activity.last_hour(deployment).tokens_per_second, "the last hour's figures")
        print(hour := activity.last_hour(deployment))
        assert (hour.first_token_seconds > 0, hour.draft_acceptance is None) == (True, False)

        # The leader's rank now spins on a core and on the GPU, as it does when a cable is lost.
        (worker,) = pair.follower.workers()
        os.kill(worker, signal.SIGSTOP)
        began = time.monotonic()
        wait_for(lambda: "[engine-stall]" in pair.leader.log, "the watchdog", 400)
        print(f"a frozen rank was noticed after {time.monotonic() - began:.0f} s")
        assert "vLLM made no token for 150 s" in pair.leader.log


def test_a_silent_compile_in_the_middle_of_the_proof_is_no_hang(tmp_path):
    """The driver compiles one more of FlashAttention 2's kernels once the stream has begun."""
    limit, flags = 20, "--attention-backend flash_attn --attention-config.flash_attn_version 2 --enforce-eager"
    pair = Pair(tmp_path, OLDEST, vllm_serve_args=flags, vllm_serve_hang_seconds=limit)
    if pair.plan["findings"]:
        pytest.skip(f"This driver does not compile the FlashAttention 2 of vLLM {OLDEST}.")
    with pair.serving() as course:
        silence = max(then[0] - now[0] for now, then in pairwise(course) if now[1] == "proving")
        print(f"{OLDEST}, FlashAttention 2: {seconds(course)}, with {silence:.0f} s for its slowest 16 tokens")
        assert silence > 2 * limit
