"""How far a start has come, by the milestones and the progress bars in vLLM's log."""

from __future__ import annotations

import re

# Each step, with the line that begins it and the label of its progress bar.
_STEPS = (
    ("starting vLLM", "", ""),
    ("starting the ranks", r"Initializing a V1 LLM engine", ""),
    (
        "loading the weights",
        r"Starting to load model|Loading model from scratch",
        r"(?i)loading .*(shards|safetensors)",
    ),
    ("compiling the model", r"Model loading took", ""),
    ("warming up the kernels", r"KV cache size: ", r"Capturing .*CUDA graphs"),
    ("starting the API", r"init engine \(", ""),
)
_BEGINNINGS = re.compile("|".join(f"({begins})" for _, begins, _ in _STEPS[1:]))
_BAR = re.compile(r"(\d{1,3})%.*\[[\d:]+<[\d:?]+")


class StartProgress:
    """It never goes back, although a draft model and slower ranks log the same milestones again."""

    def __init__(self) -> None:
        self._step, self._share = 0, ""

    def feed(self, line: str) -> None:
        start = line[:400]
        if (begun := _BEGINNINGS.search(start)) and (step := begun.lastindex or 0) > self._step:
            self._step, self._share = step, ""
        elif (label := _STEPS[self._step][2]) and re.search(label, start) and (bar := _BAR.search(start)):
            self._share = f", {bar[1]}%"

    def __str__(self) -> str:
        return f"step {self._step + 1} of {len(_STEPS)}, {_STEPS[self._step][0]}{self._share}"
