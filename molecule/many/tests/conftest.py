import pytest

from lab import states


@pytest.fixture(autouse=True)
def settings(lab):
    lab.write_inventory(states.shared())
