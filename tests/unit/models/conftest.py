import os
import shutil
from pathlib import Path

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._host.host import Account
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import download, reuse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import facts as model_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Model
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import manifest
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._models import plan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._settings.settings import parse_all
from lab.mock_hub import MockHub, make_model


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
        request = plan.request(*parse_all({"spark_model": spark_model, **settings}), self.leader)
        return codec.encode(model_facts.read(self.layout, request, self.login, self.env))

    def resolve(self, spark_model="acme/Tiny-1.5", **settings):
        facts = self.look(spark_model, **settings)
        assert facts["problems"] == []
        return codec.decode(Model, next(iter(facts["models"].values())))

    def problem(self, spark_model="acme/Tiny-1.5", **settings):
        (problem,) = self.look(spark_model, **settings)["problems"]
        return problem

    def reuse(self, model, **options):
        order = reuse.Order([model], self.login, self.env, self.leader, **options)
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


@pytest.fixture
def leader(tmp_path, hub):
    return Machine(tmp_path / "spark-01", hub, leader=True)


@pytest.fixture
def follower(tmp_path, hub):
    return Machine(tmp_path / "spark-02", hub, leader=False)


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
