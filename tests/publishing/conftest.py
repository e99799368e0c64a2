import pytest

from lab import checkout, fit


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    return checkout.clone(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="session")
def tarball(clone):
    return checkout.tarball(clone)


@pytest.fixture(scope="session", params=["tarball", "git"])
def installed(request, clone, tarball, tmp_path_factory):
    source = tarball if request.param == "tarball" else f"git+file://{clone}"
    return fit.install(tmp_path_factory.mktemp("installed"), source=source)
