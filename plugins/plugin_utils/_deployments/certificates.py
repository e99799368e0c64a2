"""The gateway's certificate, from an authority of the cluster's own or from the owner. All texts are PEM."""

from __future__ import annotations

import ipaddress
import re
import ssl
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta, timezone
from ipaddress import ip_network
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from ...module_utils._core.errors import SparkError
from ...module_utils._core.files import decode_text

PRIVATE = tuple(
    map(
        ip_network,
        (
            *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "127.0.0.0/8", "169.254.0.0/16"),
            "100.64.0.0/10",  # Tailscale's
            *("::1/128", "fc00::/7", "fe80::/10"),
        ),
    )
)


def public_networks(networks: Iterable[str]) -> list[str]:
    """Return those that reach beyond the private ranges."""

    def is_private(text: str) -> bool:
        network = ip_network(text)
        return any(network[0] in one and network[-1] in one for one in PRIVATE)

    return [network for network in networks if not is_private(network)]


_AUTHORITY_DAYS = 3652
_CERTIFICATE_DAYS = 824  # Apple's systems refuse more than 825, and count both ends
_MAX_BYTES = 1 << 20
_PEM = serialization.Encoding.PEM
_DNS_NAME = re.compile(r"(?=.{1,253}$)((?!-)[a-z0-9-]{1,63}(?<!-)\.)*(?!-|\d+$)[a-z0-9-]{1,63}(?<!-)")
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem")
_LOCAL_DOMAINS = ("local", "localhost")
_TOP_LEVEL_DOMAIN = re.compile(r"[a-z]+|xn--[a-z0-9-]+")


def new_authority(names: Sequence[str] = ()) -> str:
    """Return a CA's certificate and key. It can vouch only for private addresses, .local, localhost and these names."""
    key = ec.generate_private_key(ec.SECP256R1())
    # Two clusters' authorities must not share a name in one trust store.
    name = _name(f"Spark gateway CA {x509.SubjectKeyIdentifier.from_public_key(key.public_key()).digest.hex()[:8]}")
    draft = (
        _draft(name, name, key, _AUTHORITY_DAYS, is_authority=True)
        .add_extension(_constraints(names), critical=True)
        # The constraints say nothing about mail or code.
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    )
    return _text([draft.sign(key, hashes.SHA256())], key)


def can_vouch(authority: str, name: str) -> bool:
    """Return whether clients accept this name in a certificate from this CA. One without constraints takes any."""
    try:
        extensions = _certificates(authority, "The stored authority")[0].extensions
        limits = extensions.get_extension_for_class(x509.NameConstraints).value
    except (SparkError, x509.ExtensionNotFound):  # `issue` reports a damaged one
        return True
    return all(
        _is_within(subject, limits.permitted_subtrees or []) and not _is_within(subject, limits.excluded_subtrees or [])
        for subject in _subjects([name])
    )


def is_certifiable(name: str) -> bool:
    """Return whether a certificate can hold this name."""
    return bool(_subjects([name]))


def is_private_label(name: str) -> bool:
    """Return whether this is a bare host name, such as spark-02, that no top-level domain can have."""
    return not re.search("[.:]", name) and not _TOP_LEVEL_DOMAIN.fullmatch(name.lower())


def is_for(certificate: str, name: str) -> bool:
    """Return whether the certificate has this name, or a wildcard for it."""
    try:
        covered = _covered(_certificates(certificate, "It")[0])
    except SparkError:
        return False
    wildcard = f"*.{name.partition('.')[2]}"
    listed = {str(one.value).lower() for one in covered}
    return any(
        str(one.value) in listed or (isinstance(one, x509.DNSName) and wildcard in listed) for one in _subjects([name])
    )


def public_part(pem: str) -> str:
    """Return the certificates, without the key."""
    return _text(_certificates(pem, "The stored certificate"))


def issue(authority: str, names: list[str]) -> str:
    """Return a server's certificate and its key. A name that is neither an address nor fit for the DNS is left out."""
    issuer, signer = _certificates(authority, "The stored authority")[0], _key(authority, "The stored authority")
    if not isinstance(signer, ec.EllipticCurvePrivateKey) or not _belongs(issuer, signer):
        raise SparkError("The stored authority has a key that is not its own. Move it away to get a new one.")
    if not (subjects := _subjects(names)):
        raise SparkError(f"A certificate needs a host name or an address, and there is none in {names}.")
    key = ec.generate_private_key(ec.SECP256R1())
    draft = (
        _draft(_name("Spark gateway"), issuer.subject, key, _CERTIFICATE_DAYS, is_authority=False)
        .add_extension(x509.SubjectAlternativeName(subjects), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False)
    )
    return _text([draft.sign(signer, hashes.SHA256())], key)


def is_signed_by(certificate: str, authority: str) -> bool:
    try:
        _certificates(certificate, "It")[0].verify_directly_issued_by(_certificates(authority, "It")[0])
    except (SparkError, ValueError, TypeError, InvalidSignature):
        return False
    return True


def suits(certificate: str, authority: str, names: list[str]) -> bool:
    """Return whether it is whole, is signed by this authority, covers the names, and has over a year left."""
    try:
        leaf, key = _certificates(certificate, "It")[0], _key(certificate, "It")
    except SparkError:
        return False
    lasts = _time(leaf, "not_valid_after") > _now() + timedelta(days=365)
    return (
        lasts
        and is_signed_by(certificate, authority)
        and _belongs(leaf, key)
        and set(_subjects(names)) <= set(_covered(leaf))
    )


def of_owner(cert: str, key: str, folder: Path) -> str:
    """Return the chain and the key. Each is given as PEM, or as a path that may be relative to `folder`."""
    (cert_text, cert_source), (key_text, key_source) = _given(cert, "cert", folder), _given(key, "key", folder)
    chain, private = _certificates(cert_text, cert_source), _key(key_text, key_source)
    leaf = next((certificate for certificate in chain if _belongs(certificate, private)), None)
    if not leaf:
        raise SparkError(
            f"{key_source} is not the key of {cert_source}. Give the key that the certificate was made for."
        )
    if (end := _time(leaf, "not_valid_after")) < _now():
        raise SparkError(f"{cert_source} expired on {end:%Y-%m-%d}. Renew it, or set vllm_serve_tls=auto.")
    if (start := _time(leaf, "not_valid_before")) > _now() + timedelta(days=1):
        raise SparkError(f"{cert_source} is not valid before {start:%Y-%m-%d}. Check it, and this machine's clock.")
    return _text([leaf, *(certificate for certificate in chain if certificate != leaf)], private)


def first_dns_name(certificate: str) -> str:
    """Return the first name that is no wildcard, or nothing."""
    covered = _covered(_certificates(certificate, "The certificate")[0])
    return next((name.value for name in covered if isinstance(name, x509.DNSName) and "*" not in name.value), "")


def bundle(authority: str) -> str:
    """Return the system's authorities and ours. SSL_CERT_FILE is passed over, since it may name an earlier bundle."""
    paths = map(Path, (ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLES))
    system = next((path.read_text(encoding="utf-8", errors="replace") for path in paths if path.is_file()), "")
    return "".join(f"{block}\n" for block in _blocks(system, "CERTIFICATE")) + public_part(authority)


def _now() -> datetime:
    return datetime.now(timezone.utc)


def _time(certificate: x509.Certificate, field: str) -> datetime:
    """Return a time in UTC. cryptography 41 lacks the fields with a zone, and later ones warn of those without."""
    found: datetime = getattr(certificate, f"{field}_utc", None) or getattr(certificate, field)
    return found.replace(tzinfo=timezone.utc)


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int, *, is_authority: bool
) -> x509.CertificateBuilder:
    start = _now() - timedelta(days=1)  # for a client whose clock is behind
    usage = x509.KeyUsage(
        digital_signature=not is_authority,
        key_cert_sign=is_authority,
        crl_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + timedelta(days=days))
        .add_extension(x509.BasicConstraints(ca=is_authority, path_length=0 if is_authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _constraints(names: Sequence[str]) -> x509.NameConstraints:
    permitted: list[x509.GeneralName] = [x509.IPAddress(one) for one in PRIVATE]
    permitted += map(x509.DNSName, _LOCAL_DOMAINS)
    excluded: list[x509.GeneralName] = []
    subjects = _subjects(names)
    for subject in subjects:
        if _is_within(subject, permitted):
            continue
        if isinstance(subject, x509.IPAddress):
            permitted.append(x509.IPAddress(ipaddress.ip_network(subject.value)))
        elif not _TOP_LEVEL_DOMAIN.fullmatch(subject.value):
            permitted.append(subject)
        # A permitted name brings all below it, which for a host called `ai` is every site in .ai. So those are
        # excluded. Where that would hit another of the names, the bare one is left out.
        elif not any(_is_within(other, [x509.DNSName(f".{subject.value}")]) for other in subjects):
            permitted.append(subject)
            excluded.append(x509.DNSName(f".{subject.value}"))
    return x509.NameConstraints(permitted, excluded or None)


def _is_within(subject: x509.GeneralName, subtrees: Sequence[x509.GeneralName]) -> bool:
    """Return whether a name constraint matches. A domain with a leading dot stands only for the names below it."""
    if isinstance(subject, x509.IPAddress):
        return any(subject.value in one.value for one in subtrees if isinstance(one, x509.IPAddress))  # type: ignore[operator]
    domains = [one.value for one in subtrees if isinstance(one, x509.DNSName)]
    return any(subject.value == one or subject.value.endswith(f".{one.removeprefix('.')}") for one in domains)


def _subjects(names: Sequence[str]) -> list[x509.GeneralName]:
    subjects: list[x509.GeneralName] = []
    for name in names:
        try:
            subjects.append(x509.IPAddress(ipaddress.ip_address(name.partition("%")[0])))
        except ValueError:
            if _DNS_NAME.fullmatch(plain := name.lower().removesuffix(".")):
                subjects.append(x509.DNSName(plain))
    return list(dict.fromkeys(subjects))


def _covered(certificate: x509.Certificate) -> list[x509.GeneralName]:
    try:
        return list(certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
    except (x509.ExtensionNotFound, ValueError):
        return []


def _belongs(certificate: x509.Certificate, key: PrivateKeyTypes) -> bool:
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    return certificate.public_key().public_bytes(_PEM, form) == key.public_key().public_bytes(_PEM, form)


def _text(chain: list[x509.Certificate], key: PrivateKeyTypes | None = None) -> str:
    private = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()) if key else b""
    return b"".join([*(certificate.public_bytes(_PEM) for certificate in chain), private]).decode()


def _blocks(text: str, label: str) -> list[str]:
    """Return the PEM blocks, without the indents and line ends that an editor or YAML may have left."""
    found = re.finditer(rf"-----BEGIN ({label})-----.*?-----END \1-----", text, re.DOTALL)
    return ["\n".join(line.strip() for line in block[0].splitlines()) for block in found]


def _certificates(text: str, source: str) -> list[x509.Certificate]:
    try:
        if chain := [x509.load_pem_x509_certificate(block.encode()) for block in _blocks(text, "CERTIFICATE")]:
            return chain
    except (ValueError, x509.InvalidVersion) as error:
        raise SparkError(f"{source} holds a damaged certificate. Copy it again from where it came.") from error
    raise SparkError(
        f"{source} holds no certificate in PEM form, which starts with -----BEGIN CERTIFICATE-----. "
        "Convert a DER file with `openssl x509 -inform der -in FILE -out cert.pem`."
    )


def _key(text: str, source: str) -> PrivateKeyTypes:
    if not (blocks := _blocks(text, "[A-Z ]*PRIVATE KEY")):
        raise SparkError(
            f"{source} holds no key in PEM form, which starts with -----BEGIN PRIVATE KEY-----. "
            "Convert a DER file with `openssl pkey -inform der -in FILE -out key.pem`."
        )
    try:
        return serialization.load_pem_private_key(blocks[0].encode(), None)
    except TypeError as error:
        raise SparkError(
            f"{source} is encrypted, and the gateway must start without a passphrase. "
            "Decrypt it with `openssl pkey -in FILE -out key.pem`."
        ) from error
    except (ValueError, UnsupportedAlgorithm) as error:
        raise SparkError(f"{source} holds a key that is damaged, or not one for TLS. Give an RSA or EC key.") from error


def _given(value: str, field: str, folder: Path) -> tuple[str, str]:
    """Return the text, and what a message calls it."""
    source = f"vllm_serve_tls.{field}"
    if "-----BEGIN" in value:
        content = value.encode(errors="replace")
    else:
        # What looks like no path may be a key without its first line, which no message should show.
        is_path = value.isprintable() and (len(value) < 60 or "." in value)
        try:
            path = folder / Path(value).expanduser()
            source += f" ({path})" if is_path else ""
            with path.open("rb") as stream:
                content = stream.read(_MAX_BYTES + 1)
        except (OSError, ValueError, RuntimeError) as error:
            raise SparkError(
                f"{source} cannot be read: {getattr(error, 'strerror', None) or 'it is no path'}. "
                "Give a file on the machine that runs Ansible, or the PEM text itself."
            ) from None
    if len(content) > _MAX_BYTES:
        raise SparkError(f"{source} is larger than 1 MiB, so it is no certificate or key. Give the PEM file.")
    is_der = content.startswith(b"\x30") and b"-----BEGIN" not in content  # the caller says how to convert it
    return "" if is_der else decode_text(content, source), source
