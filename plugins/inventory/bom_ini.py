"""INI inventories as Windows editors save them."""

from __future__ import annotations

DOCUMENTATION = r"""
name: bom_ini
short_description: Read an INI inventory that starts with a byte order mark
description:
  - Reads what Windows editors save as "UTF-8 with BOM", which Ansible's own INI plugin cannot.
  - Leaves every other file to the other inventory plugins.
  - A clone's C(ansible.cfg) enables it. With an installed collection, put it first in C(enable_plugins).
version_added: 0.1.0
author: The dgx_spark.vllm contributors
"""

EXAMPLES = r"""
# In ansible.cfg:
#   [inventory]
#   enable_plugins = dgx_spark.vllm.bom_ini, host_list, script, auto, yaml, ini, toml
"""

import codecs
import tempfile
from pathlib import Path
from typing import Any

from ansible.plugins.inventory.ini import InventoryModule as IniInventory

_OTHER_FORMATS = (".yml", ".yaml", ".json", ".toml")


class InventoryModule(IniInventory):  # type: ignore[misc]
    NAME = "bom_ini"

    def verify_file(self, path: str) -> bool:
        is_ini = super().verify_file(path) and Path(path).is_file() and not path.endswith(_OTHER_FORMATS)
        return bool(is_ini and Path(path).read_bytes().startswith(codecs.BOM_UTF8))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        with tempfile.TemporaryDirectory() as folder:
            clean = Path(folder, Path(path).name)
            clean.write_bytes(Path(path).read_bytes().removeprefix(codecs.BOM_UTF8))
            super().parse(inventory, loader, str(clean), cache)
