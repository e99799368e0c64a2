"""Give the gateway's host its configuration."""

from __future__ import annotations

from ..module_utils._core.call import Result
from ..module_utils._deploy.secrets import Secrets
from ..module_utils._ops.gateway import GatewayRequest
from ..plugin_utils._action import Action
from ..plugin_utils._operations import work


class ActionModule(Action):
    def planned(self, rollout: str, secrets: Secrets, is_switching: bool = False) -> Result:
        """Put the rollout's gateway in force, as it is to be in the end or during the switches. Stop it elsewhere."""
        planned = self.plan.rollouts[rollout].gateway
        assert planned
        if self.host != planned.host:
            return self.stopped()
        contents = work.gateway_contents(self.plan, planned.during if is_switching else planned.final, secrets)
        if work.has_gateway(self.plan, self.host, contents):
            return Result()
        return self.call(GatewayRequest("present", contents), Result)

    def stopped(self) -> Result:
        return self.call(GatewayRequest("stopped"), Result)
