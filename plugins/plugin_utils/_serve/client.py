"""What an owner needs to talk to the server."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ...module_utils._core import files
from ...module_utils._deploy.secrets import SHAPE


def base_url(listens_on: str, port: int, management: str) -> str:
    host = management if listens_on in ("0.0.0.0", "::") else listens_on
    return f"http://[{host}]:{port}/v1" if ":" in host else f"http://{host}:{port}/v1"


def env_text(url: str, key: str, model: str) -> str:
    """For a shell's `source` and for dotenv libraries. The OpenAI client wants some key, even where none is asked."""
    variables: Mapping[str, str] = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": key or "none", "OPENAI_MODEL": model}
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def key_in(env_file: Path) -> str:
    """The key that an earlier run has written there, if any."""
    with suppress(ValueError):
        for name, _, key in (word.partition("=") for word in shlex.split(files.read(env_file), comments=True)):
            if name == "OPENAI_API_KEY" and key != "none" and SHAPE.fullmatch(key):
                return key
    return ""


def closing(url: str, model: str, env_file: Path, written: bool) -> str:
    body = json.dumps({"model": model, "prompt": "Once upon a time", "max_tokens": 32})
    near = env_file.relative_to(Path.cwd()) if env_file.is_relative_to(Path.cwd()) else None
    path = shlex.quote(f"./{near}" if near else str(env_file))
    headers = "-H \"Authorization: Bearer $OPENAI_API_KEY\" -H 'Content-Type: application/json'"
    return "\n".join(
        [
            "",
            f"  URL    {url}",
            f"  Model  {model}",
            f"  Key    {'in' if written else 'will be in'} {path}",
            "",
            f"  . {path} && curl {url}/completions {headers} -d {shlex.quote(body)}",
        ]
    )
