"""Our own OPC UA identity, and the server certificates that we have been told to trust."""

import hashlib
import re
import shlex
import socket
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TypeVar

from asyncua.crypto import cert_gen
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID
from filelock import FileLock

from softassay.common.errors import UserError
from softassay.common.files import write_atomically

T = TypeVar("T")

VALID_DAYS = 3650
# A server whose clock is behind would take a certificate that starts now as not yet valid.
BACKDATED_BY = timedelta(days=7)


@dataclass(frozen=True)
class Identity:
    """An OPC UA application's certificate file, private key file and application URI."""

    certificate: Path
    key: Path
    uri: str


def _read(path: Path, label: str, what: str, from_pem: Callable[[bytes], T], from_der: Callable[[bytes], T]) -> list[T]:
    """Read the PEM blocks with this label or, if there are none, the file's one DER value."""
    try:
        content = path.read_bytes()
        blocks = re.findall(f"-----BEGIN {label}-----[^-]*-----END {label}-----".encode(), content)
        return [from_pem(block) for block in blocks] or [from_der(content)]
    except OSError as error:
        raise UserError(f"cannot read the {what} {path}: {error.strerror}") from None
    except (ValueError, x509.InvalidVersion):
        raise UserError(f"{path} is not a {what} in PEM or DER form") from None


def read_certificates(path: Path) -> list[x509.Certificate]:
    return _read(path, "CERTIFICATE", "certificate", x509.load_pem_x509_certificate, x509.load_der_x509_certificate)


def read_revocation_lists(path: Path) -> list[x509.CertificateRevocationList]:
    return _read(path, "X509 CRL", "revocation list", x509.load_pem_x509_crl, x509.load_der_x509_crl)


def application_uri(certificate: x509.Certificate) -> str | None:
    """Return the URI among a certificate's subject alternative names, which names its OPC UA application."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return None
    return next(iter(names.get_values_for_type(x509.UniformResourceIdentifier)), None)


def date_problem(certificate: x509.Certificate) -> str | None:
    """Say why a certificate is not valid now, if it is not."""
    now, start, end = datetime.now(UTC), certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if now < start:
        return f"is not valid before {start:%Y-%m-%d %H:%M} UTC"
    return f"expired on {end:%Y-%m-%d}" if now > end else None


def _self_signed(key: RSAPrivateKey, name: str) -> x509.Certificate:
    """Make a backdated certificate with a URI of its own."""
    unique = uuid.uuid4().hex
    draft = cert_gen.generate_self_signed_app_certificate(
        key,
        f"softassay {name} {unique[:8]}",
        {},
        [x509.UniformResourceIdentifier(f"urn:softassay:{name}:{unique}"), x509.DNSName(socket.gethostname())],
        [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH],
        days=VALID_DAYS,
    )
    # asyncua knows which extensions OPC UA asks for, but its certificates always start now.
    return x509.CertificateBuilder(
        issuer_name=draft.issuer,
        subject_name=draft.subject,
        public_key=key.public_key(),
        serial_number=draft.serial_number,
        not_valid_before=draft.not_valid_before_utc - BACKDATED_BY,
        not_valid_after=draft.not_valid_after_utc,
        extensions=list(draft.extensions),
    ).sign(key, hashes.SHA256())


def ensure_identity(folder: Path, name: str) -> Identity:
    """Return the certificate `name` in `folder`, creating a self-signed one if it does not exist.

    It is never replaced, because every server would have to trust the new one. It may also be one that a CA issued.
    """
    certificate_file, key_file = folder / f"{name}.der", folder / f"{name}.key.pem"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not certificate_file.exists():
            key = cert_gen.generate_private_key()
            write_atomically(key_file, cert_gen.dump_private_key_as_pem(key), private=True)
            write_atomically(certificate_file, _self_signed(key, name).public_bytes(Encoding.DER))
    certificate = read_certificates(certificate_file)[0]
    _check_key(key_file, certificate, certificate_file)
    if not (uri := application_uri(certificate)):
        raise UserError(
            f"our certificate {certificate_file} has no application URI; "
            "have it issued with a URI among its subject alternative names"
        )
    return Identity(certificate_file, key_file, uri)


def _check_key(key_file: Path, certificate: x509.Certificate, certificate_file: Path) -> None:
    try:
        # The slow validation is left to asyncua, which loads the key to use it.
        key = load_pem_private_key(key_file.read_bytes(), None, unsafe_skip_rsa_key_validation=True)
    except (OSError, ValueError, TypeError):
        raise UserError(f"cannot read our key {key_file}; save it there in PEM form, without a password") from None
    if not isinstance(key, RSAPrivateKey) or key.public_key() != certificate.public_key():
        raise UserError(f"{key_file} is not the RSA key of our certificate {certificate_file}; replace both together")


def thumbprint(certificate: bytes) -> str:
    """Return the SHA-1 of a DER certificate. OPC UA defines the thumbprint so, and a server's own tools show it."""
    return hashlib.sha1(certificate).hexdigest().upper()


@dataclass(frozen=True)
class PinnedCertificate:
    """The one certificate that a source's server may present."""

    pki: Path
    source: str

    @property
    def trusted(self) -> Path:
        return self.pki / "trusted" / f"{self.source}.der"

    @property
    def offered(self) -> Path:
        return self.pki / "offered" / f"{self.source}.der"

    def check(self, certificate: bytes) -> None:
        """Raise UserError unless this is the trusted certificate. Another is saved, so that a person can trust it."""
        known = self.trusted.exists()
        if known and self.trusted.read_bytes() == certificate:
            return
        if not self.offered.exists() or self.offered.read_bytes() != certificate:
            write_atomically(self.offered, certificate)
        command = ["softassay", "opcua", "trust", self.source, thumbprint(certificate), "--home", str(self.pki.parent)]
        raise UserError(
            f"the server's certificate {'has changed' if known else 'is not trusted yet'}. "
            f"If the server shows the same thumbprint, run: {shlex.join(command)}"
        )

    def trust(self, wanted: str, exported: Path | None = None) -> None:
        """Trust the certificate in `exported`, or else the one last offered, if it has the thumbprint `wanted`."""
        if not exported and not self.offered.exists():
            raise UserError(
                f"source {self.source} has offered no certificate yet; connect first with softassay opcua check, "
                "or give the server's certificate with --certificate"
            )
        certificate = read_certificates(exported or self.offered)[0].public_bytes(Encoding.DER)
        if thumbprint(certificate) != re.sub(r"[\s:]", "", wanted).upper():
            origin = f"{exported} has" if exported else f"source {self.source} offered"
            raise UserError(f"{origin} the thumbprint {thumbprint(certificate)}, not {wanted}")
        write_atomically(self.trusted, certificate)
