"""The flags of `vllm serve`, found by following the code that adds them. tests/upstream asks the real parser."""

from __future__ import annotations

import ast
import copy
from dataclasses import replace
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.catalog import Choices, Option, Takes, ValueType

from .hints import Class, Hint, literals
from .source import Source, moved

ENGINE = "engine/arg_utils.py"
FRONT_END = "entrypoints/common/cli_args.py"

# add_argument's keywords, mostly as source text. "late" has the choices that a config class checks after the parser.
Keywords = dict[str, Any]
Field = tuple[Class, str]

_TYPES: dict[str, ValueType] = {
    "int": "int",
    "float": "float",
    "human_readable_int": "size",
    "human_readable_int_or_auto": "size-or-auto",
    "json.loads": "json",
    "union_dict_and_str": "json-or-text",
    "parse_dataclass": "config",
}
_TAKES: dict[str, Takes] = {"": "one", "'?'": "one-or-none", "'+'": "several"}
_SWITCHES = ("'store_true'", "argparse.BooleanOptionalAction")


def read(source: Source) -> tuple[dict[str, Option], dict[str, Field]]:
    """Return the flags, and the field of a config class that each of the engine's stands for."""
    parser = _Parser(source)
    parser.add_front_end()
    parser.follow(FRONT_END, _functions(source.module(FRONT_END), "make_arg_parser"), {})
    parser.follow(ENGINE, _functions(source.module(ENGINE), "add_cli_args"), {})
    options = {"help": Option("nothing", aliases=["-h"]), **parser.options}
    for name, choices in _registries(source).items():
        options[name] = replace(options[name], choices=choices)
    return dict(sorted(options.items())), parser.fields


def _registries(source: Source) -> dict[str, Choices]:
    """Return the choices of flags for which the parser takes any text, and which vLLM then looks up in a table."""

    def plugin(*names: str, any_case: bool = False) -> Choices:
        return Choices(sorted(set(names)), any_case, others="plugin")

    loaders = source.names("model_executor/model_loader/__init__.py", "_LOAD_FORMAT_TO_MODEL_LOADER")
    tokenizers = source.names("tokenizers/registry.py", "_VLLM_TOKENIZERS")
    renderers = source.names("renderers/registry.py", "_VLLM_RENDERERS")
    quantization = source.names("model_executor/layers/quantization/__init__.py", "QuantizationMethods")
    return {
        "kv-cache-dtype": plugin(*source.names("config/cache.py", "CacheDType")),
        "load-format": plugin(*loaders, any_case=True),
        "quantization": plugin(*quantization, any_case=True),
        "reasoning-parser": plugin(*source.names("reasoning/__init__.py", "_REASONING_PARSERS_TO_REGISTER")),
        "tokenizer-mode": plugin("auto", *tokenizers, *renderers, any_case=True),
        "tool-call-parser": plugin(*source.names("tool_parsers/__init__.py", "_TOOL_PARSERS_TO_REGISTER")),
    }


def _functions(tree: ast.AST, name: str) -> list[ast.stmt]:
    """Return the bodies of all functions that have this name, in the file's order."""
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == name]
    if not found:
        raise moved(name)
    return [line for function in found for line in function.body]


class _Parser:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._sizes = source.names(ENGINE, "human_readable_int_args")
        self.options: dict[str, Option] = {}
        self.fields: dict[str, Field] = {}

    def add_front_end(self) -> None:
        """Add a flag for each field of the front end's arguments."""
        fields = self._keywords(Class.named(self._source, FRONT_END, "FrontendArgs"))
        changes = _functions(self._source.module(FRONT_END), "_customize_cli_kwargs")
        self.follow(FRONT_END, changes, {"frontend_kwargs": fields})
        self.options.update({name.replace("_", "-"): _option([], each) for name, each in fields.items()})

    def follow(self, path: str, body: list[ast.stmt], names: dict[str, Any]) -> None:
        for line in body:
            if isinstance(line, ast.If):
                self.follow(path, line.body, names)
            elif isinstance(line, ast.Assign) and isinstance(target := line.targets[0], ast.Name):
                if (value := self._value(path, line.value, names)) is not None:
                    names[target.id] = value
            elif isinstance(line, (ast.Assign, ast.Delete)) and isinstance(target := line.targets[0], ast.Subscript):
                keywords, key = self._value(path, target.value, names), ast.literal_eval(target.slice)
                keywords[key] = ast.unparse(line.value) if isinstance(line, ast.Assign) else ""
            elif isinstance(line, ast.Expr) and isinstance(call := line.value, ast.Call):
                if isinstance(call.func, ast.Attribute) and call.func.attr == "add_argument":
                    self._add(path, call, names)
                elif isinstance(call.func, ast.Attribute) and call.func.attr == "remove":
                    self._value(path, call.func.value, names).remove(*literals(self._source, path, call.args[0]))

    def _value(self, path: str, node: ast.expr, names: dict[str, Any]) -> Any:
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "get_kwargs":
            return self._keywords(Class.named(self._source, path, ast.unparse(node.args[0])))
        if isinstance(node, ast.Subscript) and (whole := self._value(path, node.value, names)):
            return whole[ast.literal_eval(node.slice)]
        if isinstance(node, ast.Dict) and node.keys[:1] == [None]:  # a copy with another default
            return copy.copy(self._value(path, node.values[0], names))
        return names.get(ast.unparse(node))

    def _add(self, path: str, call: ast.Call, names: dict[str, Any]) -> None:
        words: list[str] = [ast.literal_eval(word) for word in call.args]
        keywords: Keywords = {}
        for keyword in call.keywords:
            if keyword.arg is None:
                keywords.update(self._value(path, keyword.value, names))
            elif keyword.arg != "choices":
                keywords[keyword.arg] = ast.unparse(keyword.value)
            elif not isinstance(keyword.value, ast.BinOp):  # a sum depends on the machine
                keywords["choices"] = list(literals(self._source, path, keyword.value))
        if name := next((word for word in words if word.startswith("--")), None):
            self.options[name[2:]] = _option([word for word in words if word != name], keywords)
            self.fields.update({name[2:]: keywords["field"]} if "field" in keywords else {})

    def _keywords(self, config: Class) -> dict[str, Keywords]:
        return {
            name: {**self._of_field(name, hints), "late": config.choices(name, hints), "field": (config, name)}
            for name, hints in config.fields().items()
        }

    def _of_field(self, name: str, hints: list[Hint]) -> Keywords:
        """Return what vLLM's get_kwargs makes of a field. The first rule that applies counts, as there."""
        kinds = {hint.kind: hint for hint in reversed(hints)}
        found: Keywords = {"type": "str"}
        if "dataclass" in kinds:
            found = {"type": "parse_dataclass", "class": kinds["dataclass"].definition}
        elif set(kinds) == {"bool", "str", "None"}:
            return {"nargs": "'?'"}
        elif "bool" in kinds:
            return {"action": "argparse.BooleanOptionalAction"}
        elif "Literal" in kinds:
            found = found if "str" in kinds else _of_literal(kinds["Literal"])
        elif collection := next((kinds[kind] for kind in ("tuple", "list", "set") if kind in kinds), None):
            item = collection.items[0] if len(collection.items) == 1 else Hint("str")
            found = {**(_of_literal(item) if item.literals else {"type": item.kind}), "nargs": "'+'"}
        elif "int" in kinds:
            sized = "human_readable_int" if name in self._sizes else "int"
            found = {"type": "human_readable_int_or_auto" if name == "max_model_len" else sized}
        elif "float" in kinds:
            found = {"type": "float"}
        elif "dict" in kinds:
            found = {"type": "union_dict_and_str" if {"str", "other", "enum"} & set(kinds) else "json.loads"}
        return {**found, "type": f"optional_type({found['type']})"} if "None" in kinds else found


def _of_literal(hint: Hint) -> Keywords:
    return {"type": type(hint.literals[0]).__name__, "choices": list(hint.literals)}


def _option(aliases: list[str], keywords: Keywords) -> Option:
    action, code = keywords.get("action", ""), keywords.get("type", "str")
    if action in _SWITCHES:
        return Option("nothing", aliases=aliases, negatable=action == _SWITCHES[1])
    plain = code.removeprefix("optional_type(").removesuffix(")")
    choices = keywords.get("late")
    if "choices" in keywords:
        choices = Choices(sorted(set(map(str, keywords["choices"]))), ".lower()" in code, ".replace('-', '_')" in code)
    config = keywords.get("class")
    fields = config.fields() if config and config.refuses_other_keys() else {}
    key_choices = {key: config.choices(key, hints) for key, hints in fields.items()} if config else {}
    return Option(
        takes=_TAKES[keywords.get("nargs", "")],
        type="json-or-text" if action == "LoRAParserAction" else _TYPES.get(plain, "text"),
        aliases=aliases,
        optional=code.startswith("optional_type("),
        choices=choices,
        keys=sorted(fields),
        key_choices={key: each for key, each in sorted(key_choices.items()) if each and each.others != "any"},
    )
