"""The `main` of every private module."""

from __future__ import annotations

import json
import os
import typing
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from . import codec, lease
from .call import NOT_ROOT, Call, Pending
from .errors import SparkError
from .layout import Layout
from .terminal import printable


@dataclass(frozen=True)
class Operation:
    """A function that serves some of a module's states. It takes a `Call` and a dataclass, and returns a dataclass.

    `secrets` names the fields of the request, at any depth, whose values Ansible is to mask in the answer.
    """

    function: Callable[[Call, Any], object]
    states: Collection[str]
    secrets: Collection[str] = ()

    def run(self, call: Call, request: object) -> object:
        _, kind, _ = typing.get_type_hints(self.function).values()
        return self.function(call, codec.decode(kind, request))


class _QuietModule(AnsibleModule):  # type: ignore[misc]
    def log(self, *_: object, **__: object) -> None:
        """Keep arguments out of the journal: they are long, and hold the owner's environment."""


def run_module(*operations: Operation) -> None:
    """Run the operation that has the given state, and exit with its result, its progress or its error."""
    by_state = {state: operation for operation in operations for state in operation.states}
    spec: dict[str, dict[str, Any]] = {
        "state": {"type": "str", "required": True, "choices": list(by_state)},
        "request": {"type": "dict", "required": True},
        "layout": {"type": "dict", "required": True},
        "run": {"type": "str", "required": True},
    }
    module = _QuietModule(argument_spec=spec, supports_check_mode=True)
    params, operation = module.params, by_state[module.params["state"]]
    module.no_log_values.update(_secrets(params["request"], operation.secrets))
    result: dict[str, Any]
    # An empty invocation keeps the arguments out of -vvv.
    try:
        if os.geteuid():
            raise SparkError("The play runs without root.", id=NOT_ROOT)
        call = Call(codec.decode(Layout, params["layout"]), params["run"], module.check_mode, module._diff)
        lease.renew(call.run)
        result = {"result": codec.encode(operation.run(call, params["request"]))}
    except Pending as pending:
        result = {"progress": pending.progress}
    except SparkError as error:
        module.fail_json(**{**error.details, "msg": printable(error.message), "invocation": {}})
    except OSError as error:
        module.fail_json(msg=printable(str(error)), invocation={})
    # JSON can spell half a character, for which Ansible would refuse the whole answer.
    module.exit_json(**json.loads(json.dumps(result, ensure_ascii=False).encode(errors="replace")), invocation={})


def _secrets(data: object, names: Collection[str], *, is_secret: bool = False) -> Iterator[str]:
    """Yield each text that lies under one of these names."""
    if isinstance(data, dict):
        for name, item in data.items():
            yield from _secrets(item, names, is_secret=is_secret or name in names)
    elif isinstance(data, list):
        for item in data:
            yield from _secrets(item, names, is_secret=is_secret)
    elif is_secret and isinstance(data, str) and data:
        yield data
