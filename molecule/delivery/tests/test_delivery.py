import json
import shlex
from pathlib import Path

import pytest

from lab import checkout, client, demo, examples, host, inventory, observe, states, vllm_cpu
from lab.node import LOGIN

SITE = "dgx_spark.vllm.site"
ROLES = ("cuda_env", "cx7_netplan", "vllm_build", "model_sync", "ray_cluster", "vllm_serve")


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return checkout.clone(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="module")
def tarball(clone):
    return checkout.tarball(clone)


def installed(source, folder, tools=host.TOOLS):
    """The options of a run from a folder that holds nothing but the installed collection."""
    # With molecule's own path, ansible-galaxy would find the clone and install nothing.
    path = folder / "collections"
    install = [tools / "ansible-galaxy", "collection", "install", "--offline", "-p", path, source]
    host.run("env", f"ANSIBLE_COLLECTIONS_PATH={path}", *install, cwd=folder)
    return {"cwd": folder, "tools": tools, "env": {"ANSIBLE_COLLECTIONS_PATH": str(path)}}


def test_the_tarball_converges_under_ubuntus_ansible_and_a_native_pipeline_gives_rays_text(lab, tarball, tmp_path):
    options = installed(tarball, tmp_path, host.oldest_tools(tmp_path / "venv"))
    under_ray = client.complete(lab, demo.PROMPT)
    lab.play(tags="stop")
    lab["spark-02"].run(
        "rm -rf /etc/netplan/99-* /etc/profile.d/spark-* /var/lib/spark-vllm/{models/*,state/proof.json}"
    )
    options["variables"] = {name: str(value) for name, value in states.PIPELINE.items()}
    options["variables"]["cx7_netplan_existing"] = "replace"

    assert {"cuda_env", "cx7_netplan", "_fabric_proof", "_transfer", "_server"} <= lab.play(
        SITE, **options
    ).changed_roles
    assert client.complete(lab, demo.PROMPT) == under_ray
    (pid,) = observe.processes(lab["spark-02"], observe.RANK)
    assert f"(Worker_PP1 pid={pid})" in lab["spark-02"].output("journalctl --all --unit=spark-vllm")
    for node in lab.nodes:
        assert not observe.processes(node, "raylet/raylet |gcs_server ")
        assert not node.host.service("spark-ray").is_running
    again = lab.play(SITE, tags="all,status,doctor", **options)
    assert (again.changed, "Health    serving" in again.stdout) == ([], True)


@pytest.fixture
def settled(lab):
    lab.write_inventory(states.PIPELINE)
    before = observe.services(lab)
    yield
    assert observe.services(lab) == before


def test_an_install_from_git_runs_the_site_and_each_role_from_an_owners_play(lab, settled, clone, tmp_path):
    options = installed(f"git+file://{clone}", tmp_path)
    plays = [
        {"hosts": "all", "become": True, "gather_facts": False, "roles": [f"dgx_spark.vllm.{role}"]} for role in ROLES
    ]
    for play in plays:
        (tmp_path / "mine.yml").write_text(json.dumps([play]))
        assert lab.play(tmp_path / "mine.yml", **options).changed == []
    assert lab.play(SITE, **options).changed == []


def test_the_role_vllm_build_proves_the_fabric_as_its_tag_does(lab, settled, tmp_path):
    play = {"hosts": "all", "become": True, "gather_facts": False, "roles": ["dgx_spark.vllm.vllm_build"]}
    (tmp_path / "mine.yml").write_text(json.dumps([{**play, "vars": {"spark_fabric_proof": "always"}}]))
    result = lab.play(tmp_path / "mine.yml", env={"ANSIBLE_COLLECTIONS_PATH": str(host.ROOT / "collections")})
    assert set(result.results("Record the fabric's proof")) == set(lab.spec.sparks)


def test_the_examples_of_nccl_check_over_gloo(lab, tmp_path):
    for node in lab.nodes:
        node.run(f"ln -sfn {observe.VENV} ~{LOGIN}/venv")
    defaults = {"dgx_spark.vllm.nccl_check": {"backend": "gloo", "transport": "tcp"}}
    play = {"hosts": "all", "gather_facts": False, "module_defaults": defaults, "tasks": examples.tasks("nccl_check")}
    (tmp_path / "play.yml").write_text(json.dumps([play]).replace("192.0.2.1", "192.168.100.1"))
    result = lab.play(tmp_path / "play.yml", env={"ANSIBLE_COLLECTIONS_PATH": str(host.ROOT / "collections")})
    assert [rank["all_reduce"]["verified"] for rank in result.results("Collect the ranks").values()] == [True, True]


@pytest.mark.release
def test_the_newest_ansible_and_the_benchmark(lab, settled, tarball):
    """On the leader, whose Python is newer than the one that the tools must run under."""
    patches = lab.variables()["vllm_build_patches"]
    for number, patch in enumerate(patches):
        lab.leader.write(f"/tmp/newest/{number}.patch", Path(patch).read_text())
    own = {
        "vllm_build_patches": [f"/tmp/newest/{number}.patch" for number in range(len(patches))],
        **states.PIPELINE,
    }
    own.update(spark_bench_concurrency="2", spark_bench_output_tokens=8, ansible_ssh_private_key_file="/tmp/newest/key")
    own.update(spark_bench_prompts=["edits", "mine.txt"])
    lab.leader.write("/tmp/newest/mine.txt", "The {{ heron }} stood in the\r\n---\r\nA heron is a bird that\r\n")
    lab.leader.write(
        "/tmp/newest/sparks.ini",
        f"[leader]\nspark-01\n[followers]\nspark-02\n{inventory.shared(lab.variables() | own)}",
    )
    lab.leader.write("/tmp/newest/key", host.ssh_key().read_text(), 0o600)
    lab.leader.path("/tmp/newest/collection.tar.gz").write_bytes(tarball.read_bytes())
    lab.leader.run(f"chown -R {LOGIN}: /tmp/newest")
    variables = shlex.join(f"{name}={value}" for name, value in host.download_env().items())
    script = f"""set -e; cd /tmp/newest; export LANG=C.UTF-8 ANSIBLE_COLLECTIONS_PATH=$PWD/collections
    python3 -m venv venv; . venv/bin/activate
    tar --extract --file=collection.tar.gz requirements.txt
    env {variables} pip install --quiet --no-compile ansible-core --requirement requirements.txt
    ansible-galaxy collection install --offline collection.tar.gz; ansible --version
    ansible-playbook {SITE} -i sparks.ini --tags all,doctor,bench"""
    began = lab.leader.output("date +%s")
    done = lab.leader.run(script, user=LOGIN)

    print(next(line for line in done.stdout.splitlines() if "[core " in line))
    assert "changed: [spark-02]" not in done.stdout
    assert "Origin:" not in done.stderr  # how a warning about one of our files or templates begins
    report = json.loads(lab.leader.output("cat /tmp/newest/sparks-bench.json"))
    assert [(row["concurrency"], row["failed"], row["tokens_per_second"] > 0) for row in report["rows"]] == [
        (2, 0, True)
    ]
    assert [(row["name"], row["failed"]) for row in report["sets"]] == [("edits", 0), ("mine.txt", 0)]
    assert [row["prefill_tokens_per_second"] > 0 for row in report["documents"]] == [True]
    assert "--pipeline-parallel-size" in report["arguments"]
    assert "<polyline" in lab.leader.output("cat /tmp/newest/sparks-bench.svg")
    public = lab.leader.output("cat /tmp/newest/sparks-bench.* /var/lib/spark-vllm/jobs/bench.log")
    assert "heron" not in public + done.stdout
    journal = lab.leader.output(f"journalctl --unit=spark-vllm --output=cat --since=@{began}")
    assert '/tokenize HTTP/1.1" 200' in journal
    assert [line for line in journal.splitlines() if 'HTTP/1.1" 4' in line] == []
    assert report["verdict"] in lab.leader.output("cat /tmp/newest/sparks-bench.md")


@pytest.mark.release
def test_the_benchmark_times_an_agents_waits(lab):
    bench = {"spark_bench_prompts": ["prose"], "spark_bench_concurrency": 1, "spark_bench_output_tokens": 8}
    lab.write_inventory({"spark_model": vllm_cpu.CHAT_MODEL, "spark_max_model_len": 768, **bench}, hosts=["spark-01"])
    lab.play(tags="all,bench")
    print((lab.folder / "sparks-bench.md").read_text())
    long, turn, alone, beside = json.loads((lab.folder / "sparks-bench.json").read_text())["waits"]
    assert (long["input_tokens"] > 600, long["cached_tokens"]) == (True, 0)
    assert turn["cached_tokens"] > long["input_tokens"] - 128
    assert min(one["whole_ms"] for one in (alone, beside)) > 0
