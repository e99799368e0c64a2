import json
import shlex

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse, parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import fit, fit_inputs
from lab import goal
from lab.facts import cabled
from lab.fit import stand_in

RING = [["spark-01:0", "spark-02:1"], ["spark-02:0", "spark-03:1"], ["spark-03:0", "spark-01:1"]]
CABLES = {1: [["spark-01:0"]], 2: goal.CROSSED, 3: RING, 4: [[f"spark-0{number}:0" for number in range(1, 5)]]}


def ask(model, hosts=(), **variables):
    settings, credentials = parse_all(fit_inputs.made_absolute({"spark_model": str(model), **variables}))
    return fit.ask(settings, fit_inputs.look_up(settings, credentials), hosts, [])


def report(model, nodes=1, **variables):
    return json.loads(json.dumps(fit.record(ask(model, spark_fit_nodes=nodes, **variables))))


def verdicts(answered, name="default"):
    return [row.deployments[name].verdict for row in answered.rows]


def ids(reported):
    return [finding["id"] for finding in reported["findings"]]


def weights(model, **variables):
    (found,) = ask(model, **variables).models.values()
    return found.weight_bytes


def pointer(size):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize {size}\n"


@pytest.fixture
def small(tmp_path):
    return stand_in(tmp_path / "models", "qwen2.5-7b")


@pytest.mark.parametrize("nodes", CABLES)
@pytest.mark.parametrize("name", ["qwen3.5-122b", "qwen3-vl-32b", "gpt-oss-120b"])
def test_it_is_the_plan_of_real_nodes(tmp_path, name, nodes):
    folder = stand_in(tmp_path, name)
    # The same files on both sides, so that only the nodes differ.
    found = fit_inputs.look_up(*parse_all({"spark_model": str(folder)}))
    facts = cabled(CABLES[nodes])
    for node in facts.values():
        node["models"] = {**codec.encode(found), "free": 2**41}
    plan = goal.plan(facts, ["plan"], spark_model=str(folder))
    engine, reported = plan["deployments"]["default"]["engine"], report(folder, nodes)
    own = reported["deployments"]["default"]
    assert (own["verdict"], own["arguments"]) == (engine["verdict"], engine["arguments"][1:])
    assert own["vllm"] == plan["release"]["vllm_version"]
    assert own["tensor_parallel_size"] * own["pipeline_parallel_size"] == nodes
    assert sorted(ids(reported)) == sorted(finding["id"] for finding in plan["findings"])


def test_the_table_has_a_row_for_each_count_and_a_line_to_paste(tmp_path):
    folder = stand_in(tmp_path / "my models", "qwen3.5-122b")
    answered = ask(folder, vllm_serve_args={"default-chat-template-kwargs": {"enable_thinking": False}})
    lines = list(fit.summary(answered))
    rows = [" ".join(line.split()) for line in lines if line[:1].isdigit()]
    starts = ["1 none cannot TP 1 ", "2 pair fits TP 2 ", "3 ring fits TP 1 x PP 3 ", "4 switch fits TP 4 "]
    assert [row[: len(start)] for row, start in zip(rows, starts, strict=True)] == starts
    assert rows[0].endswith("stopped by kv-cache-too-small")
    words = shlex.split(lines[lines.index("With 2 Sparks:") + 1])
    planned = answered.rows[1].deployments["default"].engine.arguments
    assert words[words.index("serve") + 1 :] == [str(folder), *planned[1:]]
    assert [(one.id, one.host) for one in fit.findings(answered)] == [("kv-cache-too-small", "With 1 Spark")]


def test_memory_decides(tmp_path):
    folder = stand_in(tmp_path, "qwen3-vl-32b")
    usual, large = (
        report(folder, vllm_serve_args="--load-format auto --attention-backend triton_attn", **more)["deployments"][
            "default"
        ]
        for more in ({}, {"spark_fit_memory_gib": "221.7"})
    )
    assert (usual["verdict"], usual["kv_need_gib"], large["verdict"]) == ("cannot", pytest.approx(64, abs=0.1), "fits")
    assert large["kv_free_gib"] - usual["kv_free_gib"] == pytest.approx(80, abs=0.1)


@pytest.mark.parametrize(
    "variables",
    [
        {"cx7_netplan_mode": "link_local", "cx7_netplan_existing": "replace", "cx7_netplan_addresses": "10.0.0.1/24"},
        {"vllm_build_profile": "modern", "spark_fit_memory_gib": 24},
        {"vllm_serve_args": "--kv-cache-memory-bytes 200G"},
        {"spark_cuda_compat": True, "spark_executor": "native"},
    ],
)
def test_no_finding_is_about_the_described_machines(small, variables):
    answered = ask(small, **variables)
    assert all(row.is_planned for row in answered.rows)
    assert {one.id for one in fit.findings(answered)} <= {"kv-cache-too-small", "kv-cache-tight", "uma-host-wedge"}


def test_a_split_that_suits_other_counts_is_an_answer(small):
    answered = ask(small, spark_tensor_parallel_size=2)
    assert verdicts(answered) == ["cannot", "fits", "cannot", "fits"]
    assert [one.host for one in fit.findings(answered)] == ["With 1 Spark", "With 3 Sparks"]
    alone = report(small, spark_tensor_parallel_size=2)
    assert (alone["deployments"]["default"]["verdict"], ids(alone)) == ("cannot", ["setting-invalid"])


def test_an_error_comes_once_and_beside_the_plan(small):
    variables = {"vllm_serve_args": "--tool-call-parser hermes", "spark_max_model_len": "64K"}
    assert [(one.id, one.host) for one in fit.findings(ask(small, **variables))] == [("context-too-long", "")]
    own = report(small, 2, **variables)["deployments"]["default"]
    assert (own["verdict"], own["tensor_parallel_size"], own["max_model_len"]) == ("fits", 2, 65536)
    assert "--tool-call-parser hermes" in " ".join(own["arguments"])


@pytest.mark.parametrize(
    ("variables", "kind", "said"),
    [
        ({"spark_model": ""}, "model-unset", "-e spark_model="),
        ({"spark_model": "./absent"}, "model-not-found", "absent is not a folder on this machine"),
        ({"spark_model": "acme/Tinyy"}, "model-not-found", "Did you mean acme/Tiny?"),
        ({"model_sync_draft_model": "acme/Other"}, "model-not-found", "No folder here has that name"),
        ({"spark_ignore_fit": "maybe", "spark_fit_memory_gib": 8}, "setting-invalid", "'maybe'"),
        ({"spark_max_model_len": 4096, "vllm_serve_args": "--max-model-len 8192"}, "setting-invalid", "Keep one"),
        ({"spark_hosts": "spark-o1"}, "setting-invalid", "Did you mean spark-01?"),
    ],
)
def test_what_has_no_answer(small, variables, kind, said):
    answered = ask(small, spark_fit_nodes=2, **variables)
    (finding,) = fit.record(answered)["findings"]
    assert (answered.is_answered, finding["id"], finding["hosts"]) == (False, kind, [])
    assert said in finding["evidence"] + finding["fix"]


def test_deployments_that_fit_alone_and_not_together(tmp_path):
    more = {"other": {"model": stand_in(tmp_path, "gpt-oss-120b").name, "hosts": ["left"]}}
    answered = ask(
        stand_in(tmp_path, "nemotron-3-nano"), ["left", "spark-01"], spark_models=more, spark_fit_nodes="1,4"
    )
    assert verdicts(answered) == verdicts(answered, "other") == ["cannot", "fits"]
    assert answered.rows[1].deployments["default"].hosts == ["left", "spark-01", "spark-02", "spark-03"]
    assert ("node-overfull", "With 1 Spark, on left") in [(one.id, one.host) for one in fit.findings(answered)]


def test_a_draft_is_sized_and_named_as_the_owner_named_it(small):
    answered = ask(small, model_sync_draft_model="acme/Tiny", spark_fit_nodes=1)
    assert sorted(model.weight_bytes < 10**6 for model in answered.models.values()) == [False, True]
    assert '"model": "acme/Tiny"' in "".join(fit.summary(answered))


def test_the_hub_is_asked_for_metadata_alone(hub):
    commit = next(iter(ask("acme/Tiny").models.values())).commit
    assert f"--revision {commit}" in "".join(fit.summary(ask("acme/Tiny", spark_model_revision=commit)))
    assert hub.requests("config.json")
    assert [one for one in hub.requests() if one["path"].endswith(".safetensors")] == []


@pytest.mark.parametrize("place", ["setting", "download_env", "shell", "login", None])
def test_a_gated_model_takes_a_token_from_each_place(hub, monkeypatch, tmp_path, place):
    hub.set_faults(gated=["acme/Tiny"], token="good")
    monkeypatch.setenv("HF_ENDPOINT", f"{hub.url}/overruled")
    variables = {
        "spark_download_env": {"HF_ENDPOINT": hub.url, **({"HF_TOKEN": "good"} if place == "download_env" else {})}
    }
    if place == "setting":
        variables["model_sync_hf_token"] = "good"
    if place == "shell":
        monkeypatch.setenv("HF_TOKEN", "good")
    if place == "login":
        (tmp_path / ".cache/huggingface").mkdir(parents=True)
        (tmp_path / ".cache/huggingface/token").write_text("good\n")
    reported = report("acme/Tiny", **variables)
    assert ids(reported) == ([] if place else ["model-gated"])
    assert "leader" not in json.dumps(reported)


@pytest.mark.parametrize("typed", ["models/{}", "./models/{}/", "~/models/{}", "models/../models/{}"])
def test_a_folder_as_owners_type_it(small, typed):
    path = typed.format(small.name)
    assert weights(path) == weights("", spark_models=path) == 15_200_000_000
    assert weights("", spark_models=json.dumps({"one": {"model": path}})) == 15_200_000_000


def test_a_clone_without_lfs_counts_its_pointers(small):
    (small / "model.safetensors").unlink()
    for number, size in enumerate((5 * 10**9, 7 * 10**9), 1):
        (small / f"model-0000{number}-of-00002.safetensors").write_text(pointer(size))
    for name in ("model.safetensors.index.json", "tokenizer_config.json", "tokenizer.json", "consolidated.safetensors"):
        (small / name).write_text(pointer(10**7))
    assert weights(small) == 12 * 10**9
    (small / "model-00002-of-00002.safetensors").unlink()
    assert "lacks 1 of its 2 weight files" in report(small)["findings"][0]["evidence"]


def test_one_stand_in_serves_beside_the_real_index_and_empty_files(small):
    (small / "model.safetensors.index.json").write_text('{"weight_map": {"a": "model-00001-of-00004.safetensors"}}')
    (small / "tokenizer_config.json").touch()
    assert weights(small) == 15_200_000_000


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("model.safetensors", "", "truncate -s"), ("config.json", pointer(900), "LFS"), ("config.json", "", "not a JSON")],
)
def test_a_folder_that_cannot_be_sized(small, name, content, said):
    (small / name).write_text(content)
    (finding,) = report(small)["findings"]
    assert finding["id"] == "model-files-bad"
    assert said in finding["evidence"] + finding["fix"]


@pytest.mark.parametrize(("typed", "read"), [("2", [2]), (2, [2]), ("4,2,2", [2, 4]), ("[1, 64]", [1, 64])])
def test_counts_as_owners_type_them(typed, read):
    assert parse({"spark_fit_nodes": typed}).cluster.spark_fit_nodes == read


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        *(("spark_fit_nodes", typed) for typed in (0, 65, "two", "", [], 1.5)),
        *(("spark_fit_memory_gib", typed) for typed in (0, -1, "128GB", "nan", 128 * 2**30)),
    ],
)
def test_an_unclear_description_is_refused(name, typed):
    (problem,) = parse({name: typed}).cluster.problems
    assert problem.message.startswith(f"{name} is ")


def test_the_command_in_the_hint_has_no_secret():
    given = ["spark_model=a/b", "model_sync_hf_token=abc", '{"ansible_become_pass": "abc"}', "@my vars.yml"]
    words = shlex.split(fit.command(["/a b/sparks.ini"], given))
    assert words[2:] == ["-i", "/a b/sparks.ini", "-e", "spark_model=a/b", "-e", "@my vars.yml"]
