"""Wheels come by the same downloader as models, from indexes that say less."""

import hashlib
import os
import sys
import zipfile
from unittest import mock

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._releases import uv, wheelhouse
from ansible_collections.dgx_spark.vllm.plugins.module_utils._transfer import web
from lab.host import TOOLS

CONTENT = os.urandom(3_000_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def fetched(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(web, "pause_after", lambda error, failures: 0.01)
    (hub.root / "a.whl").write_bytes(CONTENT)

    def fetch(url=f"{hub.storage_url}/storage/a.whl", sha256=SHA256, size=0):
        (path,) = wheelhouse.fetch_all([uv.File(url, sha256, size)], tmp_path / "cache", print)
        return path.read_bytes()

    return fetch


@pytest.mark.parametrize("size", [0, len(CONTENT)])
@pytest.mark.parametrize("faults", [["cut"] * 12, ["no-size"], ["cut", "no-range"], ["garbage"]])
def test_a_wheel_outlasts(fetched, hub, faults, size):
    hub.set_faults(weights=faults)
    assert fetched(size=size) == CONTENT
    assert (hub.faults["weights"], {request["user-agent"] for request in hub.requests()}) == ([], {"dgx_spark.vllm"})


@pytest.mark.parametrize("held", [CONTENT[:1000], CONTENT, CONTENT + b"more"], ids=["part", "whole", "longer"])
def test_what_an_earlier_run_left_is_taken_up(fetched, hub, tmp_path, held):
    (tmp_path / "cache" / SHA256).mkdir(parents=True)
    (tmp_path / "cache" / SHA256 / "a.part").write_bytes(held)
    assert fetched() == CONTENT
    assert hub.requests()[0]["range"] == f"bytes={len(held)}-"


def test_a_local_wheel_without_a_hash_and_one_that_is_gone(fetched, hub):
    assert fetched((hub.root / "a.whl").as_uri(), "") == CONTENT
    with pytest.raises(SparkError, match="No such file"):
        fetched((hub.root / "b.whl").as_uri(), "")


def test_a_wrong_hash_and_a_refusal_are_named(fetched, hub):
    with pytest.raises(SparkError, match=r"a\.whl arrived twice with the wrong hash"):
        fetched(sha256="0" * 64)
    hub.set_faults(weights=["403"])
    with pytest.raises(SparkError, match=r"127\.0\.0\.1\. a\.whl was refused: HTTP 403"):
        fetched()


def test_a_private_index_gets_its_login(fetched, hub, monkeypatch):
    monkeypatch.setenv("UV_INDEX", hub.storage_url.replace("://", "://me:p%40ss@"))
    fetched()
    assert hub.requests()[0]["authorization"] == "Basic bWU6cEBzcw=="


def test_an_extra_index_is_merged_with_the_main_one_as_pip_does(tmp_path):
    def index(name, version):
        (folder := tmp_path / name / "foo").mkdir(parents=True)
        with zipfile.ZipFile(folder / (wheel := f"foo-{version}-py3-none-any.whl"), "w") as archive:
            archive.writestr(
                f"foo-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: foo\nVersion: {version}\n"
            )
            archive.writestr(f"foo-{version}.dist-info/RECORD", "")
        (folder / "index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
        return folder.parent.as_uri()

    env = uv.environment({"PIP_INDEX_URL": index("main", "2.0"), "PIP_EXTRA_INDEX_URL": index("extra", "1.0")})
    with mock.patch.dict(os.environ, env):
        resolver = uv.Uv(TOOLS / "uv", tmp_path / "work", ("--python", sys.executable))
        assert resolver.resolve("foo", requirements=["foo==2.0"])["foo"].version == "2.0"
