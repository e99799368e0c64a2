"""A deployment's command line under a tuned layer, which must make do with the memory planned without it."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._schema.tuning import Candidate
from .._engine import choices
from .._engine.plan import EnginePlan
from .._kernels import demand
from .._kernels import plan as kernels
from .._settings import flags
from .._settings.flags import Flags
from .sizing import CACHE_STEP, Sizer


def flags_of(layer: Candidate) -> Flags:
    """In one order, however they were stored, since another would restart a server."""
    return flags.parse(json.loads(json.dumps(layer.flags, sort_keys=True)), "tuned")


class Share:
    """A deployment's hosts and memory. `cache` and `fixed` are as for `Sizer.engine`."""

    def __init__(self, sizer: Sizer, hosts: Sequence[str], cache: int, fixed: int) -> None:
        self._sizer, self._hosts, self._cache, self._fixed = sizer, hosts, cache, fixed
        self.untuned, self.findings = self._plan(sizer, cache, fixed)

    def tuned(self, layer: Candidate) -> tuple[EnginePlan, list[Finding]]:
        """Raises with the reason where the layer does not hold."""
        entry, untuned = self._sizer.entry, self.untuned
        imported = replace(entry.imported, args=flags_of(layer).over(entry.imported.args))
        executor = layer.executor if layer.executor and entry.executor == "auto" else entry.executor
        sizer = replace(self._sizer, entry=replace(entry, imported=imported, executor=executor))
        engine, findings = self._plan(sizer, self._cache, self._fixed)
        if self._cache and (more := engine.fixed_bytes - untuned.fixed_bytes) > 0:
            # vLLM measures nothing beside a fixed cache, so the cache must give way.
            if (taken := math.ceil(more / CACHE_STEP) * CACHE_STEP) >= self._cache:
                raise SparkError("It needs more memory than the model's share has.")
            engine, findings = self._plan(sizer, self._cache - taken, self._fixed + taken)
            if engine.fixed_bytes - untuned.fixed_bytes > taken or not _has_cache(engine, self._cache - taken):
                raise SparkError("It needs more memory than the model's share has.")
        usual = {(one.id, one.severity) for one in self.findings}
        own = self._sizer.ctx.narrowed(sizer.entry, self._hosts)
        kernels.plan(own, sizer.release, demand.of(own, sizer.model))
        refused = (one for one in own.findings if one.id == kernels.KIND)
        news = (one for one in findings if one.severity != "info" and (one.id, one.severity) not in usual)
        if found := next(news, None) or next(refused, None):
            raise SparkError(found.evidence)
        if engine.max_model_len < untuned.max_model_len or engine.verdict not in ("fits", untuned.verdict):
            raise SparkError(f"It leaves too little memory for a context of {untuned.max_model_len} tokens.")
        return engine, findings

    def _plan(self, sizer: Sizer, cache: int, fixed: int) -> tuple[EnginePlan, list[Finding]]:
        ctx = replace(sizer.ctx, findings=[])
        return replace(sizer, ctx=ctx).engine(self._hosts, cache, fixed, reports=True), ctx.findings


def _has_cache(engine: EnginePlan, cache: int) -> bool:
    """False where the owner has sized the cache, which then cannot give way."""
    return choices.number(flags.from_words(engine.arguments[1:], "plan"), "kv-cache-memory-bytes") <= cache
