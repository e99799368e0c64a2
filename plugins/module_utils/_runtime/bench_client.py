"""A script for the release's Python: `vllm`, with the key on every request.

By itself `vllm bench serve` sends none to /tokenize and /metrics, and then goes on without their figures.
"""

from __future__ import annotations

import functools
import importlib
import os


def run() -> None:
    session = importlib.import_module("aiohttp").ClientSession
    headers = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    session.__init__ = functools.partialmethod(session.__init__, headers=headers)
    importlib.import_module("vllm.entrypoints.cli.main").main()


if __name__ == "__main__":
    run()
