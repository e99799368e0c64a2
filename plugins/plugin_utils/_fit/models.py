"""What the models are, as the controller finds them: on the Hub, or in its own folders. No weights are read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from ...module_utils._core.errors import SparkError
from ...module_utils._core.findings import Finding
from ...module_utils._models import folder, harmony, hub
from ...module_utils._models.facts import ModelFacts, ModelRequest
from ...module_utils._models.model import Model, ModelError, Source
from .._core import download_env
from .._models import plan
from .._settings.settings import Credentials, Settings

_AT_ONCE = 8


def look_up(settings: Settings, credentials: Credentials) -> ModelFacts:
    request, env = (
        plan.request(settings, credentials, leader=True),
        download_env.on_controller(settings.spark_download_env),
    )
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        found = list(pool.map(lambda source: _resolve(source, request, env), request.sources))
    models = [one for one in found if isinstance(one, Model)]
    if any(map(harmony.is_needed, models)):
        models.append(harmony.vocabulary(request.harmony_url))
    return ModelFacts({model.key: model for model in models}, [one for one in found if isinstance(one, Finding)])


def on_controller(message: str) -> str:
    """A message about a model's source, which site.yml looks for on the leader."""
    return message.replace("the leader", "this machine").replace(
        "A folder must begin with / or ~.", "No folder here has that name either."
    )


def _resolve(source: Source, request: ModelRequest, env: Mapping[str, str]) -> Model | Finding:
    try:
        if not source.revision:
            return replace(folder.measure(os.path.expanduser(source.name)), key=source.key)
        token = hub.find_token(request.token, env, os.path.expanduser("~"))
        return hub.Hub(env, token, request.token_is_given).resolve(source)
    except ModelError as error:
        return Finding(error.kind, "error", on_controller(error.evidence), on_controller(error.fix))
    except SparkError as error:
        return Finding("setting-invalid", "error", error.message, "")
    except OSError as error:
        return Finding("model-files-bad", "error", f"{source.name} cannot be read: {error}.", "Check that path.")
