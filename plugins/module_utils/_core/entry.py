"""How the controller's call reaches a function on a node: through a module, or straight through the runtime."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import typing
import zipimport
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import codec, lease
from .call import Call, Pending
from .errors import SparkError
from .layout import Layout
from .safe_text import printable

Function = Callable[[Call, Any], object]
NOT_ROOT = "not-root"  # the id of the failure in a play without `become`


def answer(function: Function, params: Mapping[str, Any], *, check_mode: bool, diff_mode: bool) -> dict[str, Any]:
    """Call a function with the `request` in `params`, and return its `result`, its `progress` or its failure."""
    _, request_type, _ = typing.get_type_hints(function).values()
    answered: dict[str, Any]
    try:
        if os.geteuid():
            raise SparkError("The play runs without root.", id=NOT_ROOT)
        call = Call(codec.decode(Layout, params["layout"]), params["run"], check_mode, diff_mode)
        lease.renew(call.run)
        answered = {"result": codec.encode(function(call, codec.decode(request_type, params["request"])))}
    except Pending as pending:
        answered = {"progress": pending.progress}
    except SparkError as error:
        answered = {**error.details, "failed": True, "msg": printable(error.message)}
    except OSError as error:
        answered = {"failed": True, "msg": printable(str(error))}
    # JSON can spell half a character, for which Ansible would refuse the whole answer.
    return dict(json.loads(json.dumps(answered, ensure_ascii=False).encode(errors="replace")))


class _ArchiveImporter(zipimport.zipimporter):
    """Imports from the runtime. The base class compiles each file twice, the first time only to learn its name."""

    def get_filename(self, fullname: str) -> str:
        ending = "/__init__.py" if self.is_package(fullname) else ".py"
        return f"{self.archive}/{fullname.replace('.', '/')}{ending}"


def main(argv: Sequence[str]) -> int:
    """Print the answer of a function that only reads. `argv` has its module and its name, and stdin the `params`."""
    gc.disable()  # most of this short life is spent on imports, which leave no garbage
    sys.path_hooks.insert(0, _ArchiveImporter)
    module, name = argv
    function = getattr(importlib.import_module(f"..{module}", __package__), name)
    print(json.dumps(answer(function, json.load(sys.stdin), check_mode=False, diff_mode=False)))
    return 0
