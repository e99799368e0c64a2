"""Models, command lines and network files from public reports, through the whole planner."""

import json
import os
import re
from pathlib import Path

import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.filter.kv_cache_gib import kv_cache_gib
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._fabric.facts import defined_bonds
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import harmony
from lab import facts, goal

FOLDER = Path(os.environ["SPARK_REFERENCE_DATA"], "cases")
CASES = json.loads((FOLDER / "expected.json").read_text())
GIB = 2**30
CABLES = {
    1: [["spark-01:0"]],
    2: goal.CROSSED,
    3: [["spark-01:0", "spark-02:1"], ["spark-02:0", "spark-03:1"], ["spark-03:0", "spark-01:1"]],
}


def cases(kind):
    chosen = {name: case for name, case in CASES.items() if case["kind"] == kind}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)


def said(plan, *severities):
    return "\n".join(
        f"{one['id']}: {one['evidence']} {one['fix']}" for one in plan["findings"] if one["severity"] in severities
    )


def planned(case):
    config = json.loads((FOLDER / case["file"]).read_text())
    nodes = facts.with_model(facts.cabled(CABLES[case["nodes"]]), case["model"], config, case["bytes"])
    for node in nodes.values():
        if config.get("model_type") == "gpt_oss":
            node["models"]["models"][harmony.KEY] = codec.encode(harmony.vocabulary("https://example.org"))
        if "total_gib" in case:
            node["system"]["memory"]["total"] = int(case["total_gib"] * GIB)
    args = {"vllm_serve_args": (FOLDER / case["args"]).read_text()} if "args" in case else {}
    for draft in re.findall(r'"model": ?"(\w[\w.-]*/[\w.-]+)"', args.get("vllm_serve_args", "")):
        # The leader would have looked it up, if the plan asks for it.
        facts.with_model(nodes, draft, {}, 10**9)
    if "kv_free_gib" in case["right"]:
        # The logged starts are older than 0.34, from which a warm-up counts against the cache too.
        args["vllm_build_version"] = "0.33.0"
        # Their flags lack the plan's FlashInfer, whose workspace grows with the batch in the locked releases.
        args["vllm_serve_args"] = f"{args['vllm_serve_args'].strip()} --attention-backend triton_attn"
    return goal.plan(nodes, **args, **case.get("vars", {}))


def engine_of(plan):
    engine = plan["deployments"].get("default", {}).get("engine")
    assert engine, said(plan, "error")
    return engine


def runs(plan, right):
    assert (not said(plan, "error")) == right["runs"], said(plan, "error")
    assert engine_of(plan)["arguments"]
    if "fit-unknown" in right["why"]:
        assert "fit-unknown" in said(plan, "warning")
    if "no warning" in right["why"]:
        assert said(plan, "warning") == ""
    if "/v1/embeddings" in right["why"]:
        assert engine_of(plan)["task"] == "embed"


def split(plan, right):
    assert [engine_of(plan)[f"{way}_parallel_size"] for way in ("tensor", "pipeline")] == right["split"]


def flags(plan, right):
    line = " ".join(engine_of(plan)["arguments"])
    assert [pattern for pattern in right["flags"] if not re.search(pattern, line)] == [], line


def verdicts(plan, right):
    assert engine_of(plan)["verdict"] in right["verdicts"]


def gib(key, field):
    def check(plan, right):
        found = engine_of(plan)["nodes"][0][field] / GIB
        print(f"{key}: {found:.2f}, logged {right[key]}")
        assert found == pytest.approx(right[key], rel=right["tolerance"])

    return check


def warns_of(plan, right):
    """A draft that the plan has staged by itself needs no word."""
    if right["warns_of"] not in said(plan, "error", "warning"):
        assert right["warns_of"] == "model_sync_draft_model", said(plan, "error", "warning")
        served, *arguments = engine_of(plan)["arguments"]
        draft = json.loads(arguments[arguments.index("--speculative-config") + 1])["model"]
        assert Path(draft).parent == Path(served).parent


def names_all(plan, right):
    """Either the flags are taken, or one run names them all."""
    if errors := said(plan, "error"):
        assert [flag for flag in right["names_all"] if flag not in errors] == [], errors
    else:
        assert engine_of(plan)["arguments"]


CHECKS = {check.__name__: check for check in (runs, split, flags, verdicts, warns_of, names_all)}
CHECKS |= {"kv_free_gib": gib("kv_free_gib", "room"), "kv_need_gib": gib("kv_need_gib", "need")}


@cases("plan")
def test_plan(case):
    plan, right = planned(case), case["right"]
    keys = sorted(set(right) - {"why", "tolerance"})
    assert keys
    for key in keys:
        CHECKS[key](plan, right)


@cases("kv")
def test_kv_cache(case):
    found, right = kv_cache_gib(json.loads((FOLDER / case["file"]).read_text()), **case["call"]), case["right"]
    print(f"{found:.3f} GiB, logged {right['gib']}")
    assert set(right) == {"gib", "tolerance", "why"}
    assert found == pytest.approx(right["gib"], rel=right["tolerance"])


@cases("netplan")
def test_netplan(case):
    nodes = goal.sparks(case["cables"])
    for node, document in zip(nodes.values(), yaml.safe_load_all((FOLDER / case["file"]).read_text()), strict=True):
        macs = {rail["netdev"]: rail["mac"] for rail in node["fabric"]["rails"]}
        found = defined_bonds({"/etc/netplan/40-cx7.yaml": document["network"]}, macs)
        node["fabric"]["bonds"] = codec.encode(list(found))
    assert set(case["right"]) == {"error"}
    assert case["right"]["error"] in said(goal.plan(nodes), "error")
