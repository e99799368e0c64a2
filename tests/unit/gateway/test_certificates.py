import subprocess
from datetime import timedelta

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.plugin_utils._deployments import certificates

NAMES = ["spark_01", "Spark-01.local.", "192.0.2.1", "fe80::1%eth0"]
AUTHORITY = certificates.new_authority(NAMES)
ISSUED = certificates.issue(AUTHORITY, NAMES)
CERT = certificates.public_part(ISSUED)
KEY = ISSUED.removeprefix(CERT)


def openssl(*words, text):
    return subprocess.run(["openssl", *words], input=text.encode(), capture_output=True, check=True).stdout


def later(monkeypatch, days):
    then = certificates._now() + timedelta(days=days)
    monkeypatch.setattr(certificates, "_now", lambda: then)


def test_an_issued_certificate_passes_the_strict_check_with_the_bundle(tmp_path, monkeypatch):
    (bundle := tmp_path / "ca.pem").write_text(certificates.bundle(AUTHORITY))
    checks = ["-x509_strict", "-purpose", "sslserver", "-verify_hostname", "spark-01.local", "-verify_ip", "192.0.2.1"]
    assert openssl("verify", "-CAfile", bundle, *checks, text=CERT) == b"stdin: OK\n"
    assert certificates.first_dns_name(ISSUED) == "spark-01.local"
    monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
    assert certificates.bundle(AUTHORITY) == bundle.read_text()
    assert "PRIVATE" not in bundle.read_text()


def test_when_a_certificate_suits(monkeypatch):
    assert certificates.suits(ISSUED, AUTHORITY, NAMES)
    assert not certificates.suits(ISSUED, AUTHORITY, [*NAMES, "192.0.2.2"])
    assert not certificates.suits(ISSUED, certificates.new_authority(), NAMES)
    assert not any(certificates.suits(damaged, AUTHORITY, NAMES) for damaged in ("", CERT, ISSUED[:200]))
    later(monkeypatch, 460)
    assert not certificates.suits(ISSUED, AUTHORITY, NAMES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_owners_files_as_windows_saves_them_with_the_chain_reversed(tmp_path, encoding):
    root = certificates.public_part(AUTHORITY)
    (tmp_path / "my cert.pem").write_text(root + CERT, encoding=encoding, newline="\r\n")
    assert certificates.of_owner("my cert.pem", KEY, tmp_path) == CERT + root + KEY


def test_what_is_wrong_with_an_owners_files(tmp_path, monkeypatch):
    (tmp_path / "der").write_bytes(openssl("x509", "-outform", "der", text=CERT))
    (tmp_path / "locked").write_bytes(openssl("pkey", "-aes128", "-passout", "pass:word", text=KEY))
    (tmp_path / "large").write_bytes(bytes(2 << 20))
    later(monkeypatch, 900)
    for cert, key, said in [
        ("absent.pem", KEY, "absent.pem.*No such file"),
        ("der", KEY, "no certificate in PEM form"),
        (CERT.replace("MII", "AAA"), KEY, "damaged"),
        (CERT, "der", "no key in PEM form"),
        (CERT, "locked", "encrypted"),
        (CERT, AUTHORITY, "is not the key of"),
        (CERT, KEY.partition("\n")[2], r"^vllm_serve_tls\.key cannot be read"),
        ("large", KEY, "larger than 1 MiB"),
        (CERT, KEY, "expired on"),
    ]:
        with pytest.raises(SparkError, match=said):
            certificates.of_owner(cert, key, tmp_path)
