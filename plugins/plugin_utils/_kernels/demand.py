"""What the choice of a release and its checks go by: the model with the owner's flags, and each node's driver."""

from __future__ import annotations

from dataclasses import dataclass, field

from ...module_utils._core import versions
from ...module_utils._core.errors import SparkError
from .._build import catalog, profiles
from .._build.catalog import Driver, Wheel
from .._core.context import Context
from .._engine import backends, choices, releases
from .._engine.backends import Need
from .._models.plan import ModelPlan
from .._settings import flags
from .._settings.flags import Flags
from .._sizing import config as configs
from .._sizing.config import Config
from . import model_code
from .model_code import ModelCode


@dataclass(frozen=True)
class Demand:
    name: str = "The model"
    config: Config = field(default_factory=lambda: Config({}, {}))
    owner: Flags = field(default_factory=Flags)
    doubts: list[Need] = field(default_factory=list)
    gemms: set[str] = field(default_factory=set)
    code: list[ModelCode] = field(default_factory=list)

    def needs(self, version: str) -> list[Need]:
        series = profiles.series(version)
        proven = backends.defaults(series.flags, series.vision_flags, self.config, self.owner)
        return backends.needs(self.config, self.owner.over(flags.parse(proven)))

    def refused(self, wheel: Wheel, driver: Driver) -> list[Need]:
        """Return the kernels that it needs, or may need, and that the driver cannot have from this release."""
        return [need for need in (*self.needs(wheel.version), *self.doubts) if need.family in wheel.refused(driver)]

    def lacking(self, wheel: Wheel) -> list[str]:
        """What another locked release has for this model, and this one has not."""
        architecture = self.config.architecture
        absent = not wheel.loads(architecture) and any(other.loads(architecture) for other in catalog.locked())
        return [*([architecture] if absent else []), *dict(releases.lacks(wheel, self.owner))]


def of(ctx: Context, model: ModelPlan | None) -> Demand:
    if model is None:
        return Demand()
    try:
        owner = choices.from_owner(ctx.settings)
        config, draft = choices.config_of(model, owner), configs.read(model.draft_config)
        doubts = list(backends.doubts(config, draft, owner, ctx.settings.vllm_serve_env))
        name = model.id.rpartition("/")[2]
        code = list(model_code.of(name, config, draft, ctx.settings))
        demand = Demand(name, config, owner, doubts, backends.gemms(config, draft, owner), code)
        demand.needs(catalog.default().version)
    except SparkError:
        return Demand()  # the engine's plan reports it, and a release can be made all the same
    return demand


def drivers(ctx: Context) -> dict[str, Driver]:
    """Oldest first. A node that shows none is taken to have a Spark's own."""
    found = {}
    for host, facts in ctx.facts.items():
        gpu, usual = facts.system.gpu, catalog.SPARK_DRIVER
        capability = "".join(map(str, versions.numbers(gpu.capability)[:2]))
        found[host] = Driver(gpu.driver or usual.version, gpu.cuda or usual.cuda, int(capability or usual.gpu))
    return dict(sorted(found.items(), key=lambda item: versions.numbers(item[1].cuda)))
