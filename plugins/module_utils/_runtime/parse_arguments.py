"""A script for the release's Python: `vllm serve`, up to the point where it would begin to serve."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

REFUSED = 2  # as argparse exits


def run() -> None:
    command = importlib.import_module("vllm.entrypoints.cli.serve").ServeSubcommand
    validate = command.validate

    def validate_and_exit(self: Any, args: Any) -> None:
        try:
            validate(self, args)
        except (TypeError, ValueError, KeyError) as error:
            print(f"vllm serve: error: {error}", file=sys.stderr)
            sys.exit(REFUSED)
        os._exit(0)  # unloading torch takes seconds

    command.validate = validate_and_exit
    command.cmd = staticmethod(lambda _: sys.exit("It was not validated."))  # never a second server
    sys.argv[0] = "vllm"
    importlib.import_module("vllm.entrypoints.cli.main").main()


if __name__ == "__main__":
    run()
