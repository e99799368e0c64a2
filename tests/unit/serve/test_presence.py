"""A rerun skips storing a deployment only where storing it would change nothing."""

from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core import files, systemd
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy import presence, units
from ansible_collections.dgx_spark.vllm.plugins.module_utils._deploy.presence import DeploymentContents
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Policy, Slots

DRIFTS = {
    "an edited unit": lambda own: files.write(units.FOLDER / own.units[0], "[Unit]\n"),
    "a removed unit": lambda own: (units.FOLDER / own.units[1]).unlink(),
    "another policy": lambda own: own.save_policy(Policy(require_key=False)),
    "an empty policy": lambda own: own.policy_path.write_text(""),
    "empty slots": lambda own: own.slots_path.write_text(""),
    "an edited set-up": lambda own: own.save_setup(replace(own.active(), api_port=1)),
    "a set-up that all can read": lambda own: (own.setups_folder / "one.json").chmod(0o644),
    "a damaged earlier set-up": lambda own: (own.setups_folder / "old.json").write_text("{"),
}


@pytest.mark.parametrize("drift", DRIFTS.values(), ids=DRIFTS)
def test_the_stamp_shows_every_drift(cluster, tmp_path, monkeypatch, drift):
    monkeypatch.setattr(units, "FOLDER", tmp_path / "units")
    monkeypatch.setattr(systemd, "ctl", lambda *words: None)
    cluster.store("one", "a")
    own = cluster.a.deployment
    own.save_slots(Slots("one"))
    contents = DeploymentContents(dict.fromkeys(own.units, "[Service]\n"), Policy(), own.active())
    presence.ensure(own, contents, check_mode=False)
    assert presence.stamp(own) == contents.stamp

    drift(own)
    assert presence.stamp(own) != contents.stamp
    assert presence.ensure(own, contents, check_mode=False)
