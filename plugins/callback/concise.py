"""A run's output with Ansible's bookkeeping left out."""

from __future__ import annotations

DOCUMENTATION = r"""
name: concise
type: stdout
short_description: Print what happened, and little else
description:
  - Prints what the collection has to tell, one line for each task that changed something, and a closing line.
  - A failure is printed once, as plain text, when the run has ended.
  - Warnings, C(--diff) and the messages of M(ansible.builtin.debug) are printed as ever.
  - With C(-v), the output is that of P(ansible.builtin.default#callback).
  - A clone's C(ansible.cfg) turns it on. With an installed collection, set C(stdout_callback).
version_added: 0.2.0
author: The dgx_spark.vllm contributors
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
requirements:
  - set as stdout in configuration
"""

EXAMPLES = r"""
# In ansible.cfg:
#   [defaults]
#   stdout_callback = dgx_spark.vllm.concise
"""

import functools
import re
import time
from collections.abc import Callable
from typing import Any

from ansible import constants, context
from ansible.plugins.callback import default

# A clone loads this file by its path, so it can import nothing from the collection.
_PRIVATE_TASK = "dgx_spark.vllm._"
_DETAILS = ("stderr", "module_stderr", "module_stdout")
# An error can quote what a node's service account has written.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _unless_verbose(method: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(method)
    def chosen(self: CallbackModule, *args: Any, **kwargs: Any) -> None:
        own = getattr(default.CallbackModule, method.__name__) if self._display.verbosity else method
        own(self, *args, **kwargs)

    return chosen


def _parts(result: Any) -> tuple[str, Any, Any]:
    """Return the host's name, the task and what it returned. ansible-core 2.19 made them public."""
    prefix = "" if hasattr(result, "task") else "_"
    host, task, returned = (getattr(result, prefix + name) for name in ("host", "task", "result"))
    return host.get_name(), task, returned


def _title(task: Any) -> str:
    return str(task.name or task.action)


class CallbackModule(default.CallbackModule):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "dgx_spark.vllm.concise"

    def __init__(self) -> None:
        super().__init__()
        self._began = time.monotonic()
        self._changes: dict[str, list[str]] = {}  # hosts by task, not yet printed
        self._errors: list[tuple[str, str]] = []  # the host, and the text
        self._has_changed = self._is_report = False

    def _print_changes(self) -> None:
        verb = "would change" if context.CLIARGS.get("check") else "changed"
        for title, hosts in self._changes.items():
            self._display.display(f"  {verb} {', '.join(sorted(hosts))}: {title}", color=constants.COLOR_CHANGED)
        self._changes = {}

    def _keep_error(self, result: Any) -> None:
        host, task, returned = _parts(result)
        self._handle_warnings(returned)
        for one in [item for item in returned.get("results", ()) if _has_failed(item)] or [returned]:
            message = str(one.get("msg") or one.get("censored") or "It failed.").rstrip()
            # The collection's own messages are whole. Others need their place, and what a program said.
            is_whole = task.action.startswith(_PRIVATE_TASK) or task.action.rpartition(".")[2] == "fail"
            if not is_whole or one.get("unreachable") or "censored" in one:
                message = f"{host}, in the task '{_title(task)}': {message}"
            details = [str(one[name]).rstrip() for name in _DETAILS if one.get(name) and str(one[name]) not in message]
            text = "\n".join([message, *details]).replace("\r\n", "\n")
            self._errors.append((host, _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)))

    def _print_task_banner(self, task: Any) -> None:
        if self._display.verbosity:
            super()._print_task_banner(task)

    @_unless_verbose
    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._play = play

    @_unless_verbose
    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._print_changes()

    @_unless_verbose
    def v2_runner_on_ok(self, result: Any) -> None:
        host, task, returned = _parts(result)
        self._handle_warnings(returned)
        self._is_report |= returned.get("is_report") is True
        if returned.get("changed"):
            self._has_changed = True
            self._changes.setdefault(_title(task), []).append(host)
        if "results" not in returned:
            self._print_debug(result)

    @_unless_verbose
    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._print_debug(result)

    def _print_debug(self, result: Any) -> None:
        host, task, returned = _parts(result)
        if self._run_is_verbose(result):
            self._clean_results(returned, task.action)
            message = returned.get("msg")
            self._display.display(f"  {host}: {message if isinstance(message, str) else self._dump_results(returned)}")

    @_unless_verbose
    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        if not ignore_errors:
            self._keep_error(result)

    @_unless_verbose
    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._keep_error(result)

    @_unless_verbose
    def v2_runner_retry(self, result: Any) -> None:
        host, task, returned = _parts(result)
        if returned.get("attempts") == 1:
            self._display.display(f"  {host} is waiting: {_title(task)}")

    @_unless_verbose
    def v2_playbook_on_no_hosts_matched(self) -> None:
        self._display.warning("No host of the inventory is in this play. Check -i and --limit.")

    @_unless_verbose
    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._print_changes()
        # A host whose failure was rescued is in neither.
        errors = dict.fromkeys(text for host, text in self._errors if stats.failures.get(host) or stats.dark.get(host))
        minutes, seconds = divmod(round(time.monotonic() - self._began), 60)
        taken = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
        if errors:
            self._display.display(
                "\n".join(errors), color=constants.COLOR_ERROR, stderr=self.get_option("display_failed_stderr")
            )
        elif context.CLIARGS.get("check") and not self._is_report:
            outcome = "would make the changes above" if self._has_changed else "would change nothing"
            self._display.display(f"Checked in {taken}. A real run {outcome}.", color=constants.COLOR_OK)
        elif not self._is_report:
            outcome = "" if self._has_changed else " Nothing needed changing."
            self._display.display(f"Done in {taken}.{outcome}", color=constants.COLOR_OK)

    @_unless_verbose
    def v2_runner_on_skipped(self, result: Any) -> None: ...

    @_unless_verbose
    def v2_runner_item_on_skipped(self, result: Any) -> None: ...

    @_unless_verbose
    def v2_runner_item_on_failed(self, result: Any) -> None: ...

    @_unless_verbose
    def v2_playbook_on_include(self, included_file: Any) -> None: ...

    @_unless_verbose
    def v2_playbook_on_no_hosts_remaining(self) -> None: ...


def _has_failed(item: object) -> bool:
    return isinstance(item, dict) and bool(item.get("failed") or item.get("unreachable"))
