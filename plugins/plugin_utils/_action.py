"""The base of the private action plugins. Each takes a dataclass of arguments from its task, and returns another."""

from __future__ import annotations

import time
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._core import codec, files
from ..module_utils._core.errors import SparkError
from ..module_utils._core.terminal import printable
from ._config import inventory, recipe_sources, values
from ._config.parsing import parse_all, unfilled
from ._config.recipes import resolve, resolve_for_plan
from ._config.settings import ClusterSettings, Credentials, HostSettings, Problem, Settings
from ._core import controller, resources, runtime
from ._core.output import Progress, say
from ._planner import ClusterPlan

T = TypeVar("T")
Arguments = TypeVar("Arguments")
_ADDRESS = ("vllm_serve_host", "vllm_serve_port")

# Done once in ansible-playbook, and not again in each of its workers.
parse_all({})
runtime.digest()
codec.prepare(ClusterPlan)


@dataclass(frozen=True)
class Planned:
    """The arguments of a task that needs the plan alone."""

    plan: ClusterPlan


@dataclass(frozen=True)
class Skipped:
    msg: str = ""
    skipped: bool = True


class Action(ActionBase, Generic[Arguments]):  # type: ignore[misc]
    arguments: type[Arguments]
    needs_host = True  # false where the action works on the controller alone, or before there is a plan
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        self.host = str(self.task_vars["inventory_hostname"])
        super().run(tmp, task_vars)
        try:
            args = codec.decode(self.arguments, values.plain(self._task.args))
            is_absent = self.needs_host and isinstance(args, Planned) and self.host not in args.plan.facts
            result = Skipped(f"{self.host} did not answer.") if is_absent else self.perform(args)
            return {"changed": False, **(codec.encode(result) or {}), "host": self.host}
        except SparkError as error:
            named = not self.needs_host or error.message.startswith(self.host)
            message = error.message if named else f"{self.host}: {error.message}"
            return {**error.details, "failed": True, "msg": printable(message)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @abstractmethod
    def perform(self, args: Arguments) -> object:
        """Do the task, and return its result."""

    def call(self, module: str, args: object, returns: type[T]) -> T:
        """A private module's result, once it has no more work pending. Its failure is raised."""
        run = controller.run_id()
        arguments = {**codec.encode(args), "layout": codec.encode(self.settings.layout), "run": run}
        began, progress = time.monotonic(), Progress(self.host)
        while True:
            answer = self._execute_module(
                module_name=f"dgx_spark.vllm.{module}", module_args=dict(arguments), task_vars=self.task_vars
            )
            answer.pop("invocation", None)
            if answer.pop("failed", False):
                raise SparkError(str(answer.pop("msg", "The module failed.")), **answer)
            if "result" in answer:
                return codec.decode(returns, values.plain(answer["result"]))
            if controller.has_ended(run):
                raise SparkError("ansible-playbook has ended.")
            if line := progress.line(str(answer["progress"] or "working"), time.monotonic() - began):
                say(line)

    @property
    def inventory(self) -> Path:
        source = Path(self.task_vars.get("inventory_file") or "")
        return source if source.is_file() else Path("sparks").absolute()

    def report_path(self, suffix: str) -> Path:
        """A file on the controller that is named after the inventory, such as sparks.env."""
        folder = Path(self.settings.spark_report_dir or self.inventory.parent).expanduser()
        return folder / f"{self.inventory.stem}{suffix}"

    def save_report(self, suffix: str, text: str) -> Path:
        path = self.report_path(suffix)
        try:
            files.write(path, text)
        except OSError as error:
            say(f"{path} cannot be written ({error}). Set spark_report_dir.", "yellow")
        return path

    @property
    def env_file(self) -> Path:
        return Path(self.settings.vllm_serve_env_file or self.report_path(".env")).expanduser().absolute()

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @cached_property
    def _variables(self) -> tuple[Settings, Credentials]:
        return self.read(self.task_vars)

    def read(self, variables: Mapping[str, Any]) -> tuple[Settings, Credentials]:
        """Return the settings in one host's variables."""
        host = str(variables["inventory_hostname"])
        given, broken = self._filled_in(variables)
        is_complete = not broken and host not in inventory.hosts(variables["groups"])[1:]
        given, defaults = self.prepared(given), {name: resources.options()[name]["default"] for name in _ADDRESS}
        usual = [name for name in _ADDRESS if given.get(name) == defaults[name]]
        settings, credentials = parse_all(given, unset=usual, is_complete=is_complete)
        # A pasted --port must agree with a variable that the owner set. Only hostvars, which is slow, lacks defaults.
        moved = [name for name in usual if getattr(settings.cluster, name) != defaults[name]]
        if own := [name for name in moved if name in variables["hostvars"][host]]:
            settings, credentials = parse_all(given, unset=set(usual) - set(own), is_complete=is_complete)
        digests = {**settings.digests, **{problem.name: "unread" for problem in broken}}
        return replace(
            settings.with_cluster(problems=[*broken, *settings.cluster.problems]), digests=digests
        ), credentials

    def _filled_in(self, variables: Mapping[str, Any]) -> tuple[dict[str, Any], list[Problem]]:
        """Return our variables with their templates filled in, and a problem for each that did not arrive whole."""
        given, broken = {}, list(inventory.cut_off(context.CLIARGS.get("extra_vars") or ()))
        cut = {problem.name for problem in broken}
        usual, self._templar.available_variables = self._templar.available_variables, variables
        for name in (name for name in resources.options() if name in variables and name not in cut):
            try:
                given[name] = values.plain(self._templar.template(variables[name]))
            except AnsibleError as error:
                broken.append(unfilled(name, variables[name], error.message))
        self._templar.available_variables = usual
        return given, broken

    def prepared(self, variables: dict[str, Any]) -> dict[str, Any]:
        """The owner's variables, as this action has them read."""
        return variables

    @property
    def all_settings(self) -> Settings:
        """Return them as this task sees them, so with the variables of its own role."""
        return self._variables[0]

    @property
    def settings(self) -> ClusterSettings:
        return self.all_settings.cluster

    @property
    def host_settings(self) -> HostSettings:
        return self.all_settings.host

    @cached_property
    def resolved_settings(self) -> Settings:
        """Return the settings with the recipes and the files that they name."""
        return resolve_for_plan(
            self.all_settings, self.credentials, [self.inventory.parent, Path.cwd()], *self.recipe_copies
        )

    @property
    def recipe_copies(self) -> tuple[Path, Path]:
        """Return where what is fetched for recipes lies during this run, and after it."""
        return Path(constants.DEFAULT_LOCAL_TMP), self.inventory.with_name(self.inventory.stem + recipe_sources.SUFFIX)

    @property
    def offline_settings(self) -> Settings:
        """Return the settings with those of their files that can be read without the network."""
        return resolve(self.all_settings, [self.inventory.parent, Path.cwd()], None)

    @property
    def credentials(self) -> Credentials:
        return self._variables[1]
