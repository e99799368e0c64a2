import json

import pytest

from lab import goal

GOAL = goal.MODELS["qwen3.5-122b"]["id"]
TEMPLATE = "{% for m in messages %}{{ m.content }}{% endfor %}\n"


def test_a_recipe_lies_over_the_family_and_under_the_owner(recipe, planned):
    flags = "--host 0.0.0.0 --port 9000 -tp 2 --max-model-len 8192 --max-num-seqs 4 --seed 1 --tool-call-parser hermes"
    own = {"spark_max_model_len": 4096, "vllm_serve_args": {"seed": None}, "vllm_serve_env": {"OMP_NUM_THREADS": 2}}
    plan = planned(**recipe(flags, env={"OMP_NUM_THREADS": 4, "VLLM_USE_DEEP_GEMM": 1}), **own)
    wanted = {"--max-model-len": "4096", "--max-num-seqs": "4", "--seed": None, "--tool-call-parser": "hermes"}
    assert {flag: plan.value(flag) for flag in wanted} == wanted
    assert (plan.setup.model, plan.value("--reasoning-parser"), plan.value("--port")) == (GOAL, "qwen3", None)
    assert (plan.setup.env["OMP_NUM_THREADS"], plan.setup.env["VLLM_USE_DEEP_GEMM"]) == ("2", "1")
    assert plan.said("recipe-taken").strip().splitlines() == [
        "From mine.yaml:",
        f"Taken: the model {GOAL}, --tensor-parallel-size, --max-num-seqs, --tool-call-parser, VLLM_USE_DEEP_GEMM.",
        "Replaced: --max-model-len by your setting.",
        "Replaced: --seed by vllm_serve_args.",
        "Replaced: OMP_NUM_THREADS by your own variable.",
        "Left out: --host, --port, since the address is the gateway's, by vllm_serve_host and vllm_serve_port.",
    ]
    layers = dict(line.split(maxsplit=1) for line in plan.plan["table"] if line.startswith("  "))
    assert layers["recipe"] == "-tp 2 --max-num-seqs 4 --tool-call-parser hermes"
    assert layers["yours"] == "--max-model-len 4096"
    assert "--reasoning-parser qwen3" in layers["family"]
    assert "--attention-backend" in layers["release"]


def test_the_owner_changes_one_key_of_a_recipes_json(recipe, planned):
    settings = recipe("""--speculative-config '{"method": "mtp", "num_speculative_tokens": 3}'""")
    plan = planned(**settings, vllm_serve_args="--speculative-config.num_speculative_tokens 1")
    assert json.loads(plan.value("--speculative-config")) == {"method": "mtp", "num_speculative_tokens": 1}


def test_spark_model_takes_the_place_of_the_recipes(recipe, planned):
    plan = planned(**{**recipe(model="acme/other", model_revision="abc"), "spark_model": GOAL})
    assert plan.setup.model == GOAL
    assert "Replaced: the model acme/other by spark_model" in plan.said("recipe-taken")


def test_a_recipes_name_is_served_beside_the_models(recipe, planned):
    assert planned(**recipe("--served-model-name big")).setup.names == ["big", GOAL, GOAL.partition("/")[2]]


@pytest.mark.parametrize("split", ["-tp 1 -pp 1", "-tp 4", "-pp 3"])
def test_a_split_for_another_cluster_gives_way(recipe, planned, split):
    plan = planned(**recipe(split))
    assert (plan.value("--tensor-parallel-size"), plan.value("-tp"), plan.value("-pp")) == ("2", None, None)
    assert "by the plan's split for 2 nodes" in plan.said("recipe-taken")


@pytest.mark.parametrize("limit", [{"solo_only": True}, {"max_nodes": 1}])
def test_a_recipe_for_one_node_alone_stays_on_one(recipe, planned, limit):
    nodes = goal.sparks(goal.CROSSED, "qwen2.5-7b")
    settings = recipe(model=goal.MODELS["qwen2.5-7b"]["id"], **limit)
    assert planned(nodes, **settings).setup.hosts == ["spark-01"]
    assert planned(nodes, **settings, spark_hosts="spark-01,spark-02").setup.hosts == ["spark-01", "spark-02"]


def test_an_entry_takes_a_recipe_and_hears_of_it_once(recipe, planned):
    name = recipe("-tp 1 --max-num-seqs 3", model=goal.MODELS["qwen2.5-7b"]["id"])["spark_recipe"]
    nodes = goal.sparks(goal.CROSSED, "qwen2.5-7b")
    plan = planned(nodes, spark_model=None, spark_models={"coder": {"recipe": name, "replicas": 2}})
    assert plan.said("recipe-taken").startswith("coder: From mine.yaml")
    setups = [goal.ranks(plan.plan, name)[0].setup for name in ("coder", "coder-2")]
    assert [(one.hosts, "--max-num-seqs" in one.arguments) for one in setups] == [
        (["spark-01"], True),
        (["spark-02"], True),
    ]


@pytest.mark.parametrize(
    "spelt", ["--trust-remote-code", "--trust_remote_code", "--trust-rem", "--trust-remote-code=1"]
)
def test_a_recipe_cannot_turn_on_remote_code(recipe, planned, spelt):
    plan = planned(**recipe(spelt))
    assert not [word for word in plan.setup.arguments if "trust" in word]
    assert "spark_trust_remote_code=true" in plan.said("recipe-taken")
    assert "--trust-remote-code" in planned(**recipe(spelt), spark_trust_remote_code=True).setup.arguments


def test_a_recipe_changes_neither_the_network_nor_what_is_loaded_nor_who_gets_in(recipe, planned):
    env = {
        "NCCL_IB_HCA": "mlx5_0",
        "LD_PRELOAD": "x.so",
        "PYTHONPATH": ".",
        "HF_HUB_OFFLINE": "0",
        "VLLM_SERVER_DEV_MODE": "1",
        "VLLM_API_KEY": "known",
        "VLLM_LOGGING_CONFIG_PATH": "x",
        "VLLM_SOMETHING": "$IFACE",
    }
    flags = "--middleware a.b --api-key known --config x.yaml --allowed-local-media-path / --nnodes 2 --headless"
    plan, plain = planned(**recipe(flags, env=env)), planned()
    assert (plan.setup.arguments, plan.setup.env) == (plain.setup.arguments, plain.setup.env)
    assert all(name in plan.said("recipe-taken") for name in (*env, "--middleware", "--api-key", "--headless"))


@pytest.mark.parametrize(
    "path", ["recipes/own.jinja", "mods/fix-chat-template/own.jinja", "mods/fix-chat-template/chat_template.jinja"]
)
def test_a_mods_template_is_carried_if_it_lies_beside_the_recipe(recipe, planned, write, path):
    write(path, TEMPLATE)
    plan = planned(**recipe("--chat-template own.jinja", mods=["mods/fix-chat-template"]))
    assert plan.setup.files == {plan.value("--chat-template"): TEMPLATE}
    assert [one["id"] for one in plan.findings] == ["recipe-taken"]


def test_without_its_plugin_and_its_mods_a_recipe_goes_on_and_warns(recipe, planned):
    flags = "--reasoning-parser-plugin own.py --reasoning-parser own"
    settings = recipe(flags, mods=["mods/patch"], container="acme/fork:1", pre_exec=["id"])
    plan = planned(**settings, spark_trust_remote_code=True)
    assert plan.value("--reasoning-parser") == "qwen3"
    assert all(what in plan.said("recipe-incomplete") for what in ("own.py", "mods/patch", "acme/fork:1", "pre_exec"))


def test_a_missing_template_stops_the_run_and_each_way_on_works(recipe, planned, write):
    settings = recipe("--chat-template own.jinja")
    (error,) = planned(**settings).errors
    assert (error["id"], "model_sync" in error["blocks"]) == ("chat-template-missing", True)
    assert "own.jinja" in error["evidence"]
    assert (without := '{"chat-template": null}') in error["fix"]
    assert planned(**settings, vllm_serve_args=without).value("--chat-template") is None
    write("recipes/own.jinja", TEMPLATE)
    assert list(planned(**settings).setup.files.values()) == [TEMPLATE]


def test_a_missing_template_is_a_warning_only_where_that_recipe_serves_without_it(recipe, planned, write):
    settings = recipe("--chat-template own.jinja")
    without = planned(**settings, vllm_serve_args={"chat-template": None})
    again = planned(without.served(), **settings)
    assert again.setup.id == without.setup.id
    assert "already serves without it" in again.said("chat-template-missing")

    template = write("recipes/own.jinja", TEMPLATE)
    with_it = planned(**settings).served()
    template.unlink()
    for nodes in (with_it, planned().served()):
        assert [error["id"] for error in planned(nodes, **settings).errors] == ["chat-template-missing"]


@pytest.mark.parametrize("named", ["../private.jinja", "ABSOLUTE", "sparks.env", "link.jinja"])
def test_a_recipe_gets_no_other_file_of_the_controller(recipe, planned, write, named):
    private = write("private.jinja", "private")
    write("recipes/sparks.env", "private").with_name("link.jinja").symlink_to("sparks.env")
    plan = planned(**recipe(f"--chat-template {named.replace('ABSOLUTE', str(private))}", mods=["..", "mods/.."]))
    assert [error["id"] for error in plan.errors] == ["chat-template-missing"]
    assert goal.ranks(plan.plan)[0].setup.files == {}


FORK = "--gpu-memory-utilization-gb 100 --attention-backend HERON_SPARSE"


@pytest.mark.parametrize("release", [{}, {"vllm_build_profile": "modern"}])
def test_a_recipe_for_a_patched_vllm_is_refused_before_the_download(recipe, planned, release):
    (error,) = planned(**recipe(FORK), **release).errors
    assert (error["id"], "model_sync" in error["blocks"]) == ("flag-refused", True)
    assert all(word in error["evidence"] for word in ("patched", "--gpu-memory-utilization-gb", "HERON_SPARSE"))
    without = {"gpu-memory-utilization-gb": None, "attention-backend": None}
    assert "{gpu-memory-utilization-gb: null, attention-backend: null}" in error["fix"]
    assert planned(**recipe(FORK), **release, vllm_serve_args=without).errors == []


def test_the_owners_patch_can_bring_a_recipes_flags(recipe, planned, write):
    patch = write("own.patch", "+++ b/vllm/x.py\n+gpu_memory_utilization_gb = 0\n+HERON_SPARSE = 1\n")
    assert planned(**recipe(FORK), vllm_build_profile="modern", vllm_build_patches=[str(patch)]).errors == []


def test_a_flag_that_vllm_has_retired_is_left_out(recipe, planned):
    plan = planned(**recipe("--swap-space 16"))
    assert plan.value("--swap-space") is None
    assert "Left out: --swap-space, since vLLM has retired it. " in plan.said("recipe-taken")
    assert ".." not in plan.said("recipe-taken")


def test_a_variable_of_a_fork_is_taken_with_a_word(recipe, planned):
    plan = planned(**recipe(env={"VLLM_HERON": 1, "VLLM_USE_DEEP_GEMM": 0}))
    assert (plan.setup.env["VLLM_HERON"], "does not list them: VLLM_HERON." in plan.said("recipe-taken")) == ("1", True)


def test_a_recipe_that_is_not_there_is_the_one_error(planned, folder):
    (error,) = planned(spark_model=None, spark_recipe="nowhere.yaml").errors
    assert f"no file nowhere.yaml in {folder}" in error["evidence"]
    assert "stop" not in error["blocks"]
