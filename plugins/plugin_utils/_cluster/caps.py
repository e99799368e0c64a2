"""The most that monitoring takes of a node, in bytes."""

from __future__ import annotations

from .context import Context

MIB = 2**20
# The collector's has room for nvidia-smi.
EXPORTER_MIB, COLLECTOR_MIB = 96, 160


def memory(ctx: Context, host: str) -> int:
    settings = ctx.settings
    prometheus = settings.spark_monitoring_memory_mib if _has_prometheus(ctx, host) else 0
    return (prometheus + EXPORTER_MIB + COLLECTOR_MIB) * MIB if settings.spark_monitoring else 0


def disk_to_come(ctx: Context, host: str) -> int:
    """By how much the history may still grow."""
    if not _has_prometheus(ctx, host):
        return 0
    return max(ctx.settings.spark_monitoring_disk_mib * MIB - ctx.facts[host].monitoring.history_bytes, 0)


def _has_prometheus(ctx: Context, host: str) -> bool:
    return ctx.settings.spark_monitoring and host == (ctx.narrowed_from or ctx.leader)
