"""The marks of a chat template: a few names that tell how its model writes tool calls and thoughts."""

from __future__ import annotations

import re
from collections.abc import Collection

GENERATION_PROMPT = "generation-prompt"
# These two are found in the tokenizer's files, and not in the template.
THINK_TOKENS = "think-tokens"
TEKKEN = "tekken"
REFUSES_LATER_SYSTEM = r"raise_exception\('System message must be at the beginning\.'\)"

_JSON_CALL = r""".{0,80}?["'](name|arguments)\\?["']: """
_ANYWHERE = {
    GENERATION_PROMPT: r"add_generation_prompt",
    "lists-tools": r"\{%[^%]{0,200}\b(in|if|and|=) \(?tools\b",
    "chatml": r"<\|im_start\|>",
    "think": r"<think>",
    "think-end": r"</think>",
    "mistral-think": r"\[THINK\]",
    "plamo-tags": r"<\|plamo:begin_",
    "cohere-calls": r"<\|START_ACTION\|>",
    "deepseek-calls": r"<\Wtool\Wcalls\Wbegin\W>",
    "fenced-calls": r"```json",
    "functiongemma-calls": r"<start_function_call>",
    "gigachat-calls": r"<function_usage>",
    "glm-calls": r"<arg_key>",
    "glm45-calls": r"<tool_call>\{function-name\}(\\n|\n)",
    "granite-calls": r"<\|tool_call\|>",
    "hermes-calls": rf"<tool_call>{_JSON_CALL}",
    "internlm-calls": r"<\|action_start\|>",
    "kimi-calls": r"<\|tool_calls_section_begin\|>",
    "listed-calls": r"<tool_calls>",
    "llama-calls": r"""Respond in the format \{\\?"name\\?": function name""",
    "longcat-calls": rf"<longcat_tool_call>{_JSON_CALL}",
    "minicpm-calls": r"<param name=",
    "mistral-calls": r"\[TOOL_CALLS\]",
    "olmo-calls": r"<function_calls>",
    "xlam-calls": r"tool_call_name",
    "xml-calls": r"<tool_call>.{0,80}?<function=",
}
# In the part that opens the model's turn. `thinks`: it opens a thought always, or has a switch that closes one.
_IN_PROMPT = {
    "always-thinks": r"\A(?!.*</think>)((?!\bif\b).){0,300}<think>",
    "thinks": r"\A((?!\bif\b).){0,300}<think>|\A(?=.*<think>).*</think>",
    "thinks-on-request": r"enable_thinking is true",
}
# A fine-tune may have borrowed such a template. Its parser fails the start if the tokenizer lacks this token.
_TOKENS = {"llama-calls": "<|python_tag|>", "mistral-calls": "[TOOL_CALLS]"}
NAMES = frozenset({*_ANYWHERE, *_IN_PROMPT, THINK_TOKENS, TEKKEN})


def find(template: str, added_tokens: Collection[str]) -> set[str]:
    """`added_tokens` is empty where the tokenizer's settings do not list them."""
    text = re.sub(r"\{#.*?(#\}|\Z)", "", template, flags=re.DOTALL)
    prompt = text.rpartition("add_generation_prompt")[2] if "add_generation_prompt" in text else ""
    searches = ((_ANYWHERE, text), (_IN_PROMPT, prompt))
    found = {name for table, part in searches for name, pattern in table.items() if re.search(pattern, part, re.DOTALL)}
    if "<think>" in added_tokens and "</think>" in added_tokens:
        found.add(THINK_TOKENS)
    return found - {name for name, token in _TOKENS.items() if added_tokens and token not in added_tokens}
