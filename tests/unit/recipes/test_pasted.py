import json

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Executor
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse, parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import facts, goal

GOAL = goal.MODELS["qwen3.5-122b"]["id"]
REST = "--host localhost --port=9000 --distributed-executor-backend mp --served-model-name a b --seed 1"
TEMPLATE = "{{ messages[0].content }} 100% $HOME\n"


@pytest.mark.parametrize(
    "line",
    [
        f"vllm serve {GOAL} {REST}",
        f"$ nohup ~/venv/bin/vllm serve {GOAL} {REST} > vllm.log 2>&1 &",
        f"# It's from the forum.\nvllm serve \\\n  '{GOAL}' \\ \r\n  {REST}  # the end\n",
        f"vllm serve {GOAL} \\   " + REST.replace(" --", " \\ --"),
        f"python3 -m vllm.entrypoints.openai.api_server --model {GOAL} {REST}",
        ["vllm", "serve", GOAL, *REST.split()],
        [f"vllm serve {GOAL}", "--host localhost", "--port 9000", REST.partition("9000 ")[2]],
    ],
)
def test_a_pasted_line_is_the_same_as_its_variables(line):
    own = {"vllm_serve_host": "127.0.0.1", "vllm_serve_port": 9000, "spark_executor": "native"}
    wanted = parse({"spark_model": GOAL, "vllm_serve_model_names": "a,b", "vllm_serve_args": "--seed 1", **own})
    assert parse({"vllm_serve_args": line}) == wanted
    assert wanted.cluster.problems == []


def test_the_plan_follows_a_pasted_line(planned):
    line = f"VLLM_X=1 vllm serve {GOAL} --port 8000 --host 0.0.0.0 --distributed-executor-backend mp"
    setup = planned(vllm_serve_args=line, vllm_serve_port=8000).setup
    assert (setup.executor, setup.env["VLLM_X"], "--port" in setup.arguments) == (Executor.NATIVE, "1", False)


def test_each_flag_that_disagrees_with_its_variable_is_named():
    own = {"spark_model": "a/b", "vllm_serve_port": 8000, "spark_executor": "ray"}
    said = [problem.message for problem in parse({**own, "vllm_serve_args": f"vllm serve c/d {REST}"}).cluster.problems]
    assert said == [
        "spark_model is a/b, but vllm_serve_args has the model c/d. Keep one of them.",
        "vllm_serve_port is 8000, but vllm_serve_args has --port=9000. Keep one of them.",
        "spark_executor is ray, but vllm_serve_args has --distributed-executor-backend mp. Keep one of them.",
    ]


def test_a_roles_default_gives_way():
    settings, _ = parse_all({"vllm_serve_port": 8000, "vllm_serve_args": "--port 9000"}, unset=["vllm_serve_port"])
    assert (settings.cluster.vllm_serve_port, settings.cluster.problems) == (9000, [])


def test_entries_can_be_pasted_lines_but_share_one_port():
    entries = {"one": {"args": "A=1 vllm serve a/b --port 9000 --revision v2"}, "two": {"args": "vllm serve c/d"}}
    settings = parse({"spark_models": entries})
    assert [(one.model.name, one.env) for one in settings.cluster.models] == [("a/b", {"A": "1"}), ("c/d", {})]
    assert (settings.cluster.vllm_serve_port, settings.cluster.models[0].revision, settings.cluster.problems) == (
        9000,
        "v2",
        [],
    )
    entries["two"]["args"] += " --port 9001"
    (problem,) = parse({"spark_models": entries}).cluster.problems
    assert "--port 9000 and --port 9001, and there is one vllm_serve_port" in problem.message


def test_one_plan_reports_every_mistake(planned):
    line = """--max-num-seqz 8 --kv-cache-dtype fp9 --tool-call-parser hermez --api-key sesame --nnodes 2
      --speculative-config '{{"method": "mtp"}}' --compilation-config {mode:0} --chat-template gone.jinja"""
    errors = planned(vllm_serve_args=line).errors
    said = "\n".join(f"{one['evidence']} {one['fix']}" for one in errors)
    wanted = ["Did you mean --max-num-seqs", "fp9", "Did you mean hermes", "vllm_serve_api_key", "--nnodes"]
    wanted += ["--speculative-config in vllm_serve_args has doubled braces", "not valid JSON", "gone.jinja"]
    assert [words for words in wanted if words not in said] == []
    assert (len(errors), "sesame" in said) == (len(wanted), False)
    assert all("model_sync" in one["blocks"] and "vllm_build" not in one["blocks"] for one in errors)


def test_a_cache_type_that_the_plan_does_not_size_is_left_to_vllm(planned):
    plan = planned(vllm_serve_args="--kv-cache-dtype packed3bit")
    assert (plan.value("--kv-cache-dtype"), "packed3bit" in plan.said("flag-refused")) == ("packed3bit", True)


def test_a_misspelt_value_does_not_change_the_release(planned):
    plan = planned(vllm_serve_args="--moe-backend tritan")
    assert (plan.plan["release"]["vllm_version"], len(plan.errors)) == (catalog.default().version, 1)
    assert "Did you mean triton?" in plan.said("flag-refused")


def test_an_owners_package_may_add_a_loader(planned):
    plan = planned(vllm_serve_args="--load-format heron", vllm_build_packages=["heron-loader"])
    assert (plan.value("--load-format"), "heron" in plan.said("flag-refused")) == ("heron", True)


def test_a_draft_that_cannot_be_found_is_named_as_the_draft(planned):
    nodes = goal.sparks()
    problem = {"id": "model-not-found", "severity": "error", "fix": ""}
    for source, is_draft in (("acme/draft", True), ("acme/draft-of-another", False)):
        nodes["spark-01"]["models"]["problems"] = [
            {**problem, "evidence": f"The Hub has no {source}.", "source": source}
        ]
        said = planned(nodes, vllm_serve_args="--spec-model acme/draft").said("model-not-found")
        assert (source in said, "model_sync_draft_model" in said) == (True, is_draft)


def test_a_build_from_source_may_know_other_flags(planned):
    plan = planned(vllm_serve_args="--max-num-seqz 8 --swap-space 4", vllm_build_profile="modern")
    assert (plan.errors, "Did you mean --max-num-seqs" in plan.said("flag-refused")) == ([], True)


@pytest.mark.parametrize("saved", [TEMPLATE.encode(), TEMPLATE.replace("\n", "\r\n").encode("utf-8-sig")])
def test_a_file_of_the_controller_is_part_of_the_set_up(planned, write, saved):
    write("my template.jinja", saved)
    plan = planned(vllm_serve_args="--chat-template='my template.jinja'")
    assert plan.value("--chat-template").startswith("/run/spark-vllm/files/")
    assert [rank.setup.files for rank in goal.ranks(plan.plan)] == [{plan.value("--chat-template"): TEMPLATE}] * 2
    write("my template.jinja", TEMPLATE * 2)
    assert planned(vllm_serve_args="--chat-template='my template.jinja'").setup.id != plan.setup.id


@pytest.mark.parametrize("value", ["/on/the/nodes.jinja", "template_chatml.jinja", TEMPLATE])
def test_what_is_no_file_of_the_controller_goes_to_vllm_as_it_is(planned, value):
    plan = planned(vllm_serve_args={"chat-template": value})
    assert (plan.value("--chat-template"), plan.setup.files) == (value, {})


@pytest.mark.parametrize(
    ("saved", "said"),
    [(TEMPLATE.encode("utf-16"), "UTF-8"), (b"", "empty"), (b"<!DOCTYPE html>", "web page"), (b"x" * 2**19, "256 KiB")],
    ids=["utf-16", "empty", "page", "large"],
)
def test_a_file_of_no_use_is_refused(planned, write, saved, said):
    write("own.jinja", saved)
    (error,) = planned(vllm_serve_args="--chat-template own.jinja").errors
    assert said in error["evidence"]


@pytest.mark.parametrize(
    "flags",
    [
        """--speculative-config '{"method": "eagle3", "model": "acme/draft", "num_speculative_tokens": 3}'""",
        "--speculative_config.method eagle3 --speculative_config.model acme/draft",
        "--spec-method eagle3 --spec-model acme/draft",
    ],
)
def test_a_draft_named_by_its_hub_id_is_fetched_and_sized(planned, recipe, flags):
    nodes = facts.with_model(goal.sparks(), "acme/draft", goal.MODELS["qwen2.5-7b"]["config"], 2 * 10**9)
    staged = planned(nodes, vllm_serve_args=flags, model_sync_draft_model="acme/draft")
    for plan in (planned(nodes, vllm_serve_args=flags), planned(nodes, **recipe(flags))):
        assert json.loads(plan.value("--speculative-config"))["model"] == plan.setup.model_folders[1]
        assert plan.plan["files"]["hosts"]["acme/draft@main"] == ["spark-01", "spark-02"]
        assert plan.plan["table"][:8] == staged.plan["table"][:8] != planned(nodes).plan["table"][:8]
