"""Bring the model files to the nodes, and copy folders over the fabric: models, and a release's wheels."""

from __future__ import annotations

from dataclasses import replace

from ..module_utils._deploy import managed
from ..module_utils._models.reuse import FillOrder, FillResult
from ..module_utils._ops import model_files, transfer
from ..module_utils._ops.transfer import Transferred
from ..module_utils._transfer import receive
from ..plugin_utils._action import Action, Skipped, for_cluster
from ..plugin_utils._cluster import transfers
from ..plugin_utils._cluster.model_files import FilesPlan
from ..plugin_utils._cluster.transfers import Routes, Transfer
from ..plugin_utils._core.output import say

ByHost = dict[str, Transferred]


class ActionModule(Action):
    @property
    def _files(self) -> FilesPlan:
        assert self.plan.files
        return self.plan.files

    @property
    def _nodes(self) -> transfers.Nodes:
        assert self.plan.fabric
        return self.plan.fabric.nodes

    def pruned(self) -> FillResult:
        removal = self._files.removals[self.host]
        labels = list(removal.labels)
        diff = managed.change("the stored models", "\n".join(labels), "")
        if self.check_mode:
            return FillResult(changed=True, diff=diff)
        done = self.call(
            model_files.ModelFilesRequest("pruned", replace(self._order(), models=[]), prune=labels), FillResult
        )
        say(f"  {self.host}: {replace(removal, frees=done.freed).describe('removed', 'freed')}")
        return replace(done, diff=diff)

    def reused(self, leaders: FillResult | None = None) -> FillResult:
        """Take the files that this node has. A follower needs the leader's result of this."""
        work = self._files.work
        order = replace(
            self._order(leaders),
            leader=self.host == self.plan.leader,
            verify=self.host_settings.model_sync_verify,
            search_dirs=self.host_settings.model_sync_search_dirs,
            keep_free=work[self.host].keep_free if self.host in work else 0,
        )
        filled = self.call(model_files.ModelFilesRequest("reused", order), FillResult)
        for note in filled.notes:
            say(f"  {self.host}: {note}")
        return filled

    @for_cluster
    def routed(self, leaders: FillResult, followers: dict[str, FillResult]) -> Routes:
        """Work out where the files come from that no node could take from its own disks."""
        plan = self.plan
        filled = {plan.leader: leaders, **{host: followers.get(host, FillResult()) for host in plan.followers}}
        return transfers.routes(plan.layout.models, plan.leader, self._files, filled)

    def downloaded(self) -> FillResult:
        return self.call(
            model_files.ModelFilesRequest("downloaded", self._order(), self.credentials.hub_token), FillResult
        )

    def _order(self, leaders: FillResult | None = None) -> FillOrder:
        # The files of a folder have hashes only once the leader has read them.
        hashed = leaders.files if leaders else {}
        models = [
            replace(model, files=hashed.get(model.folder, model.files)) if model.origin else model
            for model in self._files.models
            if self.host in self._files.hosts[model.key]
        ]
        return FillOrder(models, self.plan.facts[self.host].system.login, self.host_settings.spark_download_env)

    def offered(self, folders: list[Transfer], secret: str) -> Transferred | Skipped:
        offer = transfer.TransferRequest("offered", secret, *transfers.offer(self._nodes, folders, self.host))
        return self.call(offer, Transferred) if offer.folders and not self.check_mode else Skipped()

    def relayed(self, folders: list[Transfer], secret: str, offers: ByHost) -> Transferred | Skipped:
        if self.check_mode or not (forwards := transfers.forwards_of(self._nodes, folders, self.host, _ports(offers))):
            return Skipped()
        return self.call(transfer.TransferRequest("relayed", secret, forwards=forwards), Transferred)

    def copied(self, folders: list[Transfer], secret: str, offers: ByHost, relays: ByHost) -> Transferred | Skipped:
        if not (own := [one for one in folders if self.host in one.hosts]):
            return Skipped()
        if self.check_mode:
            return Transferred(changed=True)
        orders = []
        for one in own:
            urls = transfers.offer_urls(self._nodes, one.source, self.host, _ports(offers), _ports(relays))
            orders.append(receive.CopyOrder(one.path, one.source, urls, one.partly))
        return self.call(transfer.TransferRequest("copied", secret, orders=orders), Transferred)

    def withdrawn(self, folders: list[Transfer], secret: str) -> Transferred | Skipped:
        offer = transfer.TransferRequest("withdrawn", secret, *transfers.offer(self._nodes, folders, self.host))
        is_concerned = offer.folders or transfers.hops(self._nodes, folders, self.host)
        return self.call(offer, Transferred) if is_concerned and not self.check_mode else Skipped()


def _ports(results: ByHost) -> transfers.Ports:
    return {host: result.ports for host, result in results.items()}
