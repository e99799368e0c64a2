"""Write the files for an owner's own Prometheus and Grafana, and say how to reach ours."""

from __future__ import annotations

from ..module_utils._core import files
from ..module_utils._core.call import Result
from ..plugin_utils._action import Action, Planned
from ..plugin_utils._core.output import say
from ..plugin_utils._deployments import monitoring


class ActionModule(Action[Planned]):
    arguments = Planned
    needs_host = False

    def perform(self, args: Planned) -> Result:
        plan, folder = args.plan, self.report_path("-monitoring")
        assert plan.monitoring
        assert plan.monitoring.wanted
        wanted, leader = plan.monitoring.wanted, plan.facts[plan.leader].system
        say(monitoring.way_in(wanted, leader.login.user, leader.management.address))
        try:
            changed = [
                files.write(folder / name, text, check_mode=self.check_mode)
                for name, text in monitoring.owners_files(wanted, leader.management.address).items()
            ]
        except OSError as error:
            say(f"{folder} cannot be written ({error}). Set spark_report_dir.", "yellow")
            return Result()
        if not (any(changed) and self.check_mode):
            say(f"The Grafana dashboard, and what your own Prometheus needs, are in {folder}")
        return Result(changed=any(changed))
