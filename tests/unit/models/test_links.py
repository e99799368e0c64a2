"""A stored model shares no bytes with a file that its owner may overwrite."""

import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import readiness
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import reuse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest, web
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import PART, staging_of
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.offer import Offer, listening
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.receive import CopyOrder, receive
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import transfers
from lab.mock_hub import make_model, tree

SHARD, SECOND = "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"
MINE = "~/models/Tiny"


def retrain(path):
    """Write other weights of the same size over a file, as `cp` does."""
    time = path.stat().st_mtime_ns + 10**9
    path.write_bytes(path.read_bytes()[:-4] + b"new!")
    os.utime(path, ns=(time, time))


def link(machine, model, owned):
    """Leave the model as earlier releases stored it, with a hard link to each of the owner's files."""
    folder = machine.folder(model)
    entries = manifest.read(folder).values()
    for entry in entries:
        (folder / entry.name).unlink()
        os.link(owned / entry.name, folder / entry.name)
    manifest.write(folder, [entry.stamped(folder / entry.name) for entry in entries])
    return model


def state(folder):
    return {path: (path.stat()[:2], path.stat().st_mtime_ns, path.read_bytes()) for path in folder.glob("*.*")}


def stamp(machine, model):
    return readiness.model_stamp(SimpleNamespace(model_folders=[str(machine.folder(model))]))


def most_links(folder):
    return max(path.stat().st_nlink for path in folder.glob("*.*"))


def disk(planned, **settings):
    return round(planned(**settings)[0].work["spark-01"].need.disk / 1e6, 1)


@pytest.fixture
def free(monkeypatch):
    """Set how much a disk of 20 MB seems to have free."""

    def set_to(size):
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=20_000_000, free=size))

    return set_to


@pytest.fixture
def run(planned, leader, follower):
    """Take the role's steps on both nodes, with the copies over loopback. Returns whether anything changed."""
    nodes = {"spark-01": leader, "spark-02": follower}

    def copy(transfer, host):
        source, target = (str(nodes[one].layout.models / Path(transfer.path).name) for one in (transfer.source, host))
        offer = Offer([source], ["127.0.0.1"], "secret")
        for table in (offer.files, offer.whole):  # two nodes would have the folder at one path
            table[target] = table.pop(source)
        with listening(offer, ["127.0.0.1"]) as ports:
            order = CopyOrder(target, transfer.source, [f"http://127.0.0.1:{ports['127.0.0.1']}"], transfer.partly)
            return receive(order, web.Client({}, "secret", timeout=20, patience=20), print)

    def take_steps(**settings):
        part, _ = planned(**settings)
        if not part.work:
            return False
        (model,) = part.models
        filled = {host: reuse.FillResult() for host in nodes}
        for host in ["spark-01", *part.work.keys() - {"spark-01"}]:
            filled[host] = codec.decode(reuse.FillResult, nodes[host].reuse(model))
        routes = transfers.routes(Path("/store"), "spark-01", part, filled)
        moved = [copy(one, host) for one in routes.gather for host in one.hosts]
        moved += [leader.download(model)] if routes.download else []
        moved += [copy(one, host) for one in routes.spread for host in one.hosts]
        return any(moved) or any(own.changed for own in filled.values())

    return take_steps


@pytest.mark.parametrize("kind", ["named", "in ~/models", "in a search folder", "--local-dir", "on a follower"])
def test_overwriting_an_owners_file_leaves_the_stored_model_alone(leader, follower, hub, tiny, kind):
    node = follower if kind == "on a follower" else leader
    owned = node.own(tiny, "elsewhere/Tiny" if kind == "in a search folder" else "models/Tiny")
    if kind == "--local-dir":
        (notes := owned / ".cache/huggingface/download").mkdir(parents=True)
        for item in (item for item in tree(tiny) if "/" not in item["path"]):
            (notes / f"{item['path']}.metadata").write_text(f"abc\n{item.get('lfs', item)['oid']}\n1.0\n")
    model = leader.resolve(MINE if kind == "named" else "acme/Tiny-1.5")
    assert node.reuse(model, search_dirs=["~/elsewhere"])["lacking"] == {}
    retrain(owned / SHARD)
    (owned / "config.json").write_text("{}")
    assert node.matches(model, tiny)


def test_a_blob_that_has_another_name_too_is_copied(leader, tiny):
    blob = (leader.cache(tiny) / "snapshots/abc" / SHARD).resolve()
    os.link(blob, leader.home / "mine.safetensors")
    folder = leader.folder(leader.sync())
    assert [(folder / name).stat().st_nlink for name in (SHARD, SECOND)] == [1, 2]


def test_a_blob_that_is_no_longer_named_by_its_hash_is_copied(leader, tiny):
    snapshot = leader.cache(tiny) / "snapshots/abc"
    retrain(snapshot / SHARD)
    model = leader.sync(str(snapshot))
    assert leader.matches(model, snapshot)
    assert [(leader.folder(model) / name).stat().st_nlink for name in (SHARD, SECOND)] == [1, 2]


@pytest.mark.parametrize("cache", [".cache/huggingface/hub", "models/hub", "named/only/as/the/model"])
def test_links_to_blobs_stay(leader, tiny, cache):
    repo = leader.cache(tiny, cache)
    name = str(repo) if cache.startswith("named") else "acme/Tiny-1.5"
    model = leader.sync(name)
    assert not leader.reuse(model)["changed"]
    assert (leader.folder(model) / SHARD).samefile(repo / "snapshots/abc" / SHARD)


def test_a_new_version_takes_space_only_for_the_files_that_changed(planned, leader, tiny):
    owned = leader.own(tiny)
    assert disk(planned, spark_model=MINE) == 3.0
    first = leader.sync(MINE)
    retrain(owned / SHARD)
    assert disk(planned, spark_model=MINE) == 1.5
    second = leader.sync(MINE)
    assert (leader.matches(first, tiny), leader.matches(second, owned), most_links(owned)) == (True, True, 1)
    assert (leader.folder(first) / SECOND).samefile(leader.folder(second) / SECOND)


def test_the_same_size_and_time_do_not_pass_for_the_same_weights(leader, tiny, flip):
    owned = leader.own(tiny)
    leader.sync(MINE)
    flip(owned / SECOND)
    retrain(owned / SHARD)
    assert leader.matches(leader.sync(MINE), owned)


def test_a_folder_that_changes_after_the_plan_is_not_stored_as_that_version(leader, tiny):
    owned = leader.own(tiny)
    model = leader.resolve(MINE)
    retrain(owned / SHARD)
    with pytest.raises(SparkError, match="changed while it was read"):
        leader.reuse(model)


def test_a_disk_without_room_for_the_copy_stops_the_plan_and_the_copy(planned, leader, follower, tiny, free):
    follower.own(tiny)
    (finding,) = planned(free=2_000_000)[1]
    assert (finding.id, finding.host) == ("model-disk-full", "spark-02")
    assert "copies of 3.0 MB of local files" in finding.evidence
    assert planned()[0].summary.endswith("Copies of local files take 3.0 MB of disk")
    free(1_000_000)
    with pytest.raises(SparkError, match="disk is too full"):
        follower.reuse(leader.resolve())


def test_half_a_download_outlasts_a_local_file_that_is_another(leader, tiny):
    retrain(leader.own(tiny) / SHARD)
    model = leader.resolve()
    staging_of(leader.folder(model)).mkdir()
    (part := staging_of(leader.folder(model)) / (SHARD + PART)).write_bytes((tiny / SHARD).read_bytes()[:1000])
    assert leader.reuse(model)["lacking"] == {model.folder: [SHARD]}
    assert part.stat().st_size == 1000


def test_a_repair_from_the_owners_folder_restarts_the_server(leader, tiny, flip):
    leader.own(tiny)
    model = leader.sync(MINE)
    before = stamp(leader, model)
    flip(leader.folder(model) / SHARD)
    leader.reuse(model, verify=True)
    assert leader.matches(model, tiny)
    assert stamp(leader, model) not in ("", before)


def test_every_linked_model_on_every_node_gets_its_own_bytes_once(run, planned, leader, follower, hub, tiny):
    old, owned = make_model(hub.root / "acme/Old"), {}
    for node in (leader, follower):
        for original in (old, tiny):
            node.reuse(model := leader.sync(f"acme/{original.name}"))
            node.download(model)
            owned[node, original] = link(node, model, folder := node.own(original, f"own/{original.name}")), folder
    for (node, _), (model, folder) in owned.items():  # the earlier rounds have undone some
        link(node, model, folder)

    def seen():
        return [(stamp(node, model), state(folder)) for (node, _), (model, folder) in owned.items()]

    before, (part, findings) = seen(), planned()
    assert list(part.work) == ["spark-01", "spark-02"]
    assert [(one.id, one.severity) for one in findings] == [("model-files-shared", "info")] * 2
    assert "Copies of local files take 12.0 MB" in part.summary
    assert run()
    assert seen() == before
    for (node, original), (model, folder) in owned.items():
        assert (node.matches(model, original), most_links(folder)) == (True, 1)
    assert (planned()[0].work, planned()[1]) == ({}, [])


def test_two_models_that_share_a_file_go_on_sharing_its_copy(leader, hub, tiny):
    shutil.copytree(tiny, hub.root / "acme/Twin")
    owned = leader.own(tiny, "own")
    models = [leader.sync(name) for name in ("acme/Tiny-1.5", "acme/Twin")]
    first, second = (leader.folder(link(leader, model, owned)) for model in models)
    leader.reuse(models[0])
    assert ((first / SHARD).samefile(second / SHARD), most_links(owned)) == (True, 1)


def test_a_linked_file_that_was_only_touched_is_kept_and_restarts_nothing(leader, tiny):
    model = link(leader, leader.sync(), owned := leader.own(tiny, "own"))
    before = stamp(leader, model)
    os.utime(owned / SHARD, (5, 5))
    leader.reuse(model)
    assert (stamp(leader, model), most_links(owned), (owned / SHARD).stat().st_mtime) == (before, 1, 5)


def test_links_in_an_unfinished_folder_are_undone_too(leader, tiny):
    owned, model = leader.own(tiny, "own"), leader.resolve()
    staging_of(leader.folder(model)).mkdir()
    os.link(owned / SHARD, staging_of(leader.folder(model)) / SHARD)
    assert (leader.matches(leader.sync(), tiny), most_links(owned)) == (True, 1)


@pytest.mark.parametrize("renames", [0, 1, 3])
def test_an_interrupted_run_leaves_the_model_whole(leader, tiny, monkeypatch, renames):
    model = link(leader, leader.sync(), owned := leader.own(tiny, "own"))
    if not (child := os.fork()):
        left, rename = iter(range(renames)), Path.replace
        monkeypatch.setattr(Path, "replace", lambda *paths: os._exit(9) if next(left, -1) < 0 else rename(*paths))
        try:
            leader.reuse(model)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    assert leader.matches(model, tiny)
    leader.reuse(model)
    assert (leader.matches(model, tiny), most_links(owned)) == (True, 1)
    assert os.listdir(leader.layout.models) == [model.folder]


def test_a_short_disk_keeps_what_does_not_fit_linked_and_says_so(planned, leader, tiny, free):
    model = link(leader, leader.sync(), owned := leader.own(tiny, "own"))
    free(3_000_000)
    findings = planned(hosts=["spark-01"])[1]
    assert [(one.id, one.severity, one.fix[:12]) for one in findings] == [
        ("model-files-shared", "warning", "Free 1.0 MB ")
    ]
    assert leader.reuse(model, keep_free=1_000_000)["notes"][-1].startswith("3.0 MB of stored files are still linked")
    assert leader.reuse(model)["notes"][-1].startswith("1.5 MB of stored files are still linked")
    assert leader.matches(model, tiny)
    free(9_000_000)
    leader.reuse(model)
    assert most_links(owned) == 1


def test_a_file_that_stays_linked_is_not_linked_into_another_model(leader, hub, tiny):
    link(leader, leader.sync(), leader.own(tiny, "own"))
    shutil.copytree(tiny, hub.root / "acme/Twin")
    twin = leader.resolve("acme/Twin")
    leader.reuse(twin, keep_free=1 << 60)
    assert (leader.matches(twin, tiny), most_links(leader.folder(twin))) == (True, 1)


@pytest.mark.parametrize("keeps_its_time", [False, True])
def test_a_version_that_was_overwritten_comes_back_from_the_follower(
    run, planned, leader, follower, tiny, flip, keeps_its_time
):
    owned = leader.own(tiny)
    run(spark_model=MINE)
    first = link(leader, leader.resolve(MINE), owned)
    (flip if keeps_its_time else retrain)(owned / SHARD)
    (owned / "config.json").write_text((tiny / "config.json").read_text() + " ")
    before = state(owned)
    assert run(spark_model=MINE)
    second = leader.resolve(MINE)
    assert all(node.matches(first, tiny) and node.matches(second, owned) for node in (leader, follower))
    assert (state(owned), most_links(owned)) == (before, 1)
    assert (planned(spark_model=MINE)[0].work, planned(spark_model=MINE)[1]) == ({}, [])


def test_without_a_sound_copy_it_stays_damaged_until_the_owner_supplies_one(planned, leader, tiny, flip):
    owned = leader.own(tiny, "own")
    first = link(leader, leader.sync(str(owned)), owned)
    flip(owned / SHARD)
    model = leader.sync()
    assert leader.matches(first, tiny) is False
    part, (finding,) = planned(hosts=["spark-01"])
    assert (part.work, finding.id, finding.severity) == ({}, "model-files-bad", "warning")
    assert f"{first.folder}/{SHARD} is missing" in finding.evidence
    leader.reuse(model, verify=True)
    assert leader.matches(first, tiny)


@pytest.fixture
def xfs(leader, tmp_path):
    """Put the leader's home and store on one filesystem with reflinks."""
    image, root = tmp_path / "xfs.img", leader.home.parent
    script = f"truncate -s 320M {image} && mkfs.xfs -q {image} && mount -o loop {image} {root}"
    if subprocess.run(["sh", "-c", script], capture_output=True, check=False).returncode:
        pytest.skip("XFS cannot be mounted here.")
    try:
        leader.layout.models.mkdir(parents=True)
        yield root
    finally:
        subprocess.run(["umount", root], check=True)


def test_a_reflink_takes_no_space_and_outlasts_an_overwrite(planned, leader, hub, xfs):
    original = make_model(hub.root / "acme/Large", size=10_000_000)
    owned = leader.own(original)
    assert disk(planned, spark_model=MINE) == 0
    os.sync()
    before = shutil.disk_usage(xfs).free
    model = leader.sync(MINE)
    assert before - shutil.disk_usage(xfs).free < 2_000_000
    retrain(owned / SHARD)
    assert leader.matches(model, original)
