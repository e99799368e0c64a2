"""What holds for every private module."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  request:
    description: This node's part of the plan, with the fields of the dataclass that the state's function takes.
    type: dict
    required: true
  layout:
    description: The service account, and the collection's folders.
    type: dict
    required: true
  run:
    description: The id of the run, whose lease on this node each call renews.
    type: str
    required: true
notes:
  - This module is private to the collection's roles, and can change in any release. It needs root.
  - A task does not give these options. It calls the action plugin of this name, which works them out from the plan.
  - It returns the function's C(result), or else the C(progress) of work that goes on until a later call.
"""
