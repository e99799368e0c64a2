"""From a recipe's text to what it says, in the formats of spark-vllm-docker, sparkrun and vllm-project/recipes."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import yaml

from ...module_utils._core.errors import SparkError
from ...module_utils._core.files import decode_text
from .._knowledge import data
from . import flag_files, flags, values
from .flags import Flags


@dataclass(frozen=True)
class Recipe:
    """What a recipe says. `image` is set only if it has its own vLLM, and `steps` are commands that it would run."""

    model: str
    args: list[str]
    env: dict[str, str]
    mods: list[str] = field(default_factory=list)
    image: str = ""
    steps: list[str] = field(default_factory=list)
    revision: str = ""
    most_nodes: int = 0
    left_out: dict[str, str] = field(default_factory=dict)

    @property
    def needs(self) -> list[str]:
        return [*self.mods, *filter(None, [self.image]), *self.steps]


def section(parent: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(found := parent.get(key) or {}, dict):
        raise SparkError(f"Its {key} must be a mapping.")
    return {str(name): value for name, value in found.items()}


def words(parent: dict[str, Any], key: str) -> list[str]:
    found = parent.get(key) or []
    if not isinstance(found, list) or any(isinstance(item, (dict, list)) for item in found):
        raise SparkError(f"Its {key} must be a list of words.")
    return [str(item).lower() if isinstance(item, bool) else str(item) for item in found]


def variables(parent: dict[str, Any], key: str) -> dict[str, str]:
    """Return a section's variables. vLLM reads its switches as numbers, so YAML's true is 1."""
    given = {name: value for name, value in section(parent, key).items() if value is not None}
    return {name: str(int(value) if isinstance(value, bool) else value) for name, value in given.items()}


def special(image: object) -> str:
    """Return the image, unless it is a usual one, whose place the locked release takes."""
    name = image.rpartition("/")[2].partition(":")[0] if isinstance(image, str) else ""
    return "" if not name or name in data.load("recipe_rules")["usual_images"] else str(image)


_MOST_VALUES = 50_000


def parse(content: bytes, name: str, model: str = "") -> Recipe:
    """Return what a recipe says. `model` chooses among its variants."""
    text = decode_text(flag_files.limited(content, name), name)
    try:
        document = _document(text)
        is_upstream = isinstance(document.get("model"), dict)
        return _from_variants(document, model) if is_upstream else _from_command(document)
    except SparkError as error:
        raise SparkError(f"{name} cannot be used. {error.message}") from None
    except RecursionError:
        raise SparkError(f"{name} cannot be used. It is nested too deeply.") from None


def _document(text: str) -> dict[str, Any]:
    if flag_files.is_web_page(text):
        raise SparkError("It is a web page. Take the raw file.")
    # As copied from a forum: in a code fence, and with no-break spaces.
    plain = re.sub(r"(?m)^```\w*\r?$", "", text).replace("\u00a0", " ")
    try:
        _refuse_too_many(yaml.compose(plain, yaml.SafeLoader))
        document = yaml.safe_load(plain)
    except (yaml.YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or error
        where = f" in line {mark.line + 1}" if mark else ""
        tabs = " Indent with spaces, not tabs." if "\\t" in str(problem) else ""
        raise SparkError(f"It is not valid YAML{where}: {' '.join(str(problem).split())[:200]}.{tabs}") from None
    if document is None:
        raise SparkError("It is empty.")
    if not isinstance(document, dict) or not {"model", "command", "include"} & set(document):
        raise SparkError(
            "It has neither a model nor a command, so it is no recipe of eugr's, sparkrun's or vllm-project's format."
        )
    return document


def _refuse_too_many(root: yaml.Node | None) -> None:
    """Refuse a few lines whose aliases stand for billions of values, before loading spells out those under `<<`."""
    pending, count = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.CollectionNode):
            count += len(node.value)
            pending += chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
        elif node:
            count += len(node.value) // 100
        if count > _MOST_VALUES:
            raise SparkError(f"It comes to more than {_MOST_VALUES} values, which is the limit.")


_PLACEHOLDER = r"\{([A-Za-z_]\w*)\}"
_STEPS = ("pre_exec", "post_exec", "post_commands")
_EXECUTOR = "distributed-executor-backend"


def _from_command(document: dict[str, Any]) -> Recipe:
    _refuse_other_engines(document)
    if "include" in document:
        raise SparkError(f"It is a change to {str(document['include'])[:80]}. Merge the two files into one.")
    model, defaults = str(document.get("model") or ""), section(document, "defaults")
    if template := document.get("command"):
        line = _rendered(values.text("Its command", template), {"model": model, **defaults})
        if not (command := flags.serve_command(flags.split_words(line, "Its command"), "Its command")):
            raise SparkError(f"Its command starts with {line[:40]!r}. Only a plain `vllm serve` can be taken.")
    else:
        command = flags.Command(flags.parse({_flag(name): value for name, value in defaults.items()}).words())
    if command.words and not command.words[0].startswith("-"):
        raise SparkError(f"Its command has {command.words[0][:60]!r} after the model, which is not a flag.")
    given = flags.from_words(command.words, "recipe")
    # A command may name the model by a folder in its container.
    named = command.model or given.value("model") or ""
    left_out = {f"--{_EXECUTOR}": "the plan chooses it, or $executor"} if _EXECUTOR in given else {}
    left_out.update({"its overrides": "only sparkrun can tell when they hold"} if document.get("overrides") else {})
    is_solo = document.get("solo_only") is True or document.get("mode") == "solo"
    return Recipe(
        model=model if model and (not named or named.startswith("/")) else named,
        args=given.without([_EXECUTOR, "model"]).words(),
        env={**variables(document, "env"), **command.env},
        mods=words(document, "mods"),
        image=special(document.get("container")),
        steps=[step for step in _STEPS if document.get(step)],
        revision=str(document.get("model_revision") or ""),
        most_nodes=1 if is_solo else values.integer("Its max_nodes", document.get("max_nodes") or 0),
        left_out=left_out,
    )


def _refuse_other_engines(document: dict[str, Any]) -> None:
    runtime = str(document.get("runtime") or "")
    program = str(document.get("command") or "").strip().partition(" --")[0][:200]
    for mark, name in data.load("recipe_rules")["other_engines"].items():
        if runtime.startswith(mark) or re.match(rf"(python3? -m )?{mark}\b", program):
            raise SparkError(f"It is for {name}, and this collection runs vLLM. Take a vLLM recipe for the model.")
    if runtime and "vllm" not in runtime:
        raise SparkError(f"It is for {runtime[:40]}, and this collection runs vLLM. Take a vLLM recipe for the model.")


def _flag(default: str) -> str:
    return default.replace("_", "-") + ("-size" if default.endswith("_parallel") else "")


def _rendered(command: str, defaults: dict[str, Any]) -> str:
    done: dict[str, str] = {}

    def filled(template: str, inside: tuple[str, ...]) -> str:
        # `}}` also ends nested JSON, so it stands for one brace only in a command that has `{{`.
        escapes = r"|\{\{|\}\}" if "{{" in template and not inside else ""
        for name in re.findall(_PLACEHOLDER + escapes, template):
            if name and name not in done:
                done[name] = filled(_default(name, defaults, inside), (*inside, name))
        if sum(len(done.get(name, "")) for name in re.findall(_PLACEHOLDER, template)) > flag_files.MOST_BYTES:
            raise SparkError(f"Its command comes to more than {flag_files.MOST_BYTES // 1024} KiB, which is the limit.")
        return re.sub(_PLACEHOLDER + escapes, lambda match: done[match[1]] if match[1] else match[0][0], template)

    return filled(command, ())


def _default(name: str, defaults: dict[str, Any], inside: tuple[str, ...]) -> str:
    if (value := defaults.get(name)) is None:
        raise SparkError(f"Its command has {{{name}}}, and its defaults have no {name}. Add one.")
    if name in inside:
        raise SparkError(f"Its default {name} contains itself.")
    return json.dumps(value, default=str) if isinstance(value, (dict, list)) else str(value)


# Its `blackwell` settings are for the data centre's GPUs, whose kernels a GB10 lacks.
_HARDWARE = ("nvidia", "dgx_spark_gb10")


def _from_variants(document: dict[str, Any], wanted: str) -> Recipe:
    """Return the variant of the model `wanted`, or the default one where none is wanted."""
    model, features, variants = (section(document, key) for key in ("model", "features", "variants"))
    ids = {name: str(section(variants, name).get("model_id") or model.get("model_id") or "") for name in variants}
    name = next((name for name, one in ids.items() if one.lower() == wanted.lower()), "") if wanted else "default"
    variant = section(variants, name)
    extras = [*_for_spark(document), variant, *_for_spark(variant)]
    layers = [words(model, "base_args"), *(words(extra, "extra_args") for extra in extras)]
    optional = words(document, "opt_in_features")
    layers += [_feature(section(features, key), name) for key in features if key not in optional]
    args, env = Flags(), variables(model, "base_env")
    for layer in layers:
        if layer and not layer[0].startswith("-"):
            raise SparkError(f"A list of its arguments starts with {layer[0][:60]!r}, which is not a flag.")
        args = flags.from_words(layer, "recipe").over(args)
    for extra in extras:
        env.update(variables(extra, "extra_env"))
    chosen = ids.get(name) or str(model.get("model_id") or "")
    others = ", ".join(dict.fromkeys(one for one in ids.values() if one != chosen))
    left_out = {f"the feature {key}": "the recipe has it off" for key in features if key in optional}
    left_out.update({f"the variants {others}": "$model chooses one"} if others and name else {})
    left_out.update({} if name or not ids else {"its variants' arguments": "$model is none of them"})
    images = [one.get("docker_image") for one in (model, *extras) if isinstance(one.get("docker_image"), str)]
    steps = ["dependencies"] if document.get("dependencies") else []
    return Recipe(chosen, args.words(), env, image=special(next(reversed(images), "")), steps=steps, left_out=left_out)


def _for_spark(parent: dict[str, Any]) -> list[dict[str, Any]]:
    return [section(section(parent, "hardware_overrides"), key) for key in _HARDWARE]


def _feature(feature: dict[str, Any], variant: str) -> list[str]:
    """Return a feature's arguments. One with modes takes its default one, or else the first that suits the variant."""
    modes = section(feature, "modes")
    suited = [key for key in modes if variant in (words(section(modes, key), "variants") or [variant])]
    if suited:
        feature = section(modes, min(suited, key=lambda key: key != feature.get("default_mode")))
    return words(next((own for own in reversed(_for_spark(feature)) if "args" in own), feature), "args")
