"""What an owner needs to talk to the server: its URL, the env files and a first request."""

from __future__ import annotations

import ipaddress
import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...module_utils._core import files
from ...module_utils._deploy.secrets import SHAPE, PublicAccess, fingerprint
from ...module_utils._schema.deployment import SetupSummary, Task
from ...module_utils._schema.gateway import Backend, Gateway
from .._deployments import certificates

# Claude Code asks for one of Anthropic's own models unless each of these names another.
_ANTHROPIC_MODELS = ("ANTHROPIC_MODEL", *(f"ANTHROPIC_DEFAULT_{size}_MODEL" for size in ("OPUS", "SONNET", "HAIKU")))
_KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_SHOWN_VARIABLES = re.compile(
    r"(OPENAI|ANTHROPIC)_(BASE_URL|\w*MODEL)|SSL_CERT_FILE|\w+_CA_(BUNDLE|CERTS)|CLAUDE_CODE_MAX_\w+"
)
_CLAUDE_CODE_ANSWER = 32000  # its own default
_NO_TOOLS = "tool calling off (it needs --enable-auto-tool-choice and a --tool-call-parser)"
_REVOKED = "# Revoked while a node was away: "


def base_url(listens_on: str, port: int, called: str, *, has_tls: bool = False) -> str:
    """Return a server's URL. `called` is the node's address or name, for a server that listens on all."""
    host = called if listens_on in ("0.0.0.0", "::") else listens_on
    return f"http{'s' * has_tls}://{f'[{host}]' if ':' in host else host}:{port}/v1"


def gateway_url(gateway: Gateway, address: str, public: PublicAccess) -> str:
    """Return the URL for clients: by the first host name, by the name in an owner's certificate, or by `address`."""
    name = "" if ipaddress.ip_address(gateway.host).is_loopback else next(iter(public.hostnames), "")
    is_owners = (
        gateway.has_tls and public.certificate and not certificates.is_signed_by(public.certificate, public.authority)
    )
    if is_owners and not certificates.is_for(public.certificate, name):
        name = certificates.first_dns_name(public.certificate)
    return base_url("::" if name else gateway.host, gateway.port, name or address, has_tls=gateway.has_tls)


def file_of(env_file: Path, key_name: str) -> Path:
    return env_file.with_name(f"{env_file.stem}-{key_name}{env_file.suffix}")


def trust(authority: Path, bundle: Path) -> dict[str, str]:
    """Return the variables that make clients trust the private CA.

    Node adds to its own CAs. The others take a file in place of theirs, so the bundle has the public ones too.
    """
    replaced = dict.fromkeys(("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"), str(bundle))
    return {**replaced, "NODE_EXTRA_CA_CERTS": str(authority)}


def env_text(url: str, key: str, targets: Sequence[SetupSummary | Backend], trusted: Mapping[str, str]) -> str:
    """Return an env file for a shell's `source` and for dotenv. The SDKs want some key, even where none is asked."""
    first = min(targets, key=lambda target: target.task is not Task.GENERATE)
    model = first.names[0]
    # Claude Code takes a name with a slash for a provider's.
    plain = next((name for name in first.names if "/" not in name), model)
    variables = {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": key or "none",
        "OPENAI_MODEL": model,
        "ANTHROPIC_BASE_URL": url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": key or "none",
        **dict.fromkeys(_ANTHROPIC_MODELS, plain),
        **_claude_code_limits(first.max_model_len),
        **trusted,
    }
    return "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())


def masked(text: str) -> str:
    """Return an env file's text for a diff. A key becomes its fingerprint, and so does a line that we do not write."""
    lines = []
    for line in text.splitlines():
        name, _, value = line.removeprefix("export ").partition("=")
        if name in _KEY_VARIABLES and value != "none":
            line = f"export {name}=[fingerprint {fingerprint(_key_in(f'OPENAI_API_KEY={value}') or value)}]"
        elif not (_SHOWN_VARIABLES.fullmatch(name) or name in _KEY_VARIABLES or line.startswith(_REVOKED)):
            line = f"[a line with the fingerprint {fingerprint(line)}]" if line else ""
        lines.append(f"{line}\n")
    return "".join(lines)


def pem_summary(text: str) -> str:
    """Return one line that stands for a file of certificates in a diff."""
    return f"certificates: {text.count('BEGIN CERTIFICATE')}, fingerprint {fingerprint(text)}\n" if text else ""


def _claude_code_limits(context: int) -> dict[str, str]:
    """Return the variables that tell Claude Code the model's limits.

    By itself it takes an unknown model's context for a million tokens, and asks for answers that vLLM refuses.
    """
    limits = {"CONTEXT": context, "OUTPUT": min(context // 4, _CLAUDE_CODE_ANSWER)}
    return {f"CLAUDE_CODE_MAX_{kind}_TOKENS": str(tokens) for kind, tokens in limits.items() if tokens}


def key_in(env_file: Path) -> str:
    """Return the key that an earlier run has written there, if any."""
    return _key_in(files.read(env_file))


def _key_in(text: str) -> str:
    with suppress(ValueError):
        for name, _, key in (word.partition("=") for word in shlex.split(text, comments=True)):
            if name == "OPENAI_API_KEY" and key != "none" and SHAPE.fullmatch(key):
                return key
    return ""


def revoked_note(fingerprints: Sequence[str]) -> str:
    """Return the env file's comment on keys that a node still has. It outlasts the loss of the leader."""
    return f"{_REVOKED}{' '.join(fingerprints)}\n" if fingerprints else ""


def revoked_in(env_file: Path) -> list[str]:
    """Return the fingerprints in that comment."""
    return " ".join(re.findall(f"^{_REVOKED}([0-9a-f ]*)", files.read(env_file), re.MULTILINE)).split()


def _shown(path: Path) -> str:
    return shlex.quote(f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path))


def closing(url: str, targets: Sequence[SetupSummary], env_files: Sequence[Path], *, is_written: bool) -> Iterator[str]:
    """Yield a run's last lines: the URL, the models and a first request. The first file has the main key."""
    yield f"\n  URL    {url}"
    for target in targets:
        tools = "tool calling on" if target.calls_tools else _NO_TOOLS
        yield f"  Model  {target.names[0]}: {tools if target.task is Task.GENERATE else target.task.value}"
    for path in env_files:
        yield f"  Key    {'in' if is_written else 'will be in'} {_shown(path)}"
    yield ""
    for task in dict.fromkeys(target.task for target in targets):
        target = next(target for target in targets if target.task is task)
        curl = first_request(url, target.names[0], target.task, target.has_chat_template, target.max_model_len)
        yield f"  . {_shown(env_files[0])} && {curl}"


_KEY = '-H "Authorization: Bearer $OPENAI_API_KEY"'
_CHAT = "chat/completions", {"messages": [{"role": "user", "content": "Hello!"}], "max_tokens": 256}
_REQUESTS: dict[Task, tuple[str, dict[str, Any]]] = {
    Task.GENERATE: ("completions", {"prompt": "Once upon a time", "max_tokens": 32}),
    Task.EMBED: ("embeddings", {"input": "Once upon a time"}),
    Task.RERANK: ("rerank", {"query": "Where is Paris?", "documents": ["Paris is in France.", "Bread needs flour."]}),
}


def first_request(url: str, model: str, task: Task, has_chat_template: bool, context: int = 0) -> str:
    """Return a curl command that tries the model. `url` ends in /v1."""
    if task is Task.TRANSCRIBE:
        # -F would read a name that has @, < or ; as an instruction.
        form = f"--form-string {shlex.quote(f'model={model}')} -F file=@speech.wav"
        return f"curl {shlex.quote(f'{url}/audio/transcriptions')} {_KEY} {form}"
    path, fields = _CHAT if task is Task.GENERATE and has_chat_template else _REQUESTS[task]
    if context and isinstance(tokens := fields.get("max_tokens"), int):
        fields = {**fields, "max_tokens": max(min(tokens, context // 4), 1)}
    body = shlex.quote(json.dumps({"model": model, **fields}))
    return f"curl {shlex.quote(f'{url}/{path}')} {_KEY} -H 'Content-Type: application/json' -d {body}"
