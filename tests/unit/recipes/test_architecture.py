"""spark_model may stand in for a recipe's model only if both have one architecture."""

import json

import pytest

from lab import fit, goal
from lab.host import run
from lab.mock_hub import MockHub, make_model

QWEN, GPT_OSS = (goal.MODELS[name] for name in ("qwen2.5-7b", "gpt-oss-120b"))


def test_fit_refuses_another_architecture_and_needs_the_hub_only_once(recipe, folder, monkeypatch):
    (make_model(folder / "hub/acme/Heron", size=10) / "config.json").write_text(json.dumps(QWEN["config"]))
    command = [*fit.from_clone(), "-e", f"spark_recipe={recipe(model='acme/Heron')['spark_recipe']} spark_fit_nodes=1"]
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MockHub(folder / "hub").running() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        other = run(*command, "-e", f"spark_model={fit.stand_in(folder, 'gpt-oss-120b')}", check=False)
    same = run(*command, "-e", f"spark_model={fit.stand_in(folder, 'qwen2.5-7b')}")
    said = " ".join(other.stdout.split())
    assert other.returncode != 0
    assert all(
        word in said for word in ("recipe-mismatch", "Qwen2ForCausalLM", "GptOssForCausalLM", "Remove spark_recipe")
    )
    assert ("fits" in same.stdout, "recipe-unchecked" in same.stdout) == (True, False)


def test_a_config_that_the_leader_has_decides(recipe, planned):
    nodes = goal.sparks(goal.CROSSED, "qwen2.5-7b", "qwen3.5-122b", "kimi-dev")
    entry = {"recipe": recipe()["spark_recipe"], "model": QWEN["id"], "ignore_fit": True}
    (error,) = planned(nodes, spark_model=None, spark_models={"chat": entry}).errors
    assert (error["id"], "model_sync" in error["blocks"]) == ("recipe-mismatch", True)
    assert "Remove spark_models.chat.recipe" in error["fix"]
    settings = {**recipe(model=goal.MODELS["kimi-dev"]["id"]), "spark_model": QWEN["id"]}
    assert [one["id"] for one in planned(nodes, **settings).findings if "recipe" in one["id"]] == ["recipe-taken"]


@pytest.mark.parametrize(
    ("written_for", "served", "found"),
    [
        (QWEN["id"], "gpt-oss-120b", "recipe-mismatch"),
        (GPT_OSS["id"], "qwen2.5-7b", "recipe-mismatch"),
        ("MiniMaxAI/MiniMax-M2.5", "qwen2.5-7b", "recipe-mismatch"),
        ("/models/gemma-4-31B", "qwen2.5-7b", "recipe-mismatch"),
        (f"{QWEN['id']}-AWQ", "qwen2.5-7b", None),
        ("Qwen/Qwen3.5-122B-A10B", "qwen3.5-122b", None),
        ("Intel/Qwen3.5-122B-A10B-int4-AutoRound", "qwen3.5-122b", "recipe-unchecked"),
        ("google/gemma-4-26B-A4B-it", "gemma-4-26b", "recipe-unchecked"),
        ("acme/Heron", "qwen2.5-7b", "recipe-unchecked"),
    ],
)
def test_with_no_hub_the_name_refuses_only_another_makers_model(recipe, planned, written_for, served, found):
    nodes = goal.sparks(goal.CROSSED, served)
    settings = {**recipe(model=written_for), "spark_model": goal.MODELS[served]["id"]}
    plan = planned(nodes, **settings)
    assert {one["id"] for one in plan.findings if "recipe" in one["id"]} - {"recipe-taken"} == {found} - {None}
    assert bool(plan.errors) == (found == "recipe-mismatch")
    assert planned(nodes, **settings, spark_ignore_fit=True).errors == []
