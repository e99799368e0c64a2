"""What real clients accept from the cluster's CA. Each connects to a server on loopback, under the name in question."""

import shutil
import socket
import ssl
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest

from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates

GIVEN = ["spark-01", "ai", "spark.tail1234.ts.net", "203.0.113.7", "2001:db8::7", "net"]
PRIVATE = ["10.1.2.3", "172.31.0.1", "192.168.1.5", "169.254.0.9", "100.100.1.1", "fd7a:115c:a1e0::1", "fe80::1", "::1"]
OURS = [*GIVEN[:-1], *PRIVATE, "spark-02.local", "localhost", "127.0.0.1"]
PUBLIC = ["example.org", "example.ai", "example.net", "other.tail1234.ts.net", "notlocal", "203.0.113.8", "2001:db8::8"]
AUTHORITY = certificates.new_authority(GIVEN)
NODE = """
const tls = require("tls"), [port, name] = process.argv.slice(1);
const checkServerIdentity = () => {};  // the other clients compare the name
tls.connect({host: "127.0.0.1", port, checkServerIdentity}, () => process.exit(0))
  .on("error", error => { console.error(error.message); process.exit(1); });
"""


@contextmanager
def serving(pem):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)

    def answer():
        with suppress(OSError), context.wrap_socket(listener.accept()[0], server_side=True) as client:
            client.recv(4096)
            client.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        (thread := threading.Thread(target=answer)).start()
        yield listener.getsockname()[1]
        thread.join()


def complaint(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=30, check=False, **options)
    return f"{done.returncode}: {done.stderr}" if done.returncode else ""


def openssl(ca, pem, name):
    return complaint("openssl", "verify", "-x509_strict", "-purpose", "sslserver", "-CAfile", ca, pem)


def curl(ca, pem, name):
    with serving(pem) as port:
        url = f"https://{f'[{name}]' if ':' in name else name}"
        return complaint("curl", "-qsS", "--noproxy", "*", "--cacert", ca, "--connect-to", f"::127.0.0.1:{port}", url)


def python(ca, pem, name):
    context = ssl.create_default_context(cafile=ca)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with serving(pem) as port, socket.create_connection(("127.0.0.1", port)) as connection:
        try:
            context.wrap_socket(connection, server_hostname=name).close()
        except ssl.SSLCertVerificationError as error:
            return str(error)
    return ""


def node(ca, pem, name):
    if not (program := shutil.which("node")):
        pytest.skip("Node is not installed")
    with serving(pem) as port:
        return complaint(program, "-e", NODE, port, name, env={"NODE_EXTRA_CA_CERTS": str(ca)})


@pytest.fixture(params=[openssl, curl, python, node])
def verify(request, tmp_path):
    """Gives a function that returns the client's complaint about a certificate for these names."""
    (ca := tmp_path / "ca.pem").write_text(certificates.public_part(AUTHORITY))

    def check(names, called):
        (pem := tmp_path / "server.pem").write_text(certificates.issue(AUTHORITY, names))
        return request.param(ca, pem, called)

    return check


def test_clients_accept_private_addresses_and_the_given_names(verify):
    assert [verify(OURS, name) for name in ("ai", "spark.tail1234.ts.net", "100.100.1.1", "2001:db8::7")] == [""] * 4


def test_clients_refuse_what_the_ca_has_signed_for_anyone_else(verify):
    assert [name for name in PUBLIC if "subtree violation" not in verify([name], name)] == []


def test_the_plan_judges_a_name_as_the_clients_do():
    assert [name for name in [*OURS, *PUBLIC, "net"] if certificates.can_vouch(AUTHORITY, name)] == OURS
