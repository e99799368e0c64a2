"""Runs on a lab's leader, after a tune was cut off: starts and measures every one of its candidates."""

import json
import sys
import time
from typing import Any

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import codec
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.clock import Clock
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.layout import Layout
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import trials
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.store import Deployment
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.tuning import Candidate
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune import record
from ansible_collections.dgx_spark.vllm.plugins.module_utils._tune.stage import Stage

ROUNDS, PATIENCE = 5, 300


def measure(stage: Stage, candidate: Candidate, requests: list[record.TuneRequest]) -> dict[str, Any]:
    began = time.monotonic()
    cell: dict[str, Any] = {"choices": candidate.choices, "speeds": []}
    try:
        stage.start(candidate, PATIENCE)
        cell["start_seconds"] = round(time.monotonic() - began)
        cell["flaw"] = stage.flaw()  # which also warms it up
        cell["speeds"] = [stage.speed(requests, PATIENCE) for _ in range(ROUNDS)]
    except SparkError as error:
        cell.update(failure=error.message, start_seconds=round(time.monotonic() - began))
    print(cell, file=sys.stderr, flush=True)
    return cell


def main() -> None:
    deployment = Deployment(Layout())
    held = record.load(deployment)
    assert held
    order, stage = held.order, Stage(deployment, held.order, Clock())
    with trials.tuning(deployment):
        stage.open(PATIENCE)
        cells = [measure(stage, candidate, held.requests) for candidate in reversed(order.candidates)]
    tokens = sum(request.max_tokens for request in held.requests)
    grid = {"concurrency": order.concurrency, "tokens": tokens, "present": order.present.choices, "cells": cells}
    print(json.dumps({**grid, "options": codec.encode(order.options)}))


main()
