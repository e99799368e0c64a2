"""The environment in which the controller asks the Hub."""

from __future__ import annotations

import os
from collections.abc import Mapping


def on_controller(given: Mapping[str, str]) -> dict[str, str]:
    """Return the shell's variables, under spark_download_env. A proxy's variable counts in either case."""
    named = {name.lower() for name in given}
    return {**{name: value for name, value in os.environ.items() if value and name.lower() not in named}, **given}
