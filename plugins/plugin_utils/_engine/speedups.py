"""The speedups of families.yml, as far as they suit a model and leave it fitting."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .._cluster.models import ModelPlan
from .._cluster.release import ReleasePlan
from .._config import flags, speculation
from .._config.flags import Flags
from .._knowledge import releases
from .._knowledge.families import Speedup, speedups_for
from .._knowledge.releases import Version
from .._sizing import fit
from .._sizing.config import Config
from . import limits, workload


@dataclass(frozen=True)
class Sized:
    """A command line, and how it fits. `taken` names its speedups, and `declined` has a reason for each other one."""

    given: Flags
    work: fit.Workload
    nodes: list[fit.Node]
    loads_fast: bool = False
    taken: tuple[str, ...] = ()
    declined: dict[str, str] = field(default_factory=dict)


def with_speedups(
    plain: Sized, size: Callable[[Flags], Sized], model: ModelPlan, config: Config, release: ReleasePlan
) -> Sized:
    """Return the command line with each speedup that suits it.

    Total memory decides, and not what is free now, so that a rerun plans the same command.
    """
    best = plain
    for speedup in speedups_for(model.id, config.architecture):
        named = flags.SPECULATIVE if speedup.mtp_prefix else speedup.flags
        if any(flag in plain.given for flag in named):
            continue
        if not (why := _obstacle(speedup, plain, model, release)):
            tried = size(flags.parse(speedup.flags, "family").over(best.given))
            # Faster tokens are worth a slower start or fewer sequences, and a larger batch is not.
            version = releases.version(release.vllm_version)
            if not (why := why_too_costly(best, tried, config, version, may_take_away=bool(speedup.mtp_prefix))):
                best = replace(tried, taken=(*best.taken, speedup.name), declined=best.declined)
                continue
        best = replace(best, declined={**best.declined, speedup.name: why})
    return best


def _obstacle(speedup: Speedup, plain: Sized, model: ModelPlan, release: ReleasePlan) -> str:
    if speedup.mtp_prefix and (why := _mtp_obstacle(speedup.mtp_prefix, plain.work, model)):
        return why
    shown = speedup.shown_right
    if shown is not None and not (release.is_from_wheels and release.vllm_version in shown):
        return f"beside the prefix cache, MTP is shown right only in the wheels of vLLM {' and '.join(shown)}"
    if releases.version(release.vllm_version) < releases.version(speedup.since):
        return f"it takes vLLM {speedup.since} or later"
    if flag := next((one.name for one in plain.given.flags if one.name in speedup.unless and one.words and one.on), ""):
        return f"it may not go with --{flag}"
    # A share of a node is worked out beforehand, for the plain command line.
    return "the cache has a fixed size, as on a shared node" if plain.work.kv_bytes else ""


def _mtp_obstacle(prefix: str, work: fit.Workload, model: ModelPlan) -> str:
    if not model.mtp.modules:
        return "the checkpoint lists no MTP weights"
    if not model.has_mtp or not all(module.startswith(prefix) for module in model.mtp.modules):
        return "vLLM could not load the checkpoint's MTP weights"
    if model.mtp.other:
        return "the MTP weights are neither plain nor block FP8"
    return "it is unproven with pipeline stages or data parallelism" if work.stages * work.replicas > 1 else ""


def why_too_costly(before: Sized, after: Sized, config: Config, release: Version, *, may_take_away: bool) -> str:
    """Return why a faster command line costs too much. With `may_take_away`, it may cost the loader or sequences."""

    def refusals(one: Sized) -> set[tuple[str, str]]:
        found = limits.findings("", config, one.given, one.work, one.nodes, release)
        return {(finding.id, finding.severity) for finding in found}

    def sequences(one: Sized) -> Any:
        eager = one.given.switch("enforce-eager")
        return workload.derived_flags(one.work, one.nodes, release, gpu=True, eager=eager).get("max-num-seqs")

    if fit.worst(after.nodes).verdict != "fits" or after.work.tokens < before.work.tokens:
        return "the context needs the memory"
    if refusals(after) - refusals(before):
        return "the batch or the sequences would not fit"
    takes_away = before.loads_fast > after.loads_fast or sequences(before) != sequences(after)
    return "the fast loader or the sequences need the memory" if takes_away and not may_take_away else ""


def speculation_summary(sized: Sized, model: ModelPlan) -> str:
    """Return the line on speculation for the plan's table, or "" where there is nothing to choose."""
    if asked := speculation.of(sized.given):
        drafted = sized.work.options.speculative_tokens
        depth = f", {drafted} drafted token{'s' * (drafted > 1)}" if drafted else ""
        why = "; owners report a gain, and spark_speculation=off turns it off" if "mtp" in sized.taken else ""
        return f"{asked.get('method') or 'a draft model'}{depth}{why}"
    if any(flag in sized.given for flag in flags.SPECULATIVE):
        return "off, as set"
    if "mtp" in sized.declined:
        return f"off: {sized.declined['mtp']}"
    return "off: it has MTP weights, and no sure gain is reported. --tags tune measures it" if model.has_mtp else ""
