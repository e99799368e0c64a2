"""Give a node the cluster's key and token."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core.call import Result
from ..module_utils._deploy.secrets import Secrets
from ..plugin_utils._action import Action, Planned


@dataclass(frozen=True)
class Arguments(Planned):
    secrets: Secrets


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        return self.call("_secrets", args.secrets, Result)
