import os
import shutil
import subprocess

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import staging_of
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils import _planner
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import model_store
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.values import Prune
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import stored_models
from lab.facts import setup as stored_setup
from lab.mock_hub import make_model

HOSTS = ("spark-01", "spark-02")


@pytest.fixture
def add(hub, leader, follower):
    def on_both(name, **options):
        make_model(hub.root / name, **options)
        model = leader.sync(name, model_sync_update=True)
        follower.reuse(model)
        follower.download(model)
        return model

    return on_both


@pytest.fixture
def report(make_cluster, leader, follower):
    """`slots` has the model of each of the default deployment's slots."""

    def make(slots=None, down=(), **settings):
        settings = {"spark_model": "acme/Tiny-1.5", **settings}
        facts = {"spark-01": {"models": leader.look(**settings)}, "spark-02": {"models": follower.look(**settings)}}
        folders = {slot: f"/store/{model.folder}" for slot, model in (slots or {}).items()}
        setups = {slot: stored_setup(slot, HOSTS, model_folders=[path]) for slot, path in folders.items()}
        deployment = {"slots": {slot: slot for slot in folders}, "setups": setups}
        for own in facts.values():
            own["serve"] = {"deployments": {"default": deployment}, "model_folders": list(folders.values())}
        cluster = make_cluster(facts, ["models"], **settings)
        for host in down:
            del cluster.facts[host]
        return model_store.report(cluster)

    return make


def removed(found, host="spark-01"):
    return list(found.removals[host].labels) if found.removals else []


def uses(found):
    return {item.id: item.uses for item in found.stored}


def taken(*folders):
    """By du, which counts a file with several links once."""
    return int(subprocess.check_output(["du", "-csB1", *folders], text=True).split()[-2])


def test_each_model_is_listed_with_its_nodes_size_and_use(report, add, leader, hub):
    serving, before, draft, old = (add(f"acme/{name}") for name in ("Serving", "Before", "Draft", "Old-0.5"))
    half = staging_of(leader.layout.models / "acme--Half-0123456789ab")
    half.mkdir()
    (half / "model.safetensors.spark-part").write_bytes(os.urandom(2_000_000))
    os.truncate(half / "model.safetensors.spark-part", 900_000_000)
    found, findings = report(
        {"active": serving, "good": serving, "previous": before},
        spark_model="acme/Serving",
        model_sync_draft_model=draft.id,
    )
    assert findings == []
    assert uses(found) == {
        "acme/Before": ["the rollback of default"],
        "acme/Draft": ["the inventory, as a draft"],
        "acme/Half": [],
        "acme/Old-0.5": [],
        "acme/Serving": ["deployment default", "the inventory"],
    }
    rows = [" ".join(line.split()) for line in stored_models.lines(found)]
    assert "acme/Half 0123456789ab partial, 2.0 MB - nothing" in rows
    assert f"spark-02: removes acme/Old-0.5@{old.commit[:12]}, which frees 3.0 MB." in rows
    assert found.public()["prune"]["spark-01"]["folders"] == ["acme--Half-0123456789ab", old.folder]


def test_what_is_freed_is_true_with_links_to_a_caches_blobs_and_between_models(report, add, leader, hub):
    first = add("acme/First")
    shutil.copytree(hub.root / "acme/First", hub.root / "acme/Second")
    second = leader.sync("acme/Second")
    leader.cache(make_model(hub.root / "acme/Mine"))
    mine = leader.sync("acme/Mine")
    assert {next(leader.folder(one).glob("model-*")).stat().st_nlink for one in (first, second, mine)} == {2}

    def megabytes(names):
        removal = report(model_sync_prune=names)[0].removals["spark-01"]
        return round(removal.frees / 1e6), round(removal.stays / 1e6)

    assert [megabytes(names) for names in ("acme/First", "acme/Mine", "First,Second", True)] == [
        *((0, 3), (0, 3)),
        *((3, 0), (3, 3)),
    ]
    removal, before = report()[0].removals["spark-01"], taken(leader.layout.models, leader.home)
    assert store.remove(leader.layout, removal.labels) == removal.frees
    assert before - taken(leader.layout.models, leader.home) == pytest.approx(removal.frees, abs=20_000)
    assert list(leader.layout.models.iterdir()) == []


def test_a_link_in_a_folder_counts_for_nothing_and_its_target_stays(add, leader, tmp_path):
    model = add("acme/Old")
    (outside := make_model(tmp_path / "outside", size=9_000_000)).touch()
    (leader.folder(model) / "more").symlink_to(outside)
    assert round(store.remove(leader.layout, [model.folder]) / 1e6) == 3
    assert (outside / "config.json").exists()


def test_the_extents_of_a_file_are_read_and_shared_ones_are_not_freed(tmp_path, monkeypatch):
    with (path := tmp_path / "weights").open("wb") as file:
        for number in range(300):  # more extents than one call returns
            file.seek(number << 20)
            file.write(bytes(4096))
        file.flush()
        os.fsync(file.fileno())
    if not (extents := store.extents(path)):
        pytest.skip("The filesystem of the temporary folder has no FIEMAP.")
    assert (sum(length for length, _ in extents), store.reflinked(extents)) == (300 * 4096, 0)
    alone = store.measure_folders({"m": [tmp_path]}).freed(["m"])
    monkeypatch.setattr(store, "extents", lambda _: [(4096, 0x2000), *extents[1:]])
    assert store.measure_folders({"m": [tmp_path]}).freed(["m"]) == alone - 4096


@pytest.mark.parametrize(
    "name", ["acme/Old-0.5", "ACME/old-0.5/", "Old-0.5", "https://huggingface.co/acme/Old-0.5", "acme/Old-0.5@main"]
)
def test_one_model_goes_by_its_name(report, add, name):
    old, _ = add("acme/Old-0.5"), add("acme/Other")
    found, findings = report(model_sync_prune=name)
    assert (findings, removed(found), removed(found, "spark-02")) == ([], [old.folder], [old.folder])


def test_an_owners_folder_goes_by_its_path(report, leader, hub):
    folder = str(leader.own(make_model(hub.root / "Mine"), "a@b/My model"))
    model = leader.sync(folder)
    assert removed(report(model_sync_prune=[folder])[0]) == [model.folder]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("acme/Odl", "which no node has. Did you mean acme/Old?"),
        ("ture", "It takes true, false, or names"),
        ("acme/Old@v2", "Did you mean acme/Old@"),
        ("Twin", "Did you mean acme/Twin or other/Twin?"),
        ("acme/Serving", "is needed by deployment default."),
        ("acme/Before", "is needed by the rollback of default. It can go after"),
        ("acme/Twin", "is needed by the inventory. Take it out"),
    ],
)
def test_one_refused_name_keeps_everything(report, add, name, said):
    stored = {one: add(one) for one in ("acme/Old", "acme/Serving", "acme/Before", "acme/Twin", "other/Twin")}
    slots = {"active": stored["acme/Serving"], "previous": stored["acme/Before"]}
    found, (finding,) = report(slots, spark_model="acme/Twin", model_sync_prune=["acme/Old", name])
    assert (found.removals, _planner.blocking([finding], ["model_sync"])) == ({}, [finding])
    assert said in str(finding)


def test_an_old_revision_goes_alone_and_its_name_stops_no_later_run(report, add, leader, follower, hub):
    old = add("acme/Two")
    shutil.rmtree(hub.root / "acme/Two")
    assert add("acme/Two", size=1_000_000).folder != old.folder
    (refusal,) = report(spark_model="acme/Two", model_sync_prune="acme/Two")[1]
    assert refusal.fix.endswith(f"name acme/Two@{old.commit[:12]}.")
    for name in (f"acme/Two@{old.commit}", f"acme/Two@{old.commit[:7]}", old.folder):
        assert removed(report(spark_model="acme/Two", model_sync_prune=name)[0]) == [old.folder]
    gone = add("acme/Gone")
    for node in (leader, follower):
        store.remove(node.layout, [old.folder, gone.folder])
    names = [f"acme/Two@{old.commit[:12]}", old.folder, "acme/Gone"]
    other = add("acme/Other")
    found, findings = report(spark_model="acme/Two", model_sync_prune=names)
    assert (found.setting, removed(found)) == ("true", [other.folder])
    assert [finding.severity for finding in findings] == ["warning", "warning", "info"]


def test_a_follower_keeps_no_model_whose_hosts_leave_it_out(report, add):
    model = add("acme/Small")
    found = report(spark_models={"small": {"model": "acme/Small", "hosts": ["spark-01"]}})[0]
    assert {host: list(one.labels) for host, one in found.removals.items()} == {"spark-02": [model.folder]}
    assert report(spark_models=["acme/Small"])[0].removals == {}


@pytest.mark.parametrize("down", HOSTS)
def test_with_a_node_down_the_others_are_listed_and_no_pruning_is_promised(report, add, down):
    add("acme/Used"), add("acme/Old")
    found = report(spark_model="acme/Used", down=[down])[0]
    assert uses(found) == {"acme/Old": [], "acme/Used": ["the inventory"]}
    assert (list(found.public()["missing"]), found.public()["prune"]) == ([down], None)


def test_with_the_hub_down_only_a_model_that_was_never_fetched_leaves_a_doubt(report, add, leader, hub):
    old = add("acme/Old")
    add("acme/Used")
    shutil.rmtree(hub.root / "acme")
    assert removed(report(spark_model="acme/Used")[0]) == [old.folder]
    found = report(spark_model="acme/Old@v2")[0]
    assert (uses(found)["acme/Old"], found.removals) == (["perhaps the inventory"], {})
    assert "cannot be told now" in list(stored_models.lines(found))[-1]


@pytest.mark.parametrize(("value", "unused"), [(True, True), ("yes", True), ("False", False), ("", False), ([], False)])
def test_the_released_values_keep_their_meaning(value, unused):
    assert parse({"model_sync_prune": value}).cluster.model_sync_prune == Prune(unused)


def test_what_is_no_name_is_refused(report):
    with pytest.raises(SparkError, match=r"model_sync_prune is '\.\./x'"):
        report(model_sync_prune="../x")
