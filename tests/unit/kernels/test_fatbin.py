import struct

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import fatbin, packages
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases.fatbin import Targets
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._knowledge import catalog, families

FAMILY, SPECIFIC = 1 << 21, 1 << 20


def image(gpu, isa=None, kernel=b"", flags=0):
    body = b".visible .entry " + kernel + b"(" if isa else b"\x7fELF"
    major, minor = isa or (1, 8)
    header = struct.pack("<H2xIQI4xHHI8xQ8xQ", 1 if isa else 2, 64, len(body), 0, minor, major, gpu, flags, 0)
    return header + body


def file(*images):
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, sum(map(len, images))) + b"".join(images) + b"padding"


LIBRARY = b"\x7fELF" + b"".join(
    [
        struct.pack("<IHHQ", 0xBA55ED50, 1, 16, 2**40),
        file(image(90, flags=SPECIFIC), image(120, flags=FAMILY)),
        file(image(80), image(80, (9, 2), b"_ZN6marlin6Marlin_with_a_long_name")),
        file(image(80), image(80, (9, 2), b"_ZN6marlin6repack")),
        file(image(90, (9, 2), b"_ZN8hadacore25hadamard_transform_kernel", SPECIFIC)),
    ]
)


def test_each_file_has_its_family_and_targets():
    assert [(each.family, each.targets) for each in fatbin.read(LIBRARY)] == [
        ("core", Targets(["90a", "120f"], {})),
        *[("marlin", Targets(["80"], {"80": "9.2"}))] * 2,
        ("hadamard", Targets([], {"90a": "9.2"})),
    ]


@pytest.mark.parametrize(
    ("machine_code", "compiles"),
    [("120", False), ("120f", False), ("121a", False), ("120a", True), ("100f", True), ("80", True)],
)
def test_which_machine_code_a_gb10_runs(machine_code, compiles):
    assert bool(Targets([machine_code], {"80": "9.0"}).isa(121)) == compiles


def test_the_check_loads_the_smallest_file_of_each_family_and_one_that_cannot_suit(tmp_path):
    (tmp_path / "_C.abi3.so").write_bytes(LIBRARY)
    chosen = {each.family: bytes(each.content) for each in fatbin.samples(tmp_path, ["marlin", "hadamard"], 121)}
    assert (sorted(chosen), b"repack" in chosen["marlin"]) == (["hadamard", "marlin"], True)


def test_a_lock_has_the_wheel_that_was_read_and_no_compiler_newer_than_the_driver(locked_wheel):
    wheel = locked_wheel
    pins = packages.parse_lock(catalog.lock(wheel.version))
    assert pins["vllm"].sha256 == wheel.sha256
    assert {pins[name].version[:5] for name in ("nvidia-cuda-nvcc", "nvidia-nvvm")} == {"13.0."}
    presets = [preset for family in families.all_families() for preset in family.presets]
    for flag, value in (item for preset in presets for item in preset.flags.items()):
        assert flag in wheel.flags
        assert value in wheel.choices.get(flag, [value])
