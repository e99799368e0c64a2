"""After any apt run, Ubuntu's needrestart restarts each service that uses an updated library, without asking."""

from __future__ import annotations

from pathlib import Path

FILE = Path("/etc/needrestart/conf.d/spark-vllm.conf")
TEXT = """\
# Managed by dgx_spark.vllm. A restart would reload a model, or cut off answers or a download.
$nrconf{override_rc}{qr(^spark-(vllm|ray|gateway|router|job-|fabric-))} = 0;
"""
