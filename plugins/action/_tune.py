"""Hand a tune to its nodes, say what it will cost, follow it, and save its report."""

from __future__ import annotations

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ..module_utils._core import codec
from ..module_utils._core.errors import SparkError
from ..module_utils._ops.tune import Account, Wanted
from ..module_utils._schema.deployment import DEFAULT
from ..module_utils._schema.tuning import Variants
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._operations import prompts, reporting, tune
from ..plugin_utils._operations import tune as reports
from ..plugin_utils._operations.tune import announcement
from ..plugin_utils._planner import ClusterPlan


@dataclass(frozen=True)
class Arguments(Planned):
    state: Literal["possible", "planned", "finished", "absent"]
    name: str = ""


class ActionModule(Action[Arguments]):
    arguments = Arguments
    needs_host = False

    def perform(self, args: Arguments) -> object:
        if args.state == "possible":
            _check(args.plan)
        elif args.state == "planned":
            self._prepare(args.plan, args.name)
        else:
            account = self.call("_tune", Wanted(args.name, args.state), Account)
            return self._report(args.plan, args.name, account) if args.state == "finished" else None
        return None

    def _prepare(self, plan: ClusterPlan, name: str) -> None:
        tune = plan.tunes[name]
        leads = self.host == tune.hosts[0]
        if not tune.order:
            if leads:
                say(f"A tune of {name} is under way. This run follows it, with the settings that it began with.")
            return
        asked = prompts.load(self.settings.spark_bench_prompts, [self.inventory.parent, Path.cwd()]) if leads else []
        order = replace(tune.order, prompts=asked, passages=prompts.passages()) if leads else None
        variants = Variants(plan.deployments[name].setups[self.host], tune.differences)
        wanted = Wanted(name, "planned", variants, order)
        account = Account() if self.check_mode else self.call("_tune", wanted, Account)
        if leads:
            say(announcement(name, tune, account), "yellow")

    def _report(self, plan: ClusterPlan, name: str, account: Account) -> dict[str, object]:
        report = reports.of(account, plan.facts[self.host].system.gpu.name or "CPU")
        text = tune.markdown(report, plan.deployments[name].entry)
        stem = "-tune" if name == DEFAULT else f"-{name}-tune"
        page = self.save_report(f"{stem}.md", text)
        data = self.save_report(f"{stem}.json", json.dumps(codec.encode(report), indent=1) + "\n")
        say(f"{text}\nSaved as {page} and {data.name}.")
        return {"changed": bool(report.winner), "report": report}


def _check(plan: ClusterPlan) -> None:
    if not plan.tunes:
        reporting.stop_for(plan, ["vllm_serve"], "Nothing was tuned.")
        raise SparkError("No model that generates text is set up here, so there is nothing to tune. Run site.yml.")
    if refusals := [f"{name} cannot be tuned. {tune.refusal}" for name, tune in plan.tunes.items() if tune.refusal]:
        raise SparkError("\n".join(refusals))
