import json
from dataclasses import replace

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._models import contents, folder, store
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.contents import INDEX
from ansible_collections.dgx_spark.vllm.plugins.module_utils._models.model import Mtp
from lab.mock_hub import CONFIG

EXPERTS = "mtp.layers.0.mlp.experts"
OWN = ["model.layers.0.mlp.up_proj.weight", "lm_head.weight"]
TENSORS = [
    *OWN,
    *("mtp.fc.weight", "mtp.norm.weight", "mtp.layers.0.mlp.gate.weight"),
    *(f"{EXPERTS}.{number}.up_proj.{part}" for number in range(12) for part in ("weight", "weight_scale_inv")),
]
FOUND = Mtp(["mtp.fc"], [f"{EXPERTS}.0.up_proj"])


def checkpoint(hub, tensors, *, indexed):
    root = hub.root / "acme/Drafter"
    root.mkdir()
    (root / "config.json").write_text(json.dumps({**CONFIG, "mtp_num_hidden_layers": 1}))
    header = json.dumps({name: {"data_offsets": [0, 100_000]} for name in tensors}).encode()
    (root / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + bytes(100_000))
    if indexed:
        (root / INDEX).write_text(json.dumps({"weight_map": dict.fromkeys(tensors, "model.safetensors")}))
    return root


@pytest.mark.parametrize(
    ("tensors", "found"),
    [
        ([f"{EXPERTS}.gate_up_proj"], Mtp([f"{EXPERTS}.gate_up_proj"])),
        (["mtp.fc.qweight", "mtp.fc.scales"], Mtp(other=["mtp.fc"])),
        (
            ["model.layers.6.eh_proj.weight", "model.layers.6.o_proj.weight", "model.layers.60.o_proj.weight"],
            Mtp(["model.layers.6.o_proj"]),
        ),
        (["model.smtp.fc.weight", "mtp.norm.weight"], Mtp()),
    ],
)
def test_names(tensors, found):
    assert contents.mtp_among([*OWN, *tensors]) == found


@pytest.mark.parametrize("indexed", [True, False])
@pytest.mark.parametrize(("tensors", "found"), [(TENSORS, FOUND), (OWN, Mtp())])
def test_the_hub_a_folder_and_the_store_agree(leader, hub, indexed, tensors, found):
    root = checkpoint(hub, tensors, indexed=indexed)
    model = leader.resolve("acme/Drafter")
    assert (model.mtp, leader.resolve(str(root)).mtp, folder.measure(str(root)).mtp) == (found,) * 3
    last_bytes = [int(request["range"].rpartition("-")[2]) for request in hub.requests("/storage/")]
    assert len(last_bytes) == (0 if indexed else 2)
    assert max(last_bytes, default=0) < 10_000

    store.hold(leader.layout, replace(model, mtp=None))
    assert leader.resolve("acme/Drafter").mtp == found
    leader.sync("acme/Drafter")
    store.hold(leader.layout, replace(model, mtp=None))
    root.rename(root.with_name("Gone"))
    assert leader.resolve("acme/Drafter").mtp == found


def test_a_stand_in_has_what_the_real_index_names(hub):
    root = checkpoint(hub, TENSORS, indexed=False)
    (root / "model.safetensors").write_bytes(bytes(5000))
    assert folder.measure(str(root)).mtp == Mtp()
    (root / INDEX).write_text(json.dumps({"weight_map": dict.fromkeys(TENSORS, "model-00001-of-00039.safetensors")}))
    assert folder.measure(str(root)).mtp == FOUND
