"""A wheel's Python files, as syntax trees."""

from __future__ import annotations

import ast
import zipfile
from collections.abc import Iterable, Iterator

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError


class Source:
    """A wheel's Python source.

    Each reader fails where vLLM has moved a thing, so that a fact is never silently empty.
    """

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._paths = {name.removeprefix("vllm/") for name in archive.namelist()}
        self._modules: dict[str, ast.Module] = {}

    def text(self, path: str) -> str:
        if path not in self._paths:
            raise moved(path)
        return self._archive.read(f"vllm/{path}").decode()

    def texts(self, prefixes: Iterable[str]) -> Iterator[str]:
        """Yield each Python file whose path starts with one of these."""
        for prefix in prefixes:
            if not (paths := [path for path in self._paths if path.startswith(prefix) and path.endswith(".py")]):
                raise moved(prefix)
            yield from map(self.text, paths)

    def module(self, path: str) -> ast.Module:
        if path not in self._modules:
            self._modules[path] = ast.parse(self.text(path))
        return self._modules[path]

    def nodes(self, path: str) -> Iterator[ast.AST]:
        return ast.walk(self.module(path))

    def definition(self, path: str, name: str) -> tuple[str, ast.AST] | None:
        """Return the class or value that a name has when the file runs, and its file. None if it is not vLLM's own."""
        for line in reversed(list(_run(self.module(path).body))):
            if isinstance(line, ast.ClassDef) and line.name == name:
                return path, line
            if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) == name:
                return path, line.value
            if isinstance(line, ast.AnnAssign) and ast.unparse(line.target) == name and line.value:
                return path, line.value
            if isinstance(line, ast.ImportFrom):
                imported = {alias.asname or alias.name: alias.name for alias in line.names}
                origin = self._origin(path, line)
                if name in imported:
                    return self.definition(origin, imported[name]) if origin else None
                if "*" in imported and origin and (found := self.definition(origin, name)):
                    return found
        return None

    def _origin(self, path: str, line: ast.ImportFrom) -> str | None:
        package = ["vllm", *path.split("/")][: -line.level] if line.level else []
        top, *parts = package + (line.module.split(".") if line.module else [])
        files = ("/".join(parts) + ".py", "/".join([*parts, "__init__.py"]))
        return next((file for file in files if top == "vllm" and file in self._paths), None)

    def value(self, path: str, name: str) -> ast.expr:
        for node in self.nodes(path):
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
                return node.value
            if isinstance(node, ast.AnnAssign) and ast.unparse(node.target) == name and node.value:
                return node.value
        raise moved(f"{name} in {path}")

    def names(self, path: str, *tables: str) -> list[str]:
        """Return the keys of mappings, or the members of Literal types."""
        found: set[str] = set()
        for table in tables:
            node = self.value(path, table)
            items = node.keys if isinstance(node, ast.Dict) else ast.walk(node)
            found |= {str(item.value) for item in items if isinstance(item, ast.Constant)}
        return sorted(found)

    def members(self, path: str, *classes: str) -> list[str]:
        """Return the fields of dataclasses, or the members of enums."""
        bodies = {node.name: node.body for node in self.nodes(path) if isinstance(node, ast.ClassDef)}
        if absent := set(classes) - set(bodies):
            raise moved(f"{min(absent)} in {path}")
        lines = [line for name in classes for line in bodies[name]]
        fields = [line.target for line in lines if isinstance(line, ast.AnnAssign)]
        return sorted(map(ast.unparse, fields + [line.targets[0] for line in lines if isinstance(line, ast.Assign)]))

    def options(self, path: str) -> Iterator[str]:
        for node in self.nodes(path):
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(".add_argument"):
                words = (str(word.value) for word in node.args if isinstance(word, ast.Constant))
                yield from (word.removeprefix("--") for word in words if word.startswith("--"))


def _run(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for line in body:
        if isinstance(line, ast.If) and ast.unparse(line.test).endswith("TYPE_CHECKING"):
            yield from line.orelse
        else:
            yield line


def moved(what: str) -> SparkError:
    return SparkError(f"This vLLM has no {what}. Find where it has gone, and correct tools/wheel_facts.")
