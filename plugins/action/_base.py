"""Hand the runtime to the module that installs it."""

from __future__ import annotations

import base64

from ..module_utils._core.call import Result
from ..module_utils._ops.base import Base
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core import runtime


class ActionModule(Action[Planned]):
    arguments = Planned

    def perform(self, args: Planned) -> Result:
        return self.call("_base", Base(base64.b64encode(runtime.archive()).decode()), Result)
