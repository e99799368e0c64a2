"""Measure the running server, and save the figures with all that it takes to judge them."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

from ..module_utils._core.errors import SparkError
from ..module_utils._core.safe_text import redact_all
from ..module_utils._ops.facts import NodeFacts
from ..module_utils._runtime.bench import BenchFigures, BenchLoad
from ..module_utils._schema.deployment import DEFAULT, SetupSummary, Task
from ..module_utils._schema.status import Phase
from ..plugin_utils._action import Action, Skipped
from ..plugin_utils._cluster.proof import summary
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments.history import leader_of
from ..plugin_utils._operations import bench, bench_text, prompts
from ..plugin_utils._operations.bench import BenchReport, NodeReport


class ActionModule(Action):
    def perform(self, name: str) -> dict[str, BenchReport] | Skipped:
        plan = self.plan
        if self.host != leader_of(plan.hosts, plan.facts, name):
            return Skipped()
        own = plan.facts[self.host].serve.of(name)
        if own.is_tuning:
            raise SparkError("A tune is under way, and the two would spoil each other's figures. See --tags status.")
        if own.vllm.phase is not Phase.SERVING or not (setup := own.setups.get(own.slots.active)):
            which = f"{name} is not" if len(plan.deployments) > 1 else "No server is"
            raise SparkError(f"{which} serving, so there is nothing to measure. See --tags status.")
        stem = "-bench" if name == DEFAULT else f"-{name}-bench"
        load = self._load(name, setup.task)
        earlier = bench.earlier_reports(self.report_path(f"{stem}.json"), self.credentials.texts)
        if self.check_mode:
            return Skipped("Check mode sends the server no load.")
        measured = self.call(load, BenchFigures, "measured")
        # The plan's figures are of the inventory's set-up, which after a rollback is not the one that runs.
        planned = plan.deployments[name]
        engine = planned.engine if planned.target and planned.target.id == setup.id else None
        ceiling = engine.ceiling_tokens_per_second if engine else None
        published = engine.published_tokens_per_second if engine else None
        arguments, rows, sets = redact_all(measured.arguments, self.credentials.texts), measured.rows, measured.sets
        is_slow = bench.is_far_below(bench.one_stream(rows, sets), published, ceiling)
        report = BenchReport(
            date=time.strftime("%Y-%m-%d"),
            time=time.strftime("%H:%M"),
            model=setup.model,
            rows=rows,
            sets=sets,
            documents=measured.documents,
            notes=measured.notes,
            input_tokens=measured.input_tokens,
            output_tokens=measured.output_tokens,
            ceiling_tokens_per_second=ceiling,
            speculative_ceiling_tokens_per_second=engine.speculative_ceiling_tokens_per_second if engine else None,
            published_tokens_per_second=published,
            published_note=engine.published_note if engine else "",
            arguments=arguments,
            variables=redact_all(measured.variables, self.credentials.texts),
            nodes={host: _node(plan.facts[host], setup) for host in setup.hosts if host in plan.facts},
            versions=_versions(plan.facts[self.host], setup),
            verdict=bench.verdict(
                rows, published, ceiling, sets=sets, documents=measured.documents, waits=measured.waits
            ),
            waits=measured.waits,
            causes=bench.likely_causes(setup, plan.facts, arguments, measured.activity) if is_slow else [],
        )
        compared = bench.compare(report, earlier)
        data = self.save_report(f"{stem}.json", bench.history_text(report, earlier))
        plot = self.save_report(f"{stem}.svg", bench_text.svg(report, compared.before if compared else None))
        page = self.save_report(f"{stem}.md", bench_text.markdown(report, earlier, compared, plot.name))
        say(f"{bench_text.markdown(report, earlier, compared)}\nSaved as {page}, {data.name} and {plot.name}.")
        return {"report": report}

    def _load(self, name: str, task: Task) -> BenchLoad:
        own = self.settings
        load = BenchLoad(name, own.spark_bench_concurrency, own.spark_bench_input_tokens, own.spark_bench_output_tokens)
        if task is not Task.GENERATE:
            return load
        sets = prompts.load(own.spark_bench_prompts, [self.inventory.parent, Path.cwd()])
        return replace(load, sets=sets, passages=prompts.passages())


def _node(facts: NodeFacts, setup: SetupSummary) -> NodeReport:
    """A node keeps its last proof, though a model on that node alone uses no fabric."""
    proof = facts.proof if len(setup.hosts) > 1 else None
    return NodeReport(proof, summary(proof.rails, proof.all_reduce, proof.nccl_version) if proof else [])


def _versions(facts: NodeFacts, setup: SetupSummary) -> dict[str, str]:
    system, release = facts.system, facts.build.releases.get(setup.release)
    machine = {"gpu": system.gpu.name or "CPU", "os": system.os, "kernel": system.kernel, "driver": system.gpu.driver}
    return {**machine, **(release.versions if release else {}), "executor": setup.executor.value}
