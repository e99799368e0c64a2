"""A real chat model on one node, with the tuner's job beside its services."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.call import Call
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._ops import tune
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import DEFAULT, Policy
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import Variants
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune import job, record
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments.tuning import TunePlan
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import prompts
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._operations import tune as reports
from lab import goal, tuning, wait_for
from lab.host import LabError

from . import machine
from .node import PATIENCE, Node, like_a_gb10, plan
from .sharing import one_node


class TunedNode:
    def __init__(self, folder: Path, version: str, **settings: Any) -> None:
        settings["spark_model"] = str(machine.chat_model())
        self._folder, self._version, self._settings = folder, version, settings
        self._facts = one_node({DEFAULT: machine.chat_model()})
        planned = plan(folder, self._facts, version, **settings)
        self._present = goal.ranks(planned)[0].setup
        self.node = Node(folder, {DEFAULT: like_a_gb10(self._present)})
        policy = codec.decode(Policy, planned["deployments"][DEFAULT]["policy"])
        self.node.install(DEFAULT, machine.venv(version), machine.chat_model(), policy)
        tuning.serve(self._facts, planned)

    @contextmanager
    def serving(self) -> Iterator[None]:
        deployment = Deployment(self.node.layout)
        with self.node.booted():
            self.node.start_services(restarts=True)
            wait_for(lambda: not deployment.slots().is_switching, "the first start", PATIENCE, interval=0.5)
            if deployment.slots().switch.failure:
                raise LabError(self.node.log[-12000:])
            yield

    def tune(self, asked: str, dimensions: Collection[str] = ()) -> reports.TuneReport:
        """On one set of prompts. With `dimensions`, the options of all others are left out."""
        planned = plan(self._folder, self._facts, self._version, selected=["tune"], **self._settings)
        ours = codec.decode(TunePlan, planned["tunes"][DEFAULT])
        if not ours.order:
            raise LabError(ours.refusal)
        options = [one for one in ours.order.options if not dimensions or one.dimension in dimensions]
        order = replace(ours.order, prompts=prompts.load([asked], []), passages=prompts.passages(), options=options)
        variants = Variants(self._present, ours.differences)
        whole = {name: codec.encode(like_a_gb10(variants.setup(name))) for name in ours.differences}
        tune.apply(
            Call(self.node.layout, ""), tune.TuneRequest(DEFAULT, "planned", Variants(self.node.setup, whole), order)
        )
        self.node.job("_tune.job", job.TuneJob(DEFAULT), job.TuneJob)
        held = record.load(Deployment(self.node.layout))
        assert held
        return reports.of(tune.account(held), machine.card()["name"])
