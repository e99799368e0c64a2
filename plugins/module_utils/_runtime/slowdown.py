"""Tells a start that is far slower than the last one."""

from __future__ import annotations

from .._schema.deployment import Setup, Slots

# A proof is one short stream, and speculation alone moves its speed by a third.
_FAR_BELOW = 0.5


def warning(setup: Setup, speed: float, last: Setup | None, slots: Slots) -> str:
    """Return a warning if this start is far slower than the last, or nothing. Another model's speed says nothing."""
    if not (last and last.model == setup.model and 0 < speed < _FAR_BELOW * slots.speed):
        return ""
    said = f"[start-slower] The proof made {speed:g} tokens/s, and"
    if last.id == setup.id:
        return f"{said} {slots.speed:g} at the last start. Run --tags doctor, and --tags bench to be sure."
    return f"{said} the last set-up's made {slots.speed:g}. --tags bench measures it, and --tags rollback goes back."
