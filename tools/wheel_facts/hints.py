"""The fields of vLLM's config classes, with what their annotations and validators allow."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge.catalog import Choices

from .source import Source, moved

_BUILTIN = {"bool", "dict", "float", "int", "list", "None", "set", "str", "tuple"}
# Where the type of one of these is any text, a validator holds it to vLLM's own names and its plugins'.
_EXTENSIBLE = ("method", "moe_backend")


@dataclass(frozen=True)
class Hint:
    """One member of a union. `kind` is a built-in type's name, Literal, dataclass, enum or other."""

    kind: str
    literals: tuple[object, ...] = ()
    items: tuple[Hint, ...] = ()  # of a collection
    definition: Class | None = None


@dataclass(frozen=True)
class Class:
    source: Source
    path: str
    node: ast.ClassDef

    @classmethod
    def named(cls, source: Source, path: str, name: str) -> Class:
        path, node = source.definition(path, name) or (path, None)
        if not isinstance(node, ast.ClassDef):
            raise moved(f"{name} in {path}")
        return cls(source, path, node)

    def lineage(self) -> list[Class]:
        """Return its bases among vLLM's classes, and then the class itself."""
        found = (self.source.definition(self.path, ast.unparse(base)) for base in self.node.bases)
        bases = [Class(self.source, each[0], each[1]) for each in found if each and isinstance(each[1], ast.ClassDef)]
        return [*(each for base in bases for each in base.lineage()), self]

    def kind(self) -> str:
        bases = {ast.unparse(base).partition("[")[0] for each in self.lineage() for base in each.node.bases}
        if "dict" in bases:
            return "dict"
        if any(base.endswith("Enum") for base in bases):
            return "enum"
        decorators = {ast.unparse(each).partition("(")[0].rpartition(".")[2] for each in self.node.decorator_list}
        return "dataclass" if decorators & {"config", "dataclass"} else "other"

    def refuses_other_keys(self) -> bool:
        decorators = map(ast.unparse, self.node.decorator_list)
        return any(text.partition("(")[0] == "config" and "extra" not in text for text in decorators)

    def fields(self) -> dict[str, list[Hint]]:
        return {
            ast.unparse(line.target): list(_hints(self.source, each.path, line.annotation))
            for each in self.lineage()
            for line in each.node.body
            if isinstance(line, ast.AnnAssign) and not ast.unparse(line.annotation).startswith("ClassVar")
        }

    def description(self, name: str) -> str:
        """Return the text that follows a field, which vLLM shows as its help."""
        return " ".join(
            str(after.value.value)
            for each in self.lineage()
            for line, after in pairwise(each.node.body)
            if isinstance(line, ast.AnnAssign) and ast.unparse(line.target) == name
            if isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
        )

    def choices(self, name: str, hints: list[Hint]) -> Choices | None:
        """Return the texts that the class takes for a field, or None if they are not a list that can be read here."""
        kinds = {hint.kind for hint in hints} - {"None"}
        code = self._validators(name)
        any_case, any_dashes = ".lower()" in code or ".upper()" in code, ".replace('-', '_')" in code
        if kinds == {"enum"} and "[value.upper()]" in code:
            (enum,) = (hint.definition for hint in hints if hint.definition)
            members = [member.lower() for member in self.source.members(enum.path, enum.node.name)]
            return Choices(sorted(members + ["auto"] * ("== 'auto'" in code)), any_case=True)
        literals = {literal for hint in hints for literal in hint.literals}
        if "Literal" in kinds and all(isinstance(literal, str) for literal in literals):
            choices = Choices(sorted(map(str, literals)), any_case, any_dashes)
            if kinds == {"Literal"} and (any_case or not code):
                return choices
            return replace(choices, others="plugin" if name in _EXTENSIBLE else "any")
        return None

    def _validators(self, name: str) -> str:
        """Return the code that sees a field's value before its type is checked."""
        return "\n".join(
            ast.unparse(line)
            for each in self.lineage()
            for line in each.node.body
            if isinstance(line, ast.FunctionDef)
            for text in map(ast.unparse, line.decorator_list)
            if text.startswith("field_validator") and "'before'" in text and (f"'{name}'" in text or "'*'" in text)
        )


def _hints(source: Source, path: str, node: ast.AST) -> Iterator[Hint]:
    if isinstance(node, ast.BinOp):
        yield from _hints(source, path, node.left)
        yield from _hints(source, path, node.right)
    elif isinstance(node, ast.Subscript):
        name = ast.unparse(node.value)
        members = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if name == "Literal":
            yield Hint(name, tuple(literals(source, path, node)))
        elif name in ("Annotated", "Optional", "Union"):
            for member in members[: 1 if name == "Annotated" else None]:
                yield from _hints(source, path, member)
            yield from [Hint("None")] * (name == "Optional")
        else:
            yield Hint(name, items=tuple(_hints(source, path, members[0]))) if name in _BUILTIN else Hint("other")
    elif (name := ast.unparse(node)) in _BUILTIN:
        yield Hint(name)
    elif not (found := source.definition(path, name)):
        yield Hint("other")
    elif isinstance(found[1], ast.ClassDef):
        definition = Class(source, found[0], found[1])
        yield Hint(definition.kind(), definition=definition)
    else:
        yield from _hints(source, *found)


def literals(source: Source, path: str, node: ast.AST) -> Iterator[object]:
    """Yield the members of a Literal type or a list, which may name further ones."""
    if isinstance(node, ast.Constant):
        yield node.value
    elif isinstance(node, ast.Subscript):
        yield from literals(source, path, node.slice)
    elif isinstance(node, (ast.Tuple, ast.List)):
        for member in node.elts:
            yield from literals(source, path, member)
    elif isinstance(node, ast.Call) and ast.unparse(node.func) == "get_args":
        yield from literals(source, path, node.args[0])
    elif found := source.definition(path, ast.unparse(node)):
        yield from literals(source, *found)
    else:
        raise moved(f"readable value for {ast.unparse(node)} in {path}")
