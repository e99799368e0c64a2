"""Keep a node's part of the verdict as its proof, or stop the run."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ..module_utils._core.call import Result
from ..module_utils._core.errors import SparkError
from ..module_utils._nccl.stored_proof import StoredProof, Wanted
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._cluster.proof import Verdict
from ..plugin_utils._core import wording


@dataclass(frozen=True)
class Arguments(Planned):
    verdict: Verdict


class ActionModule(Action[Arguments]):
    arguments = Arguments

    def perform(self, args: Arguments) -> Result:
        plan, verdict = args.plan, args.verdict
        if errors := wording.error_ids(verdict.findings):
            self.call("_fabric_proof", Wanted("absent"), Result)  # an earlier proof no longer holds
            tcp = "To accept TCP, set spark_transport=tcp. " if plan.proof.rdma else ""
            raise SparkError(
                f"The fabric failed its proof by {errors}: see above. No model was fetched, and no "
                f"server was touched. {tcp}To go on without a proof, set spark_fabric_proof=never."
            )
        assert plan.release
        proof = StoredProof(
            key=plan.proof.key,
            time=int(time.time()),
            release=plan.release.id,
            rails=verdict.rails[self.host],
            all_reduce=verdict.ranks[self.host].all_reduce,
            nccl_version=verdict.ranks[self.host].nccl_version,
            warnings=[each.id for each in verdict.findings if each.host == self.host],
        )
        return self.call("_fabric_proof", Wanted("present", proof), Result)
