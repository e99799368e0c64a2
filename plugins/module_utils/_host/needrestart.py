"""After any apt run, Ubuntu's needrestart restarts each service that uses an updated library, without asking."""

from __future__ import annotations

from pathlib import Path

FILE = Path("/etc/needrestart/conf.d/spark-vllm.conf")
TEXT = """\
# Managed by dgx_spark.vllm. A restart would reload the model on all nodes, or cut off a download.
$nrconf{override_rc}{qr(^spark-(vllm|ray|job-|fabric-))} = 0;
"""
