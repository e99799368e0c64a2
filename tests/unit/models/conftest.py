import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.host import Account
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import download, reuse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import facts as model_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Model
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster import model_files, models
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._config.parsing import parse_all
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._core.selection import ROLES
from lab.mock_hub import MockHub, make_model, tree


@pytest.fixture(autouse=True)
def _no_token_of_the_developer(monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)


@pytest.fixture
def hub(tmp_path):
    """A Hub with the model acme/Tiny-1.5."""
    make_model(tmp_path / "hub/acme/Tiny-1.5")
    with MockHub(tmp_path / "hub").running() as running:
        yield running


class Machine:
    """A node in a folder, on which the steps of the role run without systemd."""

    def __init__(self, root: Path, hub: MockHub, leader: bool):
        self.layout = Layout(data_dir=str(root / "data"), config_dir=str(root / "etc"))
        self.home = root / "home"
        self.login = Account("owner", str(self.home), 1000)
        self.env = {"HF_ENDPOINT": hub.url}
        self.leader = leader
        self.layout.models.mkdir(parents=True)
        (self.home / "models").mkdir(parents=True)

    def look(self, spark_model="acme/Tiny-1.5", **settings):
        request = models.facts_request(*parse_all({"spark_model": spark_model, **settings}), self.leader)
        return codec.encode(model_facts.read(self.layout, request, self.login, self.env))

    def resolve(self, spark_model="acme/Tiny-1.5", **settings):
        facts = self.look(spark_model, **settings)
        assert facts["problems"] == []
        return codec.decode(Model, next(iter(facts["models"].values())))

    def problem(self, spark_model="acme/Tiny-1.5", **settings):
        (problem,) = self.look(spark_model, **settings)["problems"]
        return problem

    def reuse(self, model, **options):
        order = reuse.FillOrder([model], self.login, self.env, self.leader, **options)
        return codec.encode(reuse.prepare(self.layout, order, print))

    def download(self, model, token=""):
        return download.download(self.folder(model), model, self.env, token, print)

    def sync(self, spark_model="acme/Tiny-1.5", **settings):
        model = self.resolve(spark_model, **settings)
        self.reuse(model)
        self.download(model)
        return model

    def folder(self, model):
        return self.layout.models / model.folder

    def matches(self, model, original):
        """Whether the model is whole here, with exactly its files, each equal to the original's."""
        folder = self.folder(model)
        names = {entry.name for entry in model.files}
        return (
            manifest.is_whole(folder)
            and {path.name for path in folder.iterdir()} == {*names, manifest.NAME}
            and all((folder / name).read_bytes() == (original / name).read_bytes() for name in names)
        )

    def own(self, original, name="models/Tiny"):
        return shutil.copytree(original, self.home / name)

    def cache(self, original, cache=".cache/huggingface/hub"):
        """Return the model's folder, as the Hub's client leaves it."""
        repo = self.home / cache / "models--acme--Tiny-1.5"
        for name in ("blobs", "refs", "snapshots/abc"):
            (repo / name).mkdir(parents=True)
        (repo / "refs/main").write_text("abc")
        for item in (item for item in tree(original) if "/" not in item["path"]):
            blob = item.get("lfs", item)["oid"]
            shutil.copyfile(original / item["path"], repo / "blobs" / blob)
            (repo / "snapshots/abc" / item["path"]).symlink_to(f"../../blobs/{blob}")
        return repo


@pytest.fixture
def leader(tmp_path, hub):
    return Machine(tmp_path / "spark-01", hub, leader=True)


@pytest.fixture
def follower(tmp_path, hub):
    return Machine(tmp_path / "spark-02", hub, leader=False)


@pytest.fixture
def planned(make_cluster, leader, follower):
    def make(free=None, selected=ROLES, in_use=(), hosts=("spark-01", "spark-02"), **settings):
        settings = {"spark_model": "acme/Tiny-1.5", **settings}
        facts = {"spark-01": {"models": leader.look(**settings)}, "spark-02": {"models": follower.look(**settings)}}
        facts["spark-01"]["serve"] = {"model_folders": list(in_use)}
        if free is not None:
            facts["spark-02"]["models"]["free"] = free
        cluster = make_cluster(facts, selected, **settings)
        served, findings = models.plan(cluster)
        if not served:
            return None, findings
        model = served["default"]
        work, of_files = model_files.plan(cluster, {host: model.keys if host in hosts else () for host in facts})
        return SimpleNamespace(**vars(model), **vars(work)), [*findings, *of_files]

    return make


@pytest.fixture
def tiny(hub):
    return hub.root / "acme/Tiny-1.5"


@pytest.fixture
def flip():
    """Change one byte in place and keep the timestamp, as a failing disk would."""

    def flip_byte(path):
        before = path.stat()
        content = bytearray(path.read_bytes())
        content[-1] ^= 1
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    return flip_byte
