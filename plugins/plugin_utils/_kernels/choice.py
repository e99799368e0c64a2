"""Which locked vLLM the profile `release` takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._build import catalog, inputs
from .._build.catalog import Driver, Wheel
from .._core.context import Context
from .._engine.backends import NAMES, Need
from . import demand as demands
from .demand import Demand


@dataclass(frozen=True)
class Choice:
    """Empty where the settings decide."""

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


def choose(ctx: Context, wanted: Sequence[Demand]) -> Choice:
    """Return the newest that has all that the models name, and whose kernels the driver runs as far as they need them.

    Failing that, it is the newest with a way round those kernels. All models run on one release.
    """
    if not inputs.leaves_version_to_plan(ctx.settings):
        return Choice()
    driver = next(iter(demands.drivers(ctx).values()))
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
