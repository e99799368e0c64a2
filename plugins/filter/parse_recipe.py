"""The parse_recipe filter."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._core.errors import SparkError
from ..plugin_utils._config import recipe_formats
from ..plugin_utils._config.values import as_text

DOCUMENTATION = r"""
name: parse_recipe
short_description: Read a recipe for vLLM
version_added: 0.2.0
author: The dgx_spark.vllm contributors
description:
  - Reads the formats of eugr's spark-vllm-docker, of sparkrun and of vllm-project/recipes. Nothing in it is run.
  - It returns what the recipe says. What C(spark_recipe) takes of that is shown by C(--tags plan).
  - It fails for a recipe of another engine, such as SGLang, and for one of more than 256 KiB.
positional: model
options:
  _input:
    description: The recipe's text.
    type: str
    required: true
  model:
    description: Chooses the variant with this Hub id, in a recipe of vllm-project/recipes.
    type: str
"""

EXAMPLES = r"""
- name: Show a recipe's arguments
  ansible.builtin.debug:
    msg: "{{ (recipe | dgx_spark.vllm.parse_recipe).args }}"
  vars:
    # Read a file with lookup('ansible.builtin.file', ...), which Ansible does not template.
    recipe: |
      model: Qwen/Qwen2.5-7B-Instruct
      defaults:
        max_model_len: 32768
      command: vllm serve {model} --max-model-len {max_model_len}
"""

RETURN = r"""
_value:
  description: What the recipe says.
  type: dict
  contains:
    model:
      description: The model's Hub id.
      type: str
    args:
      description: The words after C(vllm serve MODEL), less the executor's flag, which depends on the launcher.
      type: list
      elements: str
    env:
      description: The environment.
      type: dict
    needs:
      description: What bare metal lacks, which are mods, an image with another vLLM, and steps such as C(pre_exec).
      type: list
      elements: str
"""


def parse_recipe(text: object, model: str = "") -> dict[str, Any]:
    try:
        recipe = recipe_formats.parse(
            as_text(text, "parse_recipe").encode(errors="replace"), "The recipe", str(model or "")
        )
    except SparkError as error:
        raise AnsibleFilterError(f"parse_recipe: {error.message}") from None
    return {"model": recipe.model, "args": recipe.args, "env": recipe.env, "needs": recipe.needs}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"parse_recipe": parse_recipe}
