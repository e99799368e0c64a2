import pytest

from lab import LabError
from lab_gpu import machine


def pytest_report_header():
    try:
        card = machine.card()
        return f"{card['name']}, driver {card['driver']}, vLLM {' and '.join(machine.versions())}"
    except LabError as error:
        raise pytest.UsageError(error) from error
