import fcntl
import mmap
import os
import tempfile

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import disk

SIZE = 1 << 20


@pytest.fixture
def block():
    aligned = memoryview(mmap.mmap(-1, SIZE))
    aligned[:] = os.urandom(SIZE)
    return aligned


@pytest.mark.parametrize("folder", ["/var/tmp", "/dev/shm"])
def test_blocks_of_any_length_arrive_in_order(folder, block):
    pieces = [block, block[:5], block, block[7:4103], block[:0]]
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        for piece in pieces:
            disk.append(file.fileno(), piece)
        assert file.tell() == 2 * SIZE + 5 + 4096
        with open(f"/proc/self/fd/{file.fileno()}", "rb") as again:
            assert again.read() == b"".join(pieces)


def test_an_aligned_block_goes_past_the_cache(block):
    with tempfile.TemporaryFile(dir="/var/tmp", buffering=0) as file:
        disk.append(file.fileno(), block)
        assert fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT


@pytest.mark.parametrize("advice", [mmap.MADV_HUGEPAGE, -1], ids=["huge pages", "refused"])
def test_a_buffer_suits_a_direct_write(advice, monkeypatch):
    monkeypatch.setattr(mmap, "MADV_HUGEPAGE", advice)
    with tempfile.TemporaryFile(dir="/var/tmp", buffering=0) as file:
        disk.append(file.fileno(), disk.aligned_buffer(2 * SIZE))
        assert file.tell() == 2 * SIZE
        assert fcntl.fcntl(file, fcntl.F_GETFL) & os.O_DIRECT
