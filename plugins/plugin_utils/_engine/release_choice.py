"""What each model needs of a release, in kernels, flags and code, and which locked vLLM has it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding, SparkError
from ...module_utils._releases.probe_models import UNKNOWN
from ...module_utils._releases.recipe import ModelHints
from .._cluster import release_inputs
from .._cluster.cluster import Cluster
from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import flag_checks, flags
from .._config.flags import Flags
from .._config.settings import HostSettings, ModelSpec
from .._config.values import VariableNames
from .._knowledge import catalog, releases
from .._knowledge.catalog import Driver, Wheel
from .._sizing import config as configs
from .._sizing.config import Config
from . import backends, command_line
from .backends import NAMES, Need
from .memory import overrulable


@dataclass(frozen=True)
class ModelCode:
    """A model's code to import. Any of the owner's variables in `env` may be needed for that, such as PYTHONPATH."""

    name: str
    architecture: str
    hints: ModelHints
    env: dict[str, str]
    is_overruled: bool
    variables: VariableNames


def _model_code(name: str, model: Config, draft: Config, spec: ModelSpec, leader: HostSettings) -> Iterator[ModelCode]:
    """Yield that of a model and of its draft, as far as they name an architecture."""
    env = {variable: value for variable, value in spec.env_on(leader).items() if value is not None}
    for config in (model, draft):
        if re.fullmatch(r"\w{1,200}", config.architecture, re.ASCII):
            model_type = Config(config.whole, config.whole).word("model_type")[:200]
            may_be_unknown = config is draft or "auto_map" in config.whole
            hints = ModelHints(model_type, may_be_unknown)
            yield ModelCode(name, config.architecture, hints, env, spec.ignore_fit, spec.variables)


def unimported(cluster: Cluster, release: ReleasePlan, models: Sequence[ModelCode]) -> dict[str, list[ModelCode]]:
    """Return the models that are new to this release, for each node that has any."""
    found = {}
    for host, facts in cluster.facts.items():
        passed = facts.build.releases[release.id].imported if release.nodes[host] else []
        found[host] = [model for model in models if model.architecture not in passed]
    return {host: new for host, new in found.items() if new}


def by_env(models: Sequence[ModelCode]) -> list[list[ModelCode]]:
    """Return the models in groups that one process can import."""
    groups: dict[frozenset[tuple[str, str]], list[ModelCode]] = {}
    for model in models:
        groups.setdefault(frozenset(model.env.items()), []).append(model)
    return list(groups.values())


def import_findings(models: Sequence[ModelCode], errors: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a finding for each model whose architecture has an error."""
    for model in models:
        if error := errors.get(model.architecture):
            yield overrulable(_finding(model, error), model.is_overruled, model.variables)


def _finding(model: ModelCode, error: str) -> Finding:
    if error == UNKNOWN:
        evidence = f"{model.name} is a {model.architecture}, which neither this vLLM nor its transformers knows."
        return Finding(
            "model-arch-unknown", "error", evidence, "Take a newer vLLM, with vllm_build_ref=main if need be."
        )
    return Finding(
        "model-code-broken",
        "error",
        f"The release cannot import {model.architecture}, or its processor, for {model.name}: {error}",
        "Add a missing package to vllm_build_packages, and check vllm_build_exclude and vllm_build_overrides.",
    )


@dataclass(frozen=True)
class Demand:
    name: str = "The model"
    config: Config = field(default_factory=lambda: Config({}, {}))
    owner: Flags = field(default_factory=Flags)
    doubts: list[Need] = field(default_factory=list)
    gemms: set[str] = field(default_factory=set)
    code: list[ModelCode] = field(default_factory=list)

    def needs(self, version: str) -> list[Need]:
        series = releases.series(version)
        proven = backends.defaults(series.flags, series.vision_flags, self.config, self.owner)
        return backends.needs(self.config, self.owner.over(flags.parse(proven)))

    def refused(self, wheel: Wheel, driver: Driver) -> list[Need]:
        """Return the kernels that it needs, or may need, and that the driver cannot have from this release."""
        return [need for need in (*self.needs(wheel.version), *self.doubts) if need.family in wheel.refused(driver)]

    def lacking(self, wheel: Wheel) -> list[str]:
        """Return what another locked release has for this model, and this one has not."""
        architecture = self.config.architecture
        absent = not wheel.loads(architecture) and any(other.loads(architecture) for other in catalog.locked())
        return [*([architecture] if absent else []), *dict(flag_checks.lacks(wheel, self.owner))]


def demand_of(spec: ModelSpec, model: ModelPlan, leader: HostSettings) -> Demand:
    try:
        owner = command_line.from_owner(spec)
        config, draft = command_line.config_of(model, owner), configs.read(model.draft_config)
        doubts = list(backends.possible_needs(config, draft, owner, spec.env_on(leader)))
        name = model.id.rpartition("/")[2]
        code = list(_model_code(name, config, draft, spec, leader))
        demand = Demand(name, config, owner, doubts, backends.gemms(config, draft, owner), code)
        demand.needs(catalog.default().version)
    except SparkError:
        return Demand()  # the engine's plan reports it, and a release can be made all the same
    return demand


def drivers(cluster: Cluster) -> dict[str, Driver]:
    """Return each node's driver, the oldest first. A node that shows none is taken to have a Spark's own."""
    found = {}
    for host, facts in cluster.facts.items():
        gpu, usual = facts.system.gpu, catalog.SPARK_DRIVER
        capability = "".join(map(str, versions.numbers(gpu.capability)[:2]))
        found[host] = Driver(gpu.driver or usual.version, gpu.cuda or usual.cuda, int(capability or usual.gpu))
    return dict(sorted(found.items(), key=lambda item: versions.numbers(item[1].cuda)))


@dataclass(frozen=True)
class Choice:
    """The version that the plan takes, and why. Both are empty where the settings decide."""

    version: str = ""
    why: str = ""


@dataclass(frozen=True)
class _Drawbacks:
    """What speaks against a release: what it `lacks`, and the kernels that the driver refuses, by model."""

    lacks: list[str]
    refused: list[tuple[str, Need]]

    @property
    def weight(self) -> tuple[int, bool, bool]:
        is_blocked = any(need.is_certain and not need.detour for _, need in self.refused)
        return len(self.lacks), is_blocked, bool(self.refused)


def choose(cluster: Cluster, wanted: Sequence[Demand]) -> Choice:
    """Return the newest that has all that the models name, and whose kernels the driver runs as far as they need them.

    Failing that, it is the newest with a way round those kernels. All models run on one release.
    """
    if not release_inputs.leaves_version_to_plan(cluster.settings.release):
        return Choice()
    driver = next(iter(drivers(cluster).values()))
    found = {wheel.version: _drawbacks(wheel, driver, wanted) for wheel in catalog.locked()}
    newest, chosen = next(iter(found)), min(found, key=lambda version: found[version].weight)
    # The release that the owner would have expected.
    rival = next((version for version in found if not found[version].refused), newest)
    if found[chosen].refused and (lacks := [what for what in found[rival].lacks if what not in found[chosen].lacks]):
        return Choice(chosen, f"{rival} lacks {', '.join(lacks)}")
    if chosen == newest:
        runs = "" if found[chosen].refused else f", and driver {driver.version} runs the kernels that are needed"
        return Choice(chosen, f"it is the newest locked release{runs}")
    if lacks := [what for what in found[newest].lacks if what not in found[chosen].lacks]:
        return Choice(chosen, f"{newest} lacks {', '.join(lacks)}")
    name, need = found[newest].refused[0]
    return Choice(
        chosen,
        f"{name} {'needs' if need.is_certain else 'may need'} {NAMES[need.family]} kernels for {need.purpose}, "
        f"and driver {driver.version} refuses those of {newest}",
    )


def _drawbacks(wheel: Wheel, driver: Driver, wanted: Sequence[Demand]) -> _Drawbacks:
    lacks = dict.fromkeys(what for demand in wanted for what in demand.lacking(wheel))
    return _Drawbacks(list(lacks), [(one.name, need) for one in wanted for need in one.refused(wheel, driver)])
