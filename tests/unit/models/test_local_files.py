import json
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import contents
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.assembly import PART, staging_of
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry
from lab.mock_hub import make_model

SHARD = "model-00001-of-00002.safetensors"
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1500000\n"


def state(folder):
    return {
        path: (stat.st_mode, stat.st_uid, stat.st_mtime_ns, stat.st_ino, path.is_file() and path.read_bytes())
        for path in folder.rglob("*")
        if (stat := path.lstat())
    }


@pytest.mark.parametrize("place", ["models", "cache"])
def test_a_hub_model_is_taken_from_the_owners_copy_and_only_a_blob_is_linked(leader, hub, tiny, place):
    owned = leader.own(tiny) if place == "models" else leader.cache(tiny) / "snapshots/abc"
    before = state(leader.home)
    model = leader.sync()
    assert leader.matches(model, tiny)
    assert (leader.folder(model) / SHARD).samefile(owned / SHARD) == (place == "cache")
    assert not (leader.folder(model) / SHARD).is_symlink()
    assert hub.requests("/storage/") == []
    assert state(leader.home) == before


def test_a_file_of_the_same_name_and_size_is_not_enough(leader, hub, tiny, flip):
    flip(leader.own(tiny) / SHARD)
    assert leader.matches(leader.sync(), tiny)
    assert [Path(request["path"]).name for request in hub.requests("/storage/")] == [SHARD]


def test_a_private_blob_is_copied_and_that_is_said(leader, tiny):
    owned = leader.cache(tiny) / "snapshots/abc"
    (owned / SHARD).chmod(0o600)
    before = state(leader.home)
    model = leader.resolve()
    assert "1.5 MB of local files copied, being not readable by the service" in str(leader.reuse(model)["notes"])
    assert leader.matches(model, tiny)
    assert not (leader.folder(model) / SHARD).samefile(owned / SHARD)
    assert state(leader.home) == before


def test_a_second_filesystem_is_copied_from_and_that_is_said(leader, tiny):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        model = leader.resolve(str(shutil.copytree(tiny, Path(other, "Tiny"))))
        assert "copied, being on another filesystem" in str(leader.reuse(model)["notes"])
    assert leader.matches(model, tiny)


def test_a_deep_check_mends_a_flipped_byte_without_touching_the_owners_file(leader, tiny, flip):
    owned = leader.cache(tiny) / "snapshots/abc"
    model = leader.sync()
    flip(owned / SHARD)
    before = state(leader.home)
    assert not leader.reuse(model)["changed"], "a plain rerun reads no weights"
    assert leader.reuse(model, verify=True)["lacking"] == {model.folder: [SHARD]}
    assert not manifest.is_whole(leader.folder(model))
    leader.download(model)
    assert leader.matches(model, tiny)
    assert state(leader.home) == before
    assert not leader.reuse(model, verify=True)["changed"]


def test_a_link_left_by_a_killed_run_is_never_written_to(leader, tiny):
    owned = leader.home / "cut"
    owned.write_bytes((tiny / SHARD).read_bytes()[:1000])
    model = leader.resolve()
    staging_of(leader.folder(model)).mkdir()
    os.link(owned, staging_of(leader.folder(model)) / (SHARD + PART))
    leader.download(model)
    assert owned.stat().st_size == 1000


def test_a_new_timestamp_costs_a_hash_and_no_download(leader, hub):
    model = leader.sync()
    os.utime(leader.folder(model) / SHARD, (1, 1))
    assert not manifest.is_whole(leader.folder(model))
    assert leader.reuse(model)["lacking"] == {}
    assert len(hub.requests("/storage/")) == 2


def test_a_folder_may_have_any_name(leader, tiny):
    name = """Bob's "best" 100% $model"""
    leader.own(tiny, f"models/{name}")
    model = leader.sync(f"~/models/{name}/")
    assert model.id == name
    assert model.folder.startswith("Bob_s_best_100_model-")
    assert leader.matches(model, tiny)


@pytest.mark.parametrize("below", ["", "snapshots/abc"])
def test_a_cache_folder_keeps_its_hub_name(leader, tiny, below):
    model = leader.sync(str(leader.cache(tiny) / below))
    assert model.id == "acme/Tiny-1.5"
    assert leader.matches(model, tiny)


def test_a_changed_folder_becomes_a_new_version_beside_the_old(leader, tiny):
    owned = leader.own(tiny)
    first = leader.sync("~/models/Tiny")
    assert leader.resolve("~/models/Tiny").folder == first.folder
    (owned / "chat_template.jinja").write_text("new")
    second = leader.sync("~/models/Tiny")
    assert leader.matches(second, owned)
    assert leader.matches(first, tiny)


def test_a_rotten_folder_cannot_vouch_for_itself(leader, tiny, flip):
    owned = leader.own(tiny)
    model = leader.sync("~/models/Tiny")
    flip(owned / SHARD)
    flip(leader.folder(model) / SHARD)
    leader.reuse(model, verify=True)
    with pytest.raises(SparkError, match="differs from the hash that it once had"):
        leader.download(model)


def test_the_tilde_is_never_roots_home(leader):
    leader.login = replace(leader.login, uid=0)
    assert "logs in as root" in leader.problem("~/models/Tiny")["evidence"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda folder: (folder / SHARD).write_text(POINTER), "Git LFS pointer"),
        (lambda folder: (folder / "model.safetensors.index.json").write_text(POINTER), "Git LFS pointer"),
        (lambda folder: (folder / SHARD).unlink(), f"lacks 1 of its 2 weight files, first {SHARD}"),
        (lambda folder: [(folder / name).unlink() for name in (SHARD, "model.safetensors.index.json")], "lacks 1"),
        (lambda folder: os.truncate(folder / SHARD, 1_000_000), "has 1000000 bytes, and its header says 15"),
        (lambda folder: os.truncate(folder / SHARD, 20), "no whole safetensors header"),
        (lambda folder: os.truncate(folder / SHARD, 0), "no whole safetensors header"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "not a JSON object"),
        (lambda folder: [shutil.rmtree(folder), folder.mkdir(), (folder / "q4.gguf").touch()], "only GGUF"),
    ],
)
def test_bad_files_are_caught(leader, spoil, words):
    spoil(make_model(leader.home / "models/Bad"))
    problem = leader.problem("~/models/Bad")
    assert problem["id"] == "model-files-bad"
    assert words in problem["evidence"]


def test_a_missing_folder_is_named_in_full(leader):
    assert str(leader.home / "models/None") in leader.problem("~/models/None")["evidence"]


@pytest.mark.parametrize(
    ("kept", "left"),
    [
        ("model.safetensors tokenizer.model modeling_x.py", "tf_model.h5 onnx/config.json metal/model.bin a.png"),
        ("model.safetensors tekken.json params.json", "consolidated.safetensors .gitattributes"),
        ("consolidated.safetensors", "README.md"),
        ("pytorch_model.bin", "training_args.bin checkpoint-5/config.json"),
        ("model.safetensors 1_Pooling/config.json additional_chat_templates/tools.jinja", "original/config.json"),
        ("m-00000-of-00001.safetensors m-00001-of-00001.safetensors", "pytorch_model.bin.index.json"),
    ],
)
def test_the_choice_of_files(kept, left):
    listing = {name: FileEntry(name, 1) for name in f"config.json {kept} {left}".split()}
    described = contents.describe("x", listing, lambda name: json.dumps({}).encode())
    assert {entry.name for entry in described["files"]} == {"config.json", *kept.split()}
