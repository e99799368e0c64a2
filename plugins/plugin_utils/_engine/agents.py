"""What serves agents well: fast attention over long prompts, prefixes that are found again, and room for the others."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...module_utils._core.layout import Layout
from ...module_utils._models.contents import REFUSES_LATER_SYSTEM
from ...module_utils._schema.deployment import AMENDED_TEMPLATE
from .._cluster.models import ModelPlan
from .._config import flag_files, flags, speculation
from .._config.flags import Flags
from .._knowledge.families import marks_in
from .._knowledge.releases import Version
from .._sizing import cache, fit
from .._sizing.cache import Pool, ceil
from .._sizing.config import Config
from . import backends, speedups, workload
from .memory import SAFE_HEADROOM
from .speedups import Sized

# The first that was read, and that lets a lone prompt fill the batch. Earlier ones keep every checkpoint by themselves.
SINCE = (0, 33)
_LONG_CONTEXT = 16384  # below it, FlashInfer's compile buys little
_SHARED_STEP = 1024
_ATTENTION, _RETENTION, _CACHE = "attention-backend", "prefix-cache-retention-interval", "kv-cache-memory-bytes"
_MIB = 1 << 20
# With these vLLM may group the layers otherwise, and then refuses an interval.
_WITH_OTHER_GROUPS = ("disable-sliding-window", "kv-offloading-size", "kv-transfer-config")
# In Qwen's templates, `content` is the text of the message that is refused.
_REFUSAL = re.compile(rf"(\bset content = render_content\((?:(?!endfor).)*?){REFUSES_LATER_SYSTEM}", re.DOTALL)
_SYSTEM_TURN = r"'<|im_start|>system\n' + content + '<|im_end|>\n'"


@dataclass(frozen=True)
class Checkpoints:
    """The states and windows that a cached prompt keeps every `interval` tokens, so that a hit can end there.

    `tokens` is how much of lone prompts the cache then holds, and `plain_tokens` how much without them.
    """

    interval: int
    flag: str
    tokens: int
    plain_tokens: int


def with_flashinfer(plain: Sized, size: Callable[[Flags], Sized], config: Config, release: Version) -> Sized:
    """Return the command line with FlashInfer's attention in place of the release's, or else with the reason."""
    given, work = plain.given, plain.work
    if release < SINCE or given.origin(_ATTENTION) != "release" or work.tokens < _LONG_CONTEXT:
        return plain
    if not backends.can_take_flashinfer(config, work.layers, given):
        return plain
    if not backends.is_usual_for_flashinfer(config, work.layers):
        why = "for this kind of model, --tags tune tries FlashInfer's"
    elif speculation.picks_own_attention(speculation.of(given)):
        why = "beside this draft, --tags tune tries FlashInfer's"
    elif any(node.total - node.budget - backends.FLASHINFER_COMPILE_BYTES < SAFE_HEADROOM for node in plain.nodes):
        why = "the host lacks the memory to compile FlashInfer's"
    else:
        tried = size(flags.parse({_ATTENTION: "flashinfer"}, "plan").over(given))
        if work.kv_bytes and given.origin(_CACHE) == "plan":  # a share of a node, which stays as it is
            workspace = ceil(tried.work.overhead.most - work.overhead.most, _MIB) * _MIB
            tried = size(flags.parse({_CACHE: max(work.kv_bytes - workspace, 1)}).over(tried.given))
        if not speedups.why_too_costly(plain, tried, config, release, may_take_away=True):
            return tried
        why = "the context needs the memory for FlashInfer's"
    return replace(plain, declined={**plain.declined, _ATTENTION: why})


def serving_flags(chosen: Sized, config: Config, release: Version) -> Flags:
    """Return the flags for agents that take no memory of their own."""
    given, work = chosen.given, chosen.work
    found: dict[str, Any] = {"enable-prompt-tokens-details": True}
    if release >= SINCE and given.switch("enable-chunked-prefill", True):
        if (step := _shared_step(work, workload.whole_item(config, given))) < min(
            work.options.batch_tokens, work.tokens
        ):
            found["long-prefill-token-threshold"] = step
        if (kept := checkpoints(chosen)) and kept.tokens >= work.tokens:
            found[_RETENTION] = kept.flag
    return flags.parse(found)


def _shared_step(work: fit.Workload, whole_item: int) -> int:
    """Return a long prompt's tokens in a step that has other requests. An image that cannot be cut must fit."""
    step = min(_SHARED_STEP, work.options.batch_tokens // 2)
    if step and work.options.prefix_caching and any(layer.state for layer in work.layers):
        # A hybrid's steps stop at its blocks' ends, so another size would leave a scrap for one more step.
        block = cache.block_size(work.layers, work.options)
        step = ceil(block, round(block / step)) if block > step else step // block * block
    return max(step, whole_item)


def checkpoints(chosen: Sized) -> Checkpoints | None:
    """Return the checkpoints of the node that holds the least, or None if a hit can end at any block without them."""
    work, options = chosen.work, chosen.work.options
    if not (work.layers and options.prefix_caching):
        return None
    stages = fit.stage_layers(work.layers, work.stages)
    pools = [cache.pool_of(layers, options) for layers in (*stages[:-1], [*stages[-1], *work.draft.layers])]
    whole = cache.pool_of([*work.layers, *work.draft.layers], options)
    if not whole.checkpoint_blocks(work.tokens) or any(flag in chosen.given for flag in _WITH_OTHER_GROUPS):
        return None
    if any(layer.state for layer in work.layers):
        # vLLM has a state only where a step ends, and takes no interval for states.
        block = cache.block_size(work.layers, options)
        interval, flag = max(options.batch_tokens // block, 1) * block, "None"
    else:
        interval = _window_interval(whole)
        is_sparse = any(0 < span.checkpoint * span.block < interval for span in whole.groups)
        flag = str(interval) if is_sparse else "None"
    if interval >= work.tokens:
        return None

    def held(tokens_apart: int) -> int:
        return min(
            pools[rank // options.ranks % work.stages].cached_tokens(max(node.room, 0), tokens_apart)
            for rank, node in enumerate(chosen.nodes)
        )

    return Checkpoints(interval, flag, held(interval), held(work.tokens))


def _window_interval(pool: Pool) -> int:
    """Return the least interval, in whole blocks and up to a limit, at which windows take no more than the rest."""
    unit = math.lcm(*(span.block for span in pool.groups if span.block))
    sizes = [ceil(tokens, unit) * unit for tokens in (2048, 4096, 8192)]
    return next((size for size in sizes if pool.checkpoint_blocks(size) <= pool.growing_blocks(size)), sizes[-1])


def template_flags(model: ModelPlan, given: Flags, layout: Layout) -> Flags:
    """Return the model's chat template, amended to leave a later system message where it is.

    Otherwise vLLM moves that message to the front, and the whole conversation misses the cache.
    """
    strict = model.tokenizer.strict_template if model.tokenizer else ""
    text, count = _REFUSAL.subn(lambda found: found[1] + _SYSTEM_TURN, strict)
    if count != 1 or "chatml" not in marks_in(strict) or any(flag in given for flag in ("tokenizer", "tokenizer-mode")):
        return Flags()
    (flag,) = flags.parse({"chat-template": AMENDED_TEMPLATE}, "family").flags
    return Flags((flag_files.attach(flag, text.encode(), f"The chat template of {model.id}", layout),))


def summary(chosen: Sized, given: Flags, release: Version) -> Iterator[tuple[str, str]]:
    """Yield lines for the plan's table. `given` is the whole command line."""
    if why := chosen.declined.get(_ATTENTION):
        yield "Prompts", f"Triton's attention reads long ones slowly; {why}"
    if release < SINCE or _RETENTION in chosen.given or not (kept := checkpoints(chosen)):
        return
    if _RETENTION in given:
        held = f"the cache holds {kept.tokens} tokens of prompts, and {kept.plain_tokens} without"
        yield "Prefixes", f"with a checkpoint every {kept.interval} tokens, {held}"
    else:
        yield "Prefixes", "a shared one may hit only at its third use: the cache has no room for checkpoints"
