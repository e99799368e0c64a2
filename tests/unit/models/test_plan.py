import json
import shutil
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Source
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import transfers
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config import values
from lab.mock_hub import CONFIG, make_model


def megabytes(part, host):
    need = part.work[host].need
    return tuple(round(size / 1e6) for size in (need.reuse, need.download, need.copy, need.disk))


def test_a_new_model_is_downloaded_once_and_copied(planned):
    part, findings = planned()
    assert findings == []
    assert part.names == ["acme/Tiny-1.5", "Tiny-1.5"]
    assert part.path.startswith("/var/lib/spark-vllm/models/acme--Tiny-1_5-")
    assert megabytes(part, "spark-01") == (0, 3, 0, 3)
    assert megabytes(part, "spark-02") == (0, 0, 3, 3)
    assert part.summary == "0.0 GB to reuse, 0.0 GB to download, 0.0 GB to copy"


def test_a_follower_gets_only_what_it_serves_and_the_extra_models(planned, hub):
    make_model(hub.root / "acme/Next")
    part, _ = planned(hosts=["spark-01"], model_sync_extra_models=["acme/Next"])
    assert part.hosts == {"acme/Tiny-1.5@main": ["spark-01"], "acme/Next@main": ["spark-01", "spark-02"]}
    assert megabytes(part, "spark-02") == (0, 0, 3, 3)


def test_what_only_a_follower_has_is_not_downloaded(planned, follower, tiny):
    follower.own(tiny)
    part, _ = planned()
    assert megabytes(part, "spark-01") == (0, 0, 3, 3)
    assert megabytes(part, "spark-02") == (3, 0, 0, 3)


def test_a_folder_is_reused_on_the_leader(planned, leader, tiny):
    part, _ = planned(spark_model=str(leader.own(tiny, "elsewhere/Tiny")))
    assert megabytes(part, "spark-01") == (3, 0, 0, 3)
    assert part.names == ["Tiny"]


def test_a_finished_cluster_has_no_work_but_for_a_deep_check(planned, leader, follower, tiny):
    follower.own(tiny)
    follower.reuse(leader.sync())
    part, _ = planned()
    assert part.work == {}
    assert follower.look()["found"] == [], "the owner's folders are not searched again"
    assert list(planned(model_sync_verify=True)[0].work) == ["spark-01", "spark-02"]


def test_a_draft_extra_models_and_the_vocabulary_come_along(planned, hub, tiny):
    (tiny / "config.json").write_text(json.dumps({**CONFIG, "model_type": "gpt_oss"}))
    make_model(hub.root / "acme/Draft", shards=1, size=1_000_000)
    make_model(hub.root / "acme/Next")
    part, _ = planned(model_sync_draft_model="acme/Draft", model_sync_extra_models=["acme/Next", "acme/Draft"])
    assert "/acme--Draft-" in part.draft_path
    assert round(part.draft_bytes / 1e6) == 1
    assert "/harmony-" in part.env["TIKTOKEN_ENCODINGS_BASE"]
    assert megabytes(part, "spark-01")[1] == round(3 + 1 + 3 + 3.6)


def test_every_bad_model_is_reported_at_once(planned):
    part, findings = planned(spark_model="acme/No", model_sync_extra_models=["/no/where"])
    assert part is None
    assert [(finding.id, finding.host) for finding in findings] == [("model-not-found", "spark-01")] * 2


def test_a_full_follower_is_found_first_and_pruning_is_offered(planned, follower, leader, hub):
    make_model(hub.root / "acme/Old", size=7_000_000)
    old = leader.resolve("acme/Old")
    follower.download(old)
    (finding,) = planned(free=1_000_000)[1]
    assert (finding.id, finding.host, finding.blocks) == ("model-disk-full", "spark-02", ("model_sync",))
    assert "model_sync_prune=true frees 14.0 MB" in finding.fix
    part, findings = planned(free=1_000_000, model_sync_prune=True)
    assert (findings, list(part.removals["spark-02"].labels)) == ([], [old.folder])


def test_pruning_spares_what_a_set_up_names_and_what_is_not_ours(planned, leader, hub):
    kept, gone = (leader.sync(f"acme/{make_model(hub.root / 'acme' / name).name}") for name in ("Kept", "Gone"))
    mine = make_model(leader.layout.models / "Mine")
    prune = planned(in_use=[str(leader.folder(kept))], model_sync_prune=True)[0].removals["spark-01"]
    store.remove(leader.layout, prune.labels)
    assert [path.exists() for path in (leader.folder(kept), mine, leader.folder(gone))] == [True, True, False]


def test_files_that_are_pruned_are_not_counted_on_for_reuse(planned, leader, hub, tiny):
    shutil.copytree(tiny, hub.root / "acme/Twin")
    leader.sync("acme/Twin")
    assert megabytes(planned()[0], "spark-01") == (3, 0, 0, 0)
    pruning = planned(model_sync_prune=True, spark_data_dir=leader.layout.data_dir)[0]
    assert megabytes(pruning, "spark-01") == (0, 3, 0, 3)


def test_serving_alone_needs_the_files_on_every_node(planned, leader):
    leader.sync()
    (finding,) = planned(selected=["vllm_serve"])[1]
    assert (finding.id, finding.host, finding.blocks) == ("model-files-bad", "spark-02", ("vllm_serve",))


def test_the_leader_gathers_each_file_from_one_follower():
    lacking = {"a": {"m": ["1", "2"]}, "b": {"m": ["1", "2"]}, "c": {"m": ["2"]}, "d": {}, "e": {}}
    assert [item.source for item in transfers.gather(Path("/s"), "a", lacking, {"m": "abcde"})] == ["c", "d"]
    assert [item.source for item in transfers.gather(Path("/s"), "a", lacking, {"m": "abc"})] == ["c"]
    assert transfers.spread(Path("/s"), "a", lacking) == [transfers.Transfer("/s/m", ["b", "c"], "a")]


@pytest.mark.parametrize(
    ("text", "name", "revision"),
    [
        ("Qwen/Qwen2.5-7B ", "Qwen/Qwen2.5-7B", "main"),
        ("gpt2@v1", "gpt2", "v1"),
        ("https://huggingface.co/Qwen/Qwen3?library=vllm#x", "Qwen/Qwen3", "main"),
        ("https://huggingface.co/Qwen/Qwen3.git", "Qwen/Qwen3", "main"),
        ("hf.co/Qwen/Qwen3/tree/dev", "Qwen/Qwen3", "dev"),
        ("https://huggingface.co/Qwen/Qwen3/blob/refs%2Fpr%2F2/config.json", "Qwen/Qwen3", "refs/pr/2"),
        ("https://huggingface.co/gpt2/tree/refs/pr/2", "gpt2", "refs/pr/2"),
        ("~/models/a@b c/", "~/models/a@b c", ""),
    ],
)
def test_ways_to_name_a_model(text, name, revision):
    assert values.source("spark_model", text) == Source(name, revision)


@pytest.mark.parametrize(
    ("text", "revision"),
    [
        ("./models/x", ""),
        ("a/b/c", ""),
        ("a b", ""),
        ("https://example.com/a/b", ""),
        ("https://huggingface.co/datasets/a/b", ""),
        ("/models/x", "v1"),
        ("a/b@v1", "v2"),
    ],
)
def test_what_names_no_model_is_refused(text, revision):
    with pytest.raises(SparkError, match="spark_model"):
        values.at_revision(values.source("spark_model", text), revision, values.VariableNames())
