"""Give a node its part of monitoring, and an owner the files for their own Prometheus and Grafana."""

from __future__ import annotations

from ..module_utils._core.call import Result
from ..module_utils._deploy.managed import File
from ..module_utils._ops.monitoring import MonitoringRequest, MonitoringResult, State
from ..plugin_utils._action import Action, for_cluster
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import monitoring


class ActionModule(Action):
    @property
    def _wanted(self) -> monitoring.Monitoring:
        assert self.plan.monitoring
        assert self.plan.monitoring.wanted
        return self.plan.monitoring.wanted

    def installable(self) -> MonitoringResult:
        return self._apply("installable")

    def present(self) -> MonitoringResult:
        return self._apply("present")

    def scraping(self) -> MonitoringResult:
        applied = self._apply("scraping")
        for reason in applied.unread:
            say(f"Prometheus lacks some metrics, and goes on trying: {reason}", "yellow")
        return applied

    def absent(self) -> MonitoringResult:
        return self.call(MonitoringRequest("absent"), MonitoringResult)

    @for_cluster
    def written(self) -> Result:
        """Write the files for an owner's own Prometheus and Grafana, and say how to reach ours."""
        folder, leader = self.report_path("-monitoring"), self.plan.facts[self.plan.leader].system
        say(monitoring.way_in(self._wanted, leader.login.user, leader.management.address))
        texts = monitoring.owners_files(self._wanted, leader.management.address)
        wanted = [File(folder / name, text) for name, text in texts.items()]
        try:
            result = self.keep_files(wanted)
        except OSError as error:
            say(f"{folder} cannot be written ({error}). Set spark_report_dir.", "yellow")
            return Result()
        if not (result.changed and self.check_mode):
            say(f"The Grafana dashboard, and what your own Prometheus needs, are in {folder}")
        return result

    def _apply(self, state: State) -> MonitoringResult:
        return self.call(
            MonitoringRequest(state, monitoring.build(self._wanted, self.plan.layout, self.host)), MonitoringResult
        )
