"""The base of the private action plugins.

An action has a method for each `state` of its subject, or else only `perform`. The task's other options are that
method's parameters, and the dataclass that it returns is the task's result. The plan is read from `_spark`, since
Ansible would copy and template all of it for each task that took it as an option. For the same reason, `by_host` gives
an option every host's result of an earlier task, by the name under which that was registered.
"""

from __future__ import annotations

import gc
import json
import shlex
import time
import typing
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ansible import constants, context
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase

from ..module_utils._core import codec, files
from ..module_utils._core.call import Result
from ..module_utils._core.entry import Function
from ..module_utils._core.errors import SparkError
from ..module_utils._core.safe_text import printable
from ..module_utils._deploy.managed import File, FileSet
from ._config import inventory, recipe_sources, values
from ._config.parsing import parse_all, unfilled
from ._config.recipes import resolve, resolve_for_plan
from ._config.settings import ClusterSettings, Credentials, HostSettings, Problem, Settings
from ._core import controller, resources, runtime
from ._core.output import Progress, say
from ._planner import ClusterPlan

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., object])
_ADDRESS = ("vllm_serve_host", "vllm_serve_port")

# Done once in ansible-playbook, and not again in each of its workers.
parse_all({})
runtime.digest()
codec.prepare(ClusterPlan)
gc.freeze()  # or a collection in a worker would walk, and so copy, all that is loaded by now


@dataclass(frozen=True)
class Skipped:
    msg: str = ""
    skipped: bool = True


def for_cluster(method: Method) -> Method:
    """Mark a state that speaks for all nodes. It runs even if its own host did not answer, and does not name it."""
    vars(method)["needs_host"] = False
    return method


class Action(ActionBase):  # type: ignore[misc]
    needs_host = True  # false where all states are as with `for_cluster`, or come before there is a plan
    _supports_check_mode = True

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        self.host = str(self.task_vars["inventory_hostname"])
        super().run(tmp, task_vars)
        given = values.plain(self._task.args)
        given |= {option: values.plain(self._registered(name)) for option, name in given.pop("by_host", {}).items()}
        method = getattr(self, given.pop("state", "perform"))
        needs_host, kinds = getattr(method, "needs_host", self.needs_host), typing.get_type_hints(method)
        try:
            options = {name: codec.decode(kinds[name], value) for name, value in given.items()}
            is_absent = needs_host and self.host not in self.plan.facts
            result = Skipped(f"{self.host} did not answer.") if is_absent else method(**options)
            return {"changed": False, **(codec.encode(result) or {}), "host": self.host}
        except SparkError as error:
            named = not needs_host or error.message.startswith(self.host)
            message = error.message if named else f"{self.host}: {error.message}"
            return {**error.details, "failed": True, "msg": printable(message)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)

    @cached_property
    def plan(self) -> ClusterPlan:
        return codec.decode(ClusterPlan, values.plain(self.task_vars["_spark"]))

    def call(self, request: Any, returns: type[T], state: str = "", *, direct: Function | None = None) -> T:
        """Run this action's module until it has no more work pending, and return its result or raise its failure.

        Only a request that has no `state` of the module's needs one beside it. `direct` is the state's function, if it
        only reads and every run calls it. Then the node's runtime is asked first.
        """
        run, module = controller.run_id(), type(self).__module__.rpartition(".")[2]
        arguments = codec.encode(
            {"state": state or request.state, "request": request, "layout": self.settings.layout, "run": run}
        )
        began, progress = time.monotonic(), Progress(self.host)
        while True:
            answer = (direct and self._ask_runtime(direct, arguments)) or self._execute_module(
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

    def _ask_runtime(self, function: Function, arguments: Mapping[str, object]) -> dict[str, Any] | None:
        """Return a function's answer from this version's runtime, or None if the node has none that works.

        It is the same code as the module's, and takes a third of the time, since Ansible has nothing to pack.
        """
        if not self._is_pipelining_enabled("new"):  # only then may a command have an input
            return None
        layout, python = self.settings.layout, self._templar.template(self.task_vars["ansible_python_interpreter"])
        _, *words = layout.command("_core.entry", function.__module__.partition(".module_utils.")[2], function.__name__)
        is_ours = shlex.join(["test", "-O", str(layout.runtime)])
        command = f"{is_ours} && {self._compute_environment_string()} {shlex.join([python, *words])}"
        done = self._low_level_execute_command(command, in_data=json.dumps(arguments).encode())
        with suppress(ValueError, IndexError):
            return None if done["rc"] else dict(json.loads(done["stdout_lines"][-1]))
        return None

    def _registered(self, name: str) -> dict[str, object]:
        """Return, by host, the results that were registered under this name. A host that skipped the task has none."""
        hostvars = self.task_vars["hostvars"]
        results = {host: hostvars.raw_get(host).get(name) for host in self.task_vars["ansible_play_hosts"]}
        return {host: result for host, result in results.items() if result and not result.get("skipped")}

    @property
    def inventory(self) -> Path:
        source = Path(self.task_vars.get("inventory_file") or "")
        return source if source.is_file() else Path("sparks").absolute()

    def report_path(self, suffix: str) -> Path:
        """Return a path on the controller that is named after the inventory, such as sparks.env."""
        folder = Path(self.settings.spark_report_dir or self.inventory.parent).expanduser()
        return folder / f"{self.inventory.stem}{suffix}"

    def save_report(self, suffix: str, text: str) -> Path:
        path = self.report_path(suffix)
        try:
            files.write(path, text)
        except OSError as error:
            say(f"{path} cannot be written ({error}). Set spark_report_dir.", "yellow")
        return path

    def keep_files(self, wanted: list[File]) -> Result:
        """Write or remove those of the owner's files on the controller that differ, with check mode and a diff."""
        diff = FileSet(wanted).write(check_mode=self.check_mode)
        return Result(changed=bool(diff), diff=diff if self._task.diff else [])

    @property
    def env_file(self) -> Path:
        return Path(self.settings.vllm_serve_env_file or self.report_path(".env")).expanduser().absolute()

    @property
    def leaders_address(self) -> str:
        """Return the leader's ansible_host, if it has one."""
        leader = inventory.hosts(self.task_vars["groups"])[0]
        return str(self._templar.template(self.task_vars["hostvars"][leader].get("ansible_host", "")))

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
        # A template may name a default of a role that site.yml has not included.
        defaults = {name: option["default"] for name, option in resources.options().items() if "default" in option}
        usual, self._templar.available_variables = self._templar.available_variables, {**defaults, **variables}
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
