"""How findings, sizes and tables read."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from ...module_utils._core.errors import SEVERITIES, Finding


def gib(size: float) -> str:
    return f"{size / 2**30:.1f} GiB"


def describe(finding: Finding) -> str:
    where = f"{finding.host}: " if finding.host and not finding.evidence.startswith(finding.host) else ""
    said = f"{finding.severity.upper()} [{finding.id}] {where}{finding.evidence}\n{finding.fix}"
    return said.rstrip().replace("\n", "\n    ")


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def error_ids(findings: Iterable[Finding]) -> str:
    return ", ".join(dict.fromkeys(finding.id for finding in findings if finding.severity == "error"))


def any_of(options: list[str]) -> str:
    """Return one sentence that offers these fixes."""
    text = ", ".join([*options[:-1], f"or {options[-1]}"]) if len(options) > 1 else options[0]
    return f"{text[0].upper()}{text[1:]}."


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _padded(rows: Sequence[Sequence[str]], right: Collection[int], least: Sequence[int]) -> list[list[str]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    widths[: len(least)] = map(max, widths, least)
    return [[(cell.rjust if at in right else cell.ljust)(widths[at]) for at, cell in enumerate(row)] for row in rows]


def text_table(
    rows: Sequence[Sequence[str]], *, right: Collection[int] = (), least: Sequence[int] = (), gap: str = "  "
) -> list[str]:
    """Return the rows as lines of aligned columns.

    `right` has the numbers of the columns that hold figures, and `least` the smallest widths of the first columns.
    """
    return [gap.join(row).rstrip() for row in _padded(rows, right, least)]


def markdown_table(rows: Sequence[Sequence[str]], *, right: Collection[int] = (), is_padded: bool = False) -> list[str]:
    """Return the lines of a table whose first row is its head. A padded one is aligned in a terminal too."""
    head, *body = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    rule = ["--:" if at in right else "---" for at in range(len(head))]
    if not is_padded:
        return [_markdown_row(head), f"|{'|'.join(rule)}|", *map(_markdown_row, body)]
    head, *body = _padded([head, *body], right, [len(dashes) for dashes in rule])
    rule = [dashes.rjust(len(name), "-") for dashes, name in zip(rule, head, strict=True)]
    return [_markdown_row(row) for row in (head, rule, *body)]


def _markdown_row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
