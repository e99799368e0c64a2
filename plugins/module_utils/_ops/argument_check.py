"""Has the installed vLLM's own parser read a set-up's command line, while the old server still serves."""

from __future__ import annotations

import inspect
from dataclasses import dataclass

from .._core import proc
from .._core.call import Call, Result
from .._core.errors import SparkError
from .._core.redact import redact, secrets_in
from .._deploy import store
from .._deploy.store import Deployment
from .._runtime import parse_arguments
from .._runtime.commands import Rank
from .._schema.deployment import DEFAULT, Setup

_PATIENCE_S = 300


@dataclass(frozen=True)
class Proposed:
    name: str
    setup: Setup


@dataclass(frozen=True)
class Parsed(Result):
    """The result of a command line that was not refused.

    `skipped_because` is set where the parser could not be asked, which must not block a change.
    """

    skipped_because: str = ""


def check(call: Call, proposed: Proposed) -> Parsed:
    """Raise if vLLM's parser refuses the command line. The old server goes on serving meanwhile."""
    setup = proposed.setup
    store.place_files(call.layout, setup)
    address = setup.nodes[0].address or "127.0.0.1"
    rank = Rank(Deployment(call.layout, proposed.name), setup, address, address)
    script = [f"{setup.venv}/bin/python", "-c", inspect.getsource(parse_arguments), *rank.vllm()[1:]]
    done = proc.run(
        script, check=False, timeout=_PATIENCE_S, env=rank.vllm_environment, cwd=call.layout.home, user=call.layout.user
    )
    said = redact(done.stderr, secrets_in(setup.env)).strip()
    if done.returncode == parse_arguments.REFUSED:
        where = "vllm_serve_args" if setup.entry == DEFAULT else f"the args of {setup.entry} in spark_models"
        raise SparkError(
            f"[flag-refused] vLLM refuses the command line: {said.partition(': error: ')[2] or said}\n"
            f"Correct {where}. The running server was not touched."
        )
    return Parsed((said.splitlines() or [f"status {done.returncode}"])[-1] if done.returncode else "")
