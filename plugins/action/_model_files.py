"""Tells a node which models to have, and where to look for their files."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..module_utils._models.reuse import Filled, Order
from ..module_utils._ops.model_files import State, Wanted
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster.model_store import Removal
from ..plugin_utils._config.settings import hub_token
from ..plugin_utils._core.output import say


@dataclass(frozen=True)
class Arguments(Planned):
    state: State
    leaders: Filled = field(default_factory=Filled)


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Filled:
        plan, settings = args.plan, self.settings
        assert plan.files
        # The files of a folder have hashes only once the leader has read them.
        models = [
            replace(model, files=args.leaders.files.get(model.folder, model.files)) if model.origin else model
            for model in plan.files.models
            if self.host in plan.files.hosts[model.key]
        ]
        order = Order(models, plan.facts[self.host].system.login, settings.spark_download_env)
        if args.state == "pruned":
            return self._prune(order, plan.files.removals[self.host])
        if args.state == "downloaded":
            return self.call("_model_files", Wanted("downloaded", order, hub_token(self.credentials)), Filled)
        order = replace(
            order,
            leader=self.host == plan.leader,
            verify=settings.model_sync_verify,
            search_dirs=settings.model_sync_search_dirs,
            keep_free=plan.files.work[self.host].keep_free if self.host in plan.files.work else 0,
        )
        filled = self.call("_model_files", Wanted("reused", order), Filled)
        for note in filled.notes:
            say(f"  {self.host}: {note}")
        return filled

    def _prune(self, order: Order, removal: Removal) -> Filled:
        if self.check_mode:
            return Filled(changed=True)  # the plan has said what would go
        done = self.call(
            "_model_files", Wanted("pruned", replace(order, models=[]), prune=list(removal.labels)), Filled
        )
        say(f"  {self.host}: {replace(removal, frees=done.freed).describe('removed', 'freed')}")
        return done
