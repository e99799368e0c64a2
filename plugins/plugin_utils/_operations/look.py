"""What a run asks of each node, what it has once the node has answered, and what to tell an owner if it has not."""

from __future__ import annotations

import ipaddress
import re
import socket
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from ...module_utils._core.errors import Finding
from ...module_utils._ops.facts import FactsRequest, NodeFacts
from .._cluster import models, release, system
from .._config.settings import Credentials, Settings
from .._core import selection


@dataclass(frozen=True)
class Look:
    """One node as a run has read it. `asked` is what this run is known to hold, and `selected` what to plan for."""

    facts: NodeFacts | None
    settings: Settings
    asked: list[str]
    selected: list[str]
    needs_fabric: bool
    holds_lease: bool
    findings: list[Finding]


def request(
    settings: Settings, credentials: Credentials, selected: Collection[str], *, leader: bool, alone: bool
) -> FactsRequest:
    parts = selection.parts(selected)
    has_models = "models" in selected or ("model" in parts and settings.cluster.models)
    return FactsRequest(
        brief=set(selected) <= set(selection.BRIEF),
        probe=bool({"status", "doctor"} & set(selected)),
        cuda_home=settings.host.spark_cuda_home,
        packages=system.packages(settings, selected, leader, alone),
        download_env=settings.host.spark_download_env,
        release=release.request(settings, leader) if "release" in parts else None,
        models=models.facts_request(settings, credentials, leader) if has_models else None,
    )


def needs_trace(looks: Mapping[str, Look], hosts: list[str]) -> bool:
    """Return whether the cables must be traced: all nodes were read, and the stored fabric does not hold."""
    read = [look.facts.fabric for look in looks.values() if look.facts and "fabric" not in look.facts.faults]
    holds = all(own.holds and own.record and own.record.hosts == hosts for own in read)
    return 1 < len(hosts) <= len(read) and not holds


_SSH_PORT = 22
LOGIN_VARIABLES = tuple(
    f"ansible_{name}"
    for name in (
        *("user", "host", "port", "private_key_file", "python_interpreter", "become_user", "become_method"),
        *("ssh_user", "ssh_host", "ssh_port", "ssh_private_key_file", "ssh_common_args", "ssh_extra_args"),
    )
)
# A password can really look like that, so these are blamed only once they have been refused.
_PASSWORDS = {
    "ssh-login-failed": ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password"),
    "sudo-password-wrong": ("ansible_become_password", "ansible_become_pass", "ansible_sudo_pass"),
}

# An SSH connection that is kept open gives just this once its node is gone.
_SUDO_IS_SILENT = re.compile(r"waiting for (privilege escalation|become success)")
_SUDO_RS = "If it does, and `sudo --version` there says sudo-rs, set ansible_become_exe=sudo.ws for this host."

# The first sign that matches decides.
_REFUSALS = (
    (
        r"IDENTIFICATION HAS CHANGED|Host key .* has changed|Offending",
        "ssh-host-key-changed",
        "Its SSH host key is not the one on record.",
        "If you reinstalled this node, run: ssh-keygen -R {known_as}. If not, find out who answers at that address.",
    ),
    (
        r"Host key verification failed|Host Key checking is enabled",
        "ssh-host-key-unknown",
        "Its SSH host key is not on record, and your settings forbid accepting it.",
        "Log in once by hand: ssh {target}",
    ),
    (r"sshpass", "ssh-login-failed", "An SSH password needs the program sshpass.", "Run: ssh-copy-id {target}"),
    (
        r"Missing sudo password|a password is required|a terminal is required|interactive authentication is required",
        "sudo-password-needed",
        "sudo asks for a password.",
        "Add -K to the command. For different passwords, set ansible_become_password for each host.",
    ),
    (
        r"\[sudo: \[sudo via ansible",
        "sudo-prompt-unknown",
        "Its sudo is sudo-rs, whose password prompt this version of Ansible does not know.",
        "Set ansible_become_exe=sudo.ws for this host.",
    ),
    (
        r"Incorrect sudo password|Sorry, try again|Duplicate become password",
        "sudo-password-wrong",
        "sudo did not take the password.",
        "Run again with -K. For different passwords, set ansible_become_password for each host.",
    ),
    (
        r"not in the sudoers|may not run sudo|not allowed to|sudo: (command )?not found",
        "sudo-denied",
        "The login user may not use sudo.",
        "Set ansible_user to an account that may, or add this one to the group sudo.",
    ),
    (
        r"Permission denied \(|Permission denied, please|Too many authentication|incorrect password",
        "ssh-login-failed",
        "SSH refused the login.",
        "Run: ssh-copy-id {target}. If the user's name differs there, set ansible_user for this host.",
    ),
    (
        r"Could not resolve hostname",
        "node-unreachable",
        "Its name does not resolve.",
        "Write ansible_host=ADDRESS after its name in the inventory, or try the name with .local.",
    ),
    (
        r"timed out|No route to host|Connection (refused|closed|reset)|is unreachable",
        "node-unreachable",
        "It does not answer on SSH.",
        "Check that it is on, and that this works: ssh {target}",
    ),
    (
        r"python[\d.]*: (No such file|(command )?not found)|interpreter .* was not found",
        "python-missing",
        "It has no Python at the path tried.",
        "Install python3 there, or correct ansible_python_interpreter.",
    ),
)


def login_finding(
    host: str,
    said: str,
    address: str,
    user: str = "",
    port: int = 0,
    *,
    has_password: bool = False,
    has_answered: bool = False,
) -> Finding:
    """Return the finding for what Ansible has `said`. With `has_answered`, a command did run on the node."""
    usual = port in (0, _SSH_PORT)
    target = ("" if usual else f"-p {port} ") + (f"{user}@{address}" if user else address)
    known_as = address if usual else f"'[{address}]:{port}'"
    for sign, kind, evidence, fix in _REFUSALS:
        if re.search(sign, said):
            return Finding(kind, "error", evidence, fix.format(target=target, known_as=known_as), host)
    fix = f"Check that this works: ssh -t {target} sudo true"
    if _SUDO_IS_SILENT.search(said):
        evidence = "It gave no answer in time. It may be off or frozen, or have another address now."
        # Without a password Ansible waits for no prompt.
        return Finding("node-unreachable", "error", evidence, f"{fix}\n{_SUDO_RS}" if has_password else fix, host)
    evidence = f"It could not be read: {said.strip()[-1500:]}"
    return Finding("look-failed" if has_answered else "node-unreachable", "error", evidence, fix, host)


def comments(variables: Mapping[str, object], names: Iterable[str]) -> list[str]:
    """Return a message for each of these variables whose value ends in a comment."""
    said = []
    for name in names:
        if isinstance(value := variables.get(name), str) and re.search(r"\s[#;]", value):
            shown = f"is {str(value)[:80]!r}" if name in LOGIN_VARIABLES else "has a # or ; after a space"
            said.append(
                f"{name} {shown}. Under [all:vars] and the like, Ansible takes a comment for part of the value. "
                "Put the comment on a line of its own."
            )
    return said


def with_password_comment(finding: Finding, variables: Mapping[str, object]) -> Finding:
    said = comments(variables, _PASSWORDS.get(finding.id, ()))
    return replace(finding, fix=" ".join(said)) if said else finding


def resolve(address: str) -> str:
    """Return the IPv4 address that a name stands for on the controller, or nothing."""
    try:
        return socket.gethostbyname(address)
    except (OSError, UnicodeError):
        return ""


def is_controller(address: str, port: int | str | None = None) -> bool:
    """Return whether SSH to this address would come back to us. Another port may be a tunnel, and so never does."""
    if int(port or _SSH_PORT) != _SSH_PORT:
        return False
    found = resolve(address)
    if not found:
        return address.lower().removesuffix(".local") == socket.gethostname().lower()
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect((found, _SSH_PORT))  # picks a route, and sends nothing
        except OSError:
            return False
        return ipaddress.ip_address(found).is_loopback or bool(probe.getsockname()[0] == found)
