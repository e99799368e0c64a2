"""The benchmark's job against a scripted server. tests/upstream compares its client with `vllm bench serve`."""

import getpass
from dataclasses import replace

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.jobs import Job
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import secrets
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import SaferChoice, Slots
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import PromptSet
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import prompts
from lab import goal
from lab.scripted_openai import KEY, Script, serving, text_of, tokens_of

PRIVATE = "The merger with {{ nobody }} is on Friday, 合併."
SAFER = SaferChoice("eager", "", "--compilation-config", ["--enforce-eager"])


def measure(script, root, sets, answer):
    layout = Layout(getpass.getuser(), *(str(root / name) for name in ("opt", "data", "etc", "run")))
    planned = goal.ranks(goal.plan(goal.sparks()))[0].setup
    load = bench.BenchLoad("default", [1, 4], 512, answer, sets, prompts.passages())
    (root / "job").mkdir()
    with serving(script):
        setup = replace(
            planned,
            env={"http_proxy": "http://127.0.0.1:9", "VLLM_USE_DEEP_GEMM": "0"},
            api_host="127.0.0.1",
            api_port=script.port,
            has_chat_template=script.has_template,
            arguments=["/model", "--compilation-config", "{}", "--hf-token", "a-token"],
            safer_choices=[SAFER],
        )
        Deployment(layout).save_setup(setup)
        Deployment(layout).save_slots(Slots(setup.id, safer={setup.id: [SAFER.name]}))
        secrets.save(layout, secrets.Secrets(KEY, "token"))
        return bench.measure(Job(layout, root / "job"), load)


def test_a_thinking_model_with_a_draft(tmp_path, capfd):
    sets = [*prompts.load(["prose", "edits"], []), PromptSet("mine.txt", [PRIVATE])]
    script = Script(accepted=3)
    measured = measure(script, tmp_path, sets, 41)

    assert script.refusals == []
    assert [(row.concurrency, len(row.samples)) for row in measured.rows] == [(1, 15), (4, 12)]
    assert [row.name for row in measured.sets] == ["prose", "edits", "mine.txt"]
    assert [row.name for row in measured.documents] == ["512 tokens", "8192 tokens"]
    for row in (*measured.rows, *measured.sets, *measured.documents):
        assert (row.failed, row.answer_tokens, row.acceptance_rate, row.acceptance_length) == (0, 41, 0.75, 4)
        assert 0 < row.slowest_tokens_per_second <= row.stream_tokens_per_second <= row.fastest_tokens_per_second
    assert (measured.notes, measured.variables) == ([], {"VLLM_USE_DEEP_GEMM": "0"})
    assert measured.arguments == ["--hf-token", "[removed]", "--enforce-eager"]

    assert {one["path"] for one in script.requests} == {"/v1/chat/completions"}
    assert [wait.whole_ms > 0 for wait in measured.waits] == [True] * 4
    sent = script.requests[:-5]  # the last are the agent's
    assert len({one["cache_salt"] for one in sent}) == len(sent)
    assert not any(one.get("ignore_eos") for one in sent)
    assert [one["max_tokens"] for one in sent[:4]] == [16, 16, 16, 41]
    assert max(map(tokens_of, sent)) == 8192
    for one in sets:
        assert {body.get("temperature") for body in sent if text_of(body) in one.prompts} == {one.temperature}
    left = [path.read_text() for path in (tmp_path / "job").rglob("*")]
    assert "merger" not in str([capfd.readouterr(), codec.encode(measured), left])


def test_a_model_with_no_template_and_a_short_context_that_others_use(tmp_path):
    script = Script(context=32, has_template=False, others_tokens=5)
    measured = measure(script, tmp_path, prompts.load(["code"], []), 128)

    assert (script.refusals, {one["path"] for one in script.requests}) == ([], {"/v1/completions"})
    assert [(row.failed, row.answer_tokens, row.acceptance_rate) for row in measured.rows] == [(0, 15, None)] * 2
    assert [row.name for row in measured.documents] == ["16 tokens"]
    said = ["no chat template", "too short for 8 of the prompts", f"Other clients got {5 * len(script.requests)} "]
    assert [text in note for text, note in zip(said, measured.notes, strict=True)] == [True] * 3


def test_a_stream_that_breaks_off_has_failed(tmp_path):
    sets = [PromptSet("good", ["Hello"]), PromptSet("bad", ["Goodbye"])]
    measured = measure(Script(breaks_on="Goodbye"), tmp_path, sets, 8)
    assert [row.failed for row in (*measured.sets, *measured.rows)] == [0, 3, 3, 6]
