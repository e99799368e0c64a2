"""The refusal of rails that are members of a bond or a bridge."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ...module_utils._core.findings import Finding
from ...module_utils._fabric.facts import FabricFacts


def findings(host: str, facts: FabricFacts, needed: Collection[str]) -> Iterator[Finding]:
    """One for each bond that has any of the netdevs `needed`."""
    for name in dict.fromkeys(bond.name for bond in facts.bonds if {bond.name, *bond.rails} & set(needed)):
        same = [bond for bond in facts.bonds if bond.name == name]
        members = ", ".join(dict.fromkeys(rail for bond in same for rail in bond.rails if rail != name))
        files = ", ".join(bond.file for bond in same if bond.file)
        which, where = f" ({members})" if members else "", f", which {files} defines" if files else ""
        evidence = (
            f"The rails{which} are in {name}{where}. "
            "Each rail needs an address of its own, and a member of a bond or a bridge has none."
        )
        if not files:
            fix = f"Remove {name} where it was made (see `nmcli connection`), or run: sudo ip link delete {name}"
        elif any(not bond.file for bond in same):
            fix = f"Take {name} out of {files}, and run: sudo netplan apply; sudo ip link delete {name}"
        else:
            fix = f"Take {name} out of {files}, and run again."
        yield Finding("rail-bonded", "error", evidence, fix, host)
