"""Fetch the services' lines from one node's journal."""

from __future__ import annotations

import time

from ansible.errors import AnsibleError

from ..module_utils._core.errors import SparkError
from ..module_utils._core.redact import secrets_in
from ..module_utils._ops.journal import Journal, Request
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._config.settings import hub_token
from ..plugin_utils._operations import logs
from ..plugin_utils._operations.logs import Fetched


class ActionModule(Action[Planned]):
    arguments = Planned

    def perform(self, args: Planned) -> Fetched:
        plan, settings = args.plan, self.settings
        environments = (settings.vllm_serve_env, *(entry.env for entry in settings.entries))
        secrets = [*self.credentials.texts, *secrets_in(settings.spark_download_env)]
        secrets += [secret for env in environments for secret in secrets_in(env)]
        request = Request(
            host=self.host,
            seconds=settings.spark_logs_since,
            deployments=plan.chosen if settings.spark_only else [],
            with_routine=settings.spark_logs_all,
            # Only the leader is ever given the controller's HF_TOKEN.
            secrets=[*secrets, hub_token(self.credentials)] if self.host == plan.leader else secrets,
            download_env=settings.spark_download_env,
            home=plan.facts[self.host].system.login.home,
        )
        asked = time.time()
        try:
            journal = self.call("_journal", request, Journal)
        except (SparkError, AnsibleError) as error:
            return Fetched(fault=f"it could not be read: {error}")
        return Fetched(asked=asked, answered=time.time(), packed=logs.pack(journal))
