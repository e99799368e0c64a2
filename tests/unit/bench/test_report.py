"""The action, with a node's answer in place of the module."""

import json
from dataclasses import replace
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from ansible_collections.dgx_spark.vllm.plugins.action import _bench as action
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.gpu import Activity
from ansible_collections.dgx_spark.vllm.plugins.module_utils._nccl.stored_proof import AllReduce, StoredProof
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops.deployment_facts import (
    DeploymentFacts,
    ServingFacts,
    Unit,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime import bench_rows
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench import BenchFigures
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_client import Drafts, Prompt
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_rows import Row
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.bench_runs import (
    Run,
    RunKind,
    RunResult,
    Sample,
    Wait,
)
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Slots, Task
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.status import Phase
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import bench
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._planner import ClusterPlan
from lab import goal
from lab.facts import typed_setup

PLAN = codec.decode(ClusterPlan, goal.plan(goal.sparks()))
PROOF = StoredProof("key", 0, "r", [], AllReduce("gloo", "socket", [], True, 0.678), "", [])
DRAFT = ["--speculative-config", '{"method": "mtp"}']
FORMAT_1 = {
    "format": 1,
    "date": "2026-01-05",
    "model": "a/model",
    "rows": [
        {
            "concurrency": 1,
            "failed": 0,
            "ttft_median_ms": 80.0,
            "ttft_p99_ms": 95.5,
            "stream_tokens_per_second": 10.1,
            "tokens_per_second": 9.8,
        }
    ],
    "input_tokens": 512,
    "output_tokens": 128,
    "ceiling_tokens_per_second": None,
    "published_tokens_per_second": None,
    "published_note": "",
    "arguments": ["--hf-token", "of-the-owner"],
    "nodes": {"spark-01": {"proof": None, "fabric": []}},
    "versions": {"gpu": "CPU"},
    "verdict": "Every request was answered.",
}


def row(name, speeds, concurrency=1, text="a", answer=101, drafts=0):
    run = Run(RunKind.SET, name, concurrency, [Prompt(name + text, 100)] * len(speeds), answer, True)
    samples = [
        Sample(100, answer, 0.1, round((answer - 1) / speed, 6)) if speed else Sample(100, 0, 0.1, 0)
        for speed in speeds
    ]
    seconds = sum(one.ttft_s + one.decode_s for one in samples) / concurrency
    return bench_rows.row(name, [RunResult(run, seconds, samples, Drafts(drafts, 2 * drafts, drafts))])


def measured(speeds=(19, 20, 21), arguments=("--max_num_seqs=4",), **asked):
    rows = [row("mix", speeds, **asked), row("mix", [speed * 0.7 for speed in speeds], 4, **asked)]
    sets, documents = [row("edits", speeds, **asked)], [row("512 tokens", speeds, **asked)]
    return BenchFigures(rows, 512, asked.get("answer", 101), sets, documents, arguments=list(arguments))


@pytest.fixture
def run(tmp_path):
    """Returns the page."""

    def run(answer, model="a/model", hosts=("spark-01", "spark-02"), task=Task.GENERATE, setup_id="old", **variables):
        setup = typed_setup(setup_id, list(hosts), model=model, task=task)
        serving = Unit("active", True, SimpleNamespace(phase=Phase.SERVING, setup=setup_id))
        serve = ServingFacts({"default": DeploymentFacts(Slots(setup_id), {setup_id: setup}, vllm=serving)})
        facts = {host: replace(each, serve=serve, proof=PROOF) for host, each in PLAN.facts.items()}

        class Action(action.ActionModule):
            host, check_mode, inventory = "spark-01", False, tmp_path / "sparks.ini"
            _variables, plan = parse_all(variables), replace(PLAN, facts=facts)

            def __init__(self):
                """It needs no connection."""

            def call(self, *_):
                assert answer, "The load was sent."
                return answer

        assert Action().perform("default")["report"].rows == answer.rows
        return (tmp_path / "sparks-bench.md").read_text()

    return run


def cells(page, first):
    (line,) = (line for line in page.splitlines() if line.startswith(f"| {first} "))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def curves(folder):
    return len(ElementTree.parse(folder / "sparks-bench.svg").findall("{*}circle"))


def test_an_agents_waits_have_a_table_and_a_failed_one_spoils_the_verdict(run):
    waits = [Wait("long context", 65536, None, 21000, 26000, 25.4), Wait("its next turn", 65544, 63360, 900, 5900, 25)]
    page = run(replace(measured(), waits=waits))
    assert cells(page, "its next turn") == ["65544 tokens", "63360", "900 ms", "25.0", "5900 ms"]
    assert "1 requests failed" in run(replace(measured(), waits=[waits[0], Wait("its next turn")]))


@pytest.mark.parametrize(("speed", "is_named"), [(30, False), (12, True)])
def test_causes_are_named_only_far_below_the_published_speed(run, speed, is_named):
    hot = [Activity(1500, 60, 96, 95, {"hw_thermal_slowdown": True})]
    page = run(replace(measured([speed] * 3), activity=hot), setup_id=PLAN.deployments["default"].target.id)
    assert ("Likely causes:\n\n- spark-01: the GPU was slowed by heat" in page) == is_named


def test_before_and_after_with_the_flags_that_differ(run, tmp_path):
    first = run(measured())
    assert ("Before and after" in first, "Draft accepted" in first, curves(tmp_path)) == (False, False, 4)
    page = run(measured((38, 40, 42), ["--max-num-seqs", "4", *DRAFT], drafts=50))
    assert cells(page, "edits") == ["40.0", "38.0 to 42.0", "100 ms", "101 tokens", "50%, 2 a step", "0"]
    assert cells(page, "edits, one stream") == ["20", "40", "+100%", "faster in 3 of 3 requests"]
    assert cells(page, "prefill of 512 tokens") == ["1000", "1000", "+0%", "about the same"]
    assert cells(page, "`--speculative-config`") == ["not set", '`{"method": "mtp"}`']
    assert "| `--max-num-seqs" not in page
    assert """- Flags: `--max-num-seqs 4 --speculative-config '{"method": "mtp"}'`""" in page
    assert ("(sparks-bench.svg)" in page, curves(tmp_path)) == (True, 8)


@pytest.mark.parametrize(
    ("speeds", "said"),
    [
        ((1, 1, 1), "slower in 3 of 3 requests"),
        ((25, 24, 15), "unclear: faster in 2 of 3 requests"),
        ((19.2, 20.2, 21.2), "about the same"),
    ],
)
def test_a_change_counts_if_the_requests_agree(run, speeds, said):
    run(measured())
    page = run(measured(speeds))
    assert (cells(page, "edits, one stream")[-1], "flags, nodes and versions are the same" in page) == (said, True)


@pytest.mark.parametrize(
    ("model", "changes", "said"),
    [
        ("a/<other>", {}, "it is of a/model"),
        ("a/model", {"text": "b"}, "it had other prompts"),
        ("a/model", {"answer": 51}, "its answers had up to 101 tokens, and these 51"),
        ("a/model", {"speeds": (0, 0, 0)}, "some of this run's requests failed"),
    ],
)
def test_what_is_not_comparable_is_not_compared(run, tmp_path, model, changes, said):
    run(measured())
    page = run(measured(**changes), model)
    assert (f"is not compared: {said}" in page, "| Change" in page, curves(tmp_path) <= 4) == (True, False, True)
    assert cells(run(measured()), "edits, one stream")[:2] == ["20", "20"]


def test_a_longer_context_leaves_out_the_long_prompt_alone(run):
    run(measured())
    page = run(replace(measured(), documents=[row("8192 tokens", (9, 9, 9))]))
    assert "differed or failed: prefill of 8192 tokens." in page
    assert cells(page, "all of 4 at once")[2] == "+0%"


def test_an_embedding_model_is_compared_by_its_requests_and_needs_no_prompts(run):
    for rate in (10, 15):
        rows = [Row(2, 0, 5, 6, 0, 900, rate, Task.EMBED, workload="same")]
        page = run(BenchFigures(rows, 512, 0), task=Task.EMBED, spark_bench_prompts=["absent.txt"])
    assert cells(page, "all of 2 at once") == ["10", "15", "+50%"]


def test_format_1_opens_as_an_earlier_result_and_its_fields_stay(run, tmp_path):
    path = tmp_path / "sparks-bench.json"
    path.write_text(json.dumps(FORMAT_1))
    page = run(measured())
    assert "not compared: it was measured with random tokens" in page
    assert cells(page, "2026-01-05") == ["a/model", "random", "10.1", "9.8 tokens/s"]
    now = json.loads(path.read_text())
    assert (FORMAT_1.keys() - now.keys(), FORMAT_1["rows"][0].keys() - now["rows"][0].keys()) == (set(), set())
    assert "of-the-owner" not in path.read_text()
    assert [report.format for report in bench.earlier_reports(path, [])] == [2, 1]


def test_the_oldest_results_go(run, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "KEPT", 2)
    for name in "abcd":
        run(measured(), name)
    assert [report.model for report in bench.earlier_reports(tmp_path / "sparks-bench.json", [])] == ["d", "c", "b"]


@pytest.mark.parametrize(
    ("text", "said"), [("{", "is damaged"), ('{"format": 2}', "is damaged .*lacks date"), ('{"format": 3}', "Upgrade")]
)
def test_results_that_cannot_be_read_are_kept_and_refused_before_the_load(run, tmp_path, text, said):
    (tmp_path / "sparks-bench.json").write_text(text)
    with pytest.raises(SparkError, match=said):
        run(None)
    assert (tmp_path / "sparks-bench.json").read_text() == text


def test_one_node_has_no_fabric(run):
    assert "all-reduce" in run(measured())
    page = run(measured(), hosts=["spark-01"])
    assert ("all-reduce" in page, cells(page, "`nodes`")) == (False, ["`spark-01, spark-02`", "`spark-01`"])


@pytest.mark.parametrize(
    ("speed", "drafts", "published", "said"),
    [
        (
            63,
            9,
            31.5,
            "as it should be: one stream gets 63 tokens/s, 2.0 times the 31.5 that owners report without spec",
        ),
        (66, 9, None, "as it should be: one stream gets 66 tokens/s, 1.2 times the ceiling of 55"),
        (28, 9, 31.5, "Speculation may not pay"),
        (12, 9, 31.5, "Speculation can lose"),
        (28, 0, 31.5, "as it should be: one stream gets 28 tokens/s, 89% of the 31.5 that owners report."),
    ],
)
def test_the_verdict_with_speculation(speed, drafts, published, said):
    sets = [row("edits", [speed] * 3, drafts=drafts)]
    assert said in bench.verdict([row("mix", [5] * 3, 4)], published, 55, sets=sets)


def test_a_failed_request_counts_once():
    one = measured((0, 20, 20))
    assert "3 requests failed" in bench.verdict(one.rows, None, None, sets=one.sets, documents=one.documents)
