"""Write the file that a client needs, and say how to reach the server."""

from __future__ import annotations

from dataclasses import dataclass

from ..module_utils._core import files
from ..module_utils._core.call import Result
from ..module_utils._deploy import secrets
from ..module_utils._deploy.secrets import Secrets
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._serve import client
from ..plugin_utils._serve.switches import Target


@dataclass(frozen=True)
class Arguments(Planned):
    target: Target
    secrets: Secrets


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> Result:
        target, path = args.target, self.env_file
        url = client.base_url(
            target.api_host, target.api_port, args.plan.facts[target.leader].system.management.address
        )
        text = client.env_text(url, args.secrets.key if target.require_key else "", target.names[0])
        try:
            changed = files.write(path, text, mode=0o600, check_mode=self.check_mode)
        except OSError as error:
            key = secrets.path(args.plan.layout, secrets.KEY)
            say(f"{path} cannot be written ({error}). Set vllm_serve_env_file. The key is in {key}.", "yellow")
            changed = False
        say(client.closing(url, target.names[0], path, not (changed and self.check_mode)))
        return Result(changed=changed)
