"""What a run would take from clients: keys, HTTPS, or the CA that they trust. Each is announced, or stops the run."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from ...module_utils._core.errors import Finding, Severity
from .._cluster.cluster import Cluster
from . import certificates, keys
from .keys import ServerNames


@dataclass(frozen=True)
class Revoked:
    """The named keys that go, and whether the main key is replaced."""

    names: list[str] = field(default_factory=list)
    has_main_key: bool = False

    def __bool__(self) -> bool:
        return bool(self.names) or self.has_main_key

    def __str__(self) -> str:
        named = [f"the key{'s' * (len(self.names) > 1)} {', '.join(self.names)}"] if self.names else []
        return " and ".join([*named, *(["the old main key"] if self.has_main_key else [])])


def _finding(name: str, severity: Severity, evidence: str, fix: str) -> Finding:
    return Finding(name, severity, evidence, fix, blocks=("vllm_serve",))


def _is_readable(cluster: Cluster, name: str) -> bool:
    """Return False for a setting with a bad value, which has its own finding and reads as unset."""
    return all(problem.name != name for problem in cluster.settings.problems)


def revoked(cluster: Cluster, given_key: str) -> Revoked:
    """Return the keys that the settings take away. `given_key` is the fingerprint of vllm_serve_api_key."""
    held, wanted = keys.in_force(cluster), cluster.settings.vllm_serve_keys
    is_replaced = cluster.settings.vllm_serve_rotate_key or given_key not in ("", held.key)
    names = [] if wanted is None else [name for name in held.key_names if name not in wanted]
    return Revoked(names, bool(held.key) and is_replaced)


def of_keys(cluster: Cluster, going: Revoked) -> Iterator[Finding]:
    names = keys.in_force(cluster).key_names
    if names and cluster.settings.vllm_serve_keys is None and _is_readable(cluster, "vllm_serve_keys"):
        yield _finding(
            "keys-not-mentioned",
            "error",
            f"The nodes have named keys ({', '.join(names)}), and this inventory does not mention vllm_serve_keys.",
            f"To keep them, add: vllm_serve_keys={','.join(names)}\n"
            "To revoke them for good, add: vllm_serve_keys=[]\n"
            "If this is not the inventory that you meant, name yours with -i.",
        )
    if going.names:
        evidence = f"This run revokes {Revoked(going.names)}, which vllm_serve_keys no longer lists."
        yield _finding("key-revoked", "warning", evidence, "A name that is listed again later gets a new key.")
    if going.has_main_key:
        cause = (
            "vllm_serve_rotate_key is set" if cluster.settings.vllm_serve_rotate_key else "vllm_serve_api_key differs"
        )
        evidence = f"This run replaces the main key, since {cause}."
        yield _finding("key-revoked", "warning", evidence, "Give the new one to every client that uses it.")


def _has_tls(cluster: Cluster) -> bool:
    """Return whether clients use HTTPS. Without the last gateway's record, a stored certificate stands for that."""
    last = cluster.facts.get(keys.last_leader(cluster))
    record = last.serve.gateway.record if last else None
    return record.has_tls if record else bool(keys.in_force(cluster).public.certificate)


def of_tls(cluster: Cluster) -> Iterator[Finding]:
    mode, public = cluster.settings.vllm_serve_tls, keys.in_force(cluster).public
    if mode == "unset" and _has_tls(cluster) and _is_readable(cluster, "vllm_serve_tls"):
        is_owners = public.certificate and not certificates.is_signed_by(public.certificate, public.authority)
        keep = '{"cert": "FILE", "key": "FILE"}, with the files of your certificate' if is_owners else "auto"
        yield _finding(
            "tls-not-mentioned",
            "error",
            "The nodes are set up for HTTPS, and this inventory does not mention vllm_serve_tls.",
            f"To keep HTTPS, add: vllm_serve_tls={keep}\n"
            "To serve plain HTTP, add: vllm_serve_tls=off\n"
            "If this is not the inventory that you meant, name yours with -i.",
        )
    elif mode == "off" and _has_tls(cluster):
        evidence = "This run turns HTTPS off. Keys and prompts will cross the network as plain text."
        yield _finding("tls-turned-off", "warning", evidence, "Give every client the new http:// address.")


def of_authority(cluster: Cluster, names: ServerNames, file_name: str) -> Iterator[Finding]:
    """Yield the findings of vllm_serve_tls=auto. `file_name` is that of the CA's certificate on the controller."""
    public = keys.in_force(cluster).public
    hostnames, trust = cluster.settings.vllm_serve_hostnames, f"Every client must then trust the new {file_name}"
    if unfit := [name for name in hostnames if not certificates.is_certifiable(name)]:
        evidence = f"vllm_serve_hostnames has {', '.join(unfit)}, which no certificate can hold."
        yield _finding("setting-invalid", "error", evidence, "Use letters, digits and hyphens between the dots.")
    elif not names.fit(public.authority) and (clashing := names.beyond(names.new_authority())):
        evidence = f"vllm_serve_hostnames has {', '.join(clashing)}, which is also the last part of another name."
        yield _finding("setting-invalid", "error", evidence, "Remove it: the CA could vouch for that whole domain.")
    elif not public.authority:
        evidence = "This run makes the cluster's certificate authority (CA)."
        severity: Severity = "warning" if _has_tls(cluster) else "info"
        yield _finding("ca-new", severity, evidence, f"{trust}, as the env files arrange.")
    elif beyond := names.beyond(public.authority):
        yield _finding(
            "ca-new",
            "warning",
            f"This run replaces the cluster's certificate authority (CA), which cannot vouch for {', '.join(beyond)}.",
            f"The old one stays in force until the run has succeeded. {trust}.",
        )
    elif (left := names.left_out(public.authority)) and not names.are_in(public.certificate, public.authority):
        evidence = f"The new certificate leaves out {', '.join(left)}, which the cluster's CA cannot vouch for."
        fix = "If clients use such a name, add it to vllm_serve_hostnames. They must then trust a new CA."
        yield _finding("name-not-certified", "warning", evidence, fix)


def of_owners_certificate(cluster: Cluster, certificate: str) -> Iterator[Finding]:
    if not certificates.is_for(certificate, first := cluster.settings.vllm_serve_hostnames[0]):
        evidence = f"vllm_serve_hostnames begins with {first}, and the certificate in vllm_serve_tls is not for it."
        yield _finding("setting-invalid", "error", evidence, "Put a name of that certificate first.")
