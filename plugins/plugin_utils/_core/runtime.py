"""The archive of module_utils that services and jobs run on the nodes."""

from __future__ import annotations

import hashlib
import io
import zipfile
from functools import cache

from .._core.specs import ROOT

_MAIN = b"""\
import importlib
import sys

sys.exit(importlib.import_module(f"spark_vllm.{sys.argv[1]}").main(sys.argv[2:]))
"""


def _members() -> dict[str, bytes]:
    source = ROOT / "plugins" / "module_utils"
    code = {f"spark_vllm/{path.relative_to(source)}": path.read_bytes() for path in sorted(source.rglob("*.py"))}
    return {"__main__.py": _MAIN, "spark_vllm/__init__.py": b"", **code}


@cache
def digest() -> str:
    return hashlib.sha256(b"\0".join(name.encode() + b"\0" + code for name, code in _members().items())).hexdigest()[
        :12
    ]


def archive() -> bytes:
    """The same bytes for the same sources."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, code in _members().items():
            bundle.writestr(zipfile.ZipInfo(name), code, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
