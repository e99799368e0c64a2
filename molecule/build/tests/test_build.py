"""The tests build on each other. Small packages stand in for vLLM and torch; uv, git, ninja and ccache are real."""

import shutil
from pathlib import Path

import pytest

import standin
from lab import observe, wait_for
from lab.checkout import GIT
from lab.host import download_env, run

INDEX = "http://127.0.0.1:8200"
CHECKOUT = "/home/owner/my vllm"
HOLD = "/var/tmp/hold"
ROOT = "/opt/small/spark-vllm"
PAIR = ["spark-01", "spark-02"]
VARIABLES = {
    "spark_install_dir": ROOT,
    "spark_fabric_proof": "never",
    "spark_download_env": {**download_env(), "UV_INDEX": f"{INDEX}/general"},
    "vllm_build_repo": CHECKOUT,
    "vllm_build_ref": "main",
    "vllm_build_torch": "2.12.0",
    "vllm_build_torch_index": f"{INDEX}/torch",
    "vllm_build_exclude": ["torchaudio"],
    "vllm_build_triton": "latest",
    "vllm_build_nccl": "2.30.7",
    "vllm_build_env": {"HOLD_WHILE": HOLD},
    "vllm_build_keep": 2,
    "vllm_serve_env": {"TRITON_PTXAS_BLACKWELL_PATH": "/opt/own/ptxas"},
}


@pytest.fixture(scope="module", autouse=True)
def scene(lab, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    standin.publish_indexes(folder / "index")
    tree = shutil.copytree(standin.TREE, folder / "tree")
    for words in (["init", "--initial-branch=main"], ["add", "."], ["commit", "--message=First"]):
        run(*GIT, *words, cwd=tree)
    (tree / "notes.txt").write_text("not committed")
    shutil.copytree(folder / "index", lab.leader.path("/srv/index"))
    shutil.copytree(tree, lab.leader.path(CHECKOUT))
    lab.leader.run("chown -R owner: ~owner && chmod 0750 ~owner && mkdir /opt/small")
    lab.leader.run("mount -t tmpfs -o size=600m,mode=755 small /opt/small")
    lab.leader.run("systemd-run --unit=index python3 -m http.server --bind 127.0.0.1 --directory /srv/index 8200")
    for follower in lab.followers:
        follower.route_out(False)
    lab.write_inventory(VARIABLES, hosts=PAIR)
    lab.play(tags="cx7_netplan")


def build(lab, ok=True, **variables):
    return lab.play(tags="vllm_build", variables=variables, ok=ok)


def packages(node):
    return (
        node.output(f"cd {ROOT}/current/venv/lib/*/site-packages && ls -d *.dist-info")
        .replace(".dist-info", "")
        .split()
    )


def current(node):
    return Path(node.output(f"readlink {ROOT}/current")).name


def answer(lab):
    return lab.leader.run("curl --silent --noproxy '*' http://127.0.0.1:8111", check=False).stdout.strip()


def patch(tmp_path, old, new):
    line = '  PyModule_AddStringConstant(module, "word", {});'
    path = tmp_path / "word.patch"
    header = "--- a/csrc/kernels.c\n+++ b/csrc/kernels.c\n@@ -8,2 +8,2 @@\n"
    path.write_text(f"{header}-{line.format(old)}\n+{line.format(new)}\n   return module;\n")
    return [str(path)]


def test_the_pinned_torch_survives_and_the_follower_gets_the_same_with_no_route_out(lab):
    owners = observe.files(lab.leader, f"'{CHECKOUT}'")
    build(lab)

    assert {"torch-2.12.0+pinned", "triton-3.7.0", "nvidia_nccl_cu13-2.30.7", "wants_newer_torch-1.0.0"} <= set(
        packages(lab.leader)
    )
    assert "torchvision-0.27.0+pinned" in packages(lab.leader)
    assert not [name for name in packages(lab.leader) if "cupy" in name]
    # The verification finds the compilers that a start will.
    verified = lab.leader.output("cat /var/lib/spark-vllm/jobs/release.log")
    assert "== probe.py\n/opt/own/ptxas /usr/local/cuda-13.0/bin/ptxas" in verified
    assert packages(lab["spark-02"]) == packages(lab.leader)
    compiled_for = f"{ROOT}/current/venv/bin/python -B -c 'import vllm._C; print(vllm._C.torch)'"
    assert lab["spark-02"].output(compiled_for) == "2.12.0+pinned"
    assert observe.files(lab.leader, f"'{CHECKOUT}'") == owners
    lab.leader.run(f"systemd-run --unit=server --uid=spark-vllm {ROOT}/current/venv/bin/python -m vllm")
    assert wait_for(lambda: answer(lab), "the server") == "first"


def test_a_rerun_needs_no_network_and_a_branch_that_moved_is_held(lab):
    lab.leader.run(f"cd '{CHECKOUT}' && {' '.join(GIT)} commit --allow-empty --message=Second", user="owner")
    lab.leader.run("systemctl freeze index || systemctl kill --signal=STOP index")
    lab.leader.route_out(False)
    try:
        assert build(lab).changed == []
    finally:
        lab.leader.route_out(True)
        lab.leader.run("systemctl thaw index; systemctl kill --signal=CONT index")


def test_a_changed_input_makes_a_second_release_and_the_way_back_is_a_switch(lab):
    first = current(lab.leader)
    build(lab, vllm_build_packages=["one-more"])
    assert current(lab["spark-02"]) == current(lab.leader) != first
    assert "one_more-1.0.0" in packages(lab["spark-02"])

    assert {task for _, task in build(lab).changed} == {"Make the release current, and prune old ones"}
    assert current(lab["spark-02"]) == current(lab.leader) == first


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [('"other"', '"second"', "Could not apply the patch word.patch"), ('"first"', "no_such_word", "no_such_word")],
    ids=["broken patch", "failing compile"],
)
def test_a_failed_build_names_the_error_and_leaves_the_server_answering(lab, tmp_path, old, new, said):
    before = current(lab.leader)
    (failure,) = build(lab, ok=False, vllm_build_patches=patch(tmp_path, old, new)).failures
    assert said in "".join(failure.splitlines()[:2])
    assert "/var/lib/spark-vllm/jobs/release.log" in failure
    assert (current(lab.leader), answer(lab)) == (before, "first")


def test_a_full_disk_leaves_the_server_answering(lab):
    before = current(lab.leader)
    lab.leader.run("fallocate --length $(($(df --output=avail -B1 /opt/small | tail -1) - 100000)) /opt/small/filler")
    try:
        (failure,) = build(lab, ok=False, vllm_build_env={"HOLD_WHILE": HOLD, "OTHER": "1"}).failures
    finally:
        lab.leader.run("rm /opt/small/filler")
    assert "Free some space" in failure
    assert (current(lab.leader), answer(lab)) == (before, "first")


def test_a_build_outlives_a_killed_controller_and_the_next_run_joins_it(lab, tmp_path):
    variables = {"vllm_build_patches": patch(tmp_path, '"first"', '"second"')}
    previous, job = current(lab.leader), "systemctl show --property=InvocationID,User spark-job-release"
    lab.leader.write(HOLD, "")
    first = lab.launch(tags="vllm_build", variables=variables)
    wait_for(lambda: observe.processes(lab.leader, f"while . -e {HOLD}"), "the compile")
    first.kill()
    started = lab.leader.output(job)
    assert "User=spark-vllm" in started
    assert answer(lab) == "first"

    second = lab.launch(tags="vllm_build", variables=variables)
    second.until("Make the release's wheels")
    wait_for(
        lambda: lab.leader.path("/run/spark-vllm/jobs/release.json").read_text().count(f'"{second.pid}@'), "the join"
    )
    assert lab.leader.output(job) == started
    lab.leader.path(HOLD).unlink()
    assert second.wait().rc == 0
    assert answer(lab) == "second"
    assert set(lab.leader.output(f"ls {ROOT}/releases").split()) == {previous, current(lab.leader)}


def test_a_node_added_later_gets_the_same_release(lab):
    lab.write_inventory(VARIABLES)
    lab.play(tags="cx7_netplan,vllm_build")
    assert current(lab["spark-03"]) == current(lab.leader)
    assert packages(lab["spark-03"]) == packages(lab.leader)
