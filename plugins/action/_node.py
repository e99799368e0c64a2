"""Put the collection's runtime on a node, or take the collection off it."""

from __future__ import annotations

import base64

from ..module_utils._core.call import Result
from ..module_utils._ops.node import BaseRequest, UninstallRequest
from ..plugin_utils._action import Action
from ..plugin_utils._core import runtime
from ..plugin_utils._core.output import say


class ActionModule(Action):
    def installing(self, packages: list[str]) -> None:
        say(f"  {self.host}: installing with apt: {', '.join(packages)}")

    def present(self) -> Result:
        return self.call(BaseRequest(base64.b64encode(runtime.archive()).decode()), Result, "present")

    def absent(self) -> Result:
        return self.call(UninstallRequest(self.settings.spark_purge_models), Result, "absent")
