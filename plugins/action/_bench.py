"""Measure the running server, and save the figures with all that it takes to judge them."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass

from ..module_utils._core import codec
from ..module_utils._core.errors import SparkError
from ..module_utils._ops.deployment_facts import StoredSetup
from ..module_utils._ops.facts import NodeFacts
from ..module_utils._runtime.bench import Load, Measured
from ..module_utils._schema.deployment import DEFAULT, with_safer
from ..module_utils._schema.status import Phase
from ..plugin_utils._action import Action, Planned, Skipped
from ..plugin_utils._core.output import say
from ..plugin_utils._proof.verdict import summary
from ..plugin_utils._reports import bench, status
from ..plugin_utils._reports.bench import NodeReport, Report


@dataclass(frozen=True)
class Arguments(Planned):
    name: str


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> dict[str, Report] | Skipped:
        plan, settings = args.plan, self.settings
        if self.host != status.leader_of(plan.hosts, plan.facts, args.name):
            return Skipped()
        own = plan.facts[self.host].serve.of(args.name)
        if own.vllm.phase is not Phase.SERVING or not (setup := own.setups.get(own.slots.active)):
            which = f"{args.name} is not" if len(plan.deployments) > 1 else "No server is"
            raise SparkError(f"{which} serving, so there is nothing to measure. See --tags status.")
        if self.check_mode:
            return Skipped("Check mode sends the server no load.")
        lengths = settings.spark_bench_input_tokens, settings.spark_bench_output_tokens
        measured = self.call("_bench", Load(args.name, settings.spark_bench_concurrency, *lengths), Measured)
        # The plan's figures are of the inventory's set-up, which after a rollback is not the one that runs.
        planned = plan.deployments[args.name]
        engine = planned.engine if planned.target and planned.target.id == setup.id else None
        ceiling = engine.ceiling_tokens_per_second if engine else None
        published = engine.published_tokens_per_second if engine else None
        report = Report(
            date=time.strftime("%Y-%m-%d"),
            model=setup.model,
            rows=measured.rows,
            input_tokens=measured.input_tokens,
            output_tokens=measured.output_tokens,
            ceiling_tokens_per_second=ceiling,
            published_tokens_per_second=published,
            published_note=engine.published_note if engine else "",
            arguments=with_safer(engine.arguments[1:], setup.safer, [one.name for one in setup.safer])
            if engine
            else [],
            nodes={host: _node(plan.facts[host]) for host in setup.hosts if host in plan.facts},
            versions=_versions(plan.facts[self.host], setup),
            verdict=bench.verdict(measured.rows, published, ceiling),
        )
        text = bench.markdown(report)
        stem = "-bench" if args.name == DEFAULT else f"-{args.name}-bench"
        page = self.save_report(f"{stem}.md", text)
        data = self.save_report(f"{stem}.json", json.dumps(codec.encode(report), indent=1) + "\n")
        say(f"{text}\nSaved as {page} and {data.name}.")
        return {"report": report}


def _node(facts: NodeFacts) -> NodeReport:
    proof = facts.proof
    return NodeReport(proof, summary(proof.rails, proof.all_reduce, proof.nccl_version) if proof else [])


def _versions(facts: NodeFacts, setup: StoredSetup) -> dict[str, str]:
    system, release = facts.system, facts.build.releases.get(setup.release)
    machine = {"gpu": system.gpu.name or "CPU", "os": system.os, "kernel": system.kernel, "driver": system.gpu.driver}
    return {**machine, **(release.versions if release else {}), "executor": setup.executor.value}
