"""The flags, keys and variables that might load code, name a path, open the server or log content.

This errs towards too many. A recipe may set none of them until _knowledge/recipe_rules.yml says that it is harmless.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.catalog import Option

from . import options
from .hints import Class, Hint
from .source import Source, moved

# Free text can name code or a path, and these types hold none.
_CLOSED = {"None", "Literal", "bool", "enum", "float", "int"}
_PARSED = re.compile(r"\b(int|float|bool|maybe_convert_(int|bool)|env_\w*with_choices)\(|[=!]= '| in [({\[]")
# In a name, or in vLLM's description of a switch or a number.
_RISKY = re.compile(
    r"(?<![a-z])((un)?trust(ed)?|(in)?secur(e|ity)|pickle|arbitrary|denial|attacks?|bomb|oom|plugins?|remote|endpoints?"
    r"|ports?|hosts?(?= ?[\"'_]|$)|external|dumps?|logs?|logged|logging)(?![a-z])|\bVLLM_(ALLOW|HTTP|MAX)_",
    re.IGNORECASE,
)
# The code that faces clients, fetches their media, or writes the log.
_FACING_CLIENTS = ("entrypoints/", "multimodal/", "connections.py", "logger.py", "sampling_params.py")


def read(source: Source, flags: Mapping[str, Option], fields: Mapping[str, options.Field]) -> list[str]:
    """Return them as --flag, --flag.key or VARIABLE. One that holds a mapping stands for all of its keys."""
    return sorted({*_flags(source, flags, fields), *_variables(source)})


def _flags(source: Source, flags: Mapping[str, Option], fields: Mapping[str, options.Field]) -> Iterator[str]:
    of_server = Class.named(source, options.FRONT_END, "FrontendArgs").fields()
    for name, option in flags.items():
        config, field = fields.get(name) or (None, name)
        hints = config.fields()[field] if config else []
        is_text = option.takes != "nothing" and option.type in ("text", "json", "json-or-text", "config")
        is_free = is_text and (not option.choices or option.choices.others == "any")
        if name.replace("-", "_") in of_server or _RISKY.search(
            f"{config.description(field) if config else ''} {name}"
        ):
            yield f"--{name}"
        elif nested := _nested(hints):
            yield from _keys(nested, f"--{name}", ())
        elif is_free:
            yield f"--{name}"


def _keys(config: Class, path: str, above: tuple[str, ...]) -> Iterator[str]:
    for name, hints in config.fields().items():
        nested, choices = _nested(hints), config.choices(name, hints)
        if nested and nested.node.name not in above:
            yield from _keys(nested, f"{path}.{name}", (*above, config.node.name))
        elif _RISKY.search(f"{config.description(name)} {name}") or not (
            _is_closed(hints) or (choices and choices.others != "any")
        ):
            yield f"{path}.{name}"


def _nested(hints: list[Hint]) -> Class | None:
    """Return the config class of a field that can hold nothing else."""
    kinds = {hint.kind: hint for hint in hints if hint.kind != "None"}
    return kinds["dataclass"].definition if set(kinds) == {"dataclass"} else None


def _is_closed(hints: list[Hint] | tuple[Hint, ...]) -> bool:
    return all(
        hint.kind in _CLOSED or (hint.kind in ("list", "set") and hint.items and _is_closed(hint.items))
        for hint in hints
    )


def _variables(source: Source) -> Iterator[str]:
    table, lines = source.value("envs.py", "environment_variables"), source.text("envs.py").splitlines()
    if not isinstance(table, ast.Dict):
        raise moved("mapping environment_variables in envs.py")
    facing = {name for text in source.texts(_FACING_CLIENTS) for name in re.findall(r"\bVLLM_\w+", text)}
    end = table.lineno
    for key, reader in zip(table.keys, table.values, strict=True):
        if key is None:
            raise moved("plain keys in environment_variables")
        name, comment = ast.literal_eval(key), " ".join(lines[end : key.lineno - 1])
        end = reader.end_lineno or key.lineno
        if name in facing or _RISKY.search(f"{comment} {name}") or not _PARSED.search(ast.unparse(reader)):
            yield name
