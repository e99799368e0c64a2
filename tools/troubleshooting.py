"""docs/troubleshooting.md, made from the failure kinds."""

from __future__ import annotations

from pathlib import Path

from plugins.plugin_utils._knowledge import failures
from plugins.plugin_utils._knowledge.failures import FailureKind, Sign


def page() -> str:
    """Return the whole page: the text of troubleshooting.md, a section for each kind, and what needs the hardware."""
    known = sorted(failures.kinds(), key=lambda kind: kind.id)
    untested = [f"| [`{kind.id}`](#{kind.id}) | {kind.needs_hardware} |" for kind in known if kind.needs_hardware]
    text = Path(__file__).with_name("troubleshooting.md").read_text(encoding="utf-8")
    return text.replace("{kinds}", "\n\n".join(map(_section, known))).replace("{needs_hardware}", "\n".join(untested))


def _section(kind: FailureKind) -> str:
    rows = {
        "Fix": kind.fix,
        "Prevented": kind.prevented,
        "Detected": kind.detected,
        "In a log": "; ".join(dict.fromkeys(map(_sign, kind.signs))),
    }
    return "\n".join(
        [f"### {kind.id}", "", kind.cause, "", *(f"- **{name}:** {text}" for name, text in rows.items() if text)]
    )


def _sign(sign: Sign) -> str:
    conditions = [
        f"with `{sign.also[0]}`" if sign.also else "",
        f"without `{sign.without[0]}`" if sign.without else "",
        f"not in `{sign.except_in[0]}`" if sign.except_in else "",
        "not as a warning" if sign.except_in_warnings else "",
        "if no other cause shows" if sign.is_fallback else "",
        f"at least {sign.times} times" if sign.times > 1 else "",
        "unless the start then finishes" if sign.cleared_by else "",
        f"below {sign.below}" if sign.below else "",
        "the second number the larger" if sign.rising else "",
        f"with [`{sign.with_kind}`](#{sign.with_kind})" if sign.with_kind else "",
    ]
    said = ", ".join(filter(None, conditions))
    return f"`{sign.phrase}`" + (f" ({said})" if said else "")
