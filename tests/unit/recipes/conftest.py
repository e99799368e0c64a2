import pytest
import yaml

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import deployment_facts
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Slots
from lab import goal, https_site


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Where relative paths are looked for."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def site(folder, monkeypatch):
    """The test's folder, over HTTPS."""
    with https_site.serving(folder) as running:
        for name, value in running.env.items():
            monkeypatch.setenv(name, value)
        yield running


@pytest.fixture
def write(folder):
    def write(name, content):
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def recipe(write):
    """Writes a recipe for the goal model with these flags, and returns the settings that name it alone."""

    def recipe(flags="", name="recipes/mine.yaml", **fields):
        model = goal.MODELS["qwen3.5-122b"]["id"]
        write(name, yaml.safe_dump({"model": model, "command": f"vllm serve {{model}} {flags}", **fields}))
        return {"spark_model": None, "spark_recipe": name}

    return recipe


class Planned:
    def __init__(self, nodes=None, selected=("plan", *goal.ROLES), **variables):
        self.plan = goal.plan(nodes or goal.sparks(), selected, **variables)
        self.findings = self.plan["findings"]
        self.errors = [one for one in self.findings if one["severity"] == "error"]

    def said(self, kind):
        (finding,) = (one for one in self.findings if one["id"] == kind)
        return f"{finding['evidence']} {finding['fix']}"

    @property
    def setup(self):
        assert self.errors == []
        return goal.ranks(self.plan)[0].setup

    def served(self):
        """Return the facts of Sparks that serve this plan."""
        assert self.errors == []
        nodes = goal.sparks()
        for setup in (rank.setup for rank in goal.ranks(self.plan)):
            summary = {**codec.encode(deployment_facts.summary(setup, Slots())), "obstacles": []}
            own = {"slots": {"active": setup.id, "good": setup.id}, "setups": {setup.id: summary}}
            nodes[setup.host]["serve"]["deployments"] = {"default": own}
        return nodes

    def value(self, flag):
        words = self.setup.arguments
        assert words.count(flag) <= 1
        return words[words.index(flag) + 1] if flag in words else None


@pytest.fixture
def planned():
    return Planned
