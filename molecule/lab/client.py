"""The served model, reached as an owner would: through the .env file that a run leaves beside the inventory."""

import shlex
import ssl
from contextlib import suppress

import openai

from .cluster import Lab


def settings(lab: Lab, key: str = "") -> dict[str, str]:
    """`key` is the name of one of vllm_serve_keys."""
    text = lab.inventory.with_name(f"sparks-{key}.env" if key else "sparks.env").read_text()
    words = shlex.split(text, comments=True)
    return {name: value for name, equals, value in (word.partition("=") for word in words) if equals}


def connect(lab: Lab, key: str = "") -> openai.OpenAI:
    env = settings(lab, key)
    trust = ssl.create_default_context(cafile=env.get("NODE_EXTRA_CA_CERTS"))
    # The host's proxy is for the registries, and cannot reach a node.
    direct = openai.DefaultHttpxClient(trust_env=False, verify=trust)
    return openai.OpenAI(base_url=env["OPENAI_BASE_URL"], api_key=env["OPENAI_API_KEY"], http_client=direct)


def complete(lab: Lab, prompt: str, tokens: int = 24) -> str:
    """The likeliest continuation."""
    with connect(lab) as server:
        model = settings(lab)["OPENAI_MODEL"]
        return server.completions.create(model=model, prompt=prompt, max_tokens=tokens, temperature=0).choices[0].text


def try_to_complete(lab: Lab, prompt: str, tokens: int) -> str | None:
    """None while the server is down or hangs."""
    with connect(lab).with_options(timeout=15, max_retries=0) as server, suppress(openai.APIError):
        return server.completions.create(model="gpt2", prompt=prompt, max_tokens=tokens, temperature=0).choices[0].text
    return None


def served(lab: Lab) -> dict[str, object]:
    """The server's own description of its model, with `id`, `root` and `max_model_len`."""
    with connect(lab) as server:
        return server.models.list().data[0].to_dict()
