"""Hand a tune to its nodes, say what it will cost, follow it, and save its report."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from ..module_utils._core import codec
from ..module_utils._core.errors import SparkError
from ..module_utils._ops.tune import TuneProgress, TuneRequest
from ..module_utils._schema.deployment import DEFAULT
from ..module_utils._schema.tuning import Variants
from ..plugin_utils._action import Action
from ..plugin_utils._core.output import say
from ..plugin_utils._operations import prompts, reporting, tune


class ActionModule(Action):
    needs_host = False

    def possible(self) -> None:
        """Fail, on the controller alone, if a deployment cannot be tuned."""
        if not (tunes := self.plan.tunes):
            reporting.stop_for(self.plan, ["vllm_serve"], "Nothing was tuned.")
            raise SparkError("No model that generates text is set up here, so there is nothing to tune. Run site.yml.")
        if refusals := [f"{name} cannot be tuned. {one.refusal}" for name, one in tunes.items() if one.refusal]:
            raise SparkError("\n".join(refusals))

    def planned(self, name: str) -> None:
        planned = self.plan.tunes[name]
        leads = self.host == planned.hosts[0]
        if not planned.order:
            if leads:
                say(f"A tune of {name} is under way. This run follows it, with the settings that it began with.")
            return
        asked = prompts.load(self.settings.spark_bench_prompts, [self.inventory.parent, Path.cwd()]) if leads else []
        order = replace(planned.order, prompts=asked, passages=prompts.passages()) if leads else None
        variants = Variants(self.plan.deployments[name].setups[self.host], planned.differences)
        account = (
            TuneProgress()
            if self.check_mode
            else self.call(TuneRequest(name, "planned", variants, order), TuneProgress)
        )
        if leads:
            say(tune.announcement(name, planned, account), "yellow")

    def finished(self, name: str) -> dict[str, object]:
        account = self.call(TuneRequest(name, "finished"), TuneProgress)
        report = tune.of(account, self.plan.facts[self.host].system.gpu.name or "CPU")
        text = tune.markdown(report, self.plan.deployments[name].entry)
        stem = "-tune" if name == DEFAULT else f"-{name}-tune"
        page = self.save_report(f"{stem}.md", text)
        data = self.save_report(f"{stem}.json", json.dumps(codec.encode(report), indent=1) + "\n")
        say(f"{text}\nSaved as {page} and {data.name}.")
        return {"changed": bool(report.winner), "report": report}

    def absent(self, name: str) -> None:
        self.call(TuneRequest(name, "absent"), TuneProgress)
