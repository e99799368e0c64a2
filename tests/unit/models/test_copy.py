import errno
import os
import shutil
import socket
from contextlib import contextmanager
from email.message import Message
from urllib.error import HTTPError
from urllib.parse import quote

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import assembly, manifest, relay, web
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.manifest import FileEntry
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.offer import Offer, listening
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.progress import Meter
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer.receive import CopyOrder, receive
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.fabric import FabricNode, Rail
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._cluster.transfers import Transfer, offer

FILES = {"a.whl": os.urandom(3_000_000), 'it\'s 100% "b"?.whl': os.urandom(5000), "sub/c": b"c", "empty": b""}
CLIENT = web.Client({}, "secret", timeout=20, patience=20)


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "leader/wheels"
    for name, content in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    manifest.seal(folder)
    return folder


@pytest.fixture
def target(tmp_path):
    return tmp_path / "follower/my 'wheels'"


@contextmanager
def offered(source, target, peers=("127.0.0.1",)):
    offer = Offer([str(source)], peers, "secret")
    # Two nodes would have the folder at one path.
    for table in (offer.files, offer.whole):
        table[str(target)] = table.pop(str(source))
    with listening(offer, ["127.0.0.1"]) as ports:
        yield f"http://127.0.0.1:{ports['127.0.0.1']}"


def copy(source, target, partly=False):
    with offered(source, target) as url:
        return receive(CopyOrder(str(target), "spark-01", [url], partly), CLIENT, print)


def content(folder):
    assert manifest.is_whole(folder)
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != manifest.NAME)
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def test_a_folder_arrives_whole_and_a_second_copy_moves_nothing(source, target):
    assert copy(source, target) == sum(map(len, FILES.values()))
    assert content(target) == FILES
    assert copy(source, target) == 0
    assert list(target.parent.iterdir()) == [target]


def test_a_killed_copy_keeps_finished_and_half_files(source, target):
    staging = assembly.staging_of(target)
    (staging / "sub").mkdir(parents=True)
    (staging / "sub/c").write_bytes(b"c")
    (staging / f"a.whl{assembly.PART}").write_bytes(FILES["a.whl"][:2_000_000])
    (staging / "stray").write_text("of another version")
    assert copy(source, target) == 1_005_000
    assert content(target) == FILES


def test_a_cut_or_missing_file_is_replaced_alone(source, target):
    copy(source, target)
    os.truncate(target / "a.whl", 10)
    (target / "sub/c").unlink()
    assert copy(source, target) == 3_000_001
    assert content(target) == FILES


def test_a_folder_that_was_sealed_anew_replaces_the_old(source, target):
    copy(source, target)
    (source / "a.whl").rename(source / "z.whl")
    manifest.seal(source)
    copy(source, target)
    assert content(target) == content(source)


def test_a_file_that_rotted_at_the_source_is_never_shown(source, target, flip):
    flip(source / "a.whl")
    with pytest.raises(SparkError, match=r"damaged on spark-01.*model_sync_verify"):
        copy(source, target)
    assert not target.exists()


def test_an_unfinished_source_gives_what_it_has_only_when_asked(source, target):
    (source / "sub/c").unlink()
    with pytest.raises(SparkError, match="not whole on spark-01"):
        copy(source, target)
    copy(source, target, partly=True)
    assert not target.exists()
    assert assembly.verified(target).keys() == FILES.keys() - {"sub/c"}


def test_one_dead_rail_is_borne_and_two_are_named(source, target):
    with socket.socket() as unheard, offered(source, target) as url:
        unheard.bind(("127.0.0.1", 0))
        dead = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(SparkError, match=r"spark-01 cannot be reached.*Check the cable"):
            receive(CopyOrder(str(target), "spark-01", [dead]), CLIENT, print)
        receive(CopyOrder(str(target), "spark-01", [dead, url]), CLIENT, print)
    assert content(target) == FILES


def test_a_full_disk_is_told_before_and_during_a_copy(source, target, monkeypatch):
    usage = shutil.disk_usage(source)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=2_000_000))
        with pytest.raises(SparkError, match=r"needs 3.0 MB more, and 2.0 MB is free"):
            copy(source, target)
    with pytest.raises(SparkError, match="ran out of space"), assembly.assemble(target, [], print):
        raise OSError(errno.ENOSPC, "No space left on device")


def test_an_offer_gives_only_listed_files_to_peers_with_the_secret(source, target):
    (source / "unlisted").write_text("x")
    with offered(source, target) as url:
        base = f"{url}/{quote(str(target), safe='')}"
        for client, path, status in [
            (web.Client({}, "other", 20, 0), "", 403),
            (CLIENT, "/unlisted", 404),
            (CLIENT, "/../wheels/a.whl", 404),
        ]:
            with pytest.raises(HTTPError) as refusal:
                client.open(base + path, Range="bytes=0-0")
            assert refusal.value.code == status
    with offered(source, target, peers=["192.0.2.2"]) as url, pytest.raises(web.NETWORK_ERRORS):
        CLIENT.open(f"{url}/{quote(str(target), safe='')}")


@pytest.mark.parametrize("name", ["../x", "/x", "a/../../x", ""])
def test_a_listed_name_cannot_leave_its_folder(target, name):
    with pytest.raises(SparkError, match="points outside"):
        assembly.Assembly(target, [FileEntry(name, 1, "sha256:0")])


@pytest.mark.parametrize(
    ("name", "value", "seconds"), [("Retry-After", "7", 7), ("RateLimit", '"api";r=0;t=42', 42), ("Other", "1", 0.8)]
)
def test_the_pause_is_what_the_server_asks_for(name, value, seconds):
    headers = Message()
    headers[name] = value
    assert web.pause_after(HTTPError("", 429, "", headers, None), failures=3) == seconds


def test_progress_has_the_rate_and_the_time_left(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    meter = Meter("downloading", 128_000_000_000, print)
    meter.count(8_000_000_000)
    now[0] = 80
    assert meter.line() == "downloading: 8.0 GB of 128.0 GB, 100.0 MB/s, 20 min left"


@contextmanager
def relayed(url, peer="127.0.0.1"):
    forward = relay.Forward("127.0.0.1", peer, "127.0.0.1", int(url.rpartition(":")[2]))
    with relay.listening(relay.Relay([forward])) as ports:
        yield f"http://127.0.0.1:{ports['127.0.0.1']}"


def test_a_copy_through_a_relay(source, target):
    with offered(source, target) as url, relayed(url) as hop:
        receive(CopyOrder(str(target), "spark-01", [hop]), CLIENT, print)
    assert content(target) == FILES


@pytest.mark.parametrize(("peer", "secret"), [("127.0.0.2", "secret"), ("127.0.0.1", "wrong")])
def test_a_relay_serves_only_its_peer_and_the_offer_still_wants_the_secret(source, target, peer, secret):
    client = web.Client({}, secret, timeout=20, patience=20)
    with offered(source, target) as url, relayed(url, peer) as hop, pytest.raises(SparkError, match="cannot be"):
        receive(CopyOrder(str(target), "spark-01", [hop]), client, print)
    assert not target.exists()


def test_routes_take_every_shared_rail():
    def node(number, peer):
        rails = [Rail("", "", f"10.0.{rail}.{number}", 24, 9000, {peer: ""}) for rail in (0, 1)]
        return FabricNode(f"192.0.2.{number}", "", rails=rails)

    nodes = {"a": node(1, "b"), "b": node(2, "a")}
    transfers = [Transfer("/m", ["b"], "a"), Transfer("/nobody", [], "b")]
    assert offer(nodes, transfers, "a") == (["/m"], ["10.0.0.1", "10.0.1.1"], ["10.0.0.2", "10.0.1.2"])
    assert offer(nodes, transfers, "b") == ([], [], [])
