"""Which locked vLLM the profile `release` takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._build import catalog, inputs
from .._build.catalog import Driver, Wheel
from .._core.context import Context
from . import demand as demands
from .demand import Demand


@dataclass(frozen=True)
class Choice:
    """Empty where the settings decide."""

    version: str = ""
    why: str = ""


def choose(ctx: Context, wanted: Sequence[Demand]) -> Choice:
    """All models run on one release."""
    if not inputs.leaves_version_to_plan(ctx.settings):
        return Choice()
    driver = next(iter(demands.drivers(ctx).values()))
    sound = [wheel for wheel in catalog.locked() if not wheel.refused(driver)]

    def lacking(wheel: Wheel) -> list[str]:
        return list(dict.fromkeys(what for demand in wanted for what in demand.lacking(wheel)))

    fewest = min(len(lacking(wheel)) for wheel in catalog.locked())
    able = [wheel for wheel in catalog.locked() if len(lacking(wheel)) == fewest]
    wheel = min(able, key=lambda each: (each not in sound, any(_is_blocked(each, driver, one) for one in wanted)))
    if not sound:
        return Choice(wheel.version, f"driver {driver.version} runs all kernels of no locked release")
    if wheel is sound[0]:
        return Choice(
            wheel.version, f"it is the newest locked release whose kernels all run on driver {driver.version}"
        )
    return Choice(wheel.version, f"{sound[0].version} lacks {', '.join(lacking(sound[0]))}")


def _is_blocked(wheel: Wheel, driver: Driver, demand: Demand) -> bool:
    return any(need.family in wheel.refused(driver) and not need.detour for need in demand.needs(wheel.version))
