"""The prompts that spark_bench_prompts names: the collection's own sets, and the owner's files.

No message quotes an owner's file, since messages end up in logs.
"""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...module_utils._core.errors import SparkError
from ...module_utils._core.files import decode_text
from ...module_utils._schema.tuning import PromptSet
from .._config import flag_files
from .._core.resources import load_yaml

_SETS = Path(__file__).with_name("prompt_sets")
_DIVIDER = re.compile(r"^-{3,}[ \t]*$", re.MULTILINE)
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_JSON_LINE = 'Each line must be like {"prompt": "Write a poem."}.'


def built_in() -> list[str]:
    return sorted(path.stem for path in _SETS.glob("*.yml"))


def load(names: Sequence[str], folders: Sequence[Path]) -> list[PromptSet]:
    """Return the named sets. A relative path is looked for in `folders`, and an owner's set is named after its file."""
    if not names:
        raise SparkError(f"spark_bench_prompts is empty. Name a file of prompts, or any of {', '.join(built_in())}.")
    sets: list[PromptSet] = []
    for name in dict.fromkeys(names):
        one = _built_in(name) if name in built_in() else _owners(_find(name, folders))
        # Results are told apart by name, and a built-in name stands for its prompts.
        taken = {*(other.name for other in sets), *(() if name in built_in() else built_in())}
        sets.append(replace(one, name=f"{one.name} ({len(sets) + 1})") if one.name in taken else one)
    return sets


def passages() -> list[str]:
    """Return the text of a long prompt, with prose and code in turn. It is the same whatever the owner's sets are."""
    sets = (_built_in(name).prompts for name in built_in())
    return [text for turn in zip(*sets, strict=False) for text in turn]


def _built_in(name: str) -> PromptSet:
    data = load_yaml(_SETS / f"{name}.yml")
    return PromptSet(name, list(data["prompts"]), float(data["temperature"]) if "temperature" in data else None)


def _find(name: str, folders: Sequence[Path]) -> Path:
    if path := flag_files.find(name, folders):
        return path
    if "://" in name:
        raise SparkError("spark_bench_prompts has an address. Download the file, and give its path on the controller.")
    where = "" if name.startswith(("/", "~")) else f" in {' or '.join(map(str, dict.fromkeys(folders)))}"
    near = difflib.get_close_matches(name.lower(), built_in(), 1)
    fix = f"Did you mean {near[0]}?" if near else f"Name a file of prompts, or any of {', '.join(built_in())}."
    raise SparkError(f"spark_bench_prompts has {name}, which is no set of prompts and no file{where}. {fix}")


def _owners(path: Path) -> PromptSet:
    text = _text(path)
    is_json = path.suffix.lower() in _JSON_SUFFIXES or re.match(r'\s*\{\s*"prompt"\s*:', text)
    if is_json:
        parts, temperature = _json_lines(text, path)
    else:
        parts, temperature = [part.strip("\n").rstrip() for part in _DIVIDER.split(text)], None
    if not (prompts := [part for part in parts if part]):
        raise SparkError(f"{path} has no prompts. Write some into it, with a line of --- between them.")
    return PromptSet(path.name, prompts, temperature)


def _text(path: Path) -> str:
    text = decode_text(flag_files.read(path), str(path))
    if flag_files.is_web_page(text):
        raise SparkError(f"{path} is a web page, not a file of prompts. Download the raw file.")
    return re.sub(r"\r\n?", "\n", text)


def _json_lines(text: str, path: Path) -> tuple[list[str], float | None]:
    """Return the prompts, and the one temperature that any of them name."""
    prompts, temperatures = [], set()
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            raise SparkError(f"Line {number} of {path} is not a whole JSON object. {_JSON_LINE}") from None
        prompt = entry.get("prompt") if isinstance(entry, dict) else None
        if not isinstance(prompt, str) or not prompt.strip():
            raise SparkError(f'Line {number} of {path} has no text under "prompt". {_JSON_LINE}')
        if re.search("[\ud800-\udfff]", prompt):
            raise SparkError(f"Line {number} of {path} has half of a \\u surrogate pair. Remove it.")
        prompts.append(prompt)
        if (temperature := entry.get("temperature")) is not None:
            if type(temperature) not in (int, float) or not 0 <= temperature <= 2:
                raise SparkError(f'Line {number} of {path} has a "temperature" that is no number from 0 to 2.')
            temperatures.add(float(temperature))
    if len(temperatures) > 1:
        raise SparkError(f"{path} has several temperatures. Give each a file of its own.")
    return prompts, min(temperatures, default=None)
