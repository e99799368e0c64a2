"""The `main` of every private module."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from ansible.module_utils.basic import AnsibleModule

from . import codec, lease
from .call import Call, Pending
from .errors import SparkError
from .layout import Layout
from .terminal import printable

Arguments = TypeVar("Arguments")


class _QuietModule(AnsibleModule):  # type: ignore[misc]
    def log(self, *_: object, **__: object) -> None:
        """Keep arguments out of the journal: they are long, and hold the owner's environment."""


def run_module(
    kind: type[Arguments], function: Callable[[Call, Arguments], object], *, secrets: Collection[str] = ()
) -> None:
    """`kind` is the dataclass of the module's arguments, and `function` returns that of its result."""
    names = ["layout", "run", *(field.name for field in dataclasses.fields(kind))]  # type: ignore[arg-type]
    spec = {name: {"type": "raw", "no_log": name in secrets} for name in names}
    module = _QuietModule(argument_spec=spec, supports_check_mode=True)
    result: dict[str, Any]
    # An empty invocation keeps the arguments out of -vvv.
    try:
        call = Call(
            codec.decode(Layout, module.params["layout"]), module.params["run"], module.check_mode, module._diff
        )
        lease.renew(call.run)
        result = {"result": codec.encode(function(call, codec.decode(kind, module.params)))}
    except Pending as pending:
        result = {"progress": pending.progress}
    except SparkError as error:
        module.fail_json(**{**error.details, "msg": printable(error.message), "invocation": {}})
    except OSError as error:
        module.fail_json(msg=printable(str(error)), invocation={})
    # JSON can spell half a character, for which Ansible would refuse the whole answer.
    module.exit_json(**json.loads(json.dumps(result, ensure_ascii=False).encode(errors="replace")), invocation={})
