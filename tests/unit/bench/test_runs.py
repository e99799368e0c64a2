"""What is asked, and the figures that come of the answers."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench, bench_client, bench_rows, bench_runs
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_client import Drafts, Fitter, Prompt
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_runs import Run, RunKind, RunResult, Sample
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import prompts
from lab import goal
from lab.scripted_openai import KEY, Script, serving, tokens_of

SETUP = goal.ranks(goal.plan(goal.sparks()))[0].setup
SETS = prompts.load(["prose", "code", "edits"], [])


def fitter(script, **changes):
    known = {"api_host": "127.0.0.1", "api_port": script.port, "has_chat_template": script.has_template}
    return Fitter(Api(replace(SETUP, **known | {"runtime": "r"} | changes), lambda: KEY), script.context, 128)


def test_the_default_runs():
    with serving(Script()) as script:
        runs = bench_runs.plan(fitter(script), SETS, [1, 4, 16, 4], prompts.passages(), 512)
    measured = [run for run in runs if run.kind is not RunKind.WARM_UP]
    assert [(run.name, run.concurrency, len(run.prompts), run.answer) for run in measured] == [
        *((name, 1, 6, 128) for name in ("prose", "code", "edits")),
        ("mix", 4, 12, 128),
        ("mix", 16, 48, 128),
        ("512 tokens", 1, 3, 128),
        ("8192 tokens", 1, 3, 128),
    ]
    assert [run.concurrency for run in runs if run.kind is RunKind.WARM_UP] == [1, 4, 16, 1, 1]
    assert runs[0].kind is RunKind.WARM_UP
    # Equal prompts in one batch would share their experts.
    assert len(set(measured[4].prompts[:16])) == 16


@pytest.mark.parametrize("has_template", [True, False])
@pytest.mark.parametrize(("context", "asked"), [(32, 512), (64, 2), (384, 512), (1024, 10**9)])
def test_every_request_fits_the_context(context, asked, has_template):
    with serving(Script(context, has_template)) as script:
        runs = bench_runs.plan(fitter(script), SETS[2:], [2], prompts.passages(), asked)
    assert (script.refusals, {run.chats for run in runs}) == ([], {has_template})
    for run in runs:
        for prompt in run.prompts:
            body = {"messages": [{"content": prompt.text}]} if has_template else {"prompt": prompt.text}
            assert prompt.tokens == tokens_of(body) <= context - run.answer
    assert runs[-1].prompts[0].tokens + runs[-1].answer >= 0.96 * context


def test_a_cut_prompt_keeps_both_ends():
    with serving(Script(384)) as script:
        cut = fitter(script).prompt(f"Here is a file: {'x' * 5000} Rename it.", 0)
    assert (cut.is_cut, cut.text[:15], cut.text[-10:]) == (True, "Here is a file:", "Rename it.")


def test_a_context_that_the_template_fills():
    with serving(Script(14)) as script, pytest.raises(SparkError, match=r"13 of the context's 14.*spark_max_model_len"):
        fitter(script)


@pytest.mark.parametrize("has_template", [True, False])
def test_a_set_up_of_format_1_is_asked_whether_it_chats(has_template):
    with serving(Script(has_template=has_template)) as script:
        assert fitter(script, runtime="", has_chat_template=False).chats is has_template


def test_a_refusal_does_not_quote_the_prompt():
    with serving(Script()) as script:
        ready, script.has_template = fitter(script), False
        with pytest.raises(SparkError, match="answered 400") as refusal:
            ready.prompt("private", None)
    assert "private" not in refusal.value.message


def test_a_refused_request_has_failed_and_its_prompt_is_not_logged(capsys):
    with serving(Script(has_template=False)) as script:
        api = Api(replace(SETUP, api_host="127.0.0.1", api_port=script.port), lambda: KEY)
        done = bench_runs.measure(api, Run(RunKind.SET, "mine", 1, [Prompt("private", 2)], 8, True))
    assert (done.samples, capsys.readouterr().out) == ([Sample(2, 0, 0, 0)], "/v1/chat/completions answered 400.\n")


def test_a_server_that_has_gone_fails_each_request():
    with serving(Script()) as script:
        api = Api(replace(SETUP, api_host="127.0.0.1", api_port=script.port), lambda: KEY)
    row = bench_rows.row("mine", [bench_runs.measure(api, Run(RunKind.MIX, "mine", 2, [Prompt("a", 2)] * 3, 8, True))])
    assert (row.failed, row.tokens_per_second, row.acceptance_rate) == (3, 0, None)


def test_a_chats_role_and_its_bare_end_are_not_timed(monkeypatch):
    deltas = [{"role": "assistant", "content": ""}, {"reasoning": "hm"}, {"content": ""}, {"content": "so"}, {}]
    chunks = [*({"choices": [{"delta": one}]} for one in deltas), {"choices": [], "usage": {"completion_tokens": 9}}]
    api = SimpleNamespace(setup=SETUP, stream=lambda *_: chunks, metrics=dict)
    monkeypatch.setattr(bench_client, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    done = bench_runs.measure(api, Run(RunKind.SET, "mine", 1, [Prompt("a", 2)], 9, True))
    assert done.samples == [Sample(2, 9, ttft_s=2, decode_s=2)]


def test_a_row_counts_tokens_and_not_chunks():
    run = Run(RunKind.SET, "code", 1, [Prompt("a", 100)] * 3, 41, True)
    # The second request failed, and the third ended at once.
    first = [Sample(100, 41, 0.5, 2), Sample(100, 0, 9, 0), Sample(100, 1, 0.1, 0)]
    second = [Sample(100, 41, 0.2, 1), Sample(100, 41, 0.2, 0.5), Sample(100, 41, 0.4, 4)]
    results = [RunResult(run, 3, first, Drafts(10, 40, 30)), RunResult(run, 7, second, Drafts(30, 120, 10))]
    row = bench_rows.row("mix", results)
    assert (row.slowest_tokens_per_second, row.stream_tokens_per_second, row.fastest_tokens_per_second) == (10, 30, 80)
    assert (row.failed, row.tokens_per_second, row.requests_per_second) == (1, 16.5, 0.5)
    assert (row.ttft_median_ms, row.ttft_p99_ms, row.prefill_tokens_per_second) == (200, 500, 500)
    assert (row.acceptance_rate, row.acceptance_length) == (0.25, 2)


@pytest.mark.parametrize(
    ("words", "shown"),
    [
        ("--api-key one two --max-num-batched-tokens 8", "--api-key [removed] [removed] --max-num-batched-tokens 8"),
        ("--hf_token=abc --hf-tok abc --tokenizer abc", "--hf_token=[removed] --hf-tok [removed] --tokenizer abc"),
        ("--extra.token abc --seed -1", "--extra.token [removed] --seed -1"),
        ('--extra {"token":"a\\"b","method":"mtp"}', '--extra {"token":"[removed]","method":"mtp"}'),
        ("--url https://me:pw@host/known-secret", "--url https://[removed]@host/[removed]"),
    ],
)
def test_secrets_leave_the_flags(words, shown):
    assert bench.public_arguments(words.split(), ["known-secret"]) == shown.split()


def test_only_vllms_shared_variables_are_shown():
    env = {
        "VLLM_API_KEY": "abc",
        "VLLM_HOST_IP": "10.0.0.1",
        "VLLM_X": "of-hers",
        "HER_TOKEN": "of-hers",
        "VLLM_Y": "1",
    }
    shown = bench.public_variables(replace(SETUP, env=env, own_variables=["VLLM_HOST_IP"]), [])
    assert shown == {"VLLM_API_KEY": "[removed]", "VLLM_X": "[removed]", "VLLM_Y": "1"}
