"""The vocabulary that gpt-oss would otherwise fetch when the server starts."""

from __future__ import annotations

from .._transfer.manifest import FileEntry
from .model import Model, folder_name

KEY = "harmony vocabulary"
VARIABLE = "TIKTOKEN_ENCODINGS_BASE"
FILE = FileEntry(
    "o200k_base.tiktoken", 3_613_922, "sha256:446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
)


def is_needed(model: Model) -> bool:
    return model.config.get("model_type") == "gpt_oss"


def vocabulary(url: str) -> Model:
    return Model(KEY, KEY, folder_name("harmony", FILE.digest.partition(":")[2]), [FILE], url=url.rstrip("/"))
