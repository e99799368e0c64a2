import json
import re
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import packages
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog
from lab import ROOT, goal, mock_hub, observe, vllm_cuda, wait_for

# vLLM's own parser, and its own way to load middleware. Its defaults need a platform, and this node has no GPU.
CHECK = """
import json, sys
import vllm.platforms
from vllm.platforms.cpu import CpuPlatform
vllm.platforms._current_platform = CpuPlatform()
from fastapi import FastAPI
from fastapi.testclient import TestClient
from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.entrypoints.serve.middleware.register import init_entrypoints_middleware
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser = make_arg_parser(FlexibleArgumentParser())
parsed = [parser.parse_args(words) for words in json.load(sys.stdin)]
for args in parsed:
    validate_parsed_serve_args(args)
app = FastAPI()
app.post("/invocations")(lambda: "text")
init_entrypoints_middleware(parsed[0], app, ("generate",))
client = TestClient(app)
keys = [{}, {"Authorization": "Bearer " + open("/etc/spark-vllm/api-key").read()}]
answers = [client.post("/invocations", headers=key).status_code for key in keys]
flags = [[word[2:] for word in action.option_strings] for action in parser._actions if action.option_strings]
print(json.dumps([len(parsed), parsed[0].max_model_len, answers, flags]))
"""
# A GB10's driver, which answers every load with the status in a file.
DRIVER = """
#include <stdio.h>
int cuInit(void) { return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuDeviceGetAttribute(int *value, int which) { *value = which == 75 ? 12 : 1; return 0; }
void cuGetErrorString(int _, char **text) { *text = "the provided PTX was compiled with an unsupported toolchain"; }
int cuModuleLoadData(void *module, unsigned *code) {
    int status;
    fscanf(fopen("/srv/status", "r"), "%d", &status);
    return *code == 0xBA55ED50 ? status : 200;
}
"""
PINS = packages.parse_lock(catalog.lock(catalog.default().version))
HOME = "/usr/local/cuda-13.0"
# The lab's toolkit is nvcc alone. The release's wheels have the rest.
COMPLETE = f"""cp -a {HOME} {HOME}.lab && cp -rsn $(realpath {observe.VENV}/lib/*/site-packages/nvidia/cu13)/. {HOME}
ln -s ../lib/libcudart.so.13 {HOME}/lib64/libcudart.so"""
LISTING = f"ls {observe.VENV}/lib/*/site-packages | grep dist-info"


@pytest.fixture(scope="module")
def first_run(lab):
    lab.write_inventory(hosts=["spark-01"])
    lab.play(tags="cuda_env,vllm_build")


def test_the_leader_gets_the_real_release(lab, first_run):
    assert {f"{name}-{PINS[name].version}.dist-info" for name in ("vllm", "ray")} <= set(
        lab.leader.output(LISTING).split()
    )
    assert lab.play(tags="vllm_build").changed == []


def test_its_own_parser_takes_the_planned_arguments_and_it_loads_the_guard(lab, first_run):
    plans = [goal.plan(goal.sparks()), goal.plan(goal.sparks(), spark_executor="native")]
    plans += [goal.plan(goal.sparks(model=name), vllm_build_version=PINS["vllm"].version) for name in goal.MODELS]
    ranks = [rank for plan in plans for rank in goal.ranks(plan)]
    lab.leader.write("/tmp/check.py", CHECK)
    lab.leader.write("/etc/spark-vllm/api-key", "the-key-of-this-test")
    env = "PYTHONPATH=$(ls /opt/spark-vllm/runtimes/*) SPARK_VLLM_CONFIG_DIR=/etc/spark-vllm"
    env += " SPARK_VLLM_DEPLOYMENT=default"
    safest = ranks[0].vllm([choice.name for choice in ranks[0].setup.safer_choices])
    words = json.dumps([*(rank.vllm()[2:] for rank in ranks), safest[2:]])
    done = lab.leader.run(
        f"{env} VLLM_NO_USAGE_STATS=1 HF_HUB_OFFLINE=1 {observe.PYTHON} /tmp/check.py", user="spark-vllm", stdin=words
    )
    *shown, flags = json.loads(done.stdout.splitlines()[-1])
    assert shown == [len(ranks) + 1, 262144, [401, 200]]
    # What was read from the wheel without running it.
    derived = set(catalog.default().flags)
    assert derived - {spelling for spellings in flags for spelling in spellings} == set()
    assert [spellings[-1] for spellings in flags if derived.isdisjoint(spellings)] == ["help"]


def test_the_role_compiles_and_hands_its_kernels_to_the_driver_and_stops_at_a_refusal(lab, first_run, tmp_path):
    """These nodes have no GPU, so the plan's part for the kernels is that of two Sparks."""
    kernels = goal.plan(goal.sparks(model="deepseek-v2-lite"))["kernels"]
    tasks = [
        {"ansible.builtin.import_role": {"name": "dgx_spark.vllm.preflight", "tasks_from": "begin"}},
        {"ansible.builtin.set_fact": {"_spark": "{{ _spark | combine({'kernels': kernels}) }}"}},
        {"ansible.builtin.import_role": {"name": "dgx_spark.vllm.vllm_build"}},
    ]
    play = {"hosts": "all", "become": True, "gather_facts": False, "vars": {"_spark_site": True}, "tasks": tasks}
    play["tags"] = ["vllm_build"]
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    options = {"variables": {"kernels": kernels}, "env": {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")}}
    options["tags"] = "vllm_build"
    driver = f"{HOME}/lib64/libcuda.so.1"
    lab.leader.run(f"mkdir -p $(dirname {driver}) && gcc -shared -fPIC -x c - -o {driver}", stdin=DRIVER)

    def answered(status):
        lab.leader.write("/srv/status", str(status))
        return " ".join(lab.play(tmp_path / "play.yml", ok=not status, **options).stdout.split())

    # A pass is remembered, so the second answer is only asked for if the refusal was not.
    try:
        lab.leader.run(f"{COMPLETE} && rm {HOME}/include/curand.h")
        assert re.search(r"\[cuda-toolkit-incomplete\].* curand.h: No such file.*apt install cuda-toolkit", answered(1))
        lab.leader.run(f"cp {observe.VENV}/lib/*/site-packages/nvidia/cu13/include/curand.h {HOME}/include")
        assert re.search(r"\[cuda-toolkit-incomplete\].*cannot find -lcuda", answered(1))
        lab.leader.run(f"mkdir {HOME}/lib64/stubs && ln -s {driver} {HOME}/lib64/stubs/libcuda.so")
        assert "[ptx-toolchain-newer] Driver 580.178.04 refuses the release's FlashAttention 2 kernels" in answered(222)
        assert (
            "spark-01: nvcc compiles, and driver 580.178.04 loads vLLM's kernels: core, FlashAttention 2" in answered(0)
        )
    finally:
        lab.leader.run(f"rm {HOME}.lab/lib64/libcuda.so.1 && rm -r {HOME} && mv {HOME}.lab {HOME}")
    (record,) = lab.play(tags="vllm_build").results("Read the nodes")["spark-01"]["facts"]["build"]["releases"].values()
    assert record["kernels"] == {"driver": "580.178.04", "families": ["core", "flash-attention-2"], "toolkit": HOME}


@pytest.fixture
def gb10(lab, first_run):
    with vllm_cuda.driver(lab.leader, f"{observe.VENV}/lib/*/site-packages/nvidia/cu13"):
        yield


def test_a_model_whose_code_does_not_import_is_refused_before_its_weights_are_fetched(lab, gb10):
    lab.leader.write("/srv/mock_hub.py", Path(mock_hub.__file__).read_text())
    lab.leader.run("mkdir /srv/hub && systemd-run --unit=hub python3 /srv/mock_hub.py /srv/hub 8300")
    hub, architecture = mock_hub.MockHub(lab.leader.path("/srv/hub")), "Qwen3_5MoeForConditionalGeneration"
    config = mock_hub.make_model(hub.root / "lab/goal") / "config.json"
    config.write_text(json.dumps(goal.MODELS["qwen3.5-122b"]["config"]))
    variables = {"spark_model": "lab/goal", "spark_download_env": {"HF_ENDPOINT": "http://127.0.0.1:8300"}}
    options = {"tags": "vllm_build,model_sync", "variables": {**variables, "spark_max_model_len": 1024}}

    lab.leader.run(f"cd {observe.VENV}/lib/*/site-packages && mv torchvision hidden")
    try:
        (failure,) = lab.play(ok=False, **options).failures
    finally:
        lab.leader.run(f"cd {observe.VENV}/lib/*/site-packages && mv hidden torchvision")
    assert re.search(rf"\[model-code-broken\] The release cannot import {architecture}.*torchvision", failure)
    assert hub.requests("/storage/") == []

    assert f"spark-01: the release imports {architecture}" in lab.play(**options).stdout
    assert hub.requests("/storage/") != []
    assert lab.play(**options).results("Import the models") == {}


@pytest.mark.release
def test_a_follower_with_no_route_out_gets_the_same_and_ray_forms_from_it(lab, first_run):
    lab.write_inventory()
    lab["spark-02"].route_out(False)
    result = lab.play(tags="cuda_env,cx7_netplan,vllm_build,ray_cluster")
    assert lab["spark-02"].output(LISTING) == lab.leader.output(LISTING)
    assert "Ray lists 2 nodes, each with a GPU: 192.168.100.1, 192.168.100.2" in result.stdout
    assert lab.play(tags="vllm_build,ray_cluster").changed == []


@pytest.mark.release
def test_link_local_addresses_are_looked_up_anew(lab, first_run):
    result = lab.play(
        tags="cx7_netplan,ray_cluster", variables={"cx7_netplan_mode": "link_local", "vllm_serve_peer_seconds": 3}
    )
    assert "each with a GPU: 169.254." in result.stdout
    lab.leader.run("nmcli device modify enp1s0f0np0 ipv4.method manual ipv4.addresses 169.254.7.7/16")
    formed = "journalctl --unit=spark-ray --output=cat | grep 'Ray lists 2 nodes.*169.254.7.7'"
    wait_for(lambda: lab.leader.run(formed, check=False).stdout, "Ray at the leader's new address", 400, interval=2)
