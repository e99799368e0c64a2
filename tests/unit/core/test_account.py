"""The service account can plant links in its folders. Root's work there must not follow them with root's rights."""

import hashlib
import json
import mmap
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import account, files
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import host, resources
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import reuse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Model
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import store as releases
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest

ACCOUNT = 65534
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")


class Scene:
    """`victim` is root's, and anyone may read it."""

    def __init__(self, root):
        self.layout = Layout("nobody", *(str(root / name) for name in ("opt", "data", "etc")))
        self.victim, self.origin = root / "victim", root / "home/model"
        for path in (self.victim / "folder/file", self.origin / "config.json"):
            files.write(path, "{}")
        self.origin.parent.chmod(0o700)
        for folder, owner in self.layout.folders().items():
            Path(folder).mkdir()
            shutil.chown(folder, owner)
        self.folder = self.layout.models / "model"

    def reuse(self):
        model = Model("k", "m", "model", [manifest.FileEntry("config.json", 2)], origin=str(self.origin))
        return reuse.prepare(self.layout, reuse.FillOrder([model], host.ROOT, {}, leader=True), print)

    def is_unharmed(self):
        return [path.name for path in self.victim.rglob("*")] == ["folder", "file"]


@pytest.fixture
def scene():
    with tempfile.TemporaryDirectory() as root:  # pytest's own folders shut the account out
        os.chmod(root, 0o755)
        yield Scene(Path(root))


@as_root
def test_a_file_in_a_closed_home_is_copied_and_all_is_the_accounts(scene):
    assert "copied" in scene.reuse().notes[0]
    assert (scene.folder / "config.json").read_text() == "{}"
    assert {path.stat().st_uid for path in (scene.folder, *scene.folder.iterdir())} == {ACCOUNT}
    assert account.file_uid() == 0


@as_root
def test_a_link_to_a_file_in_a_closed_home_is_undone_with_the_accounts_rights(scene):
    scene.reuse()
    (stored := scene.folder / "config.json").unlink()
    os.link(scene.origin / "config.json", stored)
    scene.reuse()
    assert (stored.stat().st_uid, stored.stat().st_nlink, stored.read_text()) == (ACCOUNT, 1, "{}")


@as_root
def test_a_linked_file_that_its_owner_has_made_private_is_copied_from_its_origin(scene):
    scene.reuse()
    (stored := scene.folder / "config.json").unlink()
    os.link(scene.origin / "config.json", stored)
    stored.chmod(0o600)
    scene.reuse()
    assert (stored.stat().st_uid, stored.stat().st_nlink, manifest.is_whole(scene.folder)) == (ACCOUNT, 1, True)


@as_root
def test_a_blob_in_a_closed_home_is_linked_and_all_else_is_the_accounts(scene):
    blob = scene.origin / "blobs" / hashlib.sha256(b"{}").hexdigest()
    files.write(blob, "{}")
    (snapshot := scene.origin / "snapshots/abc").mkdir(parents=True)
    (snapshot / "config.json").symlink_to(blob)
    scene.origin = snapshot
    assert "hard-linked" in scene.reuse().notes[0]
    assert (scene.folder / "config.json").samefile(blob)
    assert {path.stat().st_uid for path in (scene.folder, scene.folder / manifest.NAME)} == {ACCOUNT}
    assert account.file_uid() == 0


@as_root
@pytest.mark.parametrize("name", [".model.partial", "model"])
def test_a_link_in_the_store(scene, name):
    (scene.layout.models / name).symlink_to(scene.victim)
    with pytest.raises(SparkError, match="left alone"):
        scene.reuse()
    assert scene.is_unharmed()


@as_root
def test_a_manifest_that_names_a_file_outside(scene):
    entry = {"name": "../../../victim/folder/file", "size": 2}
    with account.as_owner_of(scene.layout.models):
        files.write(scene.folder / manifest.NAME, json.dumps({"format": 1, "files": [entry]}))
    with pytest.raises(SparkError, match="outside its folder"):
        scene.reuse()
    assert scene.is_unharmed()


@as_root
def test_a_link_in_place_of_the_wheel_cache(scene):
    releases.wheel_cache(scene.layout).symlink_to(scene.victim)
    assert "is not nobody's" in releases.prune(scene.layout, 1, ())[1][0]
    assert scene.is_unharmed()


@as_root
def test_a_folder_is_removed_with_links_and_roots_files_in_it(scene):
    (scene.layout.cache / "link").symlink_to(scene.victim)
    files.write(scene.layout.cache / "roots/file", "")
    account.remove_folder(scene.layout.cache)
    assert (scene.layout.cache.exists(), scene.is_unharmed()) == (False, True)


def test_shared_memory_that_another_server_has_mapped_stays(tmp_path):
    for name in ("psm_left", "psm_mapped", "psm_new", "other"):
        (tmp_path / name).write_bytes(b"x")
        os.utime(tmp_path / name, None if name == "psm_new" else (0, 0))
    with (tmp_path / "psm_mapped").open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ):
        resources.free_shared_memory(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "psm_mapped", "psm_new"]
