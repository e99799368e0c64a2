"""The goal model's planned ranks, under the collection's services, on one GPU. See docs/testing.md."""

import os
import re
import signal
import time
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.secrets import backend_key
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.gateway import ANONYMOUS
from lab import wait_for
from lab_gpu import machine, turns
from lab_gpu.node import TOKEN
from lab_gpu.pair import Pair

PROVED = (
    r"agreed with a fresh prefill of (?P<prompt>\d+) tokens to .* \((?P<cached>\d+) cached\), "
    "streamed 512 tokens at .*, answered about an image with .*, refused a request without the key"
)
HANG_S = 20


def seconds(course):
    listening = next(when for when, phase, _ in course if phase in ("proving", "serving"))
    share = course[-1][0] / listening - 1
    return f"listens after {listening:.0f} s, has passed the proof after {course[-1][0]:.0f} s ({share:.0%} more)"


def steps(course):
    """Those that the leader showed while it loaded. A short one can pass unseen."""
    return {detail.split()[1] for _, phase, detail in course if phase == "loading" and detail}


def warnings(pair):
    return set(re.findall(r"^\[([\w-]+)\]", pair.leader.status()["warning"], re.MULTILINE))


def test_the_safer_choices_pass_the_proof_under_the_native_executor(safest, version):
    print(f"\n{version}, native, safer choices: {seconds(safest.course)}: {safest.course[-1][2]}")
    assert re.fullmatch(PROVED, safest.course[-1][2])["cached"] == "0"
    assert "answers-differ" not in warnings(safest)
    log = safest.leader.log
    assert not re.search("InstantTensor|Graph capturing finished", log)
    taken = ("Using Triton/FLA GDN prefill", "TritonFp8Block", "sampling disabled via", "TRITON_ATTN")
    assert [line for line in taken if line not in log] == []


def test_a_frozen_rank_is_caught(safest):
    deployment = Deployment(safest.leader.layout)
    deployment.save_policy(replace(deployment.policy(), hang_seconds=HANG_S))
    # The leader's rank now spins on a core and on the GPU, as it does when a cable is lost.
    (worker,) = safest.follower.workers()
    os.kill(worker, signal.SIGSTOP)
    began = time.monotonic()
    wait_for(lambda: "[engine-stall]" in safest.leader.log, "the watchdog", 150)
    print(f"\na frozen rank was noticed after {time.monotonic() - began:.0f} s, at a limit of {HANG_S}")
    assert f"vLLM made no token for {HANG_S} s" in safest.leader.log


def test_the_default_plan_passes_the_proof(default, version):
    course, log = default.course, default.leader.log
    print(f"\n{version}, ray, cold: {seconds(course)}: {course[-1][2]}")
    print(
        *(f"{when:.0f} s: {detail}" for when, _, detail in course if not re.search(r"\d+%| of 512", detail)), sep="\n"
    )
    assert (default.plan["deployments"]["default"]["engine"]["executor"], default.plan["findings"]) == ("ray", [])
    proved = re.fullmatch(PROVED, course[-1][2])
    assert int(proved["cached"]) > int(proved["prompt"]) / 2 > 4000
    # Its weights know neither lists nor tools.
    assert warnings(default) == {"recall-missed", "tool-call-missed"}
    assert "it made no call" in default.leader.status()["warning"]
    assert [line for line in ("InstantTensor", "Graph capturing finished") if line not in log] == []
    assert "Read-only file system" not in log + default.follower.log
    # What tells a failure of the loader from one of the graphs.
    loader = default.leader.setup.safer_choices[0]
    assert (any(mark in log for mark in loader.begins_at), loader.ends_at in log) == (True, True)
    assert {"1", "2", "3", "4", "5"} <= steps(course)
    assert re.findall(r'"\w+ (\S+) HTTP/1.1" 401', log) == ["/version"]  # the proof's own
    # The driver keeps here whatever PTX it has compiled. One file of FlashAttention 2 comes to 14 MB.
    assert sum(path.stat().st_size for path in default.leader.layout.cache.glob("cuda/*/*/*")) < 100_000


def test_it_takes_a_gb10s_kernels_of_flashinfer_and_whole_graphs_with_no_network(default):
    log = default.leader.log
    built = sorted(path.name for path in default.follower.layout.cache.glob("flashinfer/**/cached_ops/*/*.so"))
    print("", *built, *re.findall(r"FlashInfer resolved .*", log)[:1], sep="\n")
    attention = [name for name in built if name.startswith(("batch_", "xqa_"))]
    assert {name.partition("_")[0] for name in attention} == {"batch", "xqa"}
    assert [name for name in attention if "sm90" in name] == []
    assert not re.search("artifactory|setting cudagraph_mode", log + default.follower.log)


def test_an_agent_keeps_its_prefix_and_is_told_so(default):
    def chat(api, ending):
        messages = [{"role": "system", "content": "a" * 13_000}, {"role": "user", "content": ending * 7000}]
        usage = api.json("/v1/chat/completions", {"messages": messages, "max_tokens": 1})["usage"]
        return usage["prompt_tokens_details"]["cached_tokens"]

    def message(api, *later):
        messages = [{"role": "user", "content": "d" * 7000}, {"role": "assistant", "content": "e"}, *later]
        asked = {"model": api.setup.names[0], "system": "f", "messages": messages, "max_tokens": 1}
        return api.json("/v1/messages", asked)["usage"].get("cache_read_input_tokens") or 0

    question, reminder = {"role": "user", "content": "g"}, {"role": "system", "content": "Plan first."}
    hits = default.ask(
        lambda api: [chat(api, "b"), chat(api, "c"), message(api, question), message(api, reminder, question)]
    )
    assert hits == [0, 6 * 2112, 0, 3 * 2112]


def test_the_plan_of_modern_passes_the_proof(modern):
    course, log = modern.course, modern.leader.log
    print(f"\nmodern, ray, cold: {seconds(course)}: {course[-1][2]}")
    assert (modern.plan["deployments"]["default"]["engine"]["executor"], modern.plan["findings"]) == ("ray", [])
    assert re.fullmatch(PROVED, course[-1][2])
    assert warnings(modern) == {"recall-missed", "tool-call-missed"}
    assert f"(v{machine.MODERN.version})" in log
    assert "Read-only file system" not in log + modern.follower.log


def test_its_chained_turns_differ_by_rounding_from_one_plain_rank(default, plain, version):
    talks, use = default.ask(turns.counted)
    gap = plain.ask(partial(turns.gap, talks=talks))
    print(f"\n{version}, two ranks, {use}: {gap}")
    assert (0.5 < use.accepted / use.drafted < 0.95, use.has_resumed) == (True, True)
    assert gap.worst < turns.ROUNDING


def test_it_fetches_no_image_from_an_address(default):
    def ask(api):
        image = {"type": "image_url", "image_url": {"url": f"http://127.0.0.1:{api.setup.api_port}/picture.png"}}
        api.json("/v1/chat/completions", {"messages": [{"role": "user", "content": [image]}], "max_tokens": 1})

    with pytest.raises(SparkError, match=r"answered 4\d\d: .*vllm_serve_media_domains") as refusal:
        default.ask(ask)
    print(f"\n{refusal.value.message}")
    assert "GET /picture.png" not in default.leader.log


def test_each_route_is_counted_and_so_is_a_stream_that_is_broken_off(default):
    def counted(requests):
        def read():
            used = activity.read_usage(default.leader.layout).get(ANONYMOUS)
            return used and used.requests == requests and used

        return wait_for(read, "the counts", 30)

    def whole(api):
        model, messages = {"model": api.setup.names[0]}, [{"role": "user", "content": "Hello"}]
        return [
            api.json("/v1/responses", {**model, "input": "Hello", "max_output_tokens": 5})["usage"],
            api.json("/v1/messages", {**model, "messages": messages, "max_tokens": 6})["usage"],
        ]

    def broken_off(api):
        chunks = api.stream("/v1/completions", {"prompt": [40] * 100, "max_tokens": 5000, "ignore_eos": True})
        assert len(list(islice(chunks, 10))) == 10
        chunks.close()

    told = default.ask(whole, backend_key(TOKEN))
    first = counted(2)
    assert first.completion_tokens == sum(one["output_tokens"] for one in told)
    assert first.prompt_tokens == sum(one["input_tokens"] + (one.get("cache_read_input_tokens") or 0) for one in told)
    default.ask(broken_off, backend_key(TOKEN))
    then = counted(3)
    assert then.prompt_tokens - first.prompt_tokens == 100
    assert 10 <= then.completion_tokens - first.completion_tokens < 5000


def test_its_restart_only_answers_a_request(default, starts, version):
    _, _, stop = starts["default"]
    stop()
    with default.serving() as course:
        print(f"\n{version}, ray, restart: {seconds(course)}")
        assert re.fullmatch("answered a request( at .*)?", course[-1][2])


def test_a_silent_compile_in_the_middle_of_the_proof_is_no_hang(tmp_path, version):
    """The driver compiles one more of FlashAttention 2's kernels once the first tokens have come."""
    flags = "--attention-backend flash_attn --attention-config.flash_attn_version 2 --enforce-eager"
    pair = Pair(tmp_path, version, vllm_build_version=version, vllm_serve_args=flags, vllm_serve_hang_seconds=HANG_S)
    if pair.plan["findings"]:
        pytest.skip(f"This driver does not compile the FlashAttention 2 of vLLM {version}.")
    with pair.serving() as course:
        silence = max(then[0] - now[0] for now, then in pairwise(course) if now[1] == "proving")
        print(f"\n{version}, FlashAttention 2: {seconds(course)}, with {silence:.0f} s for its slowest step")
        assert silence > 2 * HANG_S
