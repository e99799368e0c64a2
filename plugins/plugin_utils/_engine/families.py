"""A model's family, found from its architecture and its chat template, and the parsers that follow from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from ...module_utils._core import versions
from ...module_utils._core.findings import Finding
from ...module_utils._models.marks import GENERATION_PROMPT
from ...module_utils._schema.deployment import Task
from .._cluster.models import ModelPlan
from .._config.flags import Flags
from .._knowledge import data, presets, releases
from .._knowledge.releases import REASONING, TOOLS
from .._sizing.config import Config
from . import tasks

AUTO_CHOICE = "enable-auto-tool-choice"


@dataclass(frozen=True)
class Entry:
    """One of families.yml, which explains the fields."""

    name: str
    architectures: list[str] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    usual: bool | list[str] = False
    tools: str | list[str] = ""
    tools_if: list[str] = field(default_factory=list)
    reasoning: str | list[str] = ""
    reasoning_if: list[str] = field(default_factory=list)
    reasoning_since: str = ""
    own_template: bool = False
    package: str = ""
    flags: dict[str, Any] = field(default_factory=dict)

    def admits(self, config: Config) -> bool:
        return not self.architectures or config.architecture in self.architectures

    def is_usual_for(self, config: Config) -> bool:
        if isinstance(self.usual, bool):
            return self.usual
        return config.architecture in self.usual or config.whole.get("model_type") in self.usual

    def parsers(self, flag: str) -> list[str]:
        names = self.tools if flag == TOOLS else self.reasoning
        return names if isinstance(names, list) else names.split()


@dataclass(frozen=True)
class Family:
    """`flags` go under the owner's. `withheld` has, by flag, the parsers that the release cannot run."""

    name: str
    flags: dict[str, Any]
    withheld: dict[str, str] = field(default_factory=dict)
    package: str = ""


@cache
def entries() -> dict[str, Entry]:
    return {item["name"]: Entry(**item) for item in data.load("families")}


def of(model: ModelPlan, config: Config, owner: Flags, version: str) -> Family | None:
    """`config` has the owner's --hf-overrides. None for a model that does not chat, or whose format is not known."""
    if tasks.detect(model, config, owner).task is not Task.GENERATE or owner.switch("skip-tokenizer-init"):
        return None
    pinned = presets.family(model.id)
    entry = entries()[pinned] if pinned else _find(model, config, bool(owner.value("chat-template")))
    if entry is None:
        return None
    chosen, withheld = {}, {}
    for flag in (REASONING, TOOLS):
        if not (wanted := entry.parsers(flag)) or _is_owners(flag, wanted[0], owner):
            continue
        present = releases.parser_names(flag, version)
        usable = [name for name in wanted if (pinned if present is None else name in present)]
        is_early = flag == REASONING and () < versions.numbers(version) < versions.numbers(entry.reasoning_since)
        if usable and not is_early and not entry.package:
            chosen[flag] = usable[0]
        else:
            withheld[flag] = wanted[0]
    # vLLM refuses this switch without a parser, so it goes when the owner's null takes the parser away.
    has_tools = TOOLS in chosen or (entry.tools and owner.value(TOOLS))
    found = {REASONING: chosen.get(REASONING), AUTO_CHOICE: bool(has_tools), TOOLS: chosen.get(TOOLS), **entry.flags}
    return Family(entry.name, {flag: value for flag, value in found.items() if value}, withheld, entry.package)


def _find(model: ModelPlan, config: Config, is_replaced: bool) -> Entry | None:
    """The entry, less the parsers whose marks the template lacks.

    An owner's template may show the model its tools, but the model writes in the format of its own.
    """
    marks = set(model.tokenizer.marks if model.tokenizer else ())
    suitable = [each for each in entries().values() if each.admits(config)]
    if model.tokenizer and not model.has_chat_template and not is_replaced:
        suitable = [each for each in suitable if each.own_template]
    entry = next((each for each in suitable if marks.issuperset(each.marks)), None)
    if entry is None and GENERATION_PROMPT not in marks:
        entry = next((each for each in suitable if each.is_usual_for(config)), None)
    if entry is None:
        return None
    return replace(
        entry,
        tools=entry.tools if is_replaced or marks.issuperset(entry.tools_if) else "",
        reasoning=entry.reasoning if marks.issuperset(entry.reasoning_if) else "",
    )


def _is_owners(flag: str, parser: str, owner: Flags) -> bool:
    """Whether the owner has set or removed this parser, or has chosen another that does not go with it."""
    if flag in owner or (flag == REASONING and owner.mapping("structured-outputs-config").get("reasoning_parser")):
        return True
    other = owner.value(TOOLS if flag == REASONING else REASONING)
    return bool(other) and other != parser and not {other, parser}.isdisjoint(releases.parser_facts()["paired"])


def findings(name: str, family: Family | None, given: Flags, version: str) -> Iterator[Finding]:
    """`given` is the whole command line."""
    if given.switch(AUTO_CHOICE) and not given.value(TOOLS):
        evidence = f"vLLM refuses --{AUTO_CHOICE} without --{TOOLS}, and {name} has none."
        yield Finding(
            "flag-refused", "error", evidence, f"Add --{TOOLS} to {given.setting}, or remove --{AUTO_CHOICE}."
        )
    if not family or not family.withheld:
        return
    wanted = " ".join(f"--{flag} {parser}" for flag, parser in family.withheld.items())
    loss = "Tool calling is off" if TOOLS in family.withheld else "Its thoughts stay in its answers"
    if family.package:
        evidence = f"{name} takes {wanted}, which needs the package {family.package}. {loss}."
        switch = f" --{AUTO_CHOICE}" if TOOLS in family.withheld else ""
        fix = f"Add {family.package} to vllm_build_packages, and `{wanted}{switch}` to {given.setting}."
    else:
        evidence = f"{name} takes {wanted}, which vLLM {version} is not known to run for it. {loss}."
        fix = f"Use another release, or name a parser that this one has in {given.setting}."
    yield Finding("parser-unavailable", "info", evidence, fix)
