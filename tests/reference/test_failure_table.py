"""Our failure kinds against the reference table of them."""

import os
import re
from pathlib import Path

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import failures

TABLE = Path(os.environ["SPARK_REFERENCE_DATA"], "FAILURES.md")


def test_each_kind_is_prevented_detected_or_explained_as_the_table_says():
    rows = re.findall(r"^\| `([\w-]+)` \| ([PDE ]+) \|", TABLE.read_text(), re.M)
    ours = {kind.id: {"P": kind.prevented, "D": kind.detected, "E": kind.signs} for kind in failures.kinds()}
    assert {name for name, _ in rows} == set(ours)
    assert [(name, way) for name, ways in rows for way in ways.split() if not ours[name][way]] == []
