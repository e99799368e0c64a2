"""How far a start has come, by the milestones and the progress bars in vLLM's log."""

from __future__ import annotations

import re

_WEIGHTS = "loading the weights"
# Each step, with the line that begins it.
_STEPS = {
    "starting vLLM": "",
    "starting the ranks": r"Initializing a V1 LLM engine",
    _WEIGHTS: r"Starting to load model|Loading model from scratch",
    "compiling the model": r"Model loading took",
    # An extensible KV cache has its size only after the warm-up.
    "warming up the kernels": r"KV cache size: |JIT kernel warmup starting",
    "starting the API": r"init engine \(",
}
_NAMES = list(_STEPS)
_BEGINNINGS = re.compile("|".join(f"({begins})" for begins in _STEPS.values() if begins))
# The CUDA graphs have bars too, but one after another, so none tells how far their step is.
_WEIGHTS_BAR = re.compile(r"oading .*(?:shards|safetensors).*? (\d{1,3})%")


class StartProgress:
    """The step that a start has reached.

    It never goes back, although a draft model and slower ranks log the same milestones again.
    """

    def __init__(self) -> None:
        self._step, self._share = 0, ""

    def feed(self, line: str) -> None:
        start = line[:400]
        if (begun := _BEGINNINGS.search(start)) and (step := begun.lastindex or 0) > self._step:
            self._step, self._share = step, ""
        elif _NAMES[self._step] == _WEIGHTS and (bar := _WEIGHTS_BAR.search(start)):
            self._share = f", {bar[1]}%"

    def __str__(self) -> str:
        return f"step {self._step + 1} of {len(_NAMES)}, {_NAMES[self._step]}{self._share}"
