"""Tells the doctor's checks on a node what that node should have."""

from __future__ import annotations

from ..module_utils._core.errors import SparkError
from ..module_utils._core.findings import Finding
from ..module_utils._ops.examine import Exam, Expected
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster.proof import expectations


class ActionModule(Action[Planned]):
    arguments = Planned

    def perform(self, args: Planned) -> Exam:
        plan = args.plan
        stored = plan.facts[self.host].serve
        setups = (one.setups.get(self.host) for name, one in plan.deployments.items() if stored.of(name).setups)
        planned = next((setup for setup in setups if setup and setup.hosts[1:]), None)
        devices, mtu = expectations(plan.fabric, self.host) if plan.fabric else ([], 0)
        expected = Expected(
            clustered=bool(plan.followers),
            rdma=self.settings.spark_transport == "roce",
            nccl=self.settings.spark_accelerator == "cuda",
            environment=planned.env if planned else {},
            devices=devices,
            mtu=mtu,
            secrets=self.credentials.texts,
        )
        try:
            return self.call("_examine", expected, Exam)
        except SparkError as error:
            return Exam([Finding("look-failed", "error", error.message, "")])
