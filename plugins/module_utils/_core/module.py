"""The `main` of every private module."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from . import entry


@dataclass(frozen=True)
class Operation:
    """A function that serves some of a module's states. It takes a `Call` and a dataclass, and returns a dataclass.

    `secrets` names the fields of the request, at any depth, whose values Ansible is to mask in the answer.
    """

    function: entry.Function
    states: Collection[str]
    secrets: Collection[str] = ()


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
    answer = entry.answer(operation.function, params, check_mode=module.check_mode, diff_mode=module._diff)
    end = module.fail_json if answer.pop("failed", False) else module.exit_json
    end(**answer, invocation={})  # an empty one keeps the arguments out of -vvv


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
