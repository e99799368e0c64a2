"""What holds for every private module."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - This module is private to the collection's roles, and can change in any release.
  - Its action plugin takes these options, and sends the node its own part of them.
"""
