import shutil
from pathlib import Path

import pytest

from lab import mock_hub, observe, wait_for
from lab.mock_hub import MockHub

STORE = "/var/lib/spark-vllm/models"
HUB = "/srv/hub"
RAILS = ("enp1s0f0np0", "enP2p1s0f0np0")


@pytest.fixture(scope="module", autouse=True)
def hub(lab):
    lab.leader.write("/srv/mock_hub.py", Path(mock_hub.__file__).read_text())
    lab.leader.run(f"mkdir {HUB} && systemd-run --unit=hub python3 /srv/mock_hub.py {HUB} 8300")
    for node in lab.nodes:
        node.route_out(False)
    lab.write_inventory({"spark_download_env": {"HF_ENDPOINT": "http://127.0.0.1:8300"}})
    lab.play(tags="cx7_netplan")
    return MockHub(lab.leader.path(HUB))


def options(model, **variables):
    return {"tags": "model_sync", "variables": {"spark_model": model, **variables}}


def sums(node, folder):
    return node.output(f"cd {folder} && sha256sum model-*.safetensors")


def is_visible(node, name):
    return bool(node.output(f"ls {STORE} | grep -- --{name}-; true"))


def arrived(node):
    return int(node.output(f"du --summarize --bytes {STORE}/.*.partial 2> /dev/null | cut -f1") or 0)


def test_a_download_outlives_its_controller_and_resumes_when_killed_itself(lab, hub):
    mock_hub.make_model(hub.root / "lab/half", size=20_000_000)
    hub.set_faults(hold=True)
    run = lab.launch(**options("lab/half"))
    wait_for(lambda: arrived(lab.leader) > 15_000_000, "half of the download")
    run.kill()
    (job,) = lab.leader.output("systemctl list-units --plain --no-legend 'spark-job-*' | cut -d' ' -f1").split()
    lab.leader.run(f"systemctl kill --signal=KILL {job}")
    assert not is_visible(lab.leader, "half")

    asked = len(hub.requests("/storage/"))
    hub.set_faults()
    lab.play(**options("lab/half"))
    assert not any(request["range"].startswith("bytes=0-") for request in hub.requests("/storage/")[asked:])
    assert sums(lab["spark-02"], f"{STORE}/lab--half-*") == sums(lab.leader, f"{HUB}/lab/half")
    assert lab.play(**options("lab/half")).changed == []


def test_a_copy_uses_both_rails_and_outlasts_a_kill_and_a_cut_cable(lab, hub):
    mock_hub.make_model(hub.root / "lab/slow", shards=4, size=10_000_000)
    follower = lab["spark-02"]

    def sent():
        return [int(lab.leader.output(f"cat /sys/class/net/{rail}/statistics/tx_bytes")) for rail in RAILS]

    before = sent()
    # Drops what exceeds the rate, so that the copy lasts long enough to be disturbed.
    follower.run(
        "nft 'add table inet slow; add chain inet slow input { type filter hook input priority 0; };"
        "add rule inet slow input ip saddr 192.168.0.0/16 limit rate over 3 mbytes/second drop'"
    )
    run = lab.launch(**options("lab/slow"))
    wait_for(lambda: arrived(follower) > 8_000_000, "part of the copy")
    run.kill()
    follower.run("systemctl kill --signal=KILL 'spark-job-*'")
    kept = arrived(follower)
    assert not is_visible(follower, "slow")

    run = lab.launch(**options("lab/slow"))
    wait_for(lambda: arrived(follower) > kept, "the copy to go on")
    lab.cut("spark-02:1")
    follower.run("nft delete table inet slow; sleep 3")
    assert not is_visible(follower, "slow")
    lab.plug("spark-01:0", "spark-02:1")
    result = run.wait()

    assert result.rc == 0, result.stdout
    assert sums(follower, f"{STORE}/lab--slow-*") == sums(lab.leader, f"{HUB}/lab/slow")
    assert all(after - earlier > 5_000_000 for earlier, after in zip(before, sent(), strict=True))
    assert not observe.processes(lab.leader, "_transfer.offer")


def test_a_deep_check_repairs_a_flipped_byte(lab):
    follower, shard = lab["spark-02"], f"{STORE}/lab--slow-*/model-00001-*"
    follower.run(
        f"f=$(ls {shard}); touch -r $f /tmp/t; printf ruin | dd of=$f bs=1 seek=999 conv=notrunc; touch -r /tmp/t $f"
    )
    assert lab.play(**options("lab/slow")).changed == []
    lab.play(**options("lab/slow", model_sync_verify=True))
    assert sums(follower, f"{STORE}/lab--slow-*") == sums(lab.leader, f"{HUB}/lab/slow")


def test_an_owners_folder_in_a_private_home_with_a_private_file_and_an_odd_name(lab):
    name = 'it\'s "my" model'
    folder = mock_hub.make_model(lab.leader.path(f"/home/owner/models/{name}"))
    lab.leader.run("chown -R owner: ~owner/models; chmod 0750 ~owner; chmod 0600 ~owner/models/*/model-00001-*")
    owners = "find ~owner/models -printf '%p %u %m %s %T@\\n'"
    before = lab.leader.output(owners)
    lab.play(**options(f"~/models/{name}/"))

    assert lab.leader.output(owners) == before
    assert [path.stat().st_nlink for path in sorted(folder.glob("model-*"))] == [1, 1]
    for node in lab.nodes:
        read = node.output(f"cd {STORE}/*my*model* && sha256sum model-*", user="spark-vllm")
        assert read == sums(lab.leader, "~owner/models/it*")


def test_a_model_on_a_second_filesystem_is_reused_and_not_downloaded(lab, hub):
    source = mock_hub.make_model(hub.root / "lab/other")
    follower = lab["spark-02"]
    follower.run("mkdir ~owner/models && mount -t tmpfs other ~owner/models")
    shutil.copytree(source, follower.path("/home/owner/models/other"))
    assert "filesystem" in lab.play(**options("lab/other")).stdout
    assert hub.requests("/storage/lab/other") == []
    assert sums(lab.leader, f"{STORE}/lab--other-*") == sums(lab.leader, f"{HUB}/lab/other")


def test_pruning_removes_and_frees_what_its_preview_says_and_refuses_a_model_in_use(lab):
    def used():
        return {node.name: int(node.output(f"du -csB1 {STORE} ~owner | tail -n1 | cut -f1")) for node in lab.nodes}

    def stored():
        return {node.name: set(node.output(f"ls -A {STORE}").split()) for node in lab.nodes}

    before, folders = used(), stored()
    listed = lab.play(tags="models", variables={"spark_model": "lab/other"})
    report = listed.results("Show the stored models")["spark-01"]["models"]
    assert (listed.changed, len(report["models"])) == ([], 4)
    assert "is shared with files that stay" not in listed.stdout

    refused = lab.play(**options("lab/other", model_sync_prune="lab/half,lab/other"), ok=False)
    assert "is needed by the inventory" in refused.stdout
    checked = lab.play(**options("lab/other", model_sync_prune=True), args=["--check"])
    preview = [line.strip() for line in listed.stdout.splitlines() if ": removes " in line]
    assert [line.strip() for line in checked.stdout.splitlines() if ": removes " in line] == preview
    assert stored() == folders

    pruned = lab.play(**options("lab/other", model_sync_prune=True))
    assert sorted(pruned.changed) == [(node.name, "Prune the stored models") for node in lab.nodes]
    assert all(line.replace("removes", "removed").replace("frees", "freed") in pruned.stdout for line in preview)
    for host, after in used().items():
        assert folders[host] - stored()[host] == set(report["prune"][host]["folders"])
        assert before[host] - after == pytest.approx(report["prune"][host]["frees_bytes"], abs=100_000)
    assert len(lab.leader.output("ls ~owner/models/it*/model-*").splitlines()) == 2


def test_a_full_disk_on_a_follower_stops_the_run_before_any_download(lab, hub):
    mock_hub.make_model(hub.root / "lab/large")
    lab["spark-02"].run(f"mount -t tmpfs -o size=2m,uid=spark-vllm small {STORE}")
    result = lab.play(**options("lab/large"), ok=False)
    assert "[model-disk-full] spark-02" in result.stdout
    assert (result.changed, hub.requests("/storage/lab/large")) == ([], [])
