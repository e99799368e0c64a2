#!/usr/bin/python
"""Offer sealed folders to other nodes, or copy them from one."""

from __future__ import annotations

DOCUMENTATION = r"""
module: _transfer
short_description: Offer sealed folders to other nodes, or copy them from one
description:
  - An offer is read-only, and answers only to the named peers and only with the secret.
  - Between nodes that share no cable, their neighbours relay the connection and store nothing.
  - A copy runs detached, resumes, and checks each file against the folder's manifest.
author: The dgx_spark.vllm contributors
extends_documentation_fragment: dgx_spark.vllm._private
options:
  state:
    description: What is to hold.
    type: str
    choices: [offered, relayed, copied, withdrawn]
  plan:
    description: The plan of this run.
    type: dict
  folders:
    description: Each folder, with the hosts that lack it.
    type: list
  secret:
    description: Admits a peer to this one offer.
    type: str
  offers:
    description: Each host's result of V(offered).
    type: dict
  relays:
    description: Each host's result of V(relayed).
    type: dict
"""

EXAMPLES = r"""
- name: Offer sealed folders to other nodes, or copy them from one
  dgx_spark.vllm._transfer:
    state: offered
    plan: "{{ _spark }}"
    folders: [{path: /var/lib/spark-vllm/models/example, hosts: [spark-02]}]
    secret: "{{ secret }}"
"""

RETURN = r""" # """

from ..module_utils._core.module import run_module
from ..module_utils._ops import transfer


def main() -> None:
    run_module(transfer.Wanted, transfer.apply, secrets=["secret"])


if __name__ == "__main__":
    main()
