"""A model's family, found from its architecture and its chat template, and the parsers that follow from it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ...module_utils._core import versions
from ...module_utils._core.errors import Finding
from ...module_utils._models.model import Tokenizer
from ...module_utils._schema.deployment import Task
from .._cluster.models import ModelPlan
from .._config.flags import Flags
from .._knowledge import data, releases
from .._knowledge.families import GENERATION_PROMPT, Family, marks_in, pinned_family, with_parsers
from .._knowledge.releases import REASONING, TOOLS
from .._sizing.config import Config
from . import tasks

AUTO_CHOICE = "enable-auto-tool-choice"


@dataclass(frozen=True)
class FamilyFlags:
    """What a model's family adds under the owner's flags. `withheld` has the parsers that the release cannot run."""

    name: str
    flags: dict[str, Any]
    withheld: dict[str, str] = field(default_factory=dict)
    package: str = ""


def of(model: ModelPlan, config: Config, owner: Flags, version: str) -> FamilyFlags | None:
    """Return the flags of the model's family, or None if it does not chat or its format is not known.

    `config` has the owner's --hf-overrides.
    """
    if tasks.detect(model, config, owner).task is not Task.GENERATE or owner.switch("skip-tokenizer-init"):
        return None
    pinned = pinned_family(model.id)
    family = pinned or _find(model, config, bool(owner.value("chat-template")))
    if family is None:
        return None
    chosen, withheld = {}, {}
    for flag in (REASONING, TOOLS):
        if not (wanted := family.parsers(flag)) or _is_owners(flag, wanted[0], owner):
            continue
        present = releases.parser_names(flag, version)
        usable = [name for name in wanted if (pinned if present is None else name in present)]
        is_early = flag == REASONING and () < versions.numbers(version) < versions.numbers(family.reasoning_since)
        if usable and not is_early and not family.package:
            chosen[flag] = usable[0]
        else:
            withheld[flag] = wanted[0]
    # vLLM refuses this switch without a parser, so it goes when the owner's null takes the parser away.
    has_tools = TOOLS in chosen or (family.tools and owner.value(TOOLS))
    found = {REASONING: chosen.get(REASONING), AUTO_CHOICE: bool(has_tools), TOOLS: chosen.get(TOOLS), **family.flags}
    flags = {flag: value for flag, value in found.items() if value}
    return FamilyFlags(family.name, flags, withheld, family.package)


def _find(model: ModelPlan, config: Config, is_replaced: bool) -> Family | None:
    """Return the model's family, less the parsers whose marks the template lacks.

    An owner's template may show the model its tools, but the model writes in the format of its own.
    """
    tokenizer = model.tokenizer or Tokenizer()
    marks = {*tokenizer.marks, *marks_in(tokenizer.template, tokenizer.added_tokens)}
    suitable = [each for each in with_parsers() if not each.architectures or config.architecture in each.architectures]
    if model.tokenizer and not model.has_chat_template and not is_replaced:
        suitable = [each for each in suitable if each.own_template]
    family = next((each for each in suitable if marks.issuperset(each.marks)), None)
    if family is None and GENERATION_PROMPT not in marks:
        family = next((each for each in suitable if _is_usual(each, config)), None)
    if family is None:
        return None
    return replace(
        family,
        tools=family.tools if is_replaced or marks.issuperset(family.tools_if) else "",
        reasoning=family.reasoning if marks.issuperset(family.reasoning_if) else "",
    )


def _is_usual(family: Family, config: Config) -> bool:
    if isinstance(family.usual, bool):
        return family.usual
    return config.architecture in family.usual or config.whole.get("model_type") in family.usual


def _is_owners(flag: str, parser: str, owner: Flags) -> bool:
    """Return whether the owner has set or removed this parser, or has chosen another that does not go with it."""
    if flag in owner or (flag == REASONING and owner.mapping("structured-outputs-config").get("reasoning_parser")):
        return True
    other = owner.value(TOOLS if flag == REASONING else REASONING)
    return bool(other) and other != parser and not {other, parser}.isdisjoint(data.load("parsers")["paired"])


def findings(name: str, family: FamilyFlags | None, given: Flags, version: str) -> Iterator[Finding]:
    """Yield what keeps tool calls or thoughts from being parsed. `given` is the whole command line."""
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
